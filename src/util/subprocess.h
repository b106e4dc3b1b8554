// Runs a short command, such as sinfo, synchronously.
#pragma once

#include "util/base.h"

// Returns the command's standard output. Fails if the program is missing, exceeds
// `timeout_seconds` or exits with an error, which the message then quotes.
char *lr_subprocess_capture(const char *const *argv, guint timeout_seconds, GError **error);
