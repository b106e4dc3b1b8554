// The median of all results is wrong when most nodes are slow, and the maximum may be an outlier.
// So the sorted results are split at a gap, and the reference is the median above the gap.
#include "isolation/search/reference_bandwidth.h"

#include "util/statistics.h"

#include <math.h>

// A minority of nodes, or one rail, fails the others only if it is faster by this factor.
constexpr double WIDE_GAP_RATIO = 1.5;
// Lower bound that noise may put on `slow_threshold_gbs / bandwidth_gbs`.
constexpr double MIN_THRESHOLD_FRACTION = 0.5;
// Adjacent results form a gap only if their ratio is below this and below `slow_fraction`.
constexpr double MAX_GAP_FRACTION = 0.9;
constexpr int NOISE_SIGMA_COUNT = 3;
// With fewer results above it, a gap of less than a factor of 2 may be noise.
constexpr int MIN_RESULT_COUNT = 8;
// A pair has the bandwidth of its slower node, so few fast pairs can imply many fast nodes.
constexpr double MIN_MINORITY_FRACTION = 0.125;
// Results of a fast minority, beyond one for each of its nodes, that confirm it.
constexpr double MIN_MINORITY_REPEATS = 1.5;

typedef struct {
    GPtrArray *observations; // by descending bandwidth
    guint nodes_per_test;
    guint node_count;
    guint measured_node_count;
} Results;

// A gap below the fastest results.
typedef struct {
    guint result_count;  // above it
    guint node_count;    // in those results
    double ratio;        // between the two results next to it
    double repeat_count; // results above it beyond one for each node
    guint relapse_count; // results below it whose nodes all have a result above it
    bool is_minority;
} Gap;

static int compare_by_descending_bandwidth(gconstpointer a, gconstpointer b)
{
    double x = (*(LrObservation *const *)a)->bandwidth_gbs;
    double y = (*(LrObservation *const *)b)->bandwidth_gbs;
    return LR_COMPARE(y, x);
}

static const LrObservation *get_result(const Results *results, guint index)
{
    return results->observations->pdata[index];
}

static double get_bandwidth(const Results *results, guint index)
{
    return get_result(results, index)->bandwidth_gbs;
}

// Marks the nodes of the first `result_count` results, and returns their number. If
// `max_bandwidths` is given, it receives each marked node's highest bandwidth.
static guint mark_nodes(const Results *results, guint result_count, bool *is_marked,
                        double *max_bandwidths)
{
    guint marked_count = 0;
    for (guint i = 0; i < result_count; i++)
        for (guint j = 0; j < results->nodes_per_test; j++) {
            guint node = get_result(results, i)->nodes[j];
            if (is_marked[node])
                continue;
            is_marked[node] = true;
            if (max_bandwidths)
                max_bandwidths[marked_count] = get_bandwidth(results, i);
            marked_count++;
        }
    return marked_count;
}

static bool has_only_marked_nodes(const Results *results, guint index, const bool *is_marked)
{
    for (guint i = 0; i < results->nodes_per_test; i++)
        if (!is_marked[get_result(results, index)->nodes[i]])
            return false;
    return true;
}

static Gap measure_gap(const Results *results, guint result_count)
{
    g_autofree bool *is_fast = g_new0(bool, results->node_count);
    Gap gap = {
        .result_count = result_count,
        .node_count = mark_nodes(results, result_count, is_fast, nullptr),
        .ratio = get_bandwidth(results, result_count - 1) / get_bandwidth(results, result_count),
    };
    gap.is_minority = 2 * gap.node_count < results->measured_node_count;
    gap.repeat_count = result_count - (double)gap.node_count / results->nodes_per_test;
    for (guint i = result_count; i < results->observations->len; i++)
        if (has_only_marked_nodes(results, i, is_fast))
            gap.relapse_count++;
    return gap;
}

static bool is_narrow(const Gap *gap)
{
    return gap->ratio < WIDE_GAP_RATIO;
}

static bool is_negligible_minority(const Results *results, const Gap *gap)
{
    // Results that met a target are not slow because a few others are faster.
    bool others_met_target = get_result(results, gap->result_count)->has_target;
    bool is_small = gap->node_count < MIN_MINORITY_FRACTION * results->measured_node_count;
    return gap->is_minority && (others_met_target || (is_narrow(gap) && is_small));
}

// Compares the gap with the range of the middle three quarters of the results above it.
static bool is_within_spread(const Results *results, const Gap *gap)
{
    guint trimmed_count = gap->result_count / 8;
    return gap->ratio < get_bandwidth(results, trimmed_count) /
                            get_bandwidth(results, gap->result_count - 1 - trimmed_count);
}

static bool is_confirmed(const Gap *gap)
{
    guint min_result_count = gap->ratio >= 1 / MIN_THRESHOLD_FRACTION ? 2 : MIN_RESULT_COUNT;
    return gap->result_count >= min_result_count &&
           (!gap->is_minority || gap->repeat_count >= MIN_MINORITY_REPEATS);
}

