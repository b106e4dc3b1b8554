#include "isolation/search/search_state.h"

static void candidate_free(gpointer data)
{
    LrFaultCandidate *candidate = data;
    g_array_unref(candidate->indexes);
    g_ptr_array_unref(candidate->evidence);
    g_free(candidate);
}

static bool is_ordered_by_switch(const LrFaultSearchOptions *options)
{
    const guint *switches = options->switch_indexes;
    for (guint i = 0; switches && i < options->node_count; i++) {
        bool is_next = switches[i] == (i ? switches[i - 1] + 1 : 0);
        if (!is_next && (i == 0 || switches[i] != switches[i - 1]))
            return false;
    }
    return true;
}

LrFaultSearch *lr_fault_search_new(const LrFaultSearchOptions *options)
{
    g_assert(is_ordered_by_switch(options));
    g_assert(options->group_size != 1);
    LrFaultSearch *search = g_new0(LrFaultSearch, 1);
    search->options = *options;
    search->observations = g_ptr_array_new_with_free_func(g_free);
    search->references = g_array_new(false, false, sizeof(LrReferenceBandwidth));
    search->unpaired_errors = g_ptr_array_new_with_free_func(g_free);
    search->best_rail_references = g_array_new(false, false, sizeof(LrReferenceBandwidth));
    search->verdicts = g_new0(LrNodeVerdict, options->node_count);
    search->is_scheduled = g_new0(bool, options->node_count);
    search->candidates = g_ptr_array_new_with_free_func(candidate_free);
    search->next_round = g_ptr_array_new_with_free_func(g_free);
    return search;
}

void lr_fault_search_free(LrFaultSearch *search)
{
    g_ptr_array_unref(search->observations);
    g_array_unref(search->references);
    g_ptr_array_unref(search->unpaired_errors);
    g_array_unref(search->best_rail_references);
    g_clear_pointer(&search->analysis, lr_pair_analysis_free);
    g_free(search->verdicts);
    g_free(search->is_scheduled);
    g_ptr_array_unref(search->candidates);
    g_ptr_array_unref(search->next_round);
    g_free(search);
}

const LrReferenceBandwidth *lr_fault_search_get_reference(const LrFaultSearch *search,
                                                          const LrObservation *observation)
{
    const LrReferenceBandwidth *reference = lr_reference_bandwidth_find(
        search->references, observation->node_count, observation->hardware_class);
    g_assert(reference);
    return reference;
}

void lr_fault_search_schedule_test(LrFaultSearch *search, const guint *nodes, guint node_count)
{
    if (search->is_round_exclusive)
        return;
    for (guint i = 0; i < node_count; i++) {
        g_assert(nodes[i] < search->options.node_count && (i == 0 || nodes[i - 1] < nodes[i]));
        if (search->is_scheduled[nodes[i]])
            return;
    }
    for (guint i = 0; i < node_count; i++)
        search->is_scheduled[nodes[i]] = true;
    g_ptr_array_add(search->next_round,
                    lr_observation_new(nodes, node_count, search->round_count + 1));
}

void lr_fault_search_schedule_pairs(LrFaultSearch *search, const GArray *pairs)
{
    for (guint i = 0; i < pairs->len; i += 2)
        lr_fault_search_schedule_test(search, &g_array_index(pairs, guint, i), 2);
}

void lr_fault_search_cancel_round(LrFaultSearch *search)
{
    g_ptr_array_set_size(search->next_round, 0);
    search->is_round_exclusive = false;
    for (guint i = 0; i < search->options.node_count; i++)
        search->is_scheduled[i] = false;
}

LrFaultCandidate *lr_fault_search_add_candidate(LrFaultSearch *search, LrFaultKind kind,
                                                LrNodeVerdict verdict, const guint *indexes,
                                                guint index_count)
{
    LrFaultCandidate *candidate = g_new(LrFaultCandidate, 1);
    *candidate = (LrFaultCandidate){kind, verdict, g_array_new(false, false, sizeof(guint)),
                                    g_ptr_array_new()};
    g_array_append_vals(candidate->indexes, indexes, index_count);
    g_ptr_array_add(search->candidates, candidate);
    return candidate;
}

