// The state of the search for the components that fail one test, and the operations that the
// search strategies share.
#pragma once

#include "isolation/search/pair_analysis.h"
#include "isolation/search/pair_graph.h"
#include "isolation/search/reference_bandwidth.h"

typedef enum {
    LR_FAULT_NODE,
    LR_FAULT_LINK,
    LR_FAULT_PAIR,           // two nodes that were paired only with each other
    LR_FAULT_GROUP,          // fails as a whole, while its halves pass
    LR_FAULT_SWITCH,         // no node on it passes
    LR_FAULT_UPLINKS,        // of one switch, or between several
    LR_FAULT_PARTITION,      // sets of nodes that pass inside and fail across
    LR_FAULT_SETUP_DEGRADED, // tests that had passed now fail, and none passes
    LR_FAULT_ALL_NODES,      // no test ever passed
    LR_FAULT_KIND_COUNT,
} LrFaultKind;

typedef struct {
    LrFaultKind kind;
    LrNodeVerdict verdict; // passed: a failure that did not recur
    GArray *indexes;       // guint: nodes, or switches if lr_fault_candidate_is_switch_level()
    GPtrArray *evidence;   // LrObservation that did not pass
} LrFaultCandidate;

typedef struct {
    LrStageScope scope;
    guint node_count;
    const guint *switch_indexes; // by node: ascending from 0, without gaps; or null
    double slow_fraction;
    guint group_size;    // 0 for one group of all nodes
    guint partner_count; // for pairs; 0 is the same as 1
    bool all_pairs;
} LrFaultSearchOptions;

typedef struct {
    LrFaultSearchOptions options;
    GPtrArray *observations; // LrObservation
    GPtrArray
        *unpaired_errors; // LrObservation of one node: an error in a log that names no partner
    GArray
        *best_rail_references; // LrReferenceBandwidth that replace much lower ones of this search

    // Set by lr_fault_search_update().
    guint round_count;
    GArray *references;       // LrReferenceBandwidth, by node count and hardware class
    LrNodeVerdict *verdicts;  // by node
    GPtrArray *candidates;    // LrFaultCandidate
    GPtrArray *next_round;    // LrObservation on disjoint nodes; empty when the search has ended
    bool *is_scheduled;       // by node: it is in `next_round`
    bool is_round_exclusive;  // `next_round` is valid only if no other test is added
    LrPairAnalysis *analysis; // of a pair search after its load rounds; or null
} LrFaultSearch;

LrFaultSearch *lr_fault_search_new(const LrFaultSearchOptions *options);
void lr_fault_search_free(LrFaultSearch *search);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LrFaultSearch, lr_fault_search_free)

// For one of `search->observations`.
const LrReferenceBandwidth *lr_fault_search_get_reference(const LrFaultSearch *search,
                                                          const LrObservation *observation);

// Adds a test to the next round, unless that is exclusive or has one of `nodes`.
void lr_fault_search_schedule_test(LrFaultSearch *search, const guint *nodes, guint node_count);
// The same for each pair in `pairs`, which has two node indexes for each.
void lr_fault_search_schedule_pairs(LrFaultSearch *search, const GArray *pairs);
void lr_fault_search_cancel_round(LrFaultSearch *search);

LrFaultCandidate *lr_fault_search_add_candidate(LrFaultSearch *search, LrFaultKind kind,
                                                LrNodeVerdict verdict, const guint *indexes,
                                                guint index_count);
// Adds an LR_FAULT_ALL_NODES candidate with every observation as evidence.
void lr_fault_search_add_all_nodes_candidate(LrFaultSearch *search);
// Makes `candidate` undecided, and also its node if it is an LR_FAULT_NODE.
void lr_fault_search_suspend_candidate(LrFaultSearch *search, LrFaultCandidate *candidate);
// Copies the verdicts of a graph of nodes, and adds candidates for its vertices and edges.
void lr_fault_search_apply_graph(LrFaultSearch *search, const LrPairGraph *graph);

// Adds those of `observations` that did not pass.
void lr_fault_candidate_add_evidence(LrFaultCandidate *candidate, const GPtrArray *observations);
bool lr_fault_candidate_is_switch_level(const LrFaultCandidate *candidate);
// True if it is about the setup or a whole rail, not about particular nodes or switches.
bool lr_fault_candidate_is_fleet_wide(const LrFaultCandidate *candidate);

static inline guint lr_fault_candidate_get_first_index(const LrFaultCandidate *candidate)
{
    g_assert(candidate->indexes->len > 0);
    return g_array_index(candidate->indexes, guint, 0);
}
