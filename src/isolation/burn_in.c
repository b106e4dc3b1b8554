#include "isolation/burn_in.h"

#include "model/findings/burn_in.h"
#include "model/top.h"
#include "util/statistics.h"

#include <math.h>

static void add_bandwidth(GArray *bandwidths, double gbs)
{
    if (!isnan(gbs))
        g_array_append_val(bandwidths, gbs);
}

static void add_matrices(const LrFleet *fleet, GArray *bandwidths, LrTimelinePoint *point)
{
    LR_FOREACH (LrFabricMatrix, matrix, fleet->fabric_matrices) {
        if (matrix->stage != point->stage)
            continue;
        LR_FOREACH_VALUE (LrFabricCell, cell, matrix->cells) {
            add_bandwidth(bandwidths, lr_fabric_round_gbs(lr_fabric_cell_get_bandwidth(cell)));
            if (cell->outcome != LR_MEASUREMENT_PASSED && cell->outcome != LR_MEASUREMENT_CONTENDED)
                point->error_count++;
        }
    }
}

// Only the stage's first test, since the bandwidths of different tests are not comparable.
static void add_tests(const LrReport *report, GArray *bandwidths, LrTimelinePoint *point)
{
    LR_FOREACH (LrTest, test, report->tests) {
        if (test->stage.stage != point->stage)
            continue;
        if (lr_test_result_is_failure(test->result))
            point->error_count++;
        LR_FOREACH (LrTable, table, test->tables)
            if (test->stage.test_index == 0 && !table->pair_log)
                add_bandwidth(bandwidths, lr_table_compute_largest_size_bandwidth(table, nullptr));
    }
}

static guint count_unpassed_nodes(const LrFleet *fleet, const char *stage)
{
    guint count = 0;
    gpointer verdict;
    LR_FOREACH (LrNode, node, fleet->nodes)
        if (g_hash_table_lookup_extended(node->stage_verdicts, stage, nullptr, &verdict) &&
            GPOINTER_TO_INT(verdict) != LR_NODE_PASSED)
            count++;
    return count;
}

void lr_burn_in_add_points(GArray *timeline, const LrReport *iteration, LrTimelinePoint point)
{
    g_return_if_fail(iteration->validations && iteration->validations->len == 1);
    const LrValidationSpec *validation = iteration->validations->pdata[0];
    LR_FOREACH (LrStageSpec, stage, validation->stages) {
        g_autoptr(GArray) bandwidths = g_array_new(false, false, sizeof(double));
        point.stage = stage->name;
        point.error_count = 0;
        add_matrices(iteration->fleet, bandwidths, &point);
        if (point.error_count == 0)
            add_tests(iteration, bandwidths, &point);
        if (point.error_count == 0)
            point.error_count = count_unpassed_nodes(iteration->fleet, stage->name);
        double *values = (double *)bandwidths->data;
        point.min_gbs = point.median_gbs = NAN;
        for (guint i = 0; i < bandwidths->len; i++)
            point.min_gbs = fmin(point.min_gbs, values[i]);
        if (bandwidths->len)
            point.median_gbs = lr_compute_quantile(values, bandwidths->len, 0.5);
        if (bandwidths->len || point.error_count)
            g_array_append_val(timeline, point);
    }
}

// A finding that recurs differs in its measured values, but not in its subject.
static char *format_subject(const LrFinding *finding)
{
    bool is_quoted = lr_finding_is(finding, LR_FINDING(iteration_finding));
    GString *subject =
        g_string_new(is_quoted ? lr_finding_get_text(finding, "detail_code") : finding->code);
    for (const char *const *name = LR_STRV("host", "hosts", "rail", "device", "verdict"); *name;
         name++)
        g_string_append_printf(subject, "\n%s", lr_finding_get_text(finding, *name) ?: "");
    return g_string_free(subject, false);
}

