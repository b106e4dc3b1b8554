#include "isolation/fabric/verdicts.h"

#include "isolation/fabric/rail_faults.h"
#include "isolation/fault_report.h"
#include "isolation/name_list.h"
#include "model/findings/fabric.h"
#include "model/findings/fleet.h"

#include <math.h>

static LrNode *get_node(const LrFabricResults *results, guint index)
{
    return lr_fleet_get_or_add_node(results->report->fleet, results->layout->nodes->pdata[index]);
}

static guint count_nics(const LrFabricLayout *layout, guint node)
{
    guint count = 0;
    for (guint rail = 0; rail < layout->rail_count; rail++)
        if (lr_fabric_layout_get_nic(layout, node, rail)->is_present)
            count++;
    return count;
}

static bool have_same_verdict(const GPtrArray *faults)
{
    LR_FOREACH (LrFabricFault, fault, faults)
        if (fault->verdict != ((LrFabricFault *)faults->pdata[0])->verdict)
            return false;
    return true;
}

// The same fault on all NICs of a node is one fault of the node.
static void publish_nic_faults(LrFabricResults *results, guint node)
{
    GPtrArray *faults = results->nodes[node].nic_faults;
    if (faults->len && faults->len == count_nics(results->layout, node) &&
        have_same_verdict(faults)) {
        LrFabricFault *first = faults->pdata[0];
        first->type = LR_FINDING(node_fault);
        first->component = LR_COMPONENT_NODE;
        first->rail = nullptr;
        for (guint i = 1; i < faults->len; i++) {
            const LrFabricFault *other = faults->pdata[i];
            first->failure_count += other->failure_count;
            first->measured_gbs = fmin(first->measured_gbs, other->measured_gbs);
            first->has_mismatch |= other->has_mismatch;
        }
        g_ptr_array_set_size(faults, 1);
    }
    LR_FOREACH (LrFabricFault, fault, faults)
        lr_fabric_results_publish(results, fault, fault->verdict);
}

// The probe's own record of why a launch in `tests` ended, which says more than its exit status.
static const LrFindingType *find_abort_detail(const GPtrArray *tests)
{
    const LrFindingType *detail = nullptr;
    LR_FOREACH (LrTest, test, tests)
        LR_FOREACH (LrTable, table, test->tables) {
            if (!table->pair_log)
                continue;
            LR_FOREACH_VALUE (LrRankEvent, event, table->pair_log->events) {
                if (event->kind == LR_RANK_NIC_DOWN)
                    return LR_FINDING(nic_down);
                if (event->kind == LR_RANK_STALLED)
                    detail = LR_FINDING(ranks_stalled);
            }
        }
    return detail;
}

static LrFabricFault *create_quarantine_fault(const LrFabricSearch *search, guint index)
{
    const LrQuarantinedNode *node = &search->quarantine->nodes[index];
    LrNodeVerdict verdict = lr_quarantine_get_verdict(search->quarantine, index);
    LrFabricFault *fault;
    if (node->failure_count == 0 && node->setup_failure_count > 0) {
        fault =
            lr_fabric_fault_new(LR_FINDING(test_not_started), LR_COMPONENT_SETUP, LR_NODE_FAILED);
    } else if (node->failure_count > 0 && node->rail != LR_NO_INDEX &&
               count_nics(search->layout, index) > 1) {
        fault = lr_fabric_fault_new(LR_FINDING(nic_fault), LR_COMPONENT_NIC, verdict);
        fault->rail = lr_fabric_layout_get_nic(search->layout, index, node->rail)->name;
    } else {
        fault = lr_fabric_fault_new(LR_FINDING(node_fault), LR_COMPONENT_NODE, verdict);
    }
    g_array_append_val(fault->nodes, index);
    fault->failure_count = node->evidence->len;
    fault->detail = find_abort_detail(node->evidence);
    if (fault->component != LR_COMPONENT_SETUP)
        fault->explanation = lr_fabric_select_explanation(verdict, LR_FINDING(partners_pass));
    LR_FOREACH_VALUE (guint, partner, node->failed_partners)
        lr_fabric_fault_add_partner(fault, *partner);
    LR_FOREACH (LrTest, test, node->evidence)
        lr_fabric_fault_add_evidence(fault, test);
    return fault;
}

