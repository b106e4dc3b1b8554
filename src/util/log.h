// Progress messages and warnings, for a terminal or a log collector.
#pragma once

#include "util/base.h"

// Prints a line of progress or a warning on standard error, sanitized. For log collectors,
// LINERATE_LOG_STREAM=stdout moves it and LINERATE_LOG_FORMAT=json makes it a JSON line.
void lr_log_message(const char *format, ...) G_GNUC_PRINTF(1, 2);
bool lr_log_is_json();
// Prints `fields` as a JSON line that starts with the time. Takes ownership of `fields`.
void lr_log_json(json_t *fields);
