#include "model/fleet.h"

#include <math.h>

const char *lr_node_verdict_to_string(LrNodeVerdict verdict)
{
    static const char *const names[] = {[LR_NODE_UNDECIDED] = "undecided",
                                        [LR_NODE_PASSED] = "passed",
                                        [LR_NODE_FAILED] = "failed",
                                        [LR_NODE_FLAKY] = "flaky"};
    return names[verdict];
}

LrNodeVerdict lr_node_verdict_select_worst(LrNodeVerdict a, LrNodeVerdict b)
{
    static const int severities[] = {
        [LR_NODE_PASSED] = 0, [LR_NODE_UNDECIDED] = 1, [LR_NODE_FLAKY] = 2, [LR_NODE_FAILED] = 3};
    return severities[b] > severities[a] ? b : a;
}

const char *lr_component_kind_to_string(LrComponentKind component)
{
    static const char *const names[] = {
        [LR_COMPONENT_NODE] = "node",     [LR_COMPONENT_GPU] = "gpu",
        [LR_COMPONENT_NIC] = "nic",       [LR_COMPONENT_LINK] = "link",
        [LR_COMPONENT_SWITCH] = "switch", [LR_COMPONENT_PARTITION] = "partition",
        [LR_COMPONENT_GROUP] = "group",   [LR_COMPONENT_SETUP] = "setup",
    };
    return names[component];
}

bool lr_component_is_within_node(LrComponentKind component)
{
    return component == LR_COMPONENT_NODE || component == LR_COMPONENT_GPU ||
           component == LR_COMPONENT_NIC;
}

static void node_free(gpointer data)
{
    LrNode *node = data;
    g_ptr_array_unref(node->reasons);
    g_hash_table_unref(node->stage_verdicts);
    g_free(node);
}

static void fault_free(gpointer data)
{
    LrFault *fault = data;
    g_free(fault->name);
    g_free(fault->message);
    g_free(fault->cause);
    g_free(fault->action);
    g_ptr_array_unref(fault->nodes);
    g_clear_pointer(&fault->groups, g_ptr_array_unref);
    g_ptr_array_unref(fault->evidence);
    g_free(fault);
}

LrFleet *lr_fleet_new()
{
    LrFleet *fleet = g_new0(LrFleet, 1);
    fleet->nodes = g_ptr_array_new_with_free_func(node_free);
    fleet->by_name = g_hash_table_new(g_str_hash, g_str_equal);
    fleet->faults = g_ptr_array_new_with_free_func(fault_free);
    fleet->pair_results = g_array_new(false, false, sizeof(LrPairResult));
    fleet->fabric_matrices = g_ptr_array_new_with_free_func((GDestroyNotify)lr_fabric_matrix_free);
    fleet->timeline = g_array_new(false, false, sizeof(LrTimelinePoint));
    return fleet;
}

void lr_fleet_free(LrFleet *fleet)
{
    g_ptr_array_unref(fleet->nodes);
    g_hash_table_unref(fleet->by_name);
    g_ptr_array_unref(fleet->faults);
    g_array_unref(fleet->pair_results);
    g_ptr_array_unref(fleet->fabric_matrices);
    g_array_unref(fleet->timeline);
    g_free(fleet);
}

LrNode *lr_fleet_get_or_add_node(LrFleet *fleet, const char *name)
{
    LrNode *node = g_hash_table_lookup(fleet->by_name, name);
    if (node)
        return node;
    node = g_new0(LrNode, 1);
    node->name = lr_intern_string(name);
    node->reasons = g_ptr_array_new_with_free_func(g_free);
    node->stage_verdicts = g_hash_table_new(g_str_hash, g_str_equal);
    node->bandwidth = NAN;
    g_ptr_array_add(fleet->nodes, node);
    g_hash_table_insert(fleet->by_name, (gpointer)node->name, node);
    return node;
}

void lr_node_add_stage_verdict(LrNode *node, const char *stage, LrNodeVerdict verdict)
{
    bool is_first = g_hash_table_size(node->stage_verdicts) == 0;
    node->verdict = is_first ? verdict : lr_node_verdict_select_worst(node->verdict, verdict);
    gpointer previous;
    if (g_hash_table_lookup_extended(node->stage_verdicts, stage, nullptr, &previous))
        verdict = lr_node_verdict_select_worst(verdict, GPOINTER_TO_INT(previous));
    g_hash_table_insert(node->stage_verdicts, (gpointer)lr_intern_string(stage),
                        GINT_TO_POINTER(verdict));
}

LrFault *lr_fleet_add_fault(LrFleet *fleet, LrComponentKind component, const char *name,
                            LrNodeVerdict verdict)
{
    LrFault *fault = g_new0(LrFault, 1);
    fault->component = component;
    fault->name = g_strdup(name);
    fault->verdict = verdict;
    fault->nodes = g_ptr_array_new();
    fault->evidence = g_ptr_array_new();
    g_ptr_array_add(fleet->faults, fault);
    return fault;
}

static void set_missing_cause(LrFault *fault, const LrFinding *finding)
{
    if (fault->cause)
        return;
    fault->cause = g_strdup(finding->cause);
    if (finding->action && (finding->cause || !fault->action)) {
        g_free(fault->action);
        fault->action = g_strdup(finding->action);
    }
}

void lr_fault_add_evidence(LrFault *fault, const LrTest *test)
{
    g_return_if_fail(test);
    g_ptr_array_add(fault->evidence, (gpointer)test);
    LR_FOREACH (LrFinding, finding, test->findings)
        if (finding->cause && finding->severity == LR_SEVERITY_FAILURE)
            set_missing_cause(fault, finding);
    LR_FOREACH (LrFinding, finding, test->findings)
        if (finding->cause && finding->severity == LR_SEVERITY_WARNING)
            set_missing_cause(fault, finding);
}

void lr_fault_set_finding(LrFault *fault, const LrFinding *finding)
{
    g_return_if_fail(!fault->finding);
    fault->finding = finding;
    fault->message = g_strdup(finding->text);
    set_missing_cause(fault, finding);
}

void lr_fault_add_node(LrFault *fault, LrNode *node)
{
    g_return_if_fail(fault->message);
    g_ptr_array_add(fault->nodes, (gpointer)node->name);
    g_ptr_array_add(node->reasons, g_strdup(fault->message));
}
