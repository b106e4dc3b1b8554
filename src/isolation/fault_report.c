#include "isolation/fault_report.h"

#include "isolation/fault_message.h"
#include "isolation/name_list.h"
#include "isolation/structure_report.h"
#include "model/findings/fleet.h"
#include "util/statistics.h"

#include <math.h>

typedef struct {
    LrReport *report;
    const LrStage *stage;
    GHashTable *faults_by_key; // several searches may find the same fault
    bool *is_in_fault;         // by node
} StageReport;

static LrNode *get_node(const StageReport *target, guint index)
{
    return lr_fleet_get_or_add_node(target->report->fleet, target->stage->nodes->pdata[index]);
}

void lr_fault_report_add_once(LrReport *report, const LrFindingType *type, const LrValue *values)
{
    g_autoptr(LrFinding) finding = lr_finding_new(type, values);
    if (!g_ptr_array_find_with_equal_func(report->findings, finding, lr_finding_equal, nullptr))
        g_ptr_array_add(report->findings, g_steal_pointer(&finding));
}

void lr_fault_report_add_undecided_with_reason(LrReport *report, const GPtrArray *nodes,
                                               const LrFindingType *type, const char *stage,
                                               const char *reason)
{
    if (nodes->len == 0)
        return;
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    LR_FOREACH (LrNode, node, nodes) {
        node->verdict = lr_node_verdict_select_worst(node->verdict, LR_NODE_UNDECIDED);
        g_ptr_array_add(node->reasons,
                        lr_format_message(type->message, LR_VALUES(LR_TEXT("stage", stage),
                                                                   LR_TEXT("hosts", node->name),
                                                                   LR_TEXT("reason", reason))));
        g_ptr_array_add(names, (gpointer)node->name);
    }
    g_autofree char *hosts = lr_names_format(names);
    lr_findings_add(
        report->findings, type,
        LR_VALUES(LR_TEXT("stage", stage), LR_TEXT("hosts", hosts), LR_TEXT("reason", reason)));
}

void lr_fault_report_add_undecided(LrReport *report, const GPtrArray *nodes,
                                   const LrFindingType *type, const char *stage)
{
    lr_fault_report_add_undecided_with_reason(report, nodes, type, stage, nullptr);
}

static bool has_same_result(const LrFaultSearch *search, const LrFaultCandidate *candidate)
{
    if (candidate->kind == LR_FAULT_NODE)
        return search->verdicts[lr_fault_candidate_get_first_index(candidate)] ==
               candidate->verdict;
    return candidate->kind == LR_FAULT_ALL_NODES && search->candidates->len == 1 &&
           ((LrFaultCandidate *)search->candidates->pdata[0])->kind == LR_FAULT_ALL_NODES;
}

static bool is_on_every_rail(const LrStage *stage, const LrStageSearch *stage_search,
                             const LrFaultCandidate *candidate)
{
    LR_FOREACH (LrStageSearch, other, stage->searches)
        if (other->test_index == stage_search->test_index &&
            !has_same_result(other->search, candidate))
            return false;
    return stage->rail_count > 1;
}

static void add_fault_node(const StageReport *target, LrFault *fault, guint node)
{
    lr_fault_add_node(fault, get_node(target, node));
    target->is_in_fault[node] = true;
}

static void add_fault_nodes(const StageReport *target, LrFault *fault,
                            const LrFaultCandidate *candidate)
{
    for (guint i = 0; i < candidate->indexes->len; i++) {
        guint index = g_array_index(candidate->indexes, guint, i);
        if (!lr_fault_candidate_is_switch_level(candidate)) {
            add_fault_node(target, fault, index);
            continue;
        }
        for (guint node = 0; node < target->stage->nodes->len; node++)
            if (target->stage->switch_indexes[node] == index)
                add_fault_node(target, fault, node);
    }
}

// True if `node` failed at least twice with nodes that passed, and more often than it passed.
static bool is_mostly_slow(const LrFaultSearch *search, guint node)
{
    guint attributed_count = 0, pass_count = 0;
    LR_FOREACH (LrObservation, observation, search->observations) {
        const guint *nodes = observation->nodes;
        if (nodes[0] != node && nodes[1] != node)
            continue;
        if (lr_observation_has_passed(observation))
            pass_count++;
        else if (search->verdicts[nodes[0] == node ? nodes[1] : nodes[0]] == LR_NODE_PASSED)
            attributed_count++;
    }
    return attributed_count >= 2 && attributed_count > pass_count;
}

