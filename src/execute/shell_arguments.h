// Turns a test's `command_args`, which are bash text, into a script.
#pragma once

#include "util/base.h"

// Whether the text contains shell syntax other than quotes.
bool lr_shell_arguments_need_shell(const char *text);
// A script that runs "$0" "$@" with the text after it, and fails if any part of that fails.
char *lr_shell_arguments_build_script(const char *text);
