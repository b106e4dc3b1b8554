// Divides the runs of a group into sets that differ only in their node or rank count.
#pragma once

#include "report/view/comparison.h"

typedef struct {
    char *label;     // what distinguishes it from the other sets; may be empty
    GPtrArray *runs; // LrComparedRun, by ascending count; with at least two distinct counts
} LrScalingRunSet;

guint lr_compared_run_get_count(const LrComparedRun *run, LrDim axis);
GPtrArray *lr_scaling_run_sets_new(const LrComparisonGroup *group, LrDim axis);
