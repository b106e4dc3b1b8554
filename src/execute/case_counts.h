// Counts the cases of a gtest or pytest run.
#pragma once

#include "util/base.h"

typedef struct {
    bool has_summary;  // the program reported the results of its cases
    bool is_truncated; // it started cases, but printed no summary
    bool printed_help; // gtest printed its help instead of running
    guint passed;
    guint failed;
    guint skipped;
    char *first_failed; // the name of a case; or null
    char *skip_reason;  // or null
} LrCaseCounts;

void lr_case_counts_clear(LrCaseCounts *cases);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(LrCaseCounts, lr_case_counts_clear)

// Each leaves `has_summary` false if the file is missing or has another format.
void lr_case_counts_read_gtest_report(const char *path, LrCaseCounts *cases);
// From gtest's output, which contains the summaries of all ranks.
void lr_case_counts_read_gtest_log(const char *path, bool has_several_ranks, LrCaseCounts *cases);
void lr_case_counts_read_junit(const char *path, LrCaseCounts *cases);

// Whether the program is linked with gtest. The config's `is_gtest` is true by default.
bool lr_executable_is_gtest(const char *path);
