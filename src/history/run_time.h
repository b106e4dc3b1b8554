// Finds when a result was measured. Times are seconds since 1970, and 0 for none.
#pragma once

#include "util/base.h"

// From the start of `text`: "2027-01-08T12:00:00Z", "2027-01-08 12:00", or what `date` prints.
// A time without a zone is taken as UTC, so that it is the same on every machine.
gint64 lr_parse_leading_time(const char *text);

// The first time that starts a line near the beginning of the log.
gint64 lr_find_log_time(const char *path);

// The last date in `path`, such as "2027-01-08", "20270108-1200" or "2027/01/08". `end` receives
// the offset of the end of its path component.
gint64 lr_find_path_time(const char *path, gsize *end);
