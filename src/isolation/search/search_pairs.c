// Tests of two nodes. A failure within a switch is attributed to nodes. A cross-switch failure is
// attributed to the uplinks, which have their own graph, until a test across them passes.
#include "isolation/search/load_rounds.h"
#include "isolation/search/search_strategies.h"
#include "isolation/structure_retests.h"

#include <math.h>

typedef struct {
    LrFaultSearch *search;
    LrPairGraph *nodes;
    LrPairGraph *switches; // a switch without a known-good node is excluded
    guint *first_nodes;    // by switch; a last entry has the node count
} PairSearch;

static guint get_switch(const PairSearch *pairs, guint node)
{
    return pairs->nodes->vertices[node].switch_index;
}

static void add_pass(PairSearch *pairs, const LrObservation *observation)
{
    guint a = observation->nodes[0], b = observation->nodes[1];
    guint from = get_switch(pairs, a), to = get_switch(pairs, b);
    lr_pair_graph_add_observation(pairs->nodes, a, b, observation, true);
    if (from != to)
        lr_pair_graph_add_observation(pairs->switches, from, to, observation, true);
}

static void add_failure(PairSearch *pairs, const LrObservation *observation)
{
    guint a = observation->nodes[0], b = observation->nodes[1];
    guint from = get_switch(pairs, a), to = get_switch(pairs, b);
    const LrPairEdge *route = lr_pair_graph_find_edge(pairs->switches, from, to);
    bool is_route_verified = from == to || (route && route->pass_count);
    bool are_nodes_known_good = lr_pair_graph_is_known_good(pairs->nodes, a) &&
                                lr_pair_graph_is_known_good(pairs->nodes, b);
    bool are_uplinks_known_good = lr_pair_graph_is_known_good(pairs->switches, from) &&
                                  lr_pair_graph_is_known_good(pairs->switches, to);
    if (!is_route_verified && are_nodes_known_good)
        lr_pair_graph_add_observation(pairs->switches, from, to, observation, true);
    else
        lr_pair_graph_add_observation(pairs->nodes, a, b, observation,
                                      is_route_verified || are_uplinks_known_good);
}

static bool has_known_good_node(const PairSearch *pairs, guint switch_index)
{
    for (guint i = pairs->first_nodes[switch_index]; i < pairs->first_nodes[switch_index + 1]; i++)
        if (lr_pair_graph_is_known_good(pairs->nodes, i))
            return true;
    return false;
}

// A split between switches is left to the graph of switches, which names their uplinks.
static bool is_split(const LrPairAnalysis *analysis)
{
    return analysis && analysis->structure->partition_count > 1 && !analysis->follows_topology;
}

// Maps each observation that contention or a split explains to its LrPairCause.
static GHashTable *list_explained_failures(const LrPairAnalysis *analysis)
{
    GHashTable *causes = g_hash_table_new(nullptr, nullptr);
    for (guint i = 0; analysis && i < analysis->observations->len; i++) {
        LrPairCause cause = analysis->structure->causes[i];
        if (cause == LR_PAIR_CAUSE_CONTENTION ||
            (cause == LR_PAIR_CAUSE_PARTITION && is_split(analysis)))
            g_hash_table_insert(causes, analysis->observations->pdata[i], GINT_TO_POINTER(cause));
    }
    return causes;
}

