// Nodes that may have aborted a launch. They are kept out of shared launches, and retested with
// one other node at a time until they are released or marked as failed.
#pragma once

#include "isolation/fabric/launch_result.h"
#include "model/fleet.h"

typedef struct {
    bool is_quarantined;
    bool is_known_good; // a launch has measured it
    guint abort_count;  // shared launches whose evidence singled it out
    guint attempt_count, setup_failure_count;

    // Since it was last released.
    guint failure_count;     // that are attributed to it
    guint last_failure_step; // the `round` of that launch's stage context
    guint rail;              // common to those failures; or LR_NO_INDEX
    GArray *failed_partners; // guint

    GPtrArray *evidence; // LrTest: the aborted launches that it was suspected of
} LrQuarantinedNode;

typedef struct {
    guint node_count;
    LrQuarantinedNode *nodes;   // all of the stage
    guint last_success_step;    // 0 if no launch has completed
    guint failed_control_count; // since then
} LrQuarantine;

LrQuarantine *lr_quarantine_new(guint node_count);
void lr_quarantine_free(LrQuarantine *quarantine);

// Releases the nodes of a launch that completed.
void lr_quarantine_add_success(LrQuarantine *quarantine, const LrFabricLaunch *launch);
// For an aborted launch of nodes that were not quarantined.
void lr_quarantine_add_suspects(LrQuarantine *quarantine, const LrFabricLaunch *launch);
// The same if the launch has no suspects.
void lr_quarantine_add_all_nodes(LrQuarantine *quarantine, const LrFabricLaunch *launch);
// For an aborted launch of two nodes, of which at least one is quarantined.
void lr_quarantine_add_failed_retest(LrQuarantine *quarantine, const LrFabricLaunch *launch);

// For an aborted launch of two nodes that are not quarantined.
void lr_quarantine_add_failed_control(LrQuarantine *quarantine);
// True if a node has failed its retests, but so have the launches of known-good nodes after them.
bool lr_quarantine_has_control_failed(const LrQuarantine *quarantine);

// Returns disjoint pairs (guint, two by two), each for a launch of its own; none when it is done.
GArray *lr_quarantine_plan_retests(const LrQuarantine *quarantine);
LrNodeVerdict lr_quarantine_get_verdict(const LrQuarantine *quarantine, guint index);
// True if `node` must stay out of shared launches, which is so unless its verdict is passed.
bool lr_quarantine_excludes(const LrQuarantine *quarantine, guint node);
