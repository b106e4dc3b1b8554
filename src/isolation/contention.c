// An uplink here belongs to a switch of the topology, or without one to an inferred group.
#include "isolation/contention.h"

#include "isolation/retest_history.h"
#include "util/statistics.h"

#include <math.h>

// A smaller loss is more likely noise around a target than contention.
constexpr double MAX_CONTENDED_FRACTION = 0.9;
// A sample below this fraction of its round's contended median has another cause.
constexpr double MIN_LEVEL_FRACTION = 0.5;
// With this fraction of its pairs slow, a round is contended even if no uplink stands out.
constexpr double MIN_SLOW_ROUND_FRACTION = 1.0 / 3;
// Without a topology, a retest round of this size may be contended too.
constexpr guint MIN_LARGE_ROUND_PAIRS = 4;
constexpr guint NODES_PER_LARGE_ROUND_PAIR = 16;
// An uplink is named if it has this fraction of the contended samples of the worst one.
constexpr double MIN_CONGESTED_FRACTION = 0.75;

typedef struct {
    guint test_count, slow_count;
} UplinkLoad;

typedef struct {
    LrFabricStructure *structure;
    const LrPairMatrix *matrix;
    const guint *uplinks; // by node
    guint *uplink_sizes;  // node counts
    UplinkLoad *loads;    // by uplink, in the current round
    double min_round_gbs;
} Analysis;

static bool is_between_known_good(const Analysis *analysis, const LrPairSample *sample)
{
    const bool *is_known_good = analysis->structure->is_known_good;
    return is_known_good[sample->nodes[0]] && is_known_good[sample->nodes[1]];
}

static bool crosses_uplinks(const Analysis *analysis, const LrPairSample *sample)
{
    return analysis->uplinks[sample->nodes[0]] != analysis->uplinks[sample->nodes[1]];
}

// An inferred group may contain uplinks, but a switch does not.
static bool may_be_contended(const Analysis *analysis, gsize index)
{
    const LrPairSample *sample = &analysis->matrix->samples[index];
    return sample->outcome == LR_PAIR_SLOW && sample->bandwidth_gbs > 0 &&
           sample->bandwidth_gbs < MAX_CONTENDED_FRACTION * analysis->structure->inside_gbs &&
           analysis->structure->causes[index] == LR_PAIR_CAUSE_NONE &&
           (crosses_uplinks(analysis, sample) || !analysis->matrix->switch_indexes);
}

// Counts the samples from `first` to `end` on their uplinks. Returns the number of slow ones.
static guint count_loads(Analysis *analysis, gsize first, gsize end)
{
    const LrPairSample *samples = analysis->matrix->samples;
    for (gsize i = first; i < end; i++)
        for (guint side = 0; side < 2; side++)
            analysis->loads[analysis->uplinks[samples[i].nodes[side]]] = (UplinkLoad){};
    guint slow_count = 0;
    for (gsize i = first; i < end; i++) {
        bool is_slow =
            may_be_contended(analysis, i) && is_between_known_good(analysis, &samples[i]);
        if (may_be_contended(analysis, i))
            slow_count++;
        for (guint side = 0; side < 2 && crosses_uplinks(analysis, &samples[i]); side++) {
            UplinkLoad *load = &analysis->loads[analysis->uplinks[samples[i].nodes[side]]];
            load->test_count++;
            if (is_slow)
                load->slow_count++;
        }
    }
    return slow_count;
}

// The tests that leave a majority of the nodes are those of the few others, which may be faulty.
static bool is_saturated(const Analysis *analysis, guint node)
{
    guint uplink = analysis->uplinks[node];
    UplinkLoad load = analysis->loads[uplink];
    return 2 * analysis->uplink_sizes[uplink] <= analysis->matrix->node_count &&
           load.slow_count > 1 && 2 * load.slow_count > load.test_count;
}

static bool crosses_saturated_uplink(const Analysis *analysis, const LrPairSample *sample)
{
    return crosses_uplinks(analysis, sample) &&
           (is_saturated(analysis, sample->nodes[0]) || is_saturated(analysis, sample->nodes[1]));
}

// NAN if the round has no such sample.
static double compute_contended_median(const Analysis *analysis, gsize first, gsize end,
                                       bool is_round_slow, bool only_known_good)
{
    const LrPairSample *samples = analysis->matrix->samples;
    g_autofree double *bandwidths = g_new(double, end - first);
    guint count = 0;
    for (gsize i = first; i < end; i++)
        if (may_be_contended(analysis, i) &&
            (!only_known_good || is_between_known_good(analysis, &samples[i])) &&
            (is_round_slow || crosses_saturated_uplink(analysis, &samples[i])))
            bandwidths[count++] = samples[i].bandwidth_gbs;
    return count ? lr_compute_median(bandwidths, count) : NAN;
}

