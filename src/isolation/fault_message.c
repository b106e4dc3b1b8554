#include "isolation/fault_message.h"

#include "isolation/name_list.h"
#include "model/findings/fleet.h"

#include <math.h>

// With more nodes, a pair test that passes nowhere is unlikely to be caused by faulty nodes.
constexpr int MAX_AMBIGUOUS_NODE_COUNT = 3;

static const char *get_rail(const LrFaultContext *context)
{
    return context->is_on_every_rail ? nullptr : context->stage_search->rail;
}

LrComponentKind lr_fault_context_get_component(const LrFaultContext *context)
{
    switch (context->candidate->kind) {
    case LR_FAULT_NODE:
        return get_rail(context) ? LR_COMPONENT_NIC : LR_COMPONENT_NODE;
    case LR_FAULT_LINK:
    case LR_FAULT_PAIR:
        return LR_COMPONENT_LINK;
    case LR_FAULT_GROUP:
        return LR_COMPONENT_GROUP;
    case LR_FAULT_SETUP_DEGRADED:
    case LR_FAULT_ALL_NODES:
        return get_rail(context) ? LR_COMPONENT_SWITCH : LR_COMPONENT_SETUP;
    default:
        return LR_COMPONENT_SWITCH;
    }
}

// Null for no name. Exactly two are joined by `pair_separator`.
static char *format_names(const GPtrArray *names, const GArray *indexes, const char *pair_separator)
{
    if (indexes->len == 2)
        return g_strconcat(names->pdata[g_array_index(indexes, guint, 0)], pair_separator,
                           names->pdata[g_array_index(indexes, guint, 1)], nullptr);
    return indexes->len ? lr_names_format_selection(names, indexes) : nullptr;
}

static char *format_suspects(const LrFaultContext *context, const char *pair_separator)
{
    const LrStage *stage = context->stage;
    bool is_switch_level = lr_fault_candidate_is_switch_level(context->candidate);
    return format_names(is_switch_level ? stage->switches : stage->nodes,
                        context->candidate->indexes, pair_separator);
}

char *lr_fault_context_format_name(const LrFaultContext *context)
{
    const char *rail = get_rail(context);
    if (lr_fault_candidate_is_fleet_wide(context->candidate))
        return rail ? g_strconcat("rail ", rail, nullptr) : g_strdup("set-up");
    g_autofree char *suspects = format_suspects(context, " - ");
    return g_strjoin(" ", suspects, rail, nullptr);
}

// The first defect, or else the latest observation with the most severe result; null without
// evidence.
static const LrObservation *find_most_severe(const LrFaultCandidate *candidate)
{
    static const int severities[] = {[LR_OBSERVATION_NOT_RUN] = 0,
                                     [LR_OBSERVATION_PASSED] = 1,
                                     [LR_OBSERVATION_FAILED] = 2,
                                     [LR_OBSERVATION_DATA_MISMATCH] = 3};
    const LrObservation *worst = nullptr;
    LR_FOREACH (LrObservation, observation, candidate->evidence)
        if (!worst ||
            (!worst->is_defect && severities[observation->result] >= severities[worst->result]))
            worst = observation;
    return worst;
}

static const LrReferenceBandwidth *get_reference(const LrFaultContext *context,
                                                 const LrObservation *observation)
{
    return lr_fault_search_get_reference(context->stage_search->search, observation);
}

static guint count_failures(const LrFaultCandidate *candidate)
{
    guint failure_count = 0;
    LR_FOREACH (LrObservation, observation, candidate->evidence)
        if (lr_observation_has_failed(observation))
            failure_count++;
    return failure_count;
}

// The nodes that a suspected node failed with; null if there are none.
static char *format_partners(const LrFaultContext *context)
{
    const GPtrArray *nodes = context->stage->nodes;
    g_autofree bool *is_partner = g_new0(bool, nodes->len);
    LR_FOREACH (LrObservation, observation, context->candidate->evidence)
        for (guint i = 0; lr_observation_has_failed(observation) && i < observation->node_count;
             i++)
            is_partner[observation->nodes[i]] = true;
    is_partner[lr_fault_candidate_get_first_index(context->candidate)] = false;
    g_autoptr(GArray) partners = g_array_new(false, false, sizeof(guint));
    for (guint i = 0; i < nodes->len; i++)
        if (is_partner[i])
            g_array_append_val(partners, i);
    return format_names(nodes, partners, " and ");
}

