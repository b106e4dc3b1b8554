// A series by ascending size, with the values of repeated sweeps grouped by size.
#pragma once

#include "model/table.h"
#include "util/statistics.h"

typedef struct {
    guint64 size;
    double value;          // the median of the repeats
    const double *repeats; // in the order measured
    guint count;
} LrSample;

typedef struct {
    guint length;
    LrSample samples[];
} LrSweep;

// Orders sizes, or structs that start with one.
int lr_compare_sizes(gconstpointer a, gconstpointer b);

// `points` contains LrPoint. Free the result with g_free().
LrSweep *lr_sweep_new(const GArray *points);
// Likewise. The result is valid until `series` changes.
LrSweep *lr_sweep_from_series(const LrSeries *series);
// null when that size was not measured.
const LrSample *lr_sweep_find_sample(const LrSweep *sweep, guint64 size);
// The sample that represents a metric: the largest for a bandwidth, else the smallest above 0.
// The sweep must not be empty.
const LrSample *lr_sweep_get_primary_sample(const LrSweep *sweep, LrMetric metric);
bool lr_metric_is_best_at_largest_size(LrMetric metric);
