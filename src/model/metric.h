// The quantities that benchmarks measure.
#pragma once

#include <glib.h>

// The first four are the primary metrics: those that are charted.
typedef enum {
    LR_METRIC_BANDWIDTH, // bus bandwidth for a collective
    LR_METRIC_LATENCY,
    LR_METRIC_ALGORITHM_BANDWIDTH,
    LR_METRIC_MESSAGE_RATE,
    LR_METRIC_LATENCY_MIN,
    LR_METRIC_LATENCY_MAX,
    LR_METRIC_LATENCY_P99,
    LR_METRIC_LATENCY_P50,
    LR_METRIC_LATENCY_P90,
    LR_METRIC_LATENCY_P95,
    LR_METRIC_LATENCY_P999,
    LR_METRIC_LATENCY_STDEV,
    LR_METRIC_BANDWIDTH_MIN,
    LR_METRIC_BANDWIDTH_MAX,
    LR_METRIC_BANDWIDTH_P50,
    LR_METRIC_BANDWIDTH_P90,
    LR_METRIC_BANDWIDTH_P95,
    LR_METRIC_BANDWIDTH_P99,
    LR_METRIC_AGGREGATE_BANDWIDTH,
    LR_METRIC_OVERHEAD,
    LR_METRIC_OVERALL_TIME,
    LR_METRIC_OVERLAP,
    LR_METRIC_PREPARE_TIME,
    LR_METRIC_PREPARE_TIME_P99,
    LR_METRIC_POST_TIME,
    LR_METRIC_POST_TIME_P99,
    LR_METRIC_TRANSFER_TIME,
    LR_METRIC_TRANSFER_TIME_P99,
    LR_METRIC_COUNT,
} LrMetric;

typedef struct {
    const char *name;
    const char *title;
    const char *unit;
    bool higher_is_better;
} LrMetricInfo;

extern const LrMetricInfo lr_metrics[LR_METRIC_COUNT];

bool lr_metric_from_name(const char *name, LrMetric *metric);

// `value` against `reference`, oriented so that above 1 is better. NAN where that is undefined.
double lr_metric_compute_attainment(LrMetric metric, double value, double reference);
