#include "isolation/fabric_structure.h"

#include "isolation/contention.h"
#include "isolation/disjoint_sets.h"
#include "isolation/node_groups.h"
#include "util/statistics.h"

#include <math.h>

void lr_fabric_structure_free(LrFabricStructure *structure)
{
    g_free(structure->causes);
    g_free(structure->is_known_good);
    g_free(structure->groups);
    g_free(structure->partitions);
    g_free(structure->is_congested);
    g_free(structure);
}

static void summarize_passes(LrFabricStructure *structure, const LrPairMatrix *matrix)
{
    g_autofree double *bandwidths = g_new(double, matrix->sample_count);
    guint count = 0;
    for (gsize i = 0; i < matrix->sample_count; i++) {
        const LrPairSample *sample = &matrix->samples[i];
        g_assert(MAX(sample->nodes[0], sample->nodes[1]) < matrix->node_count);
        g_assert(i == 0 || sample[-1].round <= sample->round);
        if (sample->outcome != LR_PAIR_PASSED)
            continue;
        structure->is_known_good[sample->nodes[0]] = true;
        structure->is_known_good[sample->nodes[1]] = true;
        if (sample->bandwidth_gbs > 0)
            bandwidths[count++] = sample->bandwidth_gbs;
    }
    structure->inside_gbs = count ? lr_compute_median(bandwidths, count) : NAN;
}

// Sets each node's partition to a representative group. A pass in a retest round joins two groups.
// A pass in a load round does not, since the majority of such results separated them. It only
// attaches a node that is alone in its group, such as a flaky one.
static void join_groups(LrFabricStructure *structure, const LrPairMatrix *matrix)
{
    const guint *groups = structure->groups;
    g_autofree guint *parents = lr_disjoint_sets_new(matrix->node_count);
    g_autofree guint *sizes = g_new0(guint, matrix->node_count);
    for (guint node = 0; node < matrix->node_count; node++)
        sizes[groups[node]]++;
    for (gsize i = 0; i < matrix->sample_count; i++) {
        const LrPairSample *sample = &matrix->samples[i];
        guint a = groups[sample->nodes[0]], b = groups[sample->nodes[1]];
        if (sample->outcome != LR_PAIR_PASSED)
            continue;
        if (lr_pair_matrix_is_retest(matrix, sample)) {
            if (lr_disjoint_sets_join(parents, a, b))
                structure->last_join_round = sample->round;
        } else if (sizes[a] == 1 || sizes[b] == 1) {
            lr_disjoint_sets_join(parents, a, b);
            sizes[a] = sizes[b] = sizes[a] + sizes[b];
        }
    }
    for (guint node = 0; node < matrix->node_count; node++)
        structure->partitions[node] = lr_disjoint_sets_find(parents, groups[node]);
}

bool lr_fabric_structure_is_crossing(const LrFabricStructure *structure, const LrPairSample *sample)
{
    guint a = sample->nodes[0], b = sample->nodes[1];
    return structure->is_known_good[a] && structure->is_known_good[b] &&
           structure->partitions[a] != structure->partitions[b];
}

static bool is_failed_crossing(const LrFabricStructure *structure, const LrPairSample *sample)
{
    return sample->outcome != LR_PAIR_PASSED && lr_fabric_structure_is_crossing(structure, sample);
}

// Failures of fewer pairs are better explained as faulty links. With `switches`, only pairs within
// a switch count.
static bool has_enough_failed_crossings(const LrFabricStructure *structure,
                                        const LrPairMatrix *matrix, const guint *switches)
{
    g_autoptr(GHashTable) pairs = g_hash_table_new(nullptr, nullptr);
    for (gsize i = 0; i < matrix->sample_count; i++) {
        const LrPairSample *sample = &matrix->samples[i];
        bool is_selected = !switches || switches[sample->nodes[0]] == switches[sample->nodes[1]];
        if (is_selected && is_failed_crossing(structure, sample))
            g_hash_table_add(
                pairs, lr_pair_to_key(sample->nodes[0], sample->nodes[1], matrix->node_count));
        if (g_hash_table_size(pairs) >= LR_MIN_STRUCTURE_EVIDENCE)
            return true;
    }
    return false;
}

