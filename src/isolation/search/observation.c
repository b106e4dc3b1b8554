#include "isolation/search/observation.h"

#include "model/findings/comparison.h"
#include "model/findings/log.h"
#include "model/log/signature.h"
#include "model/top.h"

#include <math.h>

LrObservation *lr_observation_new(const guint *nodes, guint node_count, guint round)
{
    g_assert(node_count > 0);
    LrObservation *observation = g_malloc0(sizeof *observation + node_count * sizeof *nodes);
    observation->bandwidth_gbs = NAN;
    observation->latency_us = NAN;
    observation->faulty_node = LR_NO_NODE;
    observation->round = round;
    observation->node_count = node_count;
    for (guint i = 0; i < node_count; i++)
        observation->nodes[i] = nodes[i];
    return observation;
}

GBytes *lr_node_set_to_bytes(const guint *nodes, guint node_count)
{
    return g_bytes_new_static(nodes, node_count * sizeof *nodes);
}

static bool covers_whole_test(const LrTest *test, const LrTable *table)
{
    return !table || test->tables->len == 1;
}

// A log with several tables may cover several pairs, and a finding applies to one of them.
static bool applies_to_table(const LrFinding *finding, const LrTest *test, const LrTable *table)
{
    if (covers_whole_test(test, table))
        return true;
    if (finding->series)
        return g_ptr_array_find(table->series, finding->series, nullptr);
    return finding->line && finding->line == table->status_line;
}

// The geometric mean, so that each table has the same influence whatever its bandwidth.
static double compute_bandwidth(const LrTest *test, const LrTable *selected_table)
{
    double log_sum = 0;
    guint measured_count = 0, table_count = selected_table ? 1 : test->tables->len;
    for (guint i = 0; i < table_count; i++) {
        const LrTable *table = selected_table ?: test->tables->pdata[i];
        if (table->status != LR_STATUS_OK)
            return NAN;
        double bandwidth = lr_table_compute_largest_size_bandwidth(table, nullptr);
        if (isnan(bandwidth))
            continue;
        log_sum += log(bandwidth);
        measured_count++;
    }
    return measured_count ? exp(log_sum / measured_count) : NAN;
}

static LrObservationResult classify_failure(const LrFinding *finding)
{
    switch (finding->category) {
    case LR_CATEGORY_SETUP:
        return LR_OBSERVATION_NOT_RUN;
    case LR_CATEGORY_DATA_MISMATCH:
        return LR_OBSERVATION_DATA_MISMATCH;
    default:
        return LR_OBSERVATION_FAILED;
    }
}

// A cause of low bandwidth is omitted, since the finding before it has the measurement.
static bool locates_error(const LrFinding *finding)
{
    return finding->category == LR_CATEGORY_LOG && lr_finding_get_text(finding, "fault_location");
}

// The first failure decides, unless a later one is more specific.
static void apply_failure(LrObservation *observation, const LrFinding *finding)
{
    LrObservationResult result = classify_failure(finding);
    bool is_first = !observation->finding;
    bool is_more_specific = !is_first && observation->result == LR_OBSERVATION_FAILED &&
                            (result != LR_OBSERVATION_FAILED ||
                             (locates_error(finding) && !locates_error(observation->finding)));
    if (is_first || is_more_specific) {
        observation->result = result;
        observation->finding = finding;
    }
}

// 0 if no table lists its hosts.
static guint count_hosts(const LrTest *test)
{
    guint max_count = 0;
    LR_FOREACH (LrTable, table, test->tables)
        max_count = MAX(max_count, table->hosts->len);
    return max_count;
}

// The search compares peers by rules of its own, so an outlier is not evidence for it.
static bool is_evidence(const LrFinding *finding)
{
    return finding->severity == LR_SEVERITY_FAILURE && finding->category != LR_CATEGORY_OUTLIER;
}

static bool has_failed_only_as_outlier(const LrTest *test)
{
    LR_FOREACH (const LrFinding, finding, test->findings)
        if (is_evidence(finding))
            return false;
    return lr_findings_find(test->findings, LR_FINDING(slow_outlier)) != nullptr;
}

static LrObservationResult classify_test(const LrTest *test, const LrTable *table)
{
    if (test->result == LR_RESULT_SKIPPED)
        return LR_OBSERVATION_NOT_RUN;
    bool has_no_error = test->result == LR_RESULT_PASSED ||
                        test->result == LR_RESULT_INCONCLUSIVE || has_failed_only_as_outlier(test);
    bool has_passed = covers_whole_test(test, table) ? has_no_error : table->status == LR_STATUS_OK;
    return has_passed ? LR_OBSERVATION_PASSED : LR_OBSERVATION_FAILED;
}

static void set_hardware(LrObservation *observation, const LrTable *table)
{
    observation->has_mixed_hardware =
        lr_findings_find(table->findings, LR_FINDING(mixed_gpu_models)) != nullptr;
    if (!observation->has_mixed_hardware)
        observation->hardware_class = table->dims.value[LR_DIM_GPU];
}

static bool is_defect(const LrFinding *finding)
{
    for (const LrLogSignature *signature = lr_log_signatures; signature->code; signature++)
        if (signature->role == LR_SIGNATURE_DEFECT && g_str_equal(signature->code, finding->code))
            return true;
    return false;
}

const char *lr_observation_find_faulty_host(const LrObservation *observation)
{
    const LrFinding *finding = observation->finding;
    if (observation->result != LR_OBSERVATION_FAILED || !finding ||
        !lr_finding_get_text(finding, "fault_location"))
        return nullptr;
    return lr_finding_get_text(finding, "host");
}

bool lr_observation_has_transient_setup_error(const LrObservation *observation)
{
    return observation->finding && g_strv_contains(LR_STRV("file_system_error", "image_pull_failed",
                                                           "ssh_failed", "ssh_unreachable"),
                                                   observation->finding->code);
}

void lr_observation_set_from_test(LrObservation *observation, const LrTest *test,
                                  const LrTable *table)
{
    observation->test = test;
    observation->bandwidth_gbs = compute_bandwidth(test, table);
    observation->latency_us = table ? lr_table_compute_best(table, LR_METRIC_LATENCY)
                                    : lr_test_compute_best(test, LR_METRIC_LATENCY);
    if (table || test->tables->len)
        set_hardware(observation, table ?: test->tables->pdata[0]);
    observation->result = classify_test(test, table);
    observation->has_target = lr_test_has_absolute_reference(test);
    LR_FOREACH (LrFinding, finding, test->findings) {
        if (is_evidence(finding) && applies_to_table(finding, test, table))
            apply_failure(observation, finding);
        if (finding->severity == LR_SEVERITY_NOT_EVALUATED && test->result == LR_RESULT_SKIPPED)
            observation->finding = finding;
    }

    observation->is_defect = observation->finding && is_defect(observation->finding);

    // Ranks on too few hosts did not use the network, and must not set the reference bandwidth.
    guint host_count = count_hosts(test);
    bool lacks_hosts = !table && host_count > 0 && host_count < observation->node_count;
    if (observation->result == LR_OBSERVATION_PASSED && lacks_hosts) {
        observation->result = LR_OBSERVATION_NOT_RUN;
        observation->actual_host_count = host_count;
    }
}
