// Pass and failure counts by vertex and by pair, and the verdicts that follow from them. A vertex
// is a node, or a switch when uplinks are evaluated. A vertex with a pass is called known-good.
#pragma once

#include "isolation/search/observation.h"
#include "model/fleet.h"

// Minimum failure count for a `failed` verdict. Raised, up to 8, when repeated pair tests disagree.
constexpr int LR_FAILURE_THRESHOLD = 3;
// Lower, because each attempt to reach a dead node lasts the whole timeout.
constexpr int LR_REACHABILITY_FAILURE_THRESHOLD = 2;
// Passes of a failed test that attribute its failure to chance.
constexpr int LR_CONFIRMATION_PASS_COUNT = 3;

typedef struct {
    guint ends[2]; // vertex indexes, ascending
    guint pass_count, failure_count;
    guint inconclusive_count; // not run, or failed for a reason that may lie elsewhere
    guint first_failure_round;
    bool has_data_mismatch;
    GPtrArray *observations; // LrObservation

    // Set by lr_pair_graph_update_verdicts().
    LrNodeVerdict verdict; // passed unless the link itself is suspected
    bool is_unexplained;   // it failed although both ends are known-good
    bool needs_retest;
} LrPairEdge;

typedef struct {
    guint switch_index; // the vertices of a switch have consecutive indexes
    bool is_excluded;   // gets no verdict and no tests
    guint pass_count;
    guint last_pass_round;
    GPtrArray *edges; // LrPairEdge

    // Set by lr_pair_graph_update_verdicts().
    LrNodeVerdict verdict;
    guint attempt_count, inconclusive_count;
    guint attributed_failure_count; // failures with known-good partners
    guint failure_threshold;        // attributed failures for a `failed` verdict
    bool fails_with_many_peers;     // although it is known-good
    bool is_intermittent;           // it both passed and failed with one partner
    bool needs_confirmation;        // one of its links failed, and it has few passes
    bool needs_partner;             // in the next round
} LrPairVertex;

typedef struct {
    guint vertex_count;
    LrPairVertex *vertices;
    GPtrArray *edges;          // LrPairEdge
    GHashTable *edges_by_ends; // set of LrPairEdge

    // Set by lr_pair_graph_update_verdicts().
    guint known_good_count;
    guint failure_threshold;
    guint tolerated_failure_count; // failed partners of a vertex that are attributed to chance
} LrPairGraph;

// `switch_indexes` may be null.
LrPairGraph *lr_pair_graph_new(guint vertex_count, const guint *switch_indexes);
void lr_pair_graph_free(LrPairGraph *graph);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LrPairGraph, lr_pair_graph_free)

// A failure that is not `is_attributable` to `a`, `b` or their link counts as inconclusive.
void lr_pair_graph_add_observation(LrPairGraph *graph, guint a, guint b,
                                   const LrObservation *observation, bool is_attributable);
// For a vertex that passed in a group of more than two.
void lr_pair_graph_record_pass(LrPairGraph *graph, guint vertex, guint round);
// Call once, after all observations were added.
void lr_pair_graph_update_verdicts(LrPairGraph *graph);

// Null if `a` and `b` were never paired.
LrPairEdge *lr_pair_graph_find_edge(const LrPairGraph *graph, guint a, guint b);

static inline guint lr_pair_edge_get_other_end(const LrPairEdge *edge, guint end)
{
    return edge->ends[0] == end ? edge->ends[1] : edge->ends[0];
}

static inline bool lr_pair_graph_is_known_good(const LrPairGraph *graph, guint vertex)
{
    return graph->vertices[vertex].pass_count > 0;
}
