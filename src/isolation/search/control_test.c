#include "isolation/search/control_test.h"

// The suitability of a passed test as a control, in ascending order.
typedef enum {
    RANK_UNUSABLE,
    RANK_SUSPECT_BUSY,
    RANK_SUSPECT_FREE,
    RANK_HEALTHY_BUSY,
    RANK_HEALTHY_FREE,
} ControlRank;

static bool has_evidence_after(const LrFaultCandidate *candidate, guint round)
{
    LR_FOREACH (LrObservation, observation, candidate->evidence)
        if (observation->round > round)
            return true;
    return false;
}

// Counts the rounds after `last_pass_round` in which a test failed on nodes that had passed it.
static guint count_relapse_rounds(const LrFaultSearch *search, guint last_pass_round)
{
    g_autoptr(GHashTable) passed_node_sets =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, nullptr);
    guint round_count = 0, last_counted_round = last_pass_round;
    LR_FOREACH (LrObservation, observation, search->observations) {
        g_autoptr(GBytes) key = lr_node_set_to_bytes(observation->nodes, observation->node_count);
        if (lr_observation_has_passed(observation)) {
            g_hash_table_add(passed_node_sets, g_steal_pointer(&key));
        } else if (observation->round > last_counted_round &&
                   g_hash_table_contains(passed_node_sets, key)) {
            last_counted_round = observation->round;
            round_count++;
        }
    }
    return round_count;
}

// Ends the search. One candidate replaces all that have evidence after `last_pass_round`.
static void add_setup_candidate(LrFaultSearch *search, guint last_pass_round)
{
    lr_fault_search_cancel_round(search);
    for (guint i = search->candidates->len; i-- > 0;)
        if (has_evidence_after(search->candidates->pdata[i], last_pass_round))
            g_ptr_array_remove_index(search->candidates, i);

    LrFaultCandidate *candidate =
        lr_fault_search_add_candidate(search, LR_FAULT_SETUP_DEGRADED, LR_NODE_FAILED, nullptr, 0);
    LR_FOREACH (LrObservation, observation, search->observations) {
        if (observation->round <= last_pass_round)
            continue;
        g_ptr_array_add(candidate->evidence, observation);
        for (guint i = 0; i < observation->node_count; i++)
            search->verdicts[observation->nodes[i]] = LR_NODE_UNDECIDED;
    }
    for (guint i = 0; i < search->options.node_count; i++)
        if (search->verdicts[i] == LR_NODE_UNDECIDED)
            g_array_append_val(candidate->indexes, i);
}

// A cross-switch test needs a round of its own, since it might share an uplink with another.
static bool fits_in_next_round(const LrFaultSearch *search, const LrObservation *observation)
{
    const guint *switches = search->options.switch_indexes;
    bool crosses_switches = switches && switches[observation->nodes[0]] !=
                                            switches[lr_observation_get_last_node(observation)];
    if (search->is_round_exclusive || (crosses_switches && search->next_round->len))
        return false;
    for (guint i = 0; i < observation->node_count; i++)
        if (search->is_scheduled[observation->nodes[i]])
            return false;
    return true;
}

static bool has_only_passed_nodes(const LrFaultSearch *search, const LrObservation *observation)
{
    for (guint i = 0; i < observation->node_count; i++)
        if (search->verdicts[observation->nodes[i]] != LR_NODE_PASSED)
            return false;
    return true;
}

static ControlRank rank_control(const LrFaultSearch *search, const LrObservation *observation,
                                bool may_replace_round)
{
    bool is_free = fits_in_next_round(search, observation);
    if (!lr_observation_has_passed(observation) || (!is_free && !may_replace_round))
        return RANK_UNUSABLE;
    if (has_only_passed_nodes(search, observation))
        return is_free ? RANK_HEALTHY_FREE : RANK_HEALTHY_BUSY;
    return is_free ? RANK_SUSPECT_FREE : RANK_SUSPECT_BUSY;
}

// Selects the latest test of the highest rank, which among groups is also one of the smallest.
static void schedule_control(LrFaultSearch *search, bool may_replace_round)
{
    const LrObservation *best = nullptr;
    ControlRank best_rank = RANK_UNUSABLE;
    LR_FOREACH (LrObservation, observation, search->observations) {
        ControlRank rank = rank_control(search, observation, may_replace_round);
        if (rank != RANK_UNUSABLE && rank >= best_rank) {
            best = observation;
            best_rank = rank;
        }
    }
    if (!best)
        return;
    if (!fits_in_next_round(search, best))
        lr_fault_search_cancel_round(search);
    lr_fault_search_schedule_test(search, best->nodes, best->node_count);
}

// 0 if no test passed, and for external logs.
static guint find_last_pass_round(const LrFaultSearch *search)
{
    guint round = 0;
    LR_FOREACH (LrObservation, observation, search->observations)
        if (lr_observation_has_passed(observation))
            round = observation->round;
    return round;
}

static bool may_fail_in_next_round(const LrFaultSearch *search, const LrFaultCandidate *candidate)
{
    guint threshold = search->options.scope == LR_SCOPE_REACHABILITY
                          ? LR_REACHABILITY_FAILURE_THRESHOLD
                          : LR_FAILURE_THRESHOLD;
    return candidate->verdict == LR_NODE_UNDECIDED && candidate->evidence->len + 1 >= threshold;
}

void lr_fault_search_apply_control_test(LrFaultSearch *search)
{
    guint last_pass_round = find_last_pass_round(search);
    if (!last_pass_round)
        return;
    if (search->round_count > last_pass_round &&
        count_relapse_rounds(search, last_pass_round) >= LR_FAILURE_THRESHOLD) {
        add_setup_candidate(search, last_pass_round);
        return;
    }

    bool has_unconfirmed_fault = false, is_decisive_round = false;
    LR_FOREACH (LrFaultCandidate, candidate, search->candidates) {
        if (candidate->kind == LR_FAULT_ALL_NODES)
            return;
        bool is_fault = candidate->verdict == LR_NODE_FAILED || candidate->verdict == LR_NODE_FLAKY;
        if (is_fault && has_evidence_after(candidate, last_pass_round)) {
            lr_fault_search_suspend_candidate(search, candidate);
            has_unconfirmed_fault = true;
        }
        if (may_fail_in_next_round(search, candidate))
            is_decisive_round = true;
    }
    // In a decisive round the control test costs no additional round. It replaces a round only if
    // suspects keep all usable nodes busy and nothing passes.
    bool is_overdue = search->round_count >= last_pass_round + LR_FAILURE_THRESHOLD;
    if (has_unconfirmed_fault || ((is_decisive_round || is_overdue) && search->next_round->len))
        schedule_control(search, is_overdue);
}
