// The middle of a set of values, which a few wild ones do not move.
#pragma once

#include <glib.h>

// The standard deviation of normal noise, for each unit of its median absolute deviation.
constexpr double LR_MAD_TO_SIGMA = 1.4826;

// Sorts `values`, of which there is at least one.
double lr_compute_median(double *values, guint count);
// The same in linear time, leaving `values` in no particular order.
double lr_select_median(double *values, guint count);
// The element at that fraction of the sorted `values`, rounding the index down. Sorts `values`.
double lr_compute_quantile(double *values, guint count, double fraction);
// The standard deviation of log(value), estimated from the median absolute deviation around
// `median`. Overwrites `values`, which are positive.
double lr_compute_log_sigma(double *values, guint count, double median);
