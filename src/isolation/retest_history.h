// The results of each pair in the rounds after the load rounds.
#pragma once

#include "isolation/pair_matrix.h"

typedef struct {
    guint attempt_count;
    guint pass_count;
    guint solo_failure_count; // in rounds with no other test
} LrRetestCounts;

GHashTable *lr_retest_history_new(const LrPairMatrix *matrix);
// The counts of the pair of `sample`; all zero if it was not retested.
LrRetestCounts lr_retest_history_get(GHashTable *history, const LrPairMatrix *matrix,
                                     const LrPairSample *sample);
// Orders samples for a retest: fewer attempts first, and then lower bandwidth.
int lr_retest_history_compare(GHashTable *history, const LrPairMatrix *matrix,
                              const LrPairSample *a, const LrPairSample *b);
