#include "model/metric.h"

#include <math.h>

const LrMetricInfo lr_metrics[LR_METRIC_COUNT] = {
    [LR_METRIC_BANDWIDTH] = {"bandwidth", "Bandwidth", "GB/s", true},
    [LR_METRIC_LATENCY] = {"latency", "Latency", "us", false},
    [LR_METRIC_ALGORITHM_BANDWIDTH] = {"algorithm_bandwidth", "Algorithm bandwidth", "GB/s", true},
    [LR_METRIC_MESSAGE_RATE] = {"message_rate", "Message rate", "msg/s", true},
    [LR_METRIC_LATENCY_MIN] = {"latency_min", "Minimum latency", "us", false},
    [LR_METRIC_LATENCY_MAX] = {"latency_max", "Maximum latency", "us", false},
    [LR_METRIC_LATENCY_P99] = {"latency_p99", "99th percentile latency", "us", false},
    [LR_METRIC_LATENCY_P50] = {"latency_p50", "Median latency", "us", false},
    [LR_METRIC_LATENCY_P90] = {"latency_p90", "90th percentile latency", "us", false},
    [LR_METRIC_LATENCY_P95] = {"latency_p95", "95th percentile latency", "us", false},
    [LR_METRIC_LATENCY_P999] = {"latency_p999", "99.9th percentile latency", "us", false},
    [LR_METRIC_LATENCY_STDEV] = {"latency_stdev", "Standard deviation of latency", "us", false},
    [LR_METRIC_BANDWIDTH_MIN] = {"bandwidth_min", "Minimum bandwidth", "GB/s", true},
    [LR_METRIC_BANDWIDTH_MAX] = {"bandwidth_max", "Maximum bandwidth", "GB/s", true},
    [LR_METRIC_BANDWIDTH_P50] = {"bandwidth_p50", "Median bandwidth", "GB/s", true},
    [LR_METRIC_BANDWIDTH_P90] = {"bandwidth_p90", "90th percentile bandwidth", "GB/s", true},
    [LR_METRIC_BANDWIDTH_P95] = {"bandwidth_p95", "95th percentile bandwidth", "GB/s", true},
    [LR_METRIC_BANDWIDTH_P99] = {"bandwidth_p99", "99th percentile bandwidth", "GB/s", true},
    [LR_METRIC_AGGREGATE_BANDWIDTH] = {"aggregate_bandwidth", "Aggregate bandwidth", "GB/s", true},
    [LR_METRIC_OVERHEAD] = {"overhead", "Time to issue a message", "us", false},
    [LR_METRIC_OVERALL_TIME] = {"overall_time", "Time with computation", "us", false},
    [LR_METRIC_OVERLAP] = {"overlap", "Overlap with computation", "%", true},
    [LR_METRIC_PREPARE_TIME] = {"prepare_time", "Time to prepare a batch", "us", false},
    [LR_METRIC_PREPARE_TIME_P99] = {"prepare_time_p99", "99th percentile time to prepare", "us",
                                    false},
    [LR_METRIC_POST_TIME] = {"post_time", "Time to post a batch", "us", false},
    [LR_METRIC_POST_TIME_P99] = {"post_time_p99", "99th percentile time to post", "us", false},
    [LR_METRIC_TRANSFER_TIME] = {"transfer_time", "Time to transfer a batch", "us", false},
    [LR_METRIC_TRANSFER_TIME_P99] = {"transfer_time_p99", "99th percentile time to transfer", "us",
                                     false},
};

bool lr_metric_from_name(const char *name, LrMetric *metric)
{
    for (*metric = 0; *metric < LR_METRIC_COUNT; (*metric)++)
        if (g_str_equal(name, lr_metrics[*metric].name))
            return true;
    return false;
}

double lr_metric_compute_attainment(LrMetric metric, double value, double reference)
{
    double ratio = lr_metrics[metric].higher_is_better ? value / reference : reference / value;
    return isfinite(ratio) ? ratio : NAN;
}