static void summarize_crossings(LrFabricStructure *structure, const LrPairMatrix *matrix)
{
    g_autofree double *bandwidths = g_new(double, matrix->sample_count);
    guint failure_count = 0, measured_count = 0, solo_failure_count = 0;
    for (gsize first = 0, end; first < matrix->sample_count; first = end) {
        end = lr_pair_matrix_find_round_end(matrix, first);
        for (gsize i = first; i < end; i++) {
            const LrPairSample *sample = &matrix->samples[i];
            if (!is_failed_crossing(structure, sample))
                continue;
            failure_count++;
            if (sample->bandwidth_gbs > 0)
                bandwidths[measured_count++] = sample->bandwidth_gbs;
            // External logs cannot be retested, and are assumed to have run one at a time.
            if (end - first == 1 || sample->round == 0)
                solo_failure_count++;
        }
    }
    structure->is_split_confirmed = solo_failure_count >= LR_MIN_STRUCTURE_EVIDENCE;
    if (2 * measured_count > failure_count)
        structure->across_gbs = lr_compute_median(bandwidths, measured_count);
}

// `bandwidth_gbs` is NAN for a test without a result.
static bool matches_crossing(const LrFabricStructure *structure, const LrPairMatrix *matrix,
                             double bandwidth_gbs)
{
    if (isnan(structure->across_gbs))
        return isnan(bandwidth_gbs);
    return bandwidth_gbs >= matrix->slow_below * structure->across_gbs;
}

// A node without a pass may be alone behind an uplink, unless it is slower than a crossing pair.
static void remove_faulty_nodes(LrFabricStructure *structure, const LrPairMatrix *matrix)
{
    g_autofree double *max_bandwidths = g_new(double, matrix->node_count);
    g_autofree bool *is_tested = g_new0(bool, matrix->node_count);
    for (gsize i = 0; i < matrix->sample_count; i++)
        for (guint side = 0; side < 2; side++) {
            guint node = matrix->samples[i].nodes[side];
            max_bandwidths[node] = fmax(is_tested[node] ? max_bandwidths[node] : NAN,
                                        matrix->samples[i].bandwidth_gbs);
            is_tested[node] = true;
        }
    for (guint node = 0; node < matrix->node_count; node++)
        if (!structure->is_known_good[node] &&
            !(is_tested[node] && matches_crossing(structure, matrix, max_bandwidths[node])))
            structure->partitions[node] = LR_NO_PARTITION;
}

static void number_partitions(LrFabricStructure *structure, guint node_count)
{
    g_autofree guint *numbers = g_new0(guint, node_count); // from 1, by representative
    for (guint node = 0; node < node_count; node++) {
        guint representative = structure->partitions[node];
        if (representative == LR_NO_PARTITION)
            continue;
        if (!numbers[representative])
            numbers[representative] = ++structure->partition_count;
        structure->partitions[node] = numbers[representative] - 1;
    }
}

static void mark_split(LrFabricStructure *structure, const LrPairMatrix *matrix)
{
    summarize_crossings(structure, matrix);
    remove_faulty_nodes(structure, matrix);
    number_partitions(structure, matrix->node_count);
    for (gsize i = 0; i < matrix->sample_count; i++) {
        const LrPairSample *sample = &matrix->samples[i];
        guint a = structure->partitions[sample->nodes[0]];
        guint b = structure->partitions[sample->nodes[1]];
        if (sample->outcome != LR_PAIR_PASSED && a != b && MAX(a, b) != LR_NO_PARTITION)
            structure->causes[i] = LR_PAIR_CAUSE_PARTITION;
    }
}

static void set_single_partition(LrFabricStructure *structure, guint node_count)
{
    structure->partition_count = 1;
    for (guint node = 0; node < node_count; node++)
        structure->partitions[node] = structure->is_known_good[node] ? 0 : LR_NO_PARTITION;
}

LrFabricStructure *lr_fabric_structure_new(const LrPairMatrix *matrix)
{
    LrFabricStructure *structure = g_new(LrFabricStructure, 1);
    *structure = (LrFabricStructure){
        .causes = g_new0(LrPairCause, matrix->sample_count),
        .is_known_good = g_new0(bool, matrix->node_count),
        .partitions = g_new(guint, matrix->node_count),
        .across_gbs = NAN,
        .oversubscription = NAN,
        .max_retest_pairs = G_MAXUINT,
        .is_congested = g_new0(bool, matrix->node_count),
    };
    summarize_passes(structure, matrix);
    structure->groups = lr_node_groups_infer(matrix, structure->is_known_good);
    join_groups(structure, matrix);
    if (has_enough_failed_crossings(structure, matrix, nullptr))
        mark_split(structure, matrix);
    else
        set_single_partition(structure, matrix->node_count);
    lr_contention_find(structure, matrix);
    return structure;
}

bool lr_fabric_structure_follows_topology(const LrFabricStructure *structure,
                                          const LrPairMatrix *matrix)
{
    const guint *switches = matrix->switch_indexes;
    return switches && structure->partition_count > 1 &&
           !has_enough_failed_crossings(structure, matrix, switches);
}
