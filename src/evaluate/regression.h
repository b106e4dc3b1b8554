// Separates a change between two sweeps from their noise. docs/baselines.md has the rule.
#pragma once

#include "model/sweep.h"

// Adjacent sizes that changed in the same direction.
typedef struct {
    guint size_count; // 0 for none
    guint64 min_size, max_size;
    const LrSample *current, *baseline; // at the size that is typical of the range
    double noise;                       // the relative change that noise could explain
} LrChangedRange;

typedef struct {
    guint common_size_count;
    LrChangedRange loss;          // the worst regression
    LrChangedRange possible_loss; // the worst loss beyond the tolerance that could be noise
    LrChangedRange gain;          // the largest improvement
} LrSweepDiff;

// `marks` has a zeroed entry for each sample of `current`, which becomes -1 if worse, 1 if better.
LrSweepDiff lr_sweep_diff_compute(LrMetric metric, const LrSweep *current, const LrSweep *baseline,
                                  double tolerance, gint8 *marks);