static void fill_graphs(PairSearch *pairs)
{
    const LrFaultSearch *search = pairs->search;
    LR_FOREACH (LrObservation, observation, search->observations)
        if (lr_observation_has_passed(observation))
            add_pass(pairs, observation);
    g_autoptr(GHashTable) causes = list_explained_failures(search->analysis);
    LR_FOREACH (LrObservation, observation, search->observations) {
        if (lr_observation_has_passed(observation))
            continue;
        LrPairCause cause = GPOINTER_TO_INT(g_hash_table_lookup(causes, observation));
        if (cause == LR_PAIR_CAUSE_NONE)
            add_failure(pairs, observation);
        else if (cause == LR_PAIR_CAUSE_PARTITION &&
                 observation->round > lr_load_rounds_count(&search->options))
            // As inconclusive, so that the scheduler does not select this pair again.
            lr_pair_graph_add_observation(pairs->nodes, observation->nodes[0],
                                          observation->nodes[1], observation, false);
    }
    for (guint i = 0; is_split(search->analysis) && i < pairs->nodes->vertex_count; i++)
        pairs->nodes->vertices[i].is_excluded =
            !lr_pair_graph_is_known_good(pairs->nodes, i) &&
            search->analysis->structure->partitions[i] != LR_NO_PARTITION;
    for (guint i = 0; i < pairs->switches->vertex_count; i++)
        pairs->switches->vertices[i].is_excluded = !has_known_good_node(pairs, i);
    lr_pair_graph_update_verdicts(pairs->nodes);
    lr_pair_graph_update_verdicts(pairs->switches);
}

// Rotates through the switch's nodes, so that one node's fault is not attributed to the uplink.
static bool find_representative(const PairSearch *pairs, const LrPairScheduler *scheduler,
                                guint switch_index, guint *node)
{
    guint first = pairs->first_nodes[switch_index];
    guint size = pairs->first_nodes[switch_index + 1] - first;
    for (guint i = 0; i < size; i++) {
        *node = first + (pairs->switches->vertices[switch_index].attempt_count + i) % size;
        if (!scheduler->is_busy[*node] && pairs->nodes->vertices[*node].verdict == LR_NODE_PASSED)
            return true;
    }
    return false;
}

static void add_cross_switch_pairs(const PairSearch *pairs, LrPairScheduler *scheduler)
{
    g_autoptr(LrPairScheduler) routes = lr_pair_scheduler_new(pairs->switches);
    for (guint i = 0, node; i < pairs->switches->vertex_count; i++)
        routes->is_busy[i] =
            scheduler->is_uplink_busy[i] || !find_representative(pairs, scheduler, i, &node);
    lr_pair_scheduler_add_search_pairs(routes);
    for (guint i = 0, a, b; i < routes->pairs->len; i += 2)
        if (find_representative(pairs, scheduler, g_array_index(routes->pairs, guint, i), &a) &&
            find_representative(pairs, scheduler, g_array_index(routes->pairs, guint, i + 1), &b))
            lr_pair_scheduler_add_pair(scheduler, a, b);
}

// Without a target, a node that is in every passed test may have slowed them all, as in a fleet of
// three. So two other nodes are paired.
static void add_pair_without_common_node(const PairSearch *pairs, LrPairScheduler *scheduler)
{
    guint pass_count = 0, others[2], other_count = 0;
    LR_FOREACH (LrObservation, observation, pairs->search->observations)
        if (lr_observation_has_passed(observation)) {
            if (observation->has_target || isnan(observation->bandwidth_gbs))
                return;
            pass_count++;
        }
    bool has_common_node = false;
    for (guint node = 0; node < pairs->nodes->vertex_count; node++)
        if (pairs->nodes->vertices[node].pass_count == pass_count)
            has_common_node = true;
        else if (lr_pair_graph_is_known_good(pairs->nodes, node) && other_count < 2)
            others[other_count++] = node;
    if (!has_common_node || other_count < 2)
        return;
    LR_FOREACH (LrObservation, observation, pairs->search->observations)
        if (observation->nodes[0] == others[0] && observation->nodes[1] == others[1])
            return;
    lr_pair_scheduler_add_pair(scheduler, others[0], others[1]);
}

static bool is_in_load_rounds(const LrFaultSearch *search)
{
    if (search->round_count >= lr_load_rounds_count(&search->options))
        return false;
    // A setup in which nothing passes needs no further load rounds.
    LR_FOREACH (LrObservation, observation, search->observations)
        if (lr_observation_has_passed(observation))
            return true;
    return search->round_count < LR_FAILURE_THRESHOLD;
}