// Null unless the suspected group spans several switches.
static char *format_group_switches(const LrFaultContext *context)
{
    const GArray *nodes = context->candidate->indexes;
    g_autoptr(GArray) switches = g_array_new(false, false, sizeof(guint));
    for (guint i = 0; i < nodes->len; i++) {
        guint index = context->stage->switch_indexes[g_array_index(nodes, guint, i)];
        if (!switches->len || g_array_index(switches, guint, switches->len - 1) != index)
            g_array_append_val(switches, index);
    }
    return switches->len > 1 ? format_names(context->stage->switches, switches, " and ") : nullptr;
}

static const LrFindingType *select_type(const LrFaultContext *context)
{
    const LrFaultCandidate *candidate = context->candidate;
    if (candidate->kind == LR_FAULT_SETUP_DEGRADED)
        return LR_FINDING(setup_degraded);
    if (count_failures(candidate) == 0)
        return LR_FINDING(test_not_started);
    switch (candidate->kind) {
    case LR_FAULT_NODE:
        return get_rail(context) ? LR_FINDING(nic_fault) : LR_FINDING(node_fault);
    case LR_FAULT_LINK:
        return LR_FINDING(link_fault);
    case LR_FAULT_PAIR:
        return LR_FINDING(pair_fault);
    case LR_FAULT_GROUP:
        return LR_FINDING(group_fault);
    case LR_FAULT_SWITCH:
        return LR_FINDING(switch_fault);
    case LR_FAULT_UPLINKS:
        return candidate->indexes->len == 1 ? LR_FINDING(uplink_fault)
                                            : LR_FINDING(inter_switch_fault);
    default:
        return get_rail(context) ? LR_FINDING(rail_fault) : LR_FINDING(setup_fault);
    }
}

static const LrFindingType *explain_failed(const LrFaultContext *context)
{
    const LrFaultSearchOptions *options = &context->stage->options;
    bool is_multi_node = lr_stage_scope_is_multi_node(options->scope);
    switch (context->candidate->kind) {
    case LR_FAULT_NODE:
        return is_multi_node ? LR_FINDING(partners_pass) : LR_FINDING(other_nodes_pass);
    case LR_FAULT_LINK:
        return LR_FINDING(link_ends_pass);
    case LR_FAULT_GROUP:
        return LR_FINDING(subgroups_pass);
    case LR_FAULT_SWITCH:
        return LR_FINDING(other_nodes_pass);
    case LR_FAULT_UPLINKS:
        return LR_FINDING(nodes_pass_within_switch);
    case LR_FAULT_ALL_NODES:
        bool is_ambiguous = is_multi_node && options->node_count <= MAX_AMBIGUOUS_NODE_COUNT;
        return is_ambiguous ? LR_FINDING(too_few_nodes_to_isolate) : nullptr;
    default:
        return nullptr;
    }
}

static bool is_alone_on_switch(const LrStage *stage, guint node)
{
    const guint *switches = stage->switch_indexes;
    return (node == 0 || switches[node - 1] != switches[node]) &&
           (node + 1 == stage->nodes->len || switches[node + 1] != switches[node]);
}

static const LrFindingType *explain_undecided(const LrFaultContext *context)
{
    const LrFaultCandidate *candidate = context->candidate;
    const LrObservation *worst = find_most_severe(candidate);
    if (worst->is_slow && get_reference(context, worst)->is_disputed)
        return LR_FINDING(reference_disputed);
    if (candidate->kind == LR_FAULT_NODE &&
        lr_stage_scope_is_multi_node(context->stage->options.scope) &&
        is_alone_on_switch(context->stage, lr_fault_candidate_get_first_index(candidate)))
        return LR_FINDING(alone_on_switch);
    return LR_FINDING(insufficient_evidence);
}

// Null if the fault's own message says everything.
static const LrFindingType *select_explanation(const LrFaultContext *context)
{
    if (count_failures(context->candidate) == 0)
        return nullptr;
    const LrObservation *worst = find_most_severe(context->candidate);
    if (context->candidate->kind == LR_FAULT_NODE &&
        worst->faulty_node == lr_fault_candidate_get_first_index(context->candidate))
        return worst->is_defect ? LR_FINDING(hardware_error) : LR_FINDING(error_names_host);
    switch (context->candidate->verdict) {
    case LR_NODE_PASSED:
        return LR_FINDING(passed_on_retry);
    case LR_NODE_FLAKY:
        return LR_FINDING(intermittent);
    case LR_NODE_FAILED:
        return explain_failed(context);
    default:
        return explain_undecided(context);
    }
}

