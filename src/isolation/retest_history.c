#include "isolation/retest_history.h"

#include <math.h>

static gpointer get_key(const LrPairMatrix *matrix, const LrPairSample *sample)
{
    return lr_pair_to_key(sample->nodes[0], sample->nodes[1], matrix->node_count);
}

GHashTable *lr_retest_history_new(const LrPairMatrix *matrix)
{
    GHashTable *history = g_hash_table_new_full(nullptr, nullptr, nullptr, g_free);
    for (gsize first = 0, end; first < matrix->sample_count; first = end) {
        end = lr_pair_matrix_find_round_end(matrix, first);
        if (!lr_pair_matrix_is_retest(matrix, &matrix->samples[first]))
            continue;
        for (gsize i = first; i < end; i++) {
            gpointer key = get_key(matrix, &matrix->samples[i]);
            if (!g_hash_table_contains(history, key))
                g_hash_table_insert(history, key, g_new0(LrRetestCounts, 1));
            LrRetestCounts *counts = g_hash_table_lookup(history, key);
            counts->attempt_count++;
            if (matrix->samples[i].outcome == LR_PAIR_PASSED)
                counts->pass_count++;
            else if (end - first == 1)
                counts->solo_failure_count++;
        }
    }
    return history;
}

LrRetestCounts lr_retest_history_get(GHashTable *history, const LrPairMatrix *matrix,
                                     const LrPairSample *sample)
{
    const LrRetestCounts *counts = g_hash_table_lookup(history, get_key(matrix, sample));
    return counts ? *counts : (LrRetestCounts){};
}

int lr_retest_history_compare(GHashTable *history, const LrPairMatrix *matrix,
                              const LrPairSample *a, const LrPairSample *b)
{
    guint a_count = lr_retest_history_get(history, matrix, a).attempt_count;
    guint b_count = lr_retest_history_get(history, matrix, b).attempt_count;
    // fmaxf() makes a sample without a bandwidth the slowest.
    return LR_COMPARE(a_count, b_count)
               ?: LR_COMPARE(fmaxf(a->bandwidth_gbs, 0), fmaxf(b->bandwidth_gbs, 0));
}