// The fast nodes were slow at least as often as they were fast again.
static bool is_refuted(const Gap *gap)
{
    return gap->relapse_count > 0 && gap->relapse_count >= gap->repeat_count &&
           (gap->is_minority || !is_confirmed(gap));
}

// Finds the first gap that separates fast nodes from slow ones.
static bool find_gap(const Results *results, double slow_fraction, Gap *gap)
{
    double gap_fraction = fmin(slow_fraction, MAX_GAP_FRACTION);
    for (guint i = 1; i < results->observations->len; i++) {
        if (get_bandwidth(results, i) >= gap_fraction * get_bandwidth(results, i - 1))
            continue;
        *gap = measure_gap(results, i);
        if (!is_negligible_minority(results, gap) && !is_within_spread(results, gap) &&
            !is_refuted(gap))
            return true;
    }
    return false;
}

// Uses the first `result_count` results, except those of nodes that are always slow: the search
// retests these, so they are overrepresented.
static void set_threshold(LrReferenceBandwidth *reference, const Results *results,
                          guint result_count, double slow_fraction)
{
    g_autofree bool *is_measured = g_new0(bool, results->node_count);
    g_autofree bool *is_healthy = g_new0(bool, results->node_count);
    g_autofree double *values = g_new(double, MAX(results->node_count, result_count));
    double median_max =
        lr_compute_median(values, mark_nodes(results, result_count, is_measured, values));
    guint fast_count = 0, value_count = 0;
    while (fast_count < result_count &&
           get_bandwidth(results, fast_count) >= slow_fraction * median_max)
        fast_count++;
    mark_nodes(results, fast_count, is_healthy, nullptr);
    for (guint i = 0; i < result_count; i++)
        if (has_only_marked_nodes(results, i, is_healthy))
            values[value_count++] = get_bandwidth(results, i);

    reference->bandwidth_gbs = lr_compute_median(values, value_count);
    double sigma = lr_compute_log_sigma(values, value_count, reference->bandwidth_gbs);
    double noise_fraction = fmax(exp(-NOISE_SIGMA_COUNT * sigma), MIN_THRESHOLD_FRACTION);
    reference->is_noisy = noise_fraction < slow_fraction;
    reference->slow_threshold_gbs = reference->bandwidth_gbs * fmin(noise_fraction, slow_fraction);
}

LrReferenceBandwidth lr_reference_bandwidth_compute(const GPtrArray *observations,
                                                    const LrObservation *example, guint node_count,
                                                    double slow_fraction)
{
    guint nodes_per_test = example->node_count;
    g_autoptr(GPtrArray) sorted = g_ptr_array_new();
    LR_FOREACH (LrObservation, observation, observations)
        if (observation->node_count == nodes_per_test &&
            observation->hardware_class == example->hardware_class &&
            observation->result == LR_OBSERVATION_PASSED && observation->bandwidth_gbs > 0)
            g_ptr_array_add(sorted, observation);
    LrReferenceBandwidth reference = {nodes_per_test, example->hardware_class, NAN,
                                      .slow_threshold_gbs = NAN};
    if (sorted->len == 0)
        return reference;
    g_ptr_array_sort(sorted, compare_by_descending_bandwidth);

    Results results = {sorted, nodes_per_test, node_count, 0};
    g_autofree bool *is_measured = g_new0(bool, node_count);
    results.measured_node_count = mark_nodes(&results, sorted->len, is_measured, nullptr);
    guint fast_count = sorted->len;
    Gap gap;
    if (find_gap(&results, slow_fraction, &gap)) {
        fast_count = gap.result_count;
        reference.is_tentative = !is_confirmed(&gap);
        reference.is_set_by_minority = gap.is_minority;
        reference.is_disputed = gap.is_minority && is_narrow(&gap);
    }
    set_threshold(&reference, &results, fast_count, slow_fraction);
    return reference;
}

LrReferenceBandwidth *lr_reference_bandwidth_find(const GArray *references, guint nodes_per_test,
                                                  const char *hardware_class)
{
    LR_FOREACH_VALUE (LrReferenceBandwidth, reference, references)
        if (reference->nodes_per_test == nodes_per_test &&
            reference->hardware_class == hardware_class)
            return reference;
    return nullptr;
}

LrReferenceBandwidth lr_reference_bandwidth_select(LrReferenceBandwidth own,
                                                   LrReferenceBandwidth best_rail, guint node_count)
{
    if (best_rail.bandwidth_gbs >= WIDE_GAP_RATIO * own.bandwidth_gbs)
        return best_rail;
    best_rail.is_disputed = true;
    bool is_slow =
        node_count >= MIN_RESULT_COUNT && own.bandwidth_gbs < best_rail.slow_threshold_gbs;
    return is_slow ? best_rail : own;
}
