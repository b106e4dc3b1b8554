// The runs that one chart compares.
#pragma once

#include "model/test.h"

// CloudAI numbers the runs of a sweep in this parameter, which does not describe them.
#define LR_SWEEP_STEP_PARAMETER "step"

// One line of a chart: a table's series of one datatype, batch size and so on, with their repeats.
typedef struct {
    const LrTest *test; // of its repeats, the first that failed; else the first
    const LrTable *table;
    guint test_index; // of `test` in the report
    LrDims dims;      // without placement and bandwidth basis
    GPtrArray *series;
    GPtrArray *failures;     // LrFinding: those that are about one of `series`
    guint log_count;         // above 1 for repeats
    guint kind_index;        // in its group; only runs of one kind may be aggregated
    const char *series_name; // see LrTestLabel
    bool is_suspect;         // it failed, is an outlier, or is a slow pair
    bool has_data_mismatch;  // in any repeat
    bool is_in_sample;       // of its group, which the page's medians are computed from
    bool is_charted;         // the page has its curves
    const char *user_label;  // or null
    char *label;             // the minimum that distinguishes it within its group
    char *detail;            // what else differs; may be empty
} LrComparedRun;

typedef struct {
    char *title;   // "all_reduce, nodes=2"
    char *context; // what its runs have in common: "nccl-tests, 16 ranks, float"
    GPtrArray *runs;
    GPtrArray *kind_labels; // by kind_index: what distinguishes the kind
    bool has_bus_bandwidth;
    bool is_stage;                    // of a validation
    const LrComparedRun *default_run; // of a sweep: its swept parameters are unset; or null
    bool is_sweep;                    // its runs differ in a parameter, but not in their rank count
    guint placement_count;            // in use in `placement`
    const char *placement[3];         // in printed order; null for series that have none
} LrComparisonGroup;
