// The result of fault isolation: a verdict for each node, and the faulty components.
#pragma once

#include "model/fabric/matrix.h"
#include "model/test.h"
#include "model/timeline.h"

typedef enum {
    LR_NODE_UNDECIDED,
    LR_NODE_PASSED,
    LR_NODE_FAILED,
    LR_NODE_FLAKY,
} LrNodeVerdict;

// In this file, `const char *` names are interned, and tests and findings belong to the report.
typedef struct {
    const char *name;
    const char *switch_name; // from the topology, or that of its inferred group; or null
    LrNodeVerdict verdict;
    bool passed_on_retry;          // a test failed, and passed when it was repeated
    bool has_absolute_reference;   // it passed a test against a target, baseline or link rate
    bool lacks_absolute_reference; // one of its bandwidths was compared only with other nodes
    GPtrArray *reasons;            // messages
    GHashTable *stage_verdicts;    // stage -> LrNodeVerdict, for the stages that it entered
    double bandwidth;              // GB/s: the lower median of its pair tests; or NAN
} LrNode;

typedef enum {
    LR_COMPONENT_NODE,
    LR_COMPONENT_GPU,
    LR_COMPONENT_NIC,
    LR_COMPONENT_LINK, // between two nodes
    LR_COMPONENT_SWITCH,
    LR_COMPONENT_PARTITION, // sets of nodes that are fast inside and slow across
    LR_COMPONENT_GROUP,     // fails as a whole, while its halves pass
    LR_COMPONENT_SETUP,
} LrComponentKind;

typedef struct {
    LrComponentKind component;
    char *name; // "node6", "node6 mlx5_2", "node1 - node4", "leaf2"
    LrNodeVerdict verdict;
    const LrFinding *finding; // the report's finding for this fault
    char *message;            // the text of `finding`
    char *cause, *action;     // the probable cause and the next step; or null
    GPtrArray *nodes;         // names of the nodes involved
    GPtrArray *groups;        // of a partition: for each set, a GPtrArray of node names; else null
    GPtrArray *evidence;      // LrTest
} LrFault;

typedef enum {
    LR_PAIR_RESULT_PASSED,
    LR_PAIR_RESULT_SLOW, // below a target or the other nodes
    LR_PAIR_RESULT_DATA_MISMATCH,
    LR_PAIR_RESULT_CRASHED, // or timed out; it has no bandwidth
} LrPairResultOutcome;

// One test between two nodes: a cell of the pair matrix.
typedef struct {
    const char *a, *b;
    const LrTest *test;
    const char *kind; // stage, test and rail: only results of one kind are comparable
    double bandwidth; // GB/s; or NAN
    LrPairResultOutcome outcome;
} LrPairResult;

typedef struct {
    GPtrArray *nodes;           // LrNode
    GHashTable *by_name;        // name -> LrNode
    GPtrArray *faults;          // LrFault
    GArray *pair_results;       // LrPairResult
    GPtrArray *fabric_matrices; // LrFabricMatrix, whose results are not in `pair_results`
    GArray *timeline;           // LrTimelinePoint of a burn-in, by iteration
    guint round_count;          // of the longest pair search
    bool is_validation; // from `validate`, where a failed test is evidence and not the verdict
} LrFleet;

const char *lr_node_verdict_to_string(LrNodeVerdict verdict);
// Ascending severity: passed, undecided, flaky, failed.
LrNodeVerdict lr_node_verdict_select_worst(LrNodeVerdict a, LrNodeVerdict b);

const char *lr_component_kind_to_string(LrComponentKind component);
// True for a node and its devices.
bool lr_component_is_within_node(LrComponentKind component);

LrFleet *lr_fleet_new();
void lr_fleet_free(LrFleet *fleet);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LrFleet, lr_fleet_free)

// A new node is undecided.
LrNode *lr_fleet_get_or_add_node(LrFleet *fleet, const char *name);
// The node, and each of its stages, keeps the worst verdict that it was given.
void lr_node_add_stage_verdict(LrNode *node, const char *stage, LrNodeVerdict verdict);

// Complete the fault with the next three functions, in their order.
LrFault *lr_fleet_add_fault(LrFleet *fleet, LrComponentKind component, const char *name,
                            LrNodeVerdict verdict);
// The first finding of the evidence that has a cause gives the fault its cause and action.
void lr_fault_add_evidence(LrFault *fault, const LrTest *test);
// Sets the message, and the cause and action if the evidence gave none.
void lr_fault_set_finding(LrFault *fault, const LrFinding *finding);
// Also adds the fault's message to the node's reasons.
void lr_fault_add_node(LrFault *fault, LrNode *node);
