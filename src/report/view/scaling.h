// Bandwidth and latency against the node or rank count, for groups whose runs differ in it.
#pragma once

#include "report/view/comparison.h"

// The lower median over the runs at one count, each in its worse placement. Values may be NAN.
typedef struct {
    guint count;
    double bandwidth_gbs, sol_gbs, latency_us;
    double efficiency;        // bandwidth_gbs over that at the series' reference_count
    const LrComparedRun *run; // a failed one, if any failed
} LrScalingPoint;

// Runs that differ only in the count.
typedef struct {
    char *label;
    guint reference_count;
    GArray *points; // LrScalingPoint, by ascending count; at least two
} LrScalingSeries;

typedef struct {
    const LrComparisonGroup *group;
    LrDim axis;                           // LR_DIM_NODES or LR_DIM_RANKS
    guint64 bandwidth_size, latency_size; // LR_NO_SIZE if the metric was not measured at any size
    GArray *counts;                       // guint, ascending
    GPtrArray *series;                    // LrScalingSeries
} LrScalingStudy;

// An LrScalingStudy for each group that has one.
GPtrArray *lr_scaling_studies_new(const LrComparison *comparison);
// "node" or "rank".
const char *lr_scaling_study_get_noun(const LrScalingStudy *study);