void lr_fault_candidate_add_evidence(LrFaultCandidate *candidate, const GPtrArray *observations)
{
    LR_FOREACH (LrObservation, observation, observations)
        if (!lr_observation_has_passed(observation))
            g_ptr_array_add(candidate->evidence, observation);
}

bool lr_fault_candidate_is_switch_level(const LrFaultCandidate *candidate)
{
    return candidate->kind == LR_FAULT_SWITCH || candidate->kind == LR_FAULT_UPLINKS;
}

bool lr_fault_candidate_is_fleet_wide(const LrFaultCandidate *candidate)
{
    return candidate->kind == LR_FAULT_SETUP_DEGRADED || candidate->kind == LR_FAULT_ALL_NODES;
}

void lr_fault_search_suspend_candidate(LrFaultSearch *search, LrFaultCandidate *candidate)
{
    candidate->verdict = LR_NODE_UNDECIDED;
    if (candidate->kind == LR_FAULT_NODE)
        search->verdicts[lr_fault_candidate_get_first_index(candidate)] = LR_NODE_UNDECIDED;
}

void lr_fault_search_add_all_nodes_candidate(LrFaultSearch *search)
{
    LrFaultCandidate *candidate =
        lr_fault_search_add_candidate(search, LR_FAULT_ALL_NODES, LR_NODE_FAILED, nullptr, 0);
    lr_fault_candidate_add_evidence(candidate, search->observations);
    for (guint i = 0; i < search->options.node_count; i++)
        if (search->verdicts[i] != LR_NODE_PASSED)
            g_array_append_val(candidate->indexes, i);
}

static void add_edge_candidate(LrFaultSearch *search, LrFaultKind kind, LrNodeVerdict verdict,
                               const LrPairEdge *edge)
{
    lr_fault_candidate_add_evidence(
        lr_fault_search_add_candidate(search, kind, verdict, edge->ends, 2), edge->observations);
}

static bool has_one_partner_and_no_pass(const LrPairVertex *vertex)
{
    return vertex->edges->len == 1 && !vertex->pass_count;
}

static void add_vertex_candidate(LrFaultSearch *search, const LrPairGraph *graph, guint index)
{
    const LrPairVertex *vertex = &graph->vertices[index];
    const LrPairEdge *first_edge = vertex->edges->pdata[0];
    const LrPairVertex *partner = &graph->vertices[lr_pair_edge_get_other_end(first_edge, index)];
    if (has_one_partner_and_no_pass(vertex) && has_one_partner_and_no_pass(partner)) {
        if (index == first_edge->ends[0])
            add_edge_candidate(search, LR_FAULT_PAIR, LR_NODE_UNDECIDED, first_edge);
        return;
    }
    LrFaultCandidate *candidate =
        lr_fault_search_add_candidate(search, LR_FAULT_NODE, vertex->verdict, &index, 1);
    LR_FOREACH (LrPairEdge, edge, vertex->edges) {
        bool is_attributed =
            edge->failure_count && edge->verdict != LR_NODE_FAILED &&
            lr_pair_graph_is_known_good(graph, lr_pair_edge_get_other_end(edge, index));
        if (is_attributed || !vertex->attributed_failure_count)
            lr_fault_candidate_add_evidence(candidate, edge->observations);
    }
}

void lr_fault_search_apply_graph(LrFaultSearch *search, const LrPairGraph *graph)
{
    g_assert(graph->vertex_count == search->options.node_count);
    for (guint i = 0; i < graph->vertex_count; i++) {
        const LrPairVertex *vertex = &graph->vertices[i];
        search->verdicts[i] = vertex->verdict;
        if (vertex->verdict != LR_NODE_PASSED && vertex->attempt_count && !vertex->is_excluded)
            add_vertex_candidate(search, graph, i);
    }
    LR_FOREACH (LrPairEdge, edge, graph->edges)
        if (edge->is_unexplained)
            add_edge_candidate(search, LR_FAULT_LINK, edge->verdict, edge);
}
