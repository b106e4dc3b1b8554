// $V, ${V}, ${V:-default} and a leading ~, resolved against a "NAME=value" list, which may be null.
#pragma once

#include "util/base.h"

// An unset variable is left unexpanded. `unset_name`, if not null, receives the first such name.
char *lr_env_expand(GStrv environment, const char *text, char **unset_name);
// Expands `text`, splits it with shell quoting rules, and appends the tokens to `arguments`.
bool lr_env_expand_arguments(GStrv environment, const char *text, GPtrArray *arguments,
                             char **unset_name, GError **error);
