// Findings from comparing a test with its baseline or with its peers. docs/baselines.md lists them.
#pragma once

#include "model/finding.h"

#define LR_CHANGE_MESSAGE(direction)                                                               \
    "{series}[ at {size_bytes}] is {measured}[ on {host}], {change} " direction                    \
    " than the baseline's "                                                                        \
    "{expected}[ ({size_count} sizes from {min_size_bytes} to {max_size_bytes})]"
LR_DEFINE_FINDING(
    regression, FAILURE, BASELINE,
    LR_CHANGE_MESSAGE(
        "worse") "; tolerance: {tolerance}[, noise: {noise}].[ Also changed: {context}.]");
LR_DEFINE_FINDING(possible_regression, WARNING, BASELINE,
                  LR_CHANGE_MESSAGE("worse") ", which could be noise: add repeats.");
LR_DEFINE_FINDING(improvement, NOTE, BASELINE, LR_CHANGE_MESSAGE("better") ".");

LR_DEFINE_FINDING(baseline_missing, INCONCLUSIVE, BASELINE,
                  "The baseline has no run[ of {operation}] with the same ranks, GPU, data type "
                  "and sizes: add one with --baseline.");
LR_DEFINE_FINDING(baseline_unmatched, INCONCLUSIVE, BASELINE,
                  "The baseline matches no measurement: pass one with the same operation, ranks, "
                  "GPU, data type and sizes.");
LR_DEFINE_FINDING(sizes_not_compared, NOT_EVALUATED, BASELINE,
                  "Not compared: {size_count:size} missing from {missing_from}.");
LR_DEFINE_FINDING(baseline_run_absent, NOT_EVALUATED, BASELINE,
                  "The baseline's {test}[ ({operation})] is missing from this run.");
LR_DEFINE_FINDING(more_baseline_runs_absent, NOT_EVALUATED, BASELINE,
                  "{count} more of the baseline's sweeps are missing from this run.");

#define LR_OUTLIER_MESSAGE                                                                         \
    "Outlier: {series}[ at {size_bytes}] is {measured}[ on {host}], {fraction} of the median of "  \
    "{run_count} like runs, {expected}"
LR_DEFINE_FINDING(slow_outlier, FAILURE, OUTLIER, LR_OUTLIER_MESSAGE " (required: {threshold}).");
LR_DEFINE_FINDING(outlier, WARNING, OUTLIER, LR_OUTLIER_MESSAGE ".");
