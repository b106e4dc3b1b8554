// A run's values by size, and the fastest run at each size.
#pragma once

#include "report/view/comparison_group.h"

// A size of a run, over all its repeats.
typedef struct {
    guint64 size;
    double value; // the median; NAN where only the baseline has this size
    double low, high;
    double sol, baseline; // or NAN
    int change;           // the worst of LrSeries.change
} LrCurvePoint;

typedef struct {
    guint64 size;
    GArray *runs;             // guint, indexes in the group: the fastest, then those tied with it
    double lead;              // over the next run: 0.05 is 5% faster
    double gain_over_default; // 0 if the default is among `runs`; NAN without a default
} LrFastestRuns;

GArray *lr_curve_new();
// Replaces the content of `curve` with the run's LrCurvePoints, by ascending size. Calls that
// transferred no data are skipped.
void lr_curve_fill(GArray *curve, const LrComparedRun *run, LrMetric metric, const char *placement);
bool lr_comparison_group_has_metric(const LrComparisonGroup *group, LrMetric metric);
// The LrFastestRuns of each size that two runs measured, by ascending size. Runs with a data
// mismatch are excluded.
GArray *lr_comparison_group_find_fastest(const LrComparisonGroup *group, const char *placement);
