// A pass makes both ends known-good. A failure is attributed to a vertex only if its partner is
// known-good, and to their link if both are.
#include "isolation/search/pair_graph.h"

#include <math.h>

// The accepted probabilities that chance failures make a healthy vertex fail, or flaky.
constexpr double FALSE_FAILURE_PROBABILITY = 1e-6;
constexpr double FALSE_FLAKY_PROBABILITY = 1e-4;
// The ends of a suspected link are tested this much, since a flaky end would look the same.
constexpr int FLAKY_LINK_PARTNER_COUNT = 8;
constexpr int FAILED_LINK_PASS_COUNT = 6;
constexpr int MAX_FAILURE_THRESHOLD = 8;
// A vertex that fails a smaller fraction of its tests is not flaky, however many partners it had.
constexpr double MIN_FLAKY_FRACTION = 0.2;

// The range of failed results, as fractions of the slow threshold. A crash counts as 0.
typedef struct {
    double min, max;
} FailureRange;

constexpr FailureRange EMPTY_RANGE = {.min = 1, .max = 0};

// Counts over the unexplained edges of a known-good vertex.
typedef struct {
    guint edge_count;
    guint failed_count; // with the verdict failed
    guint recent_count; // first failed after the vertex's last pass
    bool has_flaky_edge;
} EdgeCounts;

static guint edge_hash(gconstpointer edge)
{
    const guint *ends = ((const LrPairEdge *)edge)->ends;
    return ends[0] * 1000003 + ends[1];
}

static gboolean edge_equal(gconstpointer a, gconstpointer b)
{
    const LrPairEdge *x = a, *y = b;
    return x->ends[0] == y->ends[0] && x->ends[1] == y->ends[1];
}

static void edge_free(gpointer data)
{
    LrPairEdge *edge = data;
    g_ptr_array_unref(edge->observations);
    g_free(edge);
}

LrPairGraph *lr_pair_graph_new(guint vertex_count, const guint *switch_indexes)
{
    LrPairGraph *graph = g_new0(LrPairGraph, 1);
    graph->vertex_count = vertex_count;
    graph->vertices = g_new0(LrPairVertex, vertex_count);
    for (guint i = 0; i < vertex_count; i++) {
        graph->vertices[i].switch_index = switch_indexes ? switch_indexes[i] : 0;
        graph->vertices[i].edges = g_ptr_array_new();
    }
    graph->edges = g_ptr_array_new_with_free_func(edge_free);
    graph->edges_by_ends = g_hash_table_new(edge_hash, edge_equal);
    return graph;
}

void lr_pair_graph_free(LrPairGraph *graph)
{
    for (guint i = 0; i < graph->vertex_count; i++)
        g_ptr_array_unref(graph->vertices[i].edges);
    g_free(graph->vertices);
    g_hash_table_unref(graph->edges_by_ends);
    g_ptr_array_unref(graph->edges);
    g_free(graph);
}

LrPairEdge *lr_pair_graph_find_edge(const LrPairGraph *graph, guint a, guint b)
{
    return g_hash_table_lookup(graph->edges_by_ends, &(LrPairEdge){.ends = {MIN(a, b), MAX(a, b)}});
}

static LrPairEdge *add_edge(LrPairGraph *graph, guint a, guint b)
{
    g_assert(a != b && MAX(a, b) < graph->vertex_count);
    LrPairEdge *edge = g_new(LrPairEdge, 1);
    *edge = (LrPairEdge){.ends = {MIN(a, b), MAX(a, b)},
                         .first_failure_round = G_MAXUINT,
                         .observations = g_ptr_array_new()};
    g_ptr_array_add(graph->edges, edge);
    g_hash_table_add(graph->edges_by_ends, edge);
    g_ptr_array_add(graph->vertices[a].edges, edge);
    g_ptr_array_add(graph->vertices[b].edges, edge);
    return edge;
}

void lr_pair_graph_record_pass(LrPairGraph *graph, guint vertex, guint round)
{
    graph->vertices[vertex].pass_count++;
    graph->vertices[vertex].last_pass_round = MAX(graph->vertices[vertex].last_pass_round, round);
}

void lr_pair_graph_add_observation(LrPairGraph *graph, guint a, guint b,
                                   const LrObservation *observation, bool is_attributable)
{
    LrPairEdge *edge = lr_pair_graph_find_edge(graph, a, b) ?: add_edge(graph, a, b);
    g_ptr_array_add(edge->observations, (gpointer)observation);
    if (lr_observation_has_passed(observation)) {
        edge->pass_count++;
        lr_pair_graph_record_pass(graph, a, observation->round);
        lr_pair_graph_record_pass(graph, b, observation->round);
    } else if (is_attributable && lr_observation_has_failed(observation)) {
        edge->failure_count++;
        edge->first_failure_round = MIN(edge->first_failure_round, observation->round);
        if (observation->result == LR_OBSERVATION_DATA_MISMATCH)
            edge->has_data_mismatch = true;
    } else {
        edge->inconclusive_count++;
    }
}

