// Arranges measurements for comparison: groups of runs, each labeled by what distinguishes it.
#pragma once

#include "model/report.h"
#include "report/view/comparison_group.h"

typedef struct {
    GStrv group_by; // dimensions or parameters, beyond tool and operation
    GStrv labels;   // --label
    // These two come from the command line of `report`, so a value that matches nothing is an
    // error. Otherwise it is a warning, so that a finished run keeps its report.
    bool is_strict;
    const char *command_line; // of `report`; else null
    GStrv baseline_paths;     // --baseline
    bool has_baseline;        // also true for a recorded one
} LrViewOptions;

typedef struct {
    GPtrArray *groups;        // LrComparisonGroup, in order of appearance
    GPtrArray *option_errors; // messages on --group-by and --label values that match nothing
    GHashTable *faulty_pairs; // the tests of a fleet that failed, or were slow beside the others
    bool has_series;          // input directories are compared
} LrComparison;

LrComparison *lr_comparison_new(const LrReport *report, const LrViewOptions *options);
void lr_comparison_free(LrComparison *comparison);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LrComparison, lr_comparison_free)

// The name of its result, or "slow" for a pair that passed and is evidence against a node.
const char *lr_comparison_get_display_result(const LrComparison *comparison, const LrTest *test);

// "busbw" if every bandwidth is bus bandwidth, else "bandwidth".
const char *lr_comparison_get_bandwidth_name(const LrComparison *comparison);