// Returns false if the fabric's structure needs no retest.
static bool schedule_structure_retests(LrFaultSearch *search)
{
    const LrPairMatrix *matrix = &search->analysis->matrix;
    // Retests that do not start add no sample, and would be planned again and again.
    guint last_sampled_round =
        matrix->sample_count ? matrix->samples[matrix->sample_count - 1].round : 0;
    if (search->round_count >= last_sampled_round + LR_FAILURE_THRESHOLD)
        return false;
    g_autoptr(GArray) retests =
        lr_fabric_structure_plan_retests(search->analysis->structure, matrix);
    if (retests->len == 0)
        return false;
    lr_fault_search_cancel_round(search);
    lr_fault_search_schedule_pairs(search, retests);
    search->is_round_exclusive = true;
    return true;
}

static void schedule_round(const PairSearch *pairs)
{
    LrFaultSearch *search = pairs->search;
    g_autoptr(LrPairScheduler) scheduler = lr_pair_scheduler_new(pairs->nodes);
    if (is_in_load_rounds(search)) {
        lr_fault_search_cancel_round(search);
        lr_load_rounds_add_next(search, scheduler);
    } else if (!schedule_structure_retests(search)) {
        memcpy(scheduler->is_busy, search->is_scheduled, search->options.node_count * sizeof(bool));
        lr_pair_scheduler_add_search_pairs(scheduler);
        if (!is_split(search->analysis))
            add_cross_switch_pairs(pairs, scheduler);
        add_pair_without_common_node(pairs, scheduler);
        lr_load_rounds_add_missing_partners(search, scheduler);
        if (scheduler->pairs->len / 2 > search->analysis->structure->max_retest_pairs)
            g_array_set_size(scheduler->pairs, 2 * search->analysis->structure->max_retest_pairs);
    }
    lr_fault_search_schedule_pairs(search, scheduler->pairs);
}

// Adds the edges of vertex `index` as evidence, and returns their failure count. Edges to the
// vertices from `first_index` to `index` are skipped: the caller has added those.
static guint add_edge_evidence(LrFaultCandidate *candidate, const LrPairGraph *graph, guint index,
                               guint first_index)
{
    guint failure_count = 0;
    LR_FOREACH (LrPairEdge, edge, graph->vertices[index].edges) {
        guint other = lr_pair_edge_get_other_end(edge, index);
        if (other >= first_index && other < index)
            continue;
        lr_fault_candidate_add_evidence(candidate, edge->observations);
        failure_count += edge->failure_count;
    }
    return failure_count;
}

// The switch's nodes then get no candidates of their own.
static void add_dead_switch_candidate(const PairSearch *pairs, guint switch_index)
{
    guint first = pairs->first_nodes[switch_index], end = pairs->first_nodes[switch_index + 1];
    if (end - first < 2)
        return;
    LrFaultCandidate *candidate = lr_fault_search_add_candidate(
        pairs->search, LR_FAULT_SWITCH, LR_NODE_UNDECIDED, &switch_index, 1);
    guint failure_count = 0;
    for (guint node = first; node < end; node++) {
        failure_count += add_edge_evidence(candidate, pairs->nodes, node, first);
        pairs->nodes->vertices[node].is_excluded = true;
    }
    if (failure_count >= LR_FAILURE_THRESHOLD)
        candidate->verdict = LR_NODE_FAILED;
}

static void add_all_uplinks_candidate(const PairSearch *pairs)
{
    LrFaultCandidate *candidate = lr_fault_search_add_candidate(pairs->search, LR_FAULT_UPLINKS,
                                                                LR_NODE_UNDECIDED, nullptr, 0);
    guint failure_count = 0;
    for (guint i = 0; i < pairs->switches->vertex_count; i++)
        if (!pairs->switches->vertices[i].is_excluded) {
            g_array_append_val(candidate->indexes, i);
            failure_count += add_edge_evidence(candidate, pairs->switches, i, 0);
        }
    if (failure_count >= LR_FAILURE_THRESHOLD)
        candidate->verdict = LR_NODE_FAILED;
}

