// `linerate history`: adds results to a history, and reports its trends.
#pragma once

#include "workflow/pipeline.h"

#define LR_DEFAULT_HISTORY_FILE "linerate-history.db"

typedef struct {
    const char *database_path;
    const char *const *accepted; // globs for tests and hosts; or null
    bool skip_report;
} LrHistoryOptions;

// `paths` may be empty. Writes the report and prints its verdict, unless `skip_report` is set.
bool lr_history_run(const LrHistoryOptions *history_options, const LrPipelineOptions *options,
                    const char *const *paths, bool *has_passed, GError **error);
