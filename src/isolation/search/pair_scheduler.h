// Selects one round of disjoint pairs from a pair graph whose verdicts are up to date.
#pragma once

#include "isolation/search/pair_graph.h"

typedef struct {
    const LrPairGraph *graph;
    GArray *pairs; // guint: vertex indexes, two for each pair
    bool *is_busy; // by vertex
    // By switch. One test at a time crosses an uplink, so that contention causes no failure.
    bool *is_uplink_busy;
} LrPairScheduler;

LrPairScheduler *lr_pair_scheduler_new(const LrPairGraph *graph);
void lr_pair_scheduler_free(LrPairScheduler *scheduler);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LrPairScheduler, lr_pair_scheduler_free)

// Adds the pair if `a`, `b` and any uplinks between them are free.
bool lr_pair_scheduler_add_pair(LrPairScheduler *scheduler, guint a, guint b);
// Adds two free vertices, whatever else crosses their uplinks.
void lr_pair_scheduler_force_pair(LrPairScheduler *scheduler, guint a, guint b);
// Adds the pairs that the graph needs. It adds none if no test could change a verdict.
void lr_pair_scheduler_add_search_pairs(LrPairScheduler *scheduler);

// The number of rounds that pair each of `vertex_count` vertices with every other.
guint lr_round_robin_count_rounds(guint vertex_count);
// Adds one of those rounds. `round_index` starts at 0.
void lr_pair_scheduler_add_round_robin(LrPairScheduler *scheduler, guint round_index);