// The length of a run of failures that has at most `probability` by chance.
static guint count_significant_failures(double chance_rate, double probability)
{
    double count = chance_rate > 0 ? ceil(log(probability) / log(chance_rate)) : 0;
    return (guint)CLAMP(count, LR_FAILURE_THRESHOLD, MAX_FAILURE_THRESHOLD);
}

// Estimates the rate of chance failures from the edges that both passed and failed. The first such
// edge is discounted, since it may be a real fault.
static void set_failure_threshold(LrPairGraph *graph)
{
    guint mixed_edge_count = 0, pass_count = 0;
    LR_FOREACH (LrPairEdge, edge, graph->edges) {
        pass_count += edge->pass_count;
        if (edge->failure_count && edge->pass_count)
            mixed_edge_count++;
    }
    double chance_rate =
        mixed_edge_count > 1 ? (mixed_edge_count - 1.0) / (mixed_edge_count + pass_count) : 0;
    graph->failure_threshold = count_significant_failures(chance_rate, FALSE_FAILURE_PROBABILITY);
    graph->tolerated_failure_count = 1;
    if (mixed_edge_count > LR_FAILURE_THRESHOLD)
        graph->tolerated_failure_count =
            count_significant_failures(chance_rate, FALSE_FLAKY_PROBABILITY) - 1;
}

static void extend_range(FailureRange *range, const LrPairEdge *edge)
{
    LR_FOREACH (LrObservation, observation, edge->observations) {
        if (!lr_observation_has_failed(observation))
            continue;
        double fraction =
            observation->is_slow ? observation->bandwidth_gbs / observation->slow_threshold_gbs : 0;
        range->min = fmin(range->min, fraction);
        range->max = fmax(range->max, fraction);
    }
}

// Slow results that differ from each other by more than from the threshold may be noise.
static guint compute_failure_threshold(const LrPairGraph *graph, FailureRange range)
{
    bool is_marginal = range.min > 0 && range.max * range.max > range.min;
    return is_marginal ? MAX(graph->failure_threshold, 2 * LR_FAILURE_THRESHOLD)
                       : graph->failure_threshold;
}

// Without a pass since the failure, an end may have become faulty in between.
static bool have_ends_passed_since_failure(const LrPairGraph *graph, const LrPairEdge *edge)
{
    return graph->vertices[edge->ends[0]].last_pass_round >= edge->first_failure_round &&
           graph->vertices[edge->ends[1]].last_pass_round >= edge->first_failure_round;
}

static LrNodeVerdict evaluate_intermittent_edge(const LrPairGraph *graph, const LrPairEdge *edge)
{
    // Where chance failures are common, some of the many links would reach the tolerated count.
    bool is_noisy = graph->tolerated_failure_count > 1;
    guint max_failure_count = is_noisy ? graph->failure_threshold - 1 : 1;
    if (edge->failure_count > max_failure_count || edge->has_data_mismatch)
        return LR_NODE_FLAKY;
    guint min_pass_count = LR_CONFIRMATION_PASS_COUNT * MIN(edge->failure_count, 2);
    return edge->pass_count < min_pass_count ? LR_NODE_UNDECIDED : LR_NODE_PASSED;
}

static LrNodeVerdict evaluate_failing_edge(const LrPairGraph *graph, const LrPairEdge *edge)
{
    FailureRange range = EMPTY_RANGE;
    extend_range(&range, edge);
    return edge->failure_count >= compute_failure_threshold(graph, range) ? LR_NODE_FAILED
                                                                          : LR_NODE_UNDECIDED;
}

static void update_edge(const LrPairGraph *graph, LrPairEdge *edge)
{
    edge->is_unexplained = edge->failure_count &&
                           lr_pair_graph_is_known_good(graph, edge->ends[0]) &&
                           lr_pair_graph_is_known_good(graph, edge->ends[1]);
    if (!edge->is_unexplained) {
        edge->verdict = LR_NODE_PASSED;
    } else if (!edge->pass_count && !have_ends_passed_since_failure(graph, edge)) {
        edge->verdict = LR_NODE_UNDECIDED; // its ends are retested first
    } else {
        edge->verdict = edge->pass_count ? evaluate_intermittent_edge(graph, edge)
                                         : evaluate_failing_edge(graph, edge);
        edge->needs_retest =
            edge->verdict == LR_NODE_UNDECIDED && edge->inconclusive_count < LR_FAILURE_THRESHOLD;
    }
}

static bool can_retest(const LrPairVertex *vertex)
{
    return vertex->inconclusive_count < LR_FAILURE_THRESHOLD;
}

