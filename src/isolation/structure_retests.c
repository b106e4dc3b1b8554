#include "isolation/structure_retests.h"

#include "isolation/disjoint_sets.h"
#include "isolation/retest_history.h"

constexpr int MAX_RETEST_ROUNDS = 24;
// Each pass in a retest round allows this many concurrent retests in the next.
constexpr int CONCURRENCY_GROWTH = 4;
// Rounds of a confirmed split that may merge nothing. More are allowed while a node has no pass.
constexpr int MAX_IDLE_ROUNDS = 3;
constexpr int MAX_IDLE_ROUNDS_WITH_SINGLE_NODES = 8;

typedef struct {
    const LrFabricStructure *structure;
    const LrPairMatrix *matrix;
    GHashTable *history;
    guint last_round;
    GArray *pairs;
} Planner;

static void add_pair(const Planner *planner, guint a, guint b)
{
    g_array_append_vals(planner->pairs, (guint[]){MIN(a, b), MAX(a, b)}, 2);
}

// Starts with one pair alone, and returns to that after a round without a pass.
static guint compute_concurrency(const Planner *planner)
{
    const LrPairMatrix *matrix = planner->matrix;
    guint pass_count = 0;
    if (planner->structure->last_join_round != planner->last_round)
        return 1;
    for (gsize i = matrix->sample_count;
         i > 0 && matrix->samples[i - 1].round == planner->last_round; i--)
        if (matrix->samples[i - 1].outcome == LR_PAIR_PASSED)
            pass_count++;
    return CONCURRENCY_GROWTH * pass_count;
}

static int compare_by_retest_priority(gconstpointer a, gconstpointer b, gpointer data)
{
    const Planner *planner = data;
    return lr_retest_history_compare(planner->history, planner->matrix, *(LrPairSample *const *)a,
                                     *(LrPairSample *const *)b);
}

// Repeats failed crossing pairs, each of which would merge two partitions.
static void add_failed_crossings(Planner *planner)
{
    const LrFabricStructure *structure = planner->structure;
    const LrPairMatrix *matrix = planner->matrix;
    g_autoptr(GPtrArray) crossings = g_ptr_array_new();
    for (gsize i = 0; i < matrix->sample_count; i++)
        if (structure->causes[i] == LR_PAIR_CAUSE_PARTITION &&
            lr_fabric_structure_is_crossing(structure, &matrix->samples[i]))
            g_ptr_array_add(crossings, (gpointer)&matrix->samples[i]);
    g_ptr_array_sort_with_data(crossings, compare_by_retest_priority, planner);

    g_autofree guint *merged = lr_disjoint_sets_new(structure->partition_count);
    g_autofree bool *is_busy = g_new0(bool, matrix->node_count);
    guint max_pair_count = compute_concurrency(planner);
    LR_FOREACH (const LrPairSample, sample, crossings) {
        guint a = sample->nodes[0], b = sample->nodes[1];
        if (planner->pairs->len / 2 == max_pair_count)
            return;
        if (is_busy[a] || is_busy[b] ||
            !lr_disjoint_sets_join(merged, structure->partitions[a], structure->partitions[b]))
            continue;
        is_busy[a] = is_busy[b] = true;
        add_pair(planner, a, b);
    }
}

// The pairs of partitions between which a retest failed.
static GHashTable *list_compared_partitions(const Planner *planner)
{
    const LrFabricStructure *structure = planner->structure;
    GHashTable *compared = g_hash_table_new(nullptr, nullptr);
    for (gsize i = 0; i < planner->matrix->sample_count; i++) {
        const LrPairSample *sample = &planner->matrix->samples[i];
        if (structure->causes[i] == LR_PAIR_CAUSE_PARTITION &&
            lr_pair_matrix_is_retest(planner->matrix, sample))
            g_hash_table_add(compared, lr_pair_to_key(structure->partitions[sample->nodes[0]],
                                                      structure->partitions[sample->nodes[1]],
                                                      structure->partition_count));
    }
    return compared;
}

// The load rounds sample few pairs, so a set of nodes may still be several partitions. This pairs
// each partition with the nearest one that it was not compared with.
static void add_uncompared_partitions(const Planner *planner)
{
    const LrFabricStructure *structure = planner->structure;
    guint count = structure->partition_count;
    g_autoptr(GHashTable) compared = list_compared_partitions(planner);
    g_autofree guint *first_nodes = g_new0(guint, count);
    for (guint node = planner->matrix->node_count; node-- > 0;)
        if (structure->partitions[node] != LR_NO_PARTITION)
            first_nodes[structure->partitions[node]] = node;

    g_autofree bool *is_busy = g_new0(bool, count);
    for (guint a = 0; a < count; a++)
        for (guint b = a + 1; b < count && !is_busy[a]; b++)
            if (!is_busy[b] && !g_hash_table_contains(compared, lr_pair_to_key(a, b, count))) {
                is_busy[a] = is_busy[b] = true;
                add_pair(planner, first_nodes[a], first_nodes[b]);
            }
}

static bool has_partition_without_pass(const Planner *planner)
{
    for (guint node = 0; node < planner->matrix->node_count; node++)
        if (!planner->structure->is_known_good[node] &&
            planner->structure->partitions[node] != LR_NO_PARTITION)
            return true;
    return false;
}

static bool may_merge_more(const Planner *planner)
{
    guint confirmation_round = planner->matrix->load_round_count + LR_MIN_STRUCTURE_EVIDENCE;
    guint last_progress_round = MAX(planner->structure->last_join_round, confirmation_round);
    guint max_idle_rounds =
        has_partition_without_pass(planner) ? MAX_IDLE_ROUNDS_WITH_SINGLE_NODES : MAX_IDLE_ROUNDS;
    return planner->last_round < last_progress_round + max_idle_rounds;
}

GArray *lr_fabric_structure_plan_retests(const LrFabricStructure *structure,
                                         const LrPairMatrix *matrix)
{
    GArray *pairs = g_array_new(false, false, sizeof(guint));
    guint last_round = matrix->sample_count ? matrix->samples[matrix->sample_count - 1].round : 0;
    if (last_round == 0 || last_round >= matrix->load_round_count + MAX_RETEST_ROUNDS)
        return pairs;

    g_autoptr(GHashTable) history = lr_retest_history_new(matrix);
    Planner planner = {structure, matrix, history, last_round, pairs};
    if (structure->partition_count > 1 && !structure->is_split_confirmed)
        add_failed_crossings(&planner);
    else if (structure->partition_count > 1 && may_merge_more(&planner))
        add_uncompared_partitions(&planner);
    const LrPairSample *contended = structure->contention_retest;
    if (pairs->len == 0 && contended)
        add_pair(&planner, contended->nodes[0], contended->nodes[1]);
    return pairs;
}
