// Correlation clustering by the Louvain method: a pass has weight 1 and a failure -1. Vertices move
// to the cluster with the highest total weight, and the clusters become the next level's vertices.
#include "isolation/node_groups.h"

#include "isolation/disjoint_sets.h"

// Each sweep that moves a vertex raises the total weight, so this only bounds the time.
constexpr int MAX_SWEEPS_PER_LEVEL = 8;

typedef struct {
    guint vertex;
    int weight;
} Neighbor;

// Adjacency lists in one array.
typedef struct {
    guint vertex_count;
    gsize *offsets; // by vertex; a last entry has the total
    Neighbor *neighbors;
} Graph;

static void graph_clear(Graph *graph)
{
    g_free(graph->offsets);
    g_free(graph->neighbors);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Graph, graph_clear)

static bool is_edge(const LrPairMatrix *matrix, const LrPairSample *sample,
                    const bool *is_known_good, const guint *groups)
{
    guint a = sample->nodes[0], b = sample->nodes[1];
    return !lr_pair_matrix_is_retest(matrix, sample) && is_known_good[a] && is_known_good[b] &&
           groups[a] != groups[b];
}

// The vertices are the current groups.
static Graph build_graph(const LrPairMatrix *matrix, const bool *is_known_good, const guint *groups)
{
    Graph graph = {matrix->node_count, g_new0(gsize, matrix->node_count + 1), nullptr};
    for (gsize i = 0; i < matrix->sample_count; i++)
        if (is_edge(matrix, &matrix->samples[i], is_known_good, groups))
            for (guint end = 0; end < 2; end++)
                graph.offsets[groups[matrix->samples[i].nodes[end]]]++;
    for (guint i = 0; i < graph.vertex_count; i++)
        graph.offsets[i + 1] += graph.offsets[i];

    // Each list is filled from its end, which leaves its offset at its start.
    graph.neighbors = g_new(Neighbor, graph.offsets[graph.vertex_count]);
    for (gsize i = matrix->sample_count; i-- > 0;) {
        const LrPairSample *sample = &matrix->samples[i];
        if (!is_edge(matrix, sample, is_known_good, groups))
            continue;
        guint a = groups[sample->nodes[0]], b = groups[sample->nodes[1]];
        int weight = sample->outcome == LR_PAIR_PASSED ? 1 : -1;
        graph.neighbors[--graph.offsets[a]] = (Neighbor){b, weight};
        graph.neighbors[--graph.offsets[b]] = (Neighbor){a, weight};
    }
    return graph;
}

// `scores` is by cluster, and is all zero before and after the call.
static guint find_best_cluster(const Graph *graph, guint vertex, const guint *clusters, int *scores)
{
    gsize first = graph->offsets[vertex], end = graph->offsets[vertex + 1];
    for (gsize i = first; i < end; i++)
        scores[clusters[graph->neighbors[i].vertex]] += graph->neighbors[i].weight;
    guint best = clusters[vertex];
    for (gsize i = first; i < end; i++) {
        guint cluster = clusters[graph->neighbors[i].vertex];
        if (scores[cluster] > scores[best])
            best = cluster;
    }
    for (gsize i = first; i < end; i++)
        scores[clusters[graph->neighbors[i].vertex]] = 0;
    return best;
}

// Returns true if any vertex moved.
static bool run_sweep(const Graph *graph, guint *clusters, int *scores)
{
    bool has_moved = false;
    for (guint vertex = 0; vertex < graph->vertex_count; vertex++) {
        guint best = find_best_cluster(graph, vertex, clusters, scores);
        if (best != clusters[vertex])
            has_moved = true;
        clusters[vertex] = best;
    }
    return has_moved;
}

// Returns true if any groups were merged.
static bool merge_groups(const LrPairMatrix *matrix, const bool *is_known_good, guint *groups)
{
    g_auto(Graph) graph = build_graph(matrix, is_known_good, groups);
    g_autofree guint *clusters = lr_disjoint_sets_new(matrix->node_count);
    g_autofree int *scores = g_new0(int, matrix->node_count);
    guint sweep_count = 0;
    while (sweep_count < MAX_SWEEPS_PER_LEVEL && run_sweep(&graph, clusters, scores))
        sweep_count++;
    for (guint node = 0; node < matrix->node_count; node++)
        groups[node] = clusters[groups[node]];
    return sweep_count > 0;
}

guint *lr_node_groups_infer(const LrPairMatrix *matrix, const bool *is_known_good)
{
    guint *groups = lr_disjoint_sets_new(matrix->node_count);
    while (merge_groups(matrix, is_known_good, groups))
        continue;
    return groups;
}
