// Formats values, host lists and test titles for the terminal, summary.md and the page.
#pragma once

#include "model/report.h"
#include "util/format.h"

// Empty for NAN.
LrFormatBuffer lr_format_optional_number(double value); // "487.3"

// "node[1-4,7]", however the names are ordered.
char *lr_format_sorted_hostlist(const GPtrArray *names);

// Removes the common prefix and suffix of `paths`: beside "friday/a.log", "monday/a.log" becomes
// "monday". The results are interned in `texts`. Does nothing if a path is null.
void lr_trim_paths(const char **paths, guint count, GStringChunk *texts);
// A title for each test, with its suite, parameters and origin where they are needed to identify
// it.
GPtrArray *lr_report_build_test_titles(const LrReport *report);
// The distinct hosts that `tests` ran on, borrowed.
GPtrArray *lr_tests_list_hosts(const LrTest *const *tests, guint length);