// Why `observation` did not pass; null if its bandwidth says so, or if nothing is known.
static LrFinding *build_detail(const LrFaultContext *context, const LrObservation *observation)
{
    if (observation->foreign_host)
        return lr_finding_new(LR_FINDING(ranks_on_other_node),
                              LR_VALUES(LR_TEXT("other_host", observation->foreign_host)));
    if (observation->actual_host_count)
        return lr_finding_new(LR_FINDING(too_few_hosts),
                              LR_VALUES(LR_INTEGER("measured", observation->actual_host_count),
                                        LR_INTEGER("expected", observation->node_count)));
    if (observation->is_slow && isnan(observation->bandwidth_gbs)) {
        double expected = get_reference(context, observation)->bandwidth_gbs;
        return lr_finding_new(LR_FINDING(bandwidth_missing),
                              LR_VALUES(LR_NUMBER("expected", expected, "GB/s")));
    }
    const LrFinding *finding = observation->finding;
    if (!finding || !lr_finding_get_text(finding, "fault_location"))
        return finding ? lr_finding_copy(finding) : nullptr;
    // Without the next step, which the fault has as its action.
    LrFinding *detail =
        lr_finding_new(LR_FINDING(logged_cause), LR_VALUES(LR_TEXT("clause", finding->cause)));
    detail->code = finding->code;
    return detail;
}

static char *format_label(const LrFaultContext *context)
{
    bool type_names_rail = context->candidate->kind == LR_FAULT_NODE ||
                           lr_fault_candidate_is_fleet_wide(context->candidate) ||
                           count_failures(context->candidate) == 0;
    g_autofree char *label =
        lr_stage_search_format_label(context->stage, context->stage_search, !type_names_rail);
    return g_strconcat(label, context->is_on_every_rail ? " on every rail" : "", nullptr);
}

LrFinding *lr_fault_context_build_finding(const LrFaultContext *context)
{
    const LrFaultCandidate *candidate = context->candidate;
    bool is_node = candidate->kind == LR_FAULT_NODE;
    bool is_switch_level = lr_fault_candidate_is_switch_level(candidate);
    bool is_fleet_wide = lr_fault_candidate_is_fleet_wide(candidate);
    g_autofree char *label = format_label(context);
    g_autofree char *suspects = is_fleet_wide ? nullptr : format_suspects(context, " and ");
    g_autofree char *partners = is_node ? format_partners(context) : nullptr;
    g_autofree char *group_switches =
        candidate->kind == LR_FAULT_GROUP ? format_group_switches(context) : nullptr;

    const LrFindingType *explanation = select_explanation(context);
    const LrObservation *worst = find_most_severe(candidate);
    const LrObservation *first = worst ? candidate->evidence->pdata[0] : nullptr;
    g_autoptr(LrFinding) detail = worst ? build_detail(context, worst) : nullptr;
    bool is_slow = worst && worst->is_slow;
    return lr_finding_new(
        select_type(context),
        LR_VALUES(LR_TEXT("stage", context->stage->name), LR_TEXT("label", label),
                  LR_TEXT("rail", get_rail(context)), LR_TEXT("name", suspects),
                  LR_TEXT("host", is_node ? suspects : nullptr),
                  LR_TEXT("hosts", is_node || is_switch_level ? nullptr : suspects),
                  LR_TEXT("switches", is_switch_level ? suspects : group_switches),
                  LR_TEXT("partners", partners),
                  LR_TEXT("verdict", lr_node_verdict_to_string(candidate->verdict)),
                  LR_INTEGER("failure_count", count_failures(candidate)),
                  LR_INTEGER("round", first ? first->round : 0),
                  LR_NUMBER("measured", worst ? worst->bandwidth_gbs : NAN, "GB/s"),
                  LR_NUMBER("expected",
                            is_slow ? get_reference(context, worst)->bandwidth_gbs : NAN, "GB/s"),
                  LR_TEXT("explanation_code", explanation ? explanation->code : nullptr),
                  LR_TEXT("explanation", explanation ? explanation->message : nullptr),
                  LR_TEXT("detail_code", detail ? detail->code : nullptr),
                  LR_TEXT("detail", detail ? detail->text : nullptr)));
}
