// The result of the analysis in isolation/fabric_structure.h.
#pragma once

#include "isolation/pair_matrix.h"

constexpr guint LR_NO_PARTITION = G_MAXUINT;
// Distinct pairs that make a split or contention worth a retest, and failed retests that decide it.
constexpr int LR_MIN_STRUCTURE_EVIDENCE = 3;

typedef enum : guint8 {
    LR_PAIR_CAUSE_NONE, // it passed, or is evidence against its nodes or their link
    LR_PAIR_CAUSE_CONTENTION,
    LR_PAIR_CAUSE_PARTITION,
} LrPairCause;

typedef struct {
    LrPairCause *causes; // by sample
    bool *is_known_good; // by node: it passed at least once
    guint *groups;       // by node: see isolation/node_groups.h
    double inside_gbs;   // median of the passed samples; or NAN

    // By node, numbered in the order of their first nodes. A node without a pass has a partition of
    // its own if its results match `across_gbs`, and otherwise LR_NO_PARTITION.
    guint *partitions;
    guint partition_count;   // above 1 if the fabric is split
    bool is_split_confirmed; // crossing pairs failed with nothing else running
    double across_gbs;       // median between partitions; NAN if most such tests had no result
    guint last_join_round;   // the last retest round that merged partitions; or 0

    double oversubscription; // `inside_gbs` over the median of the worst round; or NAN
    guint max_retest_pairs;  // a retest round with more pairs may be contended
    bool *is_congested;      // by node: contention is concentrated on its switch or group
    // A sample that looks like contention, to be retested alone; null if none needs that.
    const LrPairSample *contention_retest;
} LrFabricStructure;