// External logs may differ in settings that they do not show, so an undecided slow result in them
// is only a warning.
static bool is_warning_only(const LrFaultContext *context)
{
    const LrFaultCandidate *candidate = context->candidate;
    if (context->stage->name || candidate->verdict != LR_NODE_UNDECIDED)
        return false;
    LR_FOREACH (LrObservation, observation, candidate->evidence)
        if (!observation->is_slow)
            return false;
    return candidate->kind != LR_FAULT_NODE ||
           !is_mostly_slow(context->stage_search->search,
                           lr_fault_candidate_get_first_index(candidate));
}

static void add_chance_failure(const StageReport *target, const LrFaultContext *context)
{
    const LrFaultCandidate *candidate = context->candidate;
    LrFinding *finding = lr_fault_context_build_finding(context);
    finding->severity = LR_SEVERITY_WARNING;
    g_ptr_array_add(target->report->findings, finding);
    if (lr_fault_candidate_is_switch_level(candidate))
        return;
    for (guint i = 0; i < candidate->indexes->len; i++) {
        LrNode *node = get_node(target, g_array_index(candidate->indexes, guint, i));
        g_ptr_array_add(node->reasons, g_strdup(finding->text));
        node->passed_on_retry = true;
    }
}

static void add_fault(const StageReport *target, const LrFaultContext *context)
{
    const LrFaultCandidate *candidate = context->candidate;
    LrComponentKind component = lr_fault_context_get_component(context);
    g_autofree char *name = lr_fault_context_format_name(context);
    char *key = g_strdup_printf("%d %d %s", component, candidate->verdict, name);
    LrFault *fault =
        g_hash_table_lookup(target->faults_by_key, key)
            ?: lr_fleet_add_fault(target->report->fleet, component, name, candidate->verdict);
    g_hash_table_insert(target->faults_by_key, key, fault);
    LR_FOREACH (LrObservation, observation, candidate->evidence)
        if (observation->test)
            lr_fault_add_evidence(fault, observation->test);
    if (fault->finding)
        return;

    LrFinding *finding = lr_fault_context_build_finding(context);
    if (is_warning_only(context))
        finding->severity = LR_SEVERITY_WARNING;
    g_ptr_array_add(target->report->findings, finding);
    lr_fault_set_finding(fault, finding);
    add_fault_nodes(target, fault, candidate);
}

static LrStructureReport build_structure_report(const StageReport *target,
                                                const LrStageSearch *stage_search,
                                                const char *label)
{
    return (LrStructureReport){.report = target->report,
                               .stage = target->stage->name,
                               .label = label,
                               .node_names = target->stage->nodes,
                               .switch_names = target->stage->switches,
                               .matrix = &stage_search->search->analysis->matrix};
}

static void add_partition(const StageReport *target, const LrStageSearch *stage_search,
                          const LrFaultCandidate *candidate)
{
    g_autofree char *label = lr_stage_search_format_label(target->stage, stage_search, true);
    g_autoptr(GPtrArray) evidence = g_ptr_array_new();
    LR_FOREACH (LrObservation, observation, candidate->evidence)
        if (observation->test)
            g_ptr_array_add(evidence, (gpointer)observation->test);
    LrStructureReport report = build_structure_report(target, stage_search, label);
    report.evidence = evidence;
    lr_structure_report_add_split(&report, stage_search->search->analysis->structure,
                                  candidate->verdict);
    LR_FOREACH_VALUE (const guint, node, candidate->indexes)
        target->is_in_fault[*node] = true;
}

static void add_contention_and_degraded_nodes(const StageReport *target,
                                              const LrStageSearch *stage_search)
{
    const LrPairAnalysis *analysis = stage_search->search->analysis;
    if (!analysis)
        return;
    g_autofree char *label = lr_stage_search_format_label(target->stage, stage_search, true);
    const LrStructureReport report = build_structure_report(target, stage_search, label);
    if (!isnan(analysis->structure->oversubscription))
        lr_structure_report_add_contention(&report, analysis->structure,
                                           target->stage->max_oversubscription);
    LR_FOREACH_VALUE (const LrDegradedNode, degraded, analysis->degraded_nodes) {
        lr_structure_report_add_degraded(&report, degraded);
        target->is_in_fault[degraded->node] = true;
    }
}

