// Bandwidth and latency share one analysis: a score is the bandwidth or the reciprocal latency, so
// that higher is better.
#include "isolation/degraded_nodes.h"

#include "util/statistics.h"

#include <math.h>

// A node is degraded below this fraction of its peers' score.
constexpr double MIN_BANDWIDTH_FRACTION = 0.95;
// Lower than for bandwidth, since latency depends on the number of switch hops.
constexpr double MIN_INVERSE_LATENCY_FRACTION = 0.5;
// It must also be this many standard deviations below, so only a tight fleet shows small losses.
constexpr double SIGMA_COUNT = 3.5;
// An estimate from n samples is inflated by 1 + SMALL_SAMPLE_COUNT / n, since it may be too low.
constexpr double SMALL_SAMPLE_COUNT = 16;
constexpr gsize MAX_SIGMA_SAMPLES = 4096;
// A node is represented by its upper quartile, so that slow partners and paths do not count.
constexpr double NODE_QUANTILE = 0.75;
constexpr int MIN_SAMPLE_COUNT = 3;
constexpr int MIN_NORMAL_PARTNER_COUNT = 2;
constexpr int MIN_PEER_COUNT = 4;

// One metric of one hardware class.
typedef struct {
    const LrPairMatrix *matrix;
    guint hardware_class;
    bool is_latency;
    guint *sample_counts; // by node
    double *node_scores;  // by node; NAN without a sample
} Analysis;

static guint get_class(const LrPairMatrix *matrix, guint node)
{
    return matrix->hardware_classes ? matrix->hardware_classes[node] : 0;
}

// NAN for a sample that takes no part.
static double get_score(const Analysis *analysis, const LrPairSample *sample)
{
    double value = analysis->is_latency ? sample->latency_us : sample->bandwidth_gbs;
    if (sample->outcome != LR_PAIR_PASSED || isnan(value) || value <= 0 ||
        get_class(analysis->matrix, sample->nodes[0]) != analysis->hardware_class ||
        get_class(analysis->matrix, sample->nodes[1]) != analysis->hardware_class)
        return NAN;
    return analysis->is_latency ? 1 / value : value;
}

static void compute_node_scores(const Analysis *analysis)
{
    const LrPairMatrix *matrix = analysis->matrix;
    for (gsize i = 0; i < matrix->sample_count; i++)
        if (!isnan(get_score(analysis, &matrix->samples[i])))
            for (guint side = 0; side < 2; side++)
                analysis->sample_counts[matrix->samples[i].nodes[side]]++;
    g_autofree gsize *offsets = g_new0(gsize, matrix->node_count);
    gsize total = 0;
    for (guint node = 0; node < matrix->node_count; node++) {
        total += analysis->sample_counts[node];
        offsets[node] = total;
    }

    // Negated, so that a quantile's index is rounded toward the better score.
    g_autofree double *scores = g_new(double, total);
    for (gsize i = 0; i < matrix->sample_count; i++) {
        double score = get_score(analysis, &matrix->samples[i]);
        for (guint side = 0; side < 2 && !isnan(score); side++)
            scores[--offsets[matrix->samples[i].nodes[side]]] = -score;
    }
    for (guint node = 0; node < matrix->node_count; node++) {
        guint count = analysis->sample_counts[node];
        analysis->node_scores[node] =
            count ? -lr_compute_quantile(scores + offsets[node], count, 1 - NODE_QUANTILE) : NAN;
    }
}

// The standard deviation of the logarithm of one sample's score. There must be such a sample.
static double estimate_sigma(const Analysis *analysis)
{
    const LrPairMatrix *matrix = analysis->matrix;
    g_autofree double *scores = g_new(double, MAX_SIGMA_SAMPLES);
    guint count = 0;
    for (gsize i = 0; i < matrix->sample_count && count < MAX_SIGMA_SAMPLES; i++) {
        scores[count] = get_score(analysis, &matrix->samples[i]);
        if (!isnan(scores[count]))
            count++;
    }
    double sigma = lr_compute_log_sigma(scores, count, lr_compute_median(scores, count));
    return sigma * (1 + SMALL_SAMPLE_COUNT / count);
}

// Returns the score below which a node is degraded, or NAN with too few nodes.
static double compute_threshold(const Analysis *analysis, double *expected)
{
    guint node_count = analysis->matrix->node_count, count = 0;
    g_autofree double *scores = g_new(double, node_count);
    for (guint node = 0; node < node_count; node++)
        if (!isnan(analysis->node_scores[node]))
            scores[count++] = analysis->node_scores[node];
    if (count < MIN_PEER_COUNT)
        return NAN;
    *expected = lr_compute_median(scores, count);
    double fraction = analysis->is_latency ? MIN_INVERSE_LATENCY_FRACTION : MIN_BANDWIDTH_FRACTION;
    return *expected * fmin(fraction, exp(-SIGMA_COUNT * estimate_sigma(analysis)));
}

// By node: the number of its samples whose partner is not below `threshold` itself.
static guint *count_normal_partners(const Analysis *analysis, double threshold)
{
    const LrPairMatrix *matrix = analysis->matrix;
    guint *counts = g_new0(guint, matrix->node_count);
    for (gsize i = 0; i < matrix->sample_count; i++) {
        const LrPairSample *sample = &matrix->samples[i];
        for (guint side = 0; side < 2 && !isnan(get_score(analysis, sample)); side++)
            if (analysis->node_scores[sample->nodes[1 - side]] >= threshold)
                counts[sample->nodes[side]]++;
    }
    return counts;
}

static void add_degraded_nodes(GArray *degraded, bool *is_listed, const LrPairMatrix *matrix,
                               guint hardware_class, bool is_latency)
{
    g_autofree guint *sample_counts = g_new0(guint, matrix->node_count);
    g_autofree double *node_scores = g_new(double, matrix->node_count);
    const Analysis analysis = {matrix, hardware_class, is_latency, sample_counts, node_scores};
    compute_node_scores(&analysis);
    double expected = NAN, threshold = compute_threshold(&analysis, &expected);
    g_autofree guint *normal_partner_counts = count_normal_partners(&analysis, threshold);
    for (guint node = 0; node < matrix->node_count; node++) {
        bool is_reproduced = sample_counts[node] >= MIN_SAMPLE_COUNT &&
                             normal_partner_counts[node] >= MIN_NORMAL_PARTNER_COUNT;
        if (is_listed[node] || !is_reproduced || node_scores[node] >= threshold)
            continue;
        const LrDegradedNode entry = {node, is_latency,
                                      is_latency ? 1 / node_scores[node] : node_scores[node],
                                      is_latency ? 1 / expected : expected, sample_counts[node]};
        g_array_append_val(degraded, entry);
        is_listed[node] = true;
    }
}

GArray *lr_degraded_nodes_find(const LrPairMatrix *matrix)
{
    GArray *degraded = g_array_new(false, false, sizeof(LrDegradedNode));
    g_autofree bool *is_listed = g_new0(bool, matrix->node_count);
    g_autoptr(GHashTable) seen_classes = g_hash_table_new(nullptr, nullptr);
    for (guint node = 0; node < matrix->node_count; node++) {
        guint hardware_class = get_class(matrix, node);
        if (!g_hash_table_add(seen_classes, GUINT_TO_POINTER(hardware_class)))
            continue;
        add_degraded_nodes(degraded, is_listed, matrix, hardware_class, false);
        add_degraded_nodes(degraded, is_listed, matrix, hardware_class, true);
    }
    return degraded;
}