// For a vertex without a pass. `known_good_count` is that of its switch.
static void update_suspect(const LrPairGraph *graph, guint index, guint known_good_count)
{
    LrPairVertex *vertex = &graph->vertices[index];
    guint partner_count = 0;
    FailureRange range = EMPTY_RANGE;
    LR_FOREACH (LrPairEdge, edge, vertex->edges)
        if (edge->failure_count &&
            lr_pair_graph_is_known_good(graph, lr_pair_edge_get_other_end(edge, index))) {
            vertex->attributed_failure_count += edge->failure_count;
            partner_count++;
            extend_range(&range, edge);
        }
    vertex->failure_threshold = compute_failure_threshold(graph, range);
    guint min_partner_count = CLAMP(known_good_count, 2, LR_FAILURE_THRESHOLD);
    if (vertex->attributed_failure_count >= vertex->failure_threshold &&
        partner_count >= min_partner_count)
        vertex->verdict = LR_NODE_FAILED;
    else
        vertex->needs_partner = can_retest(vertex);
}

// Also attributes the failures of these edges to `vertex`.
static EdgeCounts count_unexplained_edges(LrPairVertex *vertex)
{
    EdgeCounts counts = {};
    LR_FOREACH (LrPairEdge, edge, vertex->edges) {
        if (!edge->is_unexplained)
            continue;
        counts.edge_count++;
        vertex->attributed_failure_count += edge->failure_count;
        if (edge->pass_count)
            vertex->is_intermittent = true;
        if (vertex->last_pass_round < edge->first_failure_round)
            counts.recent_count++;
        if (edge->verdict == LR_NODE_FAILED)
            counts.failed_count++;
        if (edge->verdict == LR_NODE_FLAKY)
            counts.has_flaky_edge = true;
    }
    return counts;
}

static bool fails_with_many_peers(const LrPairGraph *graph, const LrPairVertex *vertex,
                                  const EdgeCounts *counts)
{
    bool is_explained_by_links = counts->failed_count == counts->edge_count;
    guint min_peer_count =
        CLAMP(graph->known_good_count - 1, 2, graph->tolerated_failure_count + 1);
    guint test_count = vertex->attributed_failure_count + vertex->pass_count;
    return !is_explained_by_links && counts->edge_count >= min_peer_count &&
           vertex->attributed_failure_count >= MIN_FLAKY_FRACTION * test_count;
}

static void update_known_good(const LrPairGraph *graph, LrPairVertex *vertex)
{
    EdgeCounts counts = count_unexplained_edges(vertex);
    vertex->failure_threshold = graph->failure_threshold;
    vertex->fails_with_many_peers = fails_with_many_peers(graph, vertex, &counts);
    if (vertex->fails_with_many_peers && vertex->is_intermittent)
        vertex->verdict = LR_NODE_FLAKY;
    else if (vertex->fails_with_many_peers || counts.recent_count)
        vertex->verdict = LR_NODE_UNDECIDED;
    else
        vertex->verdict = LR_NODE_PASSED;

    bool has_passed = vertex->verdict == LR_NODE_PASSED;
    // More partners show whether one end is the cause of a flaky link.
    bool may_cause_flaky_edge =
        has_passed && counts.has_flaky_edge && vertex->edges->len < FLAKY_LINK_PARTNER_COUNT;
    bool has_open_failure =
        counts.recent_count &&
        (counts.recent_count < graph->failure_threshold || !vertex->is_intermittent);
    vertex->needs_confirmation =
        has_passed && counts.failed_count && vertex->pass_count < FAILED_LINK_PASS_COUNT;
    vertex->needs_partner = can_retest(vertex) && (may_cause_flaky_edge ||
                                                   vertex->needs_confirmation || has_open_failure);
}

// The failures of an edge are explained by an end that fails with many peers.
static void attribute_edge_to_ends(const LrPairGraph *graph, LrPairEdge *edge)
{
    for (guint end = 0; end < 2; end++) {
        const LrPairVertex *vertex = &graph->vertices[edge->ends[end]];
        if (!vertex->fails_with_many_peers)
            continue;
        edge->verdict = LR_NODE_PASSED;
        edge->is_unexplained = false;
        if (vertex->is_intermittent)
            edge->needs_retest = false;
    }
}

void lr_pair_graph_update_verdicts(LrPairGraph *graph)
{
    g_assert(graph->failure_threshold == 0);
    g_autofree guint *known_good_by_switch = g_new0(guint, graph->vertex_count);
    for (guint i = 0; i < graph->vertex_count; i++)
        if (lr_pair_graph_is_known_good(graph, i)) {
            graph->known_good_count++;
            known_good_by_switch[graph->vertices[i].switch_index]++;
        }
    set_failure_threshold(graph);
    LR_FOREACH (LrPairEdge, edge, graph->edges) {
        update_edge(graph, edge);
        for (guint end = 0; end < 2; end++) {
            graph->vertices[edge->ends[end]].attempt_count += edge->observations->len;
            graph->vertices[edge->ends[end]].inconclusive_count += edge->inconclusive_count;
        }
    }
    for (guint i = 0; i < graph->vertex_count; i++) {
        LrPairVertex *vertex = &graph->vertices[i];
        if (vertex->pass_count)
            update_known_good(graph, vertex);
        else if (!vertex->is_excluded)
            update_suspect(graph, i, known_good_by_switch[vertex->switch_index]);
    }
    LR_FOREACH (LrPairEdge, edge, graph->edges)
        attribute_edge_to_ends(graph, edge);
}
