// Finds steps and drifts in one series of positive values. docs/history.md has the method.
#pragma once

#include "util/base.h"

// A shorter series has no level to compare with.
constexpr guint LR_MIN_SERIES_LENGTH = 6;
// Smaller changes are not reported, however certain.
constexpr double LR_MIN_CHANGE = 0.03;

typedef struct {
    guint index;     // of the first value after a step, or the first of a drift
    guint end_index; // of the last value of a drift; `index` for a step
    double before, after;
} LrChangePoint;

// LrChangePoint in order. `series_count` is the number of series that are searched for one verdict,
// which raises the evidence that each needs.
GArray *lr_find_change_points(const double *values, guint count, guint series_count);

// The level that the changes imply at `index`; NAN if there is none.
double lr_change_points_get_level(const GArray *changes, guint index);