static void add_candidates(const StageReport *target, LrNodeVerdict verdict)
{
    const LrStage *stage = target->stage;
    LR_FOREACH (LrStageSearch, stage_search, stage->searches)
        LR_FOREACH (LrFaultCandidate, candidate, stage_search->search->candidates) {
            if (candidate->verdict != verdict)
                continue;
            const LrFaultContext context = {stage, stage_search, candidate,
                                            is_on_every_rail(stage, stage_search, candidate)};
            if (candidate->kind == LR_FAULT_PARTITION)
                add_partition(target, stage_search, candidate);
            else if (verdict == LR_NODE_PASSED)
                add_chance_failure(target, &context);
            else
                add_fault(target, &context);
        }
}

static void add_verdicts(const StageReport *target)
{
    const LrStage *stage = target->stage;
    const char *name = stage->name ?: ((LrStageSearch *)stage->searches->pdata[0])->title;
    bool lacks_partner =
        stage->nodes->len == 1 && lr_stage_scope_is_multi_node(stage->options.scope);
    const LrFindingType *type =
        lacks_partner ? LR_FINDING(no_partner) : LR_FINDING(nodes_not_tested);
    g_autoptr(GPtrArray) untested = g_ptr_array_new();
    for (guint i = 0; i < stage->nodes->len; i++) {
        LrNode *node = get_node(target, i);
        LrNodeVerdict verdict = lr_stage_get_verdict(stage, i);
        lr_node_add_stage_verdict(node, name, verdict);
        if (verdict != LR_NODE_PASSED && !target->is_in_fault[i])
            g_ptr_array_add(untested, node);
    }
    lr_fault_report_add_undecided(target->report, untested, type, name);
}

static LrPairResultOutcome classify_pair(const LrObservation *observation)
{
    if (lr_observation_has_passed(observation))
        return LR_PAIR_RESULT_PASSED;
    if (observation->result == LR_OBSERVATION_DATA_MISMATCH)
        return LR_PAIR_RESULT_DATA_MISMATCH;
    return isnan(observation->bandwidth_gbs) ? LR_PAIR_RESULT_CRASHED : LR_PAIR_RESULT_SLOW;
}

static void add_pair_results(const StageReport *target, const LrStageSearch *stage_search)
{
    const GPtrArray *nodes = target->stage->nodes;
    g_autofree char *label = lr_stage_search_format_label(target->stage, stage_search, true);
    const char *kind = lr_intern_string(label);
    LR_FOREACH (LrObservation, observation, stage_search->search->observations) {
        const LrPairResult result = {.a = nodes->pdata[observation->nodes[0]],
                                     .b = nodes->pdata[observation->nodes[1]],
                                     .test = observation->test,
                                     .kind = kind,
                                     .bandwidth = observation->bandwidth_gbs,
                                     .outcome = classify_pair(observation)};
        if (observation->result != LR_OBSERVATION_NOT_RUN)
            g_array_append_val(target->report->fleet->pair_results, result);
    }
}

// A node's value comes from the tests that match its verdict: the failures of a passed node show
// its partners' bandwidth, and the passes of any other do not show why it did not pass.
static bool is_representative(const LrObservation *observation, LrNodeVerdict verdict,
                              bool has_slow_result)
{
    bool expects_pass = verdict == LR_NODE_PASSED || !has_slow_result;
    return !isnan(observation->bandwidth_gbs) &&
           lr_observation_has_passed(observation) == expects_pass;
}

// Lowers each node's entry in `bandwidths` to the lower median of its results in `search`.
static void lower_to_medians(double *bandwidths, const LrFaultSearch *search)
{
    guint node_count = search->options.node_count;
    g_autofree bool *has_slow_result = g_new0(bool, node_count);
    LR_FOREACH (LrObservation, observation, search->observations)
        if (lr_observation_has_failed(observation) && !isnan(observation->bandwidth_gbs))
            has_slow_result[observation->nodes[0]] = has_slow_result[observation->nodes[1]] = true;

    g_autoptr(GPtrArray) values = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    for (guint i = 0; i < node_count; i++)
        g_ptr_array_add(values, g_array_new(false, false, sizeof(double)));
    LR_FOREACH (LrObservation, observation, search->observations)
        for (guint end = 0; end < 2; end++) {
            guint node = observation->nodes[end];
            if (is_representative(observation, search->verdicts[node], has_slow_result[node]))
                g_array_append_val(values->pdata[node], observation->bandwidth_gbs);
        }
    for (guint i = 0; i < node_count; i++) {
        GArray *own = values->pdata[i];
        if (own->len)
            bandwidths[i] =
                fmin(bandwidths[i], lr_compute_quantile((double *)own->data, own->len, 0.5));
    }
}