// Nothing completes any more, or ever did, so the aborts are not evidence against single nodes.
static bool is_setup_broken(const LrFabricSearch *search)
{
    return search->last_abort && !search->validation->is_unfinished &&
           (search->quarantine->last_success_step == 0 || search->setup_failure_count > 1 ||
            lr_quarantine_has_control_failed(search->quarantine));
}

static void publish_setup_fault(LrFabricResults *results, const LrFabricSearch *search)
{
    bool has_worked = search->quarantine->last_success_step > 0;
    g_autoptr(LrFabricFault) fault =
        lr_fabric_fault_new(has_worked ? LR_FINDING(setup_degraded) : LR_FINDING(setup_fault),
                            LR_COMPONENT_SETUP, LR_NODE_FAILED);
    fault->round = search->quarantine->last_success_step + 1;
    LR_FOREACH (LrTest, test, search->tests)
        if (test->stage.round >= fault->round) {
            fault->failure_count++;
            lr_fabric_fault_add_evidence(fault, test);
        }
    fault->detail = search->has_misplaced_ranks ? LR_FINDING(ranks_misplaced)
                                                : find_abort_detail(fault->evidence);
    for (guint node = 0; node < search->layout->nodes->len; node++)
        g_array_append_val(fault->nodes, node);
    lr_fabric_results_publish(results, fault, LR_NODE_UNDECIDED);
}

static void add_quarantine(LrFabricResults *results, const LrFabricSearch *search)
{
    bool is_broken = results->is_setup_broken;
    if (is_broken)
        publish_setup_fault(results, search);
    for (guint index = 0; index < search->layout->nodes->len; index++) {
        const LrQuarantinedNode *state = &search->quarantine->nodes[index];
        LrNodeVerdict verdict = lr_quarantine_get_verdict(search->quarantine, index);
        LrFabricNodeResult *node = &results->nodes[index];
        node->verdict = lr_node_verdict_select_worst(node->verdict, verdict);
        node->passed_on_retry |= state->abort_count > 0;
        bool is_suspicion = verdict == LR_NODE_UNDECIDED;
        if (verdict == LR_NODE_PASSED || state->evidence->len == 0 ||
            (is_suspicion && (is_broken || search->validation->is_unfinished)))
            continue;
        g_autoptr(LrFabricFault) fault = create_quarantine_fault(search, index);
        lr_fabric_results_publish(results, fault, verdict);
    }
}

static void add_unconfirmed_nics(LrFabricResults *results, const LrFabricSearch *search)
{
    const LrFabricLayout *layout = search->layout;
    g_autoptr(GArray) nodes = g_array_new(false, false, sizeof(guint));
    g_autoptr(GPtrArray) devices = g_ptr_array_new();
    for (guint node = 0; node < layout->nodes->len; node++) {
        bool is_listed = false;
        for (guint rail = 0; rail < layout->rail_count; rail++) {
            const char *name = lr_fabric_layout_get_nic(layout, node, rail)->name;
            if (!name || !lr_fabric_search_is_nic_unconfirmed(search, node, rail))
                continue;
            if (!g_ptr_array_find(devices, name, nullptr))
                g_ptr_array_add(devices, (gpointer)name);
            is_listed = true;
        }
        if (is_listed)
            g_array_append_val(nodes, node);
    }
    if (nodes->len == 0)
        return;
    g_autofree char *hosts = lr_names_format_selection(layout->nodes, nodes);
    g_autofree char *names = lr_names_format(devices);
    const LrFinding *finding =
        lr_findings_add(results->report->findings, LR_FINDING(nic_unconfirmed),
                        LR_VALUES(LR_TEXT("stage", results->stage), LR_TEXT("hosts", hosts),
                                  LR_TEXT("devices", names)));
    LR_FOREACH_VALUE (guint, index, nodes) {
        LrFabricNodeResult *node = &results->nodes[*index];
        node->verdict = lr_node_verdict_select_worst(node->verdict, LR_NODE_UNDECIDED);
        node->is_explained = true;
        g_ptr_array_add(get_node(results, *index)->reasons, g_strdup(finding->text));
    }
}