static void add_partition_candidate(LrFaultSearch *search)
{
    const LrPairAnalysis *analysis = search->analysis;
    const LrFabricStructure *structure = analysis->structure;
    LrFaultCandidate *candidate = lr_fault_search_add_candidate(
        search, LR_FAULT_PARTITION,
        structure->is_split_confirmed ? LR_NODE_FAILED : LR_NODE_UNDECIDED, nullptr, 0);
    for (guint node = 0; node < search->options.node_count; node++)
        if (structure->partitions[node] != LR_NO_PARTITION)
            g_array_append_val(candidate->indexes, node);
    for (guint i = 0; i < analysis->observations->len; i++)
        if (structure->causes[i] == LR_PAIR_CAUSE_PARTITION)
            g_ptr_array_add(candidate->evidence, analysis->observations->pdata[i]);
}

// A node that fails or is a suspect anyway is not also reported as degraded.
static void apply_degraded_nodes(LrFaultSearch *search)
{
    GArray *degraded = search->analysis->degraded_nodes;
    for (guint i = degraded->len; i-- > 0;) {
        LrNodeVerdict *verdict = &search->verdicts[g_array_index(degraded, LrDegradedNode, i).node];
        if (*verdict == LR_NODE_PASSED)
            *verdict = LR_NODE_UNDECIDED;
        else
            g_array_remove_index(degraded, i);
    }
}

static void add_switch_candidates(const PairSearch *pairs)
{
    const LrPairGraph *switches = pairs->switches;
    guint included_count = 0;
    for (guint i = 0; i < switches->vertex_count; i++) {
        const LrPairVertex *vertex = &switches->vertices[i];
        if (vertex->is_excluded) {
            add_dead_switch_candidate(pairs, i);
            continue;
        }
        included_count++;
        if (switches->known_good_count && vertex->verdict != LR_NODE_PASSED)
            add_edge_evidence(lr_fault_search_add_candidate(pairs->search, LR_FAULT_UPLINKS,
                                                            vertex->verdict, &i, 1),
                              switches, i, i);
    }
    if (included_count > 1 && !switches->known_good_count)
        add_all_uplinks_candidate(pairs);
    LR_FOREACH (LrPairEdge, edge, switches->edges)
        if (edge->is_unexplained)
            lr_fault_candidate_add_evidence(
                lr_fault_search_add_candidate(pairs->search, LR_FAULT_UPLINKS, edge->verdict,
                                              edge->ends, 2),
                edge->observations);
}

void lr_fault_search_update_pairs(LrFaultSearch *search)
{
    guint node_count = search->options.node_count;
    const guint *switch_indexes = search->options.switch_indexes;
    if (node_count < 2)
        return;
    guint switch_count = switch_indexes ? switch_indexes[node_count - 1] + 1 : 1;
    g_autoptr(LrPairGraph) nodes = lr_pair_graph_new(node_count, switch_indexes);
    g_autoptr(LrPairGraph) switches = lr_pair_graph_new(switch_count, nullptr);
    g_autofree guint *first_nodes = g_new0(guint, switch_count + 1);
    for (guint node = 0; node < node_count; node++)
        first_nodes[nodes->vertices[node].switch_index + 1] = node + 1;

    PairSearch pairs = {search, nodes, switches, first_nodes};
    if (!is_in_load_rounds(search))
        search->analysis = lr_pair_analysis_new(
            search->observations,
            (LrPairMatrix){.node_count = node_count,
                           .load_round_count = lr_load_rounds_count(&search->options),
                           .switch_indexes = switch_count > 1 ? switch_indexes : nullptr,
                           .slow_below = search->options.slow_fraction});
    fill_graphs(&pairs);
    schedule_round(&pairs);
    if (nodes->known_good_count) {
        if (is_split(search->analysis))
            add_partition_candidate(search);
        else
            add_switch_candidates(&pairs);
        lr_fault_search_apply_graph(search, nodes);
    } else if (search->observations->len) {
        lr_fault_search_add_all_nodes_candidate(search);
    }
    if (search->analysis)
        apply_degraded_nodes(search);
}
