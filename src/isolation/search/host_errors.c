#include "isolation/search/host_errors.h"

static void collect_errors(GHashTable *errors_by_node, const GPtrArray *observations)
{
    LR_FOREACH (LrObservation, observation, observations) {
        if (observation->faulty_node == LR_NO_NODE)
            continue;
        gpointer key = GUINT_TO_POINTER(observation->faulty_node);
        if (!g_hash_table_contains(errors_by_node, key))
            g_hash_table_insert(errors_by_node, key, g_ptr_array_new());
        g_ptr_array_add(g_hash_table_lookup(errors_by_node, key), observation);
    }
}

// Passed if the errors may be chance.
static LrNodeVerdict evaluate_errors(const GPtrArray *errors, bool has_pass)
{
    if (!has_pass)
        return errors->len >= LR_FAILURE_THRESHOLD ? LR_NODE_FAILED : LR_NODE_UNDECIDED;
    LR_FOREACH (LrObservation, error, errors)
        if (error->is_defect)
            return LR_NODE_FLAKY;
    return errors->len > 1 ? LR_NODE_FLAKY : LR_NODE_PASSED;
}

static bool is_explained_by(const LrFaultCandidate *candidate, guint node)
{
    if (candidate->kind == LR_FAULT_NODE)
        return lr_fault_candidate_get_first_index(candidate) == node;
    LR_FOREACH (LrObservation, observation, candidate->evidence)
        if (observation->faulty_node != node)
            return false;
    bool is_chance_group =
        candidate->kind == LR_FAULT_GROUP && candidate->verdict == LR_NODE_PASSED;
    return candidate->kind == LR_FAULT_LINK || is_chance_group;
}

static bool has_candidate(const LrFaultSearch *search, guint node)
{
    LR_FOREACH (LrFaultCandidate, candidate, search->candidates)
        if (!lr_fault_candidate_is_switch_level(candidate))
            LR_FOREACH_VALUE (guint, index, candidate->indexes)
                if (*index == node)
                    return true;
    return false;
}

static void apply_errors(LrFaultSearch *search, guint node, const GPtrArray *errors, bool has_pass)
{
    LrNodeVerdict verdict = evaluate_errors(errors, has_pass);
    LrNodeVerdict current = search->verdicts[node];
    bool is_weaker = lr_node_verdict_select_worst(current, verdict) != verdict;
    bool is_known = verdict == current && has_candidate(search, node);
    if (verdict == LR_NODE_PASSED || is_weaker || is_known)
        return;
    for (guint i = search->candidates->len; i-- > 0;)
        if (is_explained_by(search->candidates->pdata[i], node))
            g_ptr_array_remove_index(search->candidates, i);
    search->verdicts[node] = verdict;
    lr_fault_candidate_add_evidence(
        lr_fault_search_add_candidate(search, LR_FAULT_NODE, verdict, &node, 1), errors);
}

void lr_fault_search_apply_host_errors(LrFaultSearch *search)
{
    g_autoptr(GHashTable) errors_by_node =
        g_hash_table_new_full(nullptr, nullptr, nullptr, (GDestroyNotify)g_ptr_array_unref);
    collect_errors(errors_by_node, search->observations);
    collect_errors(errors_by_node, search->unpaired_errors);

    g_autofree bool *has_pass = g_new0(bool, search->options.node_count);
    bool has_any_pass = false;
    LR_FOREACH (LrObservation, observation, search->observations)
        for (guint i = 0; lr_observation_has_passed(observation) && i < observation->node_count;
             i++)
            has_pass[observation->nodes[i]] = has_any_pass = true;
    // If nothing passes, each node may report the same setup error as its own.
    for (guint node = 0; has_any_pass && node < search->options.node_count; node++) {
        const GPtrArray *errors = g_hash_table_lookup(errors_by_node, GUINT_TO_POINTER(node));
        if (errors)
            apply_errors(search, node, errors, has_pass[node]);
    }
}
