// Host lists from the command line, the config or a host file.
#pragma once

#include "util/base.h"

// `list` is in Slurm's hostlist syntax, or is @FILE.
GStrv lr_hosts_read(const char *list, GError **error);

// Returns `list`, with a relative @FILE resolved against `base_directory`, which may be null.
char *lr_hosts_resolve_path(const char *list, const char *base_directory);

// Whether `host` is "localhost" or the local host's name, with or without its domain.
bool lr_host_is_local(const char *host);