// The last launch of the schedule that ran to its end; or null.
static const LrTest *find_main_test(const LrFabricSearch *search)
{
    const LrTest *main_test = nullptr;
    LR_FOREACH (LrTest, test, search->tests)
        LR_FOREACH (LrTable, table, test->tables)
            if (table->pair_log && table->pair_log->follows_schedule &&
                table->pair_log->is_complete)
                main_test = test;
    return main_test;
}

// A gate that has no threshold for single pairs, such as a latency limit, applies to the median.
static bool add_failed_gate(const LrFabricResults *results, const LrTest *test)
{
    g_autofree char *label = g_strconcat("stage ", results->stage, nullptr);
    LR_FOREACH (LrFinding, finding, test->findings) {
        bool is_gate = finding->category == LR_CATEGORY_PERFORMANCE ||
                       finding->category == LR_CATEGORY_BASELINE;
        if (finding->severity != LR_SEVERITY_FAILURE || !is_gate ||
            (finding->series && finding->series->metric == LR_METRIC_BANDWIDTH))
            continue;
        lr_findings_add(results->report->findings, LR_FINDING(fabric_gate_failed),
                        LR_VALUES(LR_TEXT("stage", results->stage), LR_TEXT("label", label),
                                  LR_TEXT("detail_code", finding->code),
                                  LR_TEXT("detail", finding->text)));
        return true;
    }
    return false;
}

static void add_stage_verdicts(const LrFabricResults *results)
{
    g_autoptr(GPtrArray) untested = g_ptr_array_new(), retried = g_ptr_array_new();
    for (guint index = 0; index < results->layout->nodes->len; index++) {
        const LrFabricNodeResult *result = &results->nodes[index];
        LrNode *node = get_node(results, index);
        lr_node_add_stage_verdict(node, results->stage, result->verdict);
        node->has_absolute_reference |= result->has_reference;
        node->lacks_absolute_reference |= result->lacks_reference;
        if (isnan(node->bandwidth))
            node->bandwidth = result->bandwidth_gbs;
        if (result->verdict != LR_NODE_PASSED && !result->is_explained)
            g_ptr_array_add(untested, node);
        if (result->verdict != LR_NODE_PASSED || !result->passed_on_retry)
            continue;
        node->passed_on_retry = true;
        g_ptr_array_add(retried, (gpointer)node->name);
        g_ptr_array_add(node->reasons,
                        lr_format_message(LR_FINDING(fabric_failure_not_reproduced)->message,
                                          LR_VALUES(LR_TEXT("stage", results->stage),
                                                    LR_TEXT("hosts", node->name))));
    }
    lr_fault_report_add_undecided(results->report, untested,
                                  results->layout->nodes->len < 2 ? LR_FINDING(no_partner)
                                                                  : LR_FINDING(nodes_not_tested),
                                  results->stage);
    g_autofree char *hosts = lr_names_format(retried);
    if (retried->len)
        lr_findings_add(results->report->findings, LR_FINDING(fabric_failure_not_reproduced),
                        LR_VALUES(LR_TEXT("stage", results->stage), LR_TEXT("hosts", hosts)));
}

static void revoke_passes(const LrFabricResults *results, const LrFindingType *type)
{
    g_autoptr(GPtrArray) nodes = g_ptr_array_new();
    for (guint index = 0; index < results->layout->nodes->len; index++) {
        LrFabricNodeResult *result = &results->nodes[index];
        if (result->verdict != LR_NODE_PASSED)
            continue;
        result->verdict = LR_NODE_UNDECIDED;
        result->is_explained = true;
        g_ptr_array_add(nodes, get_node(results, index));
    }
    lr_fault_report_add_undecided(results->report, nodes, type, results->stage);
}

