// Tests of one node at a time. A failure is the node's own, and only has to be reproduced.
#include "isolation/search/search_strategies.h"

typedef struct {
    GPtrArray *observations;
    guint pass_count, failure_count;
    bool has_hard_failure; // one that is more than a low bandwidth relative to other nodes
} NodeHistory;

static LrNodeVerdict evaluate_history(const NodeHistory *history, LrStageScope scope,
                                      guint failure_threshold)
{
    if (!history->pass_count)
        return history->failure_count >= failure_threshold ? LR_NODE_FAILED : LR_NODE_UNDECIDED;
    // One refused connection or one low bandwidth may be chance; a failed health check is not.
    bool is_health_check = scope == LR_SCOPE_NODE;
    if (history->failure_count > 1 || (history->has_hard_failure && is_health_check))
        return LR_NODE_FLAKY;
    bool needs_confirmation = is_health_check && history->failure_count &&
                              history->pass_count < LR_CONFIRMATION_PASS_COUNT;
    return needs_confirmation ? LR_NODE_UNDECIDED : LR_NODE_PASSED;
}

static void history_clear(gpointer data)
{
    g_ptr_array_unref(((NodeHistory *)data)->observations);
}

// Returns a NodeHistory for each node.
static GArray *collect_histories(const LrFaultSearch *search)
{
    GArray *histories = g_array_new(false, false, sizeof(NodeHistory));
    g_array_set_clear_func(histories, history_clear);
    for (guint i = 0; i < search->options.node_count; i++)
        g_array_append_vals(histories, &(NodeHistory){.observations = g_ptr_array_new()}, 1);
    LR_FOREACH (LrObservation, observation, search->observations) {
        g_assert(observation->node_count == 1);
        NodeHistory *history = &g_array_index(histories, NodeHistory, observation->nodes[0]);
        g_ptr_array_add(history->observations, observation);
        if (lr_observation_has_passed(observation))
            history->pass_count++;
        if (lr_observation_has_failed(observation))
            history->failure_count++;
        if (lr_observation_has_failed(observation) && !observation->is_slow)
            history->has_hard_failure = true;
    }
    return histories;
}

static bool do_all_nodes_fail(const GArray *histories, LrStageScope scope)
{
    guint passing_count = 0, failing_count = 0;
    for (guint i = 0; i < histories->len; i++) {
        const NodeHistory *history = &g_array_index(histories, NodeHistory, i);
        if (history->pass_count)
            passing_count++;
        else if (history->observations->len)
            failing_count++;
    }
    // A single reachable node may be the local host, which needs no ssh.
    guint min_passing_count = scope == LR_SCOPE_REACHABILITY ? 2 : 1;
    return failing_count && passing_count < min_passing_count;
}

void lr_fault_search_update_nodes(LrFaultSearch *search)
{
    LrStageScope scope = search->options.scope;
    g_autoptr(GArray) histories = collect_histories(search);
    bool all_fail = do_all_nodes_fail(histories, scope);
    guint failure_threshold = scope == LR_SCOPE_REACHABILITY || all_fail
                                  ? LR_REACHABILITY_FAILURE_THRESHOLD
                                  : LR_FAILURE_THRESHOLD;

    for (guint i = 0; i < histories->len; i++) {
        const NodeHistory *history = &g_array_index(histories, NodeHistory, i);
        LrNodeVerdict verdict = evaluate_history(history, scope, failure_threshold);
        guint unsuccessful_count = history->observations->len - history->pass_count;
        if (verdict == LR_NODE_UNDECIDED && unsuccessful_count < failure_threshold)
            lr_fault_search_schedule_test(search, &i, 1);
        if (all_fail && !history->pass_count)
            continue;
        search->verdicts[i] = verdict;
        if (history->failure_count || (unsuccessful_count && !history->pass_count))
            lr_fault_candidate_add_evidence(
                lr_fault_search_add_candidate(search, LR_FAULT_NODE, verdict, &i, 1),
                history->observations);
    }
    if (all_fail)
        lr_fault_search_add_all_nodes_candidate(search);
}