static bool has_failed_search(const LrStage *stage, guint node)
{
    LR_FOREACH (LrStageSearch, stage_search, stage->searches)
        if (stage_search->search->verdicts[node] == LR_NODE_FAILED)
            return true;
    return false;
}

// The values must be comparable across nodes, so they come from the first pair test that measured
// any, on each node's slowest rail. A later stage only lowers the value of a node that fails it.
static void set_node_bandwidths(const StageReport *target)
{
    const LrStage *stage = target->stage;
    g_autofree double *bandwidths = g_new(double, stage->nodes->len);
    bool is_first = true;
    for (guint i = 0; i < stage->nodes->len; i++) {
        if (!isnan(get_node(target, i)->bandwidth))
            is_first = false;
        bandwidths[i] = NAN;
    }
    LR_FOREACH (LrStageSearch, stage_search, stage->searches)
        if (stage_search->test_index == 0)
            lower_to_medians(bandwidths, stage_search->search);
    for (guint i = 0; i < stage->nodes->len; i++) {
        LrNode *node = get_node(target, i);
        if (is_first || has_failed_search(stage, i))
            node->bandwidth = fmin(node->bandwidth, bandwidths[i]);
    }
}

// Reports what a search without a target cannot detect.
static void add_limits(const StageReport *target, const LrStageSearch *stage_search)
{
    const LrFaultSearch *search = stage_search->search;
    bool has_pass = false;
    guint measured_count = 0;
    LR_FOREACH (LrObservation, observation, search->observations) {
        if (lr_observation_has_passed(observation) && observation->has_target)
            return;
        if (lr_observation_has_passed(observation))
            has_pass = true;
        if (observation->bandwidth_gbs > 0)
            measured_count++;
    }
    if (!has_pass)
        return;
    const LrReferenceBandwidth *reference =
        &g_array_index(search->references, LrReferenceBandwidth, 0);
    g_autofree char *rail_label = lr_stage_search_format_label(target->stage, stage_search, true);
    g_autofree char *label = lr_stage_search_format_label(target->stage, stage_search, false);
    if (reference->is_noisy)
        lr_fault_report_add_once(
            target->report, LR_FINDING(noisy_results),
            LR_VALUES(LR_TEXT("label", rail_label),
                      LR_FRACTION("threshold_fraction",
                                  reference->slow_threshold_gbs / reference->bandwidth_gbs),
                      LR_NUMBER("expected", reference->bandwidth_gbs, "GB/s")));
    if (!target->stage->is_relative)
        return;
    if (measured_count > 1)
        lr_fault_report_add_once(target->report, LR_FINDING(fleet_without_target),
                                 LR_VALUES(LR_TEXT("label", label)));
    else if (lr_stage_scope_is_multi_node(search->options.scope))
        lr_fault_report_add_once(target->report, LR_FINDING(fleet_without_comparison),
                                 LR_VALUES(LR_TEXT("label", label)));
}

void lr_fault_report_add_stage(LrReport *report, const LrStage *stage)
{
    g_return_if_fail(report->fleet);
    g_autoptr(GHashTable) faults_by_key =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    g_autofree bool *is_in_fault = g_new0(bool, stage->nodes->len);
    const StageReport target = {report, stage, faults_by_key, is_in_fault};

    static const LrNodeVerdict by_severity[] = {LR_NODE_FAILED, LR_NODE_FLAKY, LR_NODE_UNDECIDED,
                                                LR_NODE_PASSED};
    for (guint i = 0; i < G_N_ELEMENTS(by_severity); i++)
        add_candidates(&target, by_severity[i]);
    LR_FOREACH (LrStageSearch, stage_search, stage->searches)
        add_contention_and_degraded_nodes(&target, stage_search);
    add_verdicts(&target);
    LR_FOREACH (LrStageSearch, stage_search, stage->searches)
        add_limits(&target, stage_search);

    if (stage->options.scope != LR_SCOPE_PAIR && stage->options.scope != LR_SCOPE_RAIL)
        return;
    LR_FOREACH (LrStageSearch, stage_search, stage->searches)
        add_pair_results(&target, stage_search);
    set_node_bandwidths(&target);
    report->fleet->round_count = MAX(report->fleet->round_count, lr_stage_count_rounds(stage));
}