static void add_stage_checks(LrFabricResults *results, const LrFabricSearch *search)
{
    const LrTest *test = find_main_test(search);
    if (test && add_failed_gate(results, test))
        revoke_passes(results, LR_FINDING(fabric_gate_undecided));
    if (test && lr_test_is_inconclusive(test))
        revoke_passes(results, LR_FINDING(stage_check_not_applied));
    if (results->link_fault_count > LR_MAX_LINK_FAULTS)
        lr_findings_add(
            results->report->findings, LR_FINDING(further_link_faults),
            LR_VALUES(LR_TEXT("stage", results->stage),
                      LR_INTEGER("link_count", results->link_fault_count - LR_MAX_LINK_FAULTS)));
}

static void add_rails(LrFabricResults *results, const LrFabricSearch *search)
{
    g_autofree bool *is_excluded = g_new(bool, search->layout->nodes->len);
    for (guint rail = 0; rail < search->layout->rail_count; rail++) {
        g_autoptr(LrRailAnalysis) analysis =
            lr_fabric_search_analyze_rail(search, rail, is_excluded);
        lr_fabric_results_add_rail(results, analysis);
        const LrFabricMatrix *matrix = search->matrices->pdata[rail];
        if (matrix->cells->len)
            g_ptr_array_add(results->report->fleet->fabric_matrices,
                            lr_fabric_matrix_share(matrix));
    }
}

GPtrArray *lr_fabric_verdicts_add(LrReport *report, const LrFabricSearch *search)
{
    const LrFabricLayout *layout = search->layout;
    g_autofree LrFabricNodeResult *nodes = g_new(LrFabricNodeResult, layout->nodes->len);
    for (guint node = 0; node < layout->nodes->len; node++)
        nodes[node] = (LrFabricNodeResult){
            .verdict = count_nics(layout, node) ? LR_NODE_PASSED : LR_NODE_UNDECIDED,
            .bandwidth_gbs = NAN,
            .nic_faults = g_ptr_array_new_with_free_func((GDestroyNotify)lr_fabric_fault_free),
        };
    LrFabricResults results = {
        .report = report,
        .validation = search->validation,
        .layout = layout,
        .stage = search->stage,
        .nodes = nodes,
        .is_setup_broken = is_setup_broken(search),
    };
    add_quarantine(&results, search);
    add_rails(&results, search);
    for (guint node = 0; node < layout->nodes->len; node++)
        publish_nic_faults(&results, node);
    add_unconfirmed_nics(&results, search);
    add_stage_checks(&results, search);
    add_stage_verdicts(&results);
    report->fleet->round_count = MAX(report->fleet->round_count, search->round_count);

    GPtrArray *passed = g_ptr_array_new();
    LR_FOREACH (char, name, search->validation->nodes) {
        guint node = lr_fabric_layout_find_node(layout, name);
        if (node == LR_NO_INDEX)
            continue;
        if (nodes[node].verdict == LR_NODE_PASSED)
            g_ptr_array_add(passed, name);
        report->speed_checked |= nodes[node].has_reference;
    }
    for (guint node = 0; node < layout->nodes->len; node++)
        g_ptr_array_unref(nodes[node].nic_faults);
    return passed;
}

GPtrArray *lr_fabric_stage_evaluate(const LrStageInput *input)
{
    g_autoptr(LrFabricSearch) search = lr_fabric_search_new(
        input->validation, input->spec, lr_report_find_inventory(input->report, input->validation),
        input->nodes);
    LR_FOREACH (LrTest, test, input->report->tests)
        if (test->stage.validation == input->validation && test->stage.stage == input->spec->name)
            lr_fabric_search_add_test(search, test);
    return lr_fabric_verdicts_add(input->report, search);
}

void lr_fabric_check_standalone_logs(LrReport *report)
{
    LR_FOREACH (LrTest, test, report->tests)
        LR_FOREACH (LrTable, table, test->tables)
            if (table->pair_log && test->applied_checks && test->stage.scope != LR_SCOPE_FABRIC)
                lr_fault_report_add_once(report, LR_FINDING(pair_log_not_analyzed),
                                         LR_VALUES(LR_TEXT("log", test->source)));
}
