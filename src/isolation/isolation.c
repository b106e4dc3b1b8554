#include "isolation/isolation.h"

#include "isolation/absolute_reference.h"
#include "isolation/external_pair_logs.h"
#include "isolation/fabric/verdicts.h"
#include "isolation/fault_report.h"
#include "isolation/gpu_faults.h"
#include "isolation/gpu_node_sets.h"
#include "isolation/inventory/inventory_faults.h"
#include "isolation/name_list.h"
#include "isolation/stage_input.h"
#include "model/findings/fleet.h"
#include "model/findings/gpu_stage.h"

// A smaller fleet is too small to have untested paths worth reporting.
constexpr int MIN_MULTI_SWITCH_NODE_COUNT = 4;

static bool has_group_stage(const LrValidationSpec *validation)
{
    LR_FOREACH (LrStageSpec, spec, validation->stages)
        if (spec->scope == LR_SCOPE_GROUP)
            return true;
    return false;
}

// Pairs of neighbors test little of the fabric between switches.
static void add_coverage_limit(const LrStageInput *input, const LrStage *stage)
{
    if (!lr_stage_scope_is_multi_node(input->spec->scope) || input->validation->all_pairs ||
        input->validation->partner_count > 1 || stage->nodes->len < MIN_MULTI_SWITCH_NODE_COUNT ||
        has_group_stage(input->validation))
        return;
    lr_fault_report_add_once(input->report,
                             stage->switches->len > 1 ? LR_FINDING(uplink_capacity_not_tested)
                                                      : LR_FINDING(only_neighbors_tested),
                             nullptr);
}

static GPtrArray *evaluate_search_stage(const LrStageInput *input)
{
    g_autoptr(LrStage) stage =
        lr_stage_from_spec(input->validation, input->spec, input->nodes,
                           lr_report_find_inventory(input->report, input->validation));
    LR_FOREACH (LrTest, test, input->report->tests)
        if (test->stage.validation == input->validation)
            lr_stage_add_test(stage, test);
    lr_stage_update(stage);
    if (input->validation->is_unfinished)
        lr_stage_discard_unfinished(stage);
    lr_fault_report_add_stage(input->report, stage);
    lr_absolute_reference_record(input->report, stage);
    GPtrArray *passed = lr_stage_list_passed_nodes(stage);
    if (passed->len && !input->validation->is_unfinished)
        add_coverage_limit(input, stage);
    return passed;
}

// A lookup of the benchmark that failed, if the stage launched only lookups on `set`; else null.
static const LrTest *find_failed_lookup(const LrStageInput *input, const LrGpuNodeSet *set)
{
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    LR_FOREACH (char, name, set->nodes)
        g_hash_table_add(names, name);
    const LrTest *failed_lookup = nullptr;
    LR_FOREACH (LrTest, test, input->report->tests) {
        if (test->stage.validation != input->validation || !test->hosts ||
            g_strcmp0(test->stage.stage, input->spec->name) != 0 ||
            !g_hash_table_contains(names, test->hosts[0]))
            continue;
        if (test->stage.round != LR_BENCHMARK_LOOKUP_ROUND)
            return nullptr;
        if (lr_test_result_is_failure(test->result))
            failed_lookup = test;
    }
    return failed_lookup;
}

// Why `test` could not start, as when its container's image is missing; null if it started.
static const char *find_setup_error(const LrTest *test)
{
    LR_FOREACH (const LrFinding, finding, test->findings)
        if (finding->severity == LR_SEVERITY_FAILURE && finding->category == LR_CATEGORY_SETUP)
            return finding->text;
    return nullptr;
}

static void add_missing_benchmark(const LrStageInput *input, const LrGpuNodeSet *set,
                                  const LrTest *lookup)
{
    g_autoptr(GPtrArray) nodes = g_ptr_array_new();
    LR_FOREACH (char, name, set->nodes) {
        LrNode *node = lr_fleet_get_or_add_node(input->report->fleet, name);
        lr_node_add_stage_verdict(node, input->spec->name, LR_NODE_UNDECIDED);
        g_ptr_array_add(nodes, node);
    }
    const char *reason = find_setup_error(lookup);
    lr_fault_report_add_undecided_with_reason(input->report, nodes,
                                              reason ? LR_FINDING(gpu_stage_not_started)
                                                     : LR_FINDING(gpu_benchmark_missing),
                                              input->spec->name, reason);
}

// The link benchmarks are optional, but a pass must not suggest that they ran.
static void report_unmeasured_links(const LrStageInput *input)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    LR_FOREACH (const LrTest, test, input->report->tests)
        if (test->stage.validation == input->validation &&
            g_strcmp0(test->stage.stage, input->spec->name) == 0 &&
            test->result == LR_RESULT_PASSED && !test->tables->len && test->hosts &&
            test->command && strstr(test->command, LR_GPU_LINKS_BINARY))
            g_ptr_array_add(names, test->hosts[0]);
    if (!names->len)
        return;
    g_autofree char *hosts = lr_names_format(names);
    lr_fault_report_add_once(input->report, LR_FINDING(gpu_links_not_measured),
                             LR_VALUES(LR_TEXT("hosts", hosts)));
}