static const LrFinding *quote_finding(LrReport *report, const LrFinding *finding, guint number,
                                      const char *directory)
{
    LrFinding *quoted = lr_findings_add(
        report->findings, LR_FINDING(iteration_finding),
        LR_VALUES(LR_INTEGER("iteration", number), LR_TEXT("directory", directory),
                  LR_TEXT("detail_code", finding->code), LR_TEXT("detail", finding->text),
                  LR_TEXT("host", lr_finding_get_text(finding, "host")),
                  LR_TEXT("hosts", lr_finding_get_text(finding, "hosts")),
                  LR_TEXT("rail", lr_finding_get_text(finding, "rail")),
                  LR_TEXT("device", lr_finding_get_text(finding, "device")),
                  LR_TEXT("verdict", lr_finding_get_text(finding, "verdict"))));
    quoted->severity = finding->severity;
    return quoted;
}

static bool has_fault(const LrFleet *fleet, const LrFault *other)
{
    LR_FOREACH (LrFault, fault, fleet->faults)
        if (fault->component == other->component && fault->verdict == other->verdict &&
            g_str_equal(fault->name, other->name))
            return true;
    return false;
}

static void copy_fault(LrFleet *fleet, const LrFault *original, const LrFinding *finding)
{
    LrFault *fault =
        lr_fleet_add_fault(fleet, original->component, original->name, original->verdict);
    fault->cause = g_strdup(original->cause);
    fault->action = g_strdup(original->action);
    lr_fault_set_finding(fault, finding);
    fault->groups = original->groups ? g_ptr_array_ref(original->groups) : nullptr;
    LR_FOREACH (char, name, original->nodes)
        lr_fault_add_node(fault, lr_fleet_get_or_add_node(fleet, name));
}

static void merge_findings(LrReport *report, const LrReport *iteration, guint number,
                           const char *directory)
{
    g_autoptr(GHashTable) subjects =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    LR_FOREACH (LrFinding, finding, report->findings)
        g_hash_table_add(subjects, format_subject(finding));
    LR_FOREACH (LrFault, fault, iteration->fleet->faults) {
        if (!fault->finding)
            continue;
        g_hash_table_add(subjects, format_subject(fault->finding));
        if (!has_fault(report->fleet, fault))
            copy_fault(report->fleet, fault,
                       quote_finding(report, fault->finding, number, directory));
    }
    LR_FOREACH (LrFinding, finding, iteration->findings)
        if ((finding->severity == LR_SEVERITY_FAILURE ||
             finding->severity == LR_SEVERITY_INCONCLUSIVE) &&
            g_hash_table_add(subjects, format_subject(finding)))
            quote_finding(report, finding, number, directory);
}

// Returns true if the verdict of `node` became worse.
static bool merge_node(LrNode *node, const LrNode *later, guint number)
{
    LrNodeVerdict before = node->verdict;
    GHashTableIter stages;
    gpointer stage, verdict;
    g_hash_table_iter_init(&stages, later->stage_verdicts);
    while (g_hash_table_iter_next(&stages, &stage, &verdict))
        lr_node_add_stage_verdict(node, stage, GPOINTER_TO_INT(verdict));
    node->verdict = lr_node_verdict_select_worst(before, later->verdict);
    node->passed_on_retry |= later->passed_on_retry;
    if (node->verdict == before)
        return false;
    node->bandwidth = later->bandwidth;
    if (node->reasons->len == 0 && later->reasons->len)
        g_ptr_array_add(node->reasons, g_strdup_printf("Iteration %u: %s", number,
                                                       (char *)later->reasons->pdata[0]));
    return true;
}

bool lr_burn_in_merge(LrReport *report, const LrReport *iteration, guint number,
                      const char *directory)
{
    g_return_val_if_fail(report->fleet && iteration->fleet, false);
    guint finding_count = report->findings->len;
    merge_findings(report, iteration, number, directory);
    bool has_changed = report->findings->len > finding_count;
    LR_FOREACH (LrNode, later, iteration->fleet->nodes)
        has_changed |=
            merge_node(lr_fleet_get_or_add_node(report->fleet, later->name), later, number);
    return has_changed;
}