static void mark_round(Analysis *analysis, gsize first, gsize end)
{
    const LrPairSample *samples = analysis->matrix->samples;
    guint slow_count = count_loads(analysis, first, end);
    bool is_round_slow = slow_count >= LR_MIN_STRUCTURE_EVIDENCE &&
                         slow_count >= MIN_SLOW_ROUND_FRACTION * (double)(end - first);
    double median = compute_contended_median(analysis, first, end, is_round_slow, true);
    analysis->min_round_gbs = fmin(analysis->min_round_gbs, median);
    if (isnan(median) && is_round_slow)
        median = compute_contended_median(analysis, first, end, is_round_slow, false);
    // A node without a pass may have been in contended tests only, so these do not count either.
    for (gsize i = first; i < end; i++)
        if (may_be_contended(analysis, i) &&
            samples[i].bandwidth_gbs >= MIN_LEVEL_FRACTION * median &&
            (is_round_slow || crosses_saturated_uplink(analysis, &samples[i]) ||
             !is_between_known_good(analysis, &samples[i])))
            analysis->structure->causes[i] = LR_PAIR_CAUSE_CONTENTION;
}

static bool is_contended_between_known_good(const Analysis *analysis, gsize index)
{
    return analysis->structure->causes[index] == LR_PAIR_CAUSE_CONTENTION &&
           is_between_known_good(analysis, &analysis->matrix->samples[index]);
}

// Contention is confirmed once one of its pairs passes a retest. Until then, this selects a pair.
static bool confirm_contention(const Analysis *analysis)
{
    const LrPairMatrix *matrix = analysis->matrix;
    g_autoptr(GHashTable) history = lr_retest_history_new(matrix);
    const LrPairSample *next = nullptr;
    guint sample_count = 0, solo_failure_count = 0;
    bool has_passed = false;
    for (gsize i = 0; i < matrix->sample_count; i++) {
        if (!is_contended_between_known_good(analysis, i))
            continue;
        const LrPairSample *sample = &matrix->samples[i];
        LrRetestCounts counts = lr_retest_history_get(history, matrix, sample);
        sample_count++;
        solo_failure_count += counts.solo_failure_count;
        if (counts.pass_count)
            has_passed = true;
        if (!next || lr_retest_history_compare(history, matrix, sample, next) < 0)
            next = sample;
    }
    if (sample_count < LR_MIN_STRUCTURE_EVIDENCE)
        return false;
    if (!has_passed && solo_failure_count < LR_MIN_STRUCTURE_EVIDENCE)
        analysis->structure->contention_retest = next;
    return has_passed;
}

static void mark_congested_nodes(const Analysis *analysis)
{
    const LrPairMatrix *matrix = analysis->matrix;
    g_autofree guint *counts = g_new0(guint, matrix->node_count);
    guint max_count = 0;
    for (gsize i = 0; i < matrix->sample_count; i++)
        for (guint side = 0; side < 2 && is_contended_between_known_good(analysis, i); side++) {
            guint uplink = analysis->uplinks[matrix->samples[i].nodes[side]];
            counts[uplink]++;
            max_count = MAX(max_count, counts[uplink]);
        }
    for (guint node = 0; node < matrix->node_count; node++)
        analysis->structure->is_congested[node] =
            counts[analysis->uplinks[node]] >= MIN_CONGESTED_FRACTION * max_count;
}

void lr_contention_find(LrFabricStructure *structure, const LrPairMatrix *matrix)
{
    g_autofree guint *uplink_sizes = g_new0(guint, matrix->node_count);
    g_autofree UplinkLoad *loads = g_new0(UplinkLoad, matrix->node_count);
    Analysis analysis = {structure,    matrix, matrix->switch_indexes ?: structure->groups,
                         uplink_sizes, loads,  NAN};
    for (guint node = 0; node < matrix->node_count; node++)
        uplink_sizes[analysis.uplinks[node]]++;
    // With a topology, the caller lets one retest at a time cross an uplink.
    guint large_round_size =
        matrix->switch_indexes
            ? G_MAXUINT
            : MAX(MIN_LARGE_ROUND_PAIRS, matrix->node_count / NODES_PER_LARGE_ROUND_PAIR);
    for (gsize first = 0, end; first < matrix->sample_count; first = end) {
        end = lr_pair_matrix_find_round_end(matrix, first);
        const LrPairSample *sample = &matrix->samples[first];
        bool is_loaded =
            !lr_pair_matrix_is_retest(matrix, sample) || end - first >= large_round_size;
        if (sample->round && is_loaded)
            mark_round(&analysis, first, end);
    }

    if (confirm_contention(&analysis)) {
        structure->oversubscription = structure->inside_gbs / analysis.min_round_gbs;
        structure->max_retest_pairs = large_round_size - 1;
        mark_congested_nodes(&analysis);
        return;
    }
    for (gsize i = 0; i < matrix->sample_count; i++)
        if (structure->causes[i] == LR_PAIR_CAUSE_CONTENTION)
            structure->causes[i] = LR_PAIR_CAUSE_NONE;
}
