// The result files that AMD's CVS derives: graph, golden and aggregated JSON. Its raw results are
// rccl-tests' own JSON, which the parser reads.
#pragma once

#include "model/report.h"

// Whether a file that starts with these bytes is one.
bool lr_cvs_is_result(const char *head, gsize length);
// Appends a test per series. `source` is the file's name as the user knows it.
bool lr_cvs_read(const char *path, const char *source, LrReport *report, GError **error);
