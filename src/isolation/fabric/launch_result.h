// What one launch of the probe shows, in the stage's node indexes. After a hang or crash, that
// includes the nodes to suspect.
#pragma once

#include "isolation/fabric/layout.h"
#include "model/test.h"

typedef struct {
    guint node;
    guint rail; // or LR_NO_INDEX
    // LR_NO_INDEX if the evidence singles out `node`. Otherwise the two waited for each other.
    guint partner;
} LrSuspect;

typedef struct {
    const LrTest *test;
    GArray *nodes;   // guint: the stage's index of each node of the job
    GPtrArray *logs; // LrPairLog, borrowed; several if the launcher labels each rank's output

    bool is_complete;
    bool is_setup_failure;    // no evidence against any node
    bool has_misplaced_ranks; // two nodes are one host, or the ranks of a node are on several
    bool follows_schedule;
    guint resume_round; // with `follows_schedule`, the first round that did not finish
    GArray *suspects;   // LrSuspect; empty if it is complete, or if nothing names a node
} LrFabricLaunch;

// Returns null if `test` ran on fewer than two nodes, or on one that is not in `layout`.
LrFabricLaunch *lr_fabric_launch_new(const LrFabricLayout *layout, const LrTest *test);
void lr_fabric_launch_free(LrFabricLaunch *launch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LrFabricLaunch, lr_fabric_launch_free)

static inline guint lr_fabric_launch_get_node(const LrFabricLaunch *launch, guint job_index)
{
    return g_array_index(launch->nodes, guint, job_index);
}
