// Results of pair tests in a compact form, for analyses whose cost is linear in their number.
#pragma once

#include "util/base.h"

typedef enum : guint8 {
    LR_PAIR_PASSED,
    LR_PAIR_SLOW,   // its bandwidth is below the caller's threshold
    LR_PAIR_FAILED, // it crashed or timed out
} LrPairOutcome;

typedef struct {
    guint32 nodes[2];
    float bandwidth_gbs; // of the slower direction; or NAN
    float latency_us;    // or NAN
    guint16 round;       // from 1; the samples of a round ran concurrently. 0 if unknown
    LrPairOutcome outcome;
} LrPairSample;

typedef struct {
    guint node_count;
    const LrPairSample *samples; // ordered by round
    gsize sample_count;
    guint load_round_count;        // these rounds load all nodes at once; later ones are retests
    const guint *switch_indexes;   // by node, each below `node_count`; null without a topology
    const guint *hardware_classes; // by node; null if all nodes are alike
    double slow_below;             // a bandwidth below this fraction of another is slower than it
} LrPairMatrix;

static inline bool lr_pair_matrix_is_retest(const LrPairMatrix *matrix, const LrPairSample *sample)
{
    return sample->round > matrix->load_round_count;
}

// The index after the last sample that has the round of sample `first`.
static inline gsize lr_pair_matrix_find_round_end(const LrPairMatrix *matrix, gsize first)
{
    gsize end = first;
    while (end < matrix->sample_count && matrix->samples[end].round == matrix->samples[first].round)
        end++;
    return end;
}

// A GHashTable key for two indexes below `count`, in either order.
static inline gpointer lr_pair_to_key(guint a, guint b, guint count)
{
    return GSIZE_TO_POINTER((gsize)MIN(a, b) * count + MAX(a, b));
}
