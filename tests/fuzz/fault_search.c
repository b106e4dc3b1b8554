// For any sequence of test results the search ends, and every node that does not pass has a reason.
#include "isolation/fault_report.h"

#include <math.h>

int LLVMFuzzerTestOneInput(const guint8 *data, size_t size);

static LrStage *build_stage(const guint8 *data)
{
    static const LrStageScope scopes[] = {LR_SCOPE_REACHABILITY, LR_SCOPE_NODE, LR_SCOPE_PAIR,
                                          LR_SCOPE_RAIL, LR_SCOPE_GROUP};
    g_autoptr(GPtrArray) nodes = g_ptr_array_new();
    g_autoptr(GHashTable) switches = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i <= data[0] % 12U; i++) {
        gpointer name = (gpointer)lr_intern_string((char[]){(char)('a' + i), '\0'});
        const char switch_name[] = {(char)('A' + i / (1 + data[1] % 24)), '\0'};
        g_ptr_array_add(nodes, name);
        g_hash_table_insert(switches, name, (gpointer)lr_intern_string(switch_name));
    }
    const LrFaultSearchOptions options = {.scope = scopes[data[2] % G_N_ELEMENTS(scopes)],
                                          .slow_fraction = LR_DEFAULT_SLOW_FRACTION,
                                          .group_size = data[3] % 2 ? 2 + data[3] % 5 : 0,
                                          .partner_count = data[3] % 7,
                                          .all_pairs = data[3] > 200};
    return lr_stage_new("stage", &options, nodes, switches);
}

int LLVMFuzzerTestOneInput(const guint8 *data, size_t size)
{
    if (size < 5)
        return 0;
    g_autoptr(LrStage) stage = build_stage(data);
    LrFaultSearch *search = lr_stage_add_search(stage, "test", nullptr, 0)->search;
    g_autofree bool *has_passed = g_new0(bool, stage->nodes->len);
    for (lr_stage_update(stage); search->next_round->len; lr_stage_update(stage))
        LR_FOREACH (LrObservation, scheduled, search->next_round) {
            guint8 value = data[4 + search->observations->len % (size - 4)];
            LrObservation *observation =
                lr_observation_new(scheduled->nodes, scheduled->node_count, scheduled->round);
            observation->result = value < 4 ? value : LR_OBSERVATION_PASSED;
            observation->bandwidth_gbs = value < 4 ? NAN : value - 4.0;
            if (value == LR_OBSERVATION_FAILED && data[1] >= 128)
                observation->faulty_node = observation->nodes[0];
            observation->hardware_class = data[2] >= 128 && value % 2 ? "other" : nullptr;
            for (guint i = 0; i < observation->node_count; i++)
                if (observation->result == LR_OBSERVATION_PASSED)
                    has_passed[observation->nodes[i]] = true;
            g_ptr_array_add(search->observations, observation);
        }

    g_autoptr(LrReport) report = lr_report_new();
    report->fleet = lr_fleet_new();
    lr_fault_report_add_stage(report, stage);
    bool prevents_pass = false;
    LR_FOREACH (LrFinding, finding, report->findings)
        if (finding->severity == LR_SEVERITY_FAILURE ||
            finding->severity == LR_SEVERITY_INCONCLUSIVE)
            prevents_pass = true;
    for (guint i = 0; i < stage->nodes->len; i++) {
        const LrNode *node = lr_fleet_get_or_add_node(report->fleet, stage->nodes->pdata[i]);
        g_assert_true(node->verdict == LR_NODE_PASSED ? has_passed[i]
                                                      : prevents_pass && node->reasons->len);
    }
    return 0;
}