static GPtrArray *evaluate_gpu_stage(const LrStageInput *input)
{
    GPtrArray *passed = g_ptr_array_new();
    g_autoptr(GPtrArray) sets =
        lr_gpu_node_sets_build(lr_report_find_inventory(input->report, input->validation),
                               input->spec, input->nodes, passed);
    if (passed->len && input->spec->scope == LR_SCOPE_GROUP) {
        g_autofree char *hosts = lr_names_format(passed);
        lr_fault_report_add_once(input->report, LR_FINDING(gpu_stages_skipped),
                                 LR_VALUES(LR_TEXT("hosts", hosts)));
    }
    LR_FOREACH (LrGpuNodeSet, set, sets) {
        LrStageInput set_input = *input;
        set_input.spec = &set->spec;
        set_input.nodes = set->nodes;
        const LrTest *failed_lookup = find_failed_lookup(input, set);
        if (failed_lookup)
            add_missing_benchmark(input, set, failed_lookup);
        else
            g_ptr_array_extend_and_steal(passed, evaluate_search_stage(&set_input));
    }
    report_unmeasured_links(input);
    return passed;
}

static const LrStageEvaluateFunc stage_evaluators[LR_SCOPE_COUNT] = {
    [LR_SCOPE_REACHABILITY] = evaluate_search_stage,
    [LR_SCOPE_INVENTORY] = lr_inventory_stage_evaluate,
    [LR_SCOPE_NODE] = evaluate_search_stage,
    [LR_SCOPE_PAIR] = evaluate_search_stage,
    [LR_SCOPE_RAIL] = evaluate_search_stage,
    [LR_SCOPE_GROUP] = evaluate_search_stage,
    [LR_SCOPE_FABRIC] = lr_fabric_stage_evaluate,
};

// Also if the last test had ended: the run did not get to check that.
static void revoke_unfinished_passes(LrReport *report, const LrValidationSpec *validation)
{
    g_autoptr(GPtrArray) passed = g_ptr_array_new();
    LR_FOREACH (char, name, validation->nodes) {
        LrNode *node = lr_fleet_get_or_add_node(report->fleet, name);
        if (node->verdict == LR_NODE_PASSED)
            g_ptr_array_add(passed, node);
    }
    lr_fault_report_add_undecided(report, passed, LR_FINDING(validation_unfinished), nullptr);
}

static void evaluate_validation(LrReport *report, const LrValidationSpec *validation)
{
    LR_FOREACH (char, name, validation->nodes)
        lr_fleet_get_or_add_node(report->fleet, name)->switch_name =
            g_hash_table_lookup(validation->switches, name);
    if (validation->is_corrupt)
        return;
    g_autoptr(GPtrArray) nodes = g_ptr_array_ref(validation->nodes);
    for (guint i = 0; i < validation->stages->len && nodes->len; i++) {
        const LrStageSpec *spec = validation->stages->pdata[i];
        g_autoptr(GPtrArray) entering = nodes;
        LrStageEvaluateFunc evaluate =
            spec->uses_gpus ? evaluate_gpu_stage : stage_evaluators[spec->scope];
        nodes = evaluate(&(LrStageInput){report, validation, spec, entering});
    }
    if (validation->is_unfinished)
        revoke_unfinished_passes(report, validation);
    lr_absolute_reference_enforce(report, validation);
}

static void revoke_pass(LrNode *node)
{
    node->verdict = lr_node_verdict_select_worst(node->verdict, LR_NODE_UNDECIDED);
}

// Nodes that were requested by name must appear in the verdict.
static void add_excluded_nodes(LrReport *report, const LrValidationSpec *validation)
{
    LR_FOREACH (LrExcludedNode, excluded, validation->excluded_nodes) {
        const LrFinding *finding = lr_findings_add(
            report->findings, LR_FINDING(node_excluded),
            LR_VALUES(LR_TEXT("host", excluded->name), LR_TEXT("reason", excluded->reason)));
        LrNode *node = lr_fleet_get_or_add_node(report->fleet, excluded->name);
        revoke_pass(node);
        g_ptr_array_add(node->reasons, g_strdup(finding->text));
    }
}

// Each is evaluated separately. A node that is in several gets the worst of its verdicts.
static void evaluate_validations(LrReport *report)
{
    report->fleet = lr_fleet_new();
    report->fleet->is_validation = true;
    LR_FOREACH (LrValidationSpec, validation, report->validations)
        evaluate_validation(report, validation);
    LR_FOREACH (LrValidationSpec, validation, report->validations) {
        add_excluded_nodes(report, validation);
        if (!validation->is_corrupt)
            continue;
        lr_fault_report_add_once(report, LR_FINDING(validation_corrupt), nullptr);
        LR_FOREACH (LrNode, node, report->fleet->nodes)
            revoke_pass(node);
    }
}

static void evaluate_external_logs(LrReport *report, GHashTable *topology)
{
    g_autoptr(GPtrArray) stages = lr_build_external_pair_stages(report, topology);
    if (stages->len)
        report->fleet = lr_fleet_new();
    LR_FOREACH (LrStage, stage, stages) {
        LR_FOREACH (char, name, stage->nodes)
            if (topology)
                lr_fleet_get_or_add_node(report->fleet, name)->switch_name =
                    g_hash_table_lookup(topology, name);
        lr_fault_report_add_stage(report, stage);
    }
}

void lr_isolate_faults(LrReport *report, GHashTable *topology)
{
    if (report->validations && topology)
        lr_findings_add(report->findings, LR_FINDING(topology_ignored), nullptr);
    lr_fabric_check_standalone_logs(report);
    if (report->validations)
        evaluate_validations(report);
    else
        evaluate_external_logs(report, topology);
    lr_report_add_inventory_faults(report);
    lr_add_gpu_faults(report);
}
