#include "isolation/absolute_reference.h"

#include "isolation/fault_report.h"
#include "model/findings/fleet.h"
#include "model/top.h"

#include <math.h>

// A test with no larger size measures latency or connectivity, and needs no bandwidth target.
constexpr guint64 MAX_LATENCY_TEST_BYTES = 1 << 20;

static bool is_bandwidth_test(const LrTest *test)
{
    LR_FOREACH (LrTable, table, test->tables) {
        guint64 size = 0;
        if (!isnan(lr_table_compute_largest_size_bandwidth(table, &size)) &&
            size > MAX_LATENCY_TEST_BYTES)
            return true;
    }
    return false;
}

// What the passed tests of one node in one search show.
typedef struct {
    bool has_reference, has_bandwidth_test, has_inconclusive_test;
} NodeChecks;

static NodeChecks *collect_checks(const LrFaultSearch *search)
{
    NodeChecks *checks = g_new0(NodeChecks, search->options.node_count);
    LR_FOREACH (LrObservation, observation, search->observations) {
        const LrTest *test = observation->test;
        if (!lr_observation_has_passed(observation))
            continue;
        const NodeChecks own = {lr_test_has_absolute_reference(test), is_bandwidth_test(test),
                                lr_test_is_inconclusive(test)};
        for (guint i = 0; i < observation->node_count; i++) {
            NodeChecks *node = &checks[observation->nodes[i]];
            node->has_reference = node->has_reference || own.has_reference;
            node->has_bandwidth_test = node->has_bandwidth_test || own.has_bandwidth_test;
            node->has_inconclusive_test = node->has_inconclusive_test || own.has_inconclusive_test;
        }
    }
    return checks;
}

void lr_absolute_reference_record(LrReport *report, const LrStage *stage)
{
    g_autoptr(GPtrArray) inconclusive = g_ptr_array_new();
    LR_FOREACH (LrStageSearch, stage_search, stage->searches) {
        g_autofree NodeChecks *checks = collect_checks(stage_search->search);
        for (guint i = 0; i < stage->nodes->len; i++) {
            LrNode *node = lr_fleet_get_or_add_node(report->fleet, stage->nodes->pdata[i]);
            if (checks[i].has_reference)
                node->has_absolute_reference = true;
            else if (checks[i].has_bandwidth_test)
                node->lacks_absolute_reference = true;
            if (checks[i].has_inconclusive_test && node->verdict == LR_NODE_PASSED) {
                lr_node_add_stage_verdict(node, stage->name, LR_NODE_UNDECIDED);
                g_ptr_array_add(inconclusive, node);
            }
        }
    }
    lr_fault_report_add_undecided(report, inconclusive, LR_FINDING(stage_check_not_applied),
                                  stage->name);
}

void lr_absolute_reference_enforce(LrReport *report, const LrValidationSpec *validation)
{
    g_autoptr(GPtrArray) unreferenced = g_ptr_array_new();
    LR_FOREACH (char, name, validation->nodes) {
        LrNode *node = lr_fleet_get_or_add_node(report->fleet, name);
        bool is_referenced = node->has_absolute_reference && !node->lacks_absolute_reference;
        if (validation->relative && node->lacks_absolute_reference)
            report->speed_checked = true;
        if (!validation->relative && !is_referenced && node->verdict == LR_NODE_PASSED)
            g_ptr_array_add(unreferenced, node);
        node->has_absolute_reference = node->lacks_absolute_reference = false;
    }
    lr_fault_report_add_undecided(report, unreferenced, LR_FINDING(no_absolute_reference), nullptr);
}
