// A pair's index is a * node_count + b, with a < b. `spans` alternates the lengths of the ranges of
// indexes without and with a result. `cells` is base64 of a 16-bit little-endian cell per result:
// the outcome, above a bandwidth level that is a multiple of `step`.
#include "report/html/pair_matrix.h"

#include "util/json.h"
#include "util/statistics.h"

#include <math.h>

constexpr int CELL_BITS = 16;
constexpr int LEVEL_BITS = 13;
constexpr guint NO_BANDWIDTH = (1U << LEVEL_BITS) - 1;
constexpr guint MAX_LEVEL = NO_BANDWIDTH - 1;
constexpr guint OUTCOME_MASK = G_MAXUINT16 & ~NO_BANDWIDTH;

// The index above the cell. The outcome is inverted, so that a pair's worst result sorts first.
static guint64 build_sort_key(const LrHtmlPairResult *result, guint node_count, double step)
{
    guint64 index = (guint64)MIN(result->a, result->b) * node_count + MAX(result->a, result->b);
    guint level =
        isnan(result->bandwidth_gbs) ? NO_BANDWIDTH : (guint)lround(result->bandwidth_gbs / step);
    return index << CELL_BITS | ((result->outcome << LEVEL_BITS | level) ^ OUTCOME_MASK);
}

static int compare_keys(const void *left, const void *right)
{
    guint64 a = *(const guint64 *)left, b = *(const guint64 *)right;
    return (a > b) - (a < b);
}

static void add_cells(json_t *matrix, const GArray *results, guint node_count, double step)
{
    g_autofree guint64 *keys = g_new(guint64, results->len);
    for (guint i = 0; i < results->len; i++)
        keys[i] = build_sort_key(&g_array_index(results, LrHtmlPairResult, i), node_count, step);
    qsort(keys, results->len, sizeof *keys, compare_keys);

    g_autofree guint16 *cells = g_new(guint16, results->len);
    guint cell_count = 0, outcome_counts[LR_HTML_OUTCOME_COUNT] = {};
    json_t *spans = json_array(), *span_length = nullptr;
    guint64 next_index = 0;
    for (guint i = 0; i < results->len; i++) {
        guint64 index = keys[i] >> CELL_BITS;
        if (index < next_index)
            continue;
        if (!span_length || index > next_index) {
            json_array_append_new(spans, json_integer((json_int_t)(index - next_index)));
            json_array_append_new(spans, span_length = json_integer(0));
        }
        json_integer_set(span_length, json_integer_value(span_length) + 1);
        next_index = index + 1;
        guint16 cell = (guint16)(keys[i] ^ OUTCOME_MASK);
        outcome_counts[cell >> LEVEL_BITS]++;
        cells[cell_count++] = GUINT16_TO_LE(cell);
    }

    json_t *counts = json_array();
    for (LrHtmlOutcome outcome = 0; outcome < LR_HTML_OUTCOME_COUNT; outcome++)
        json_array_append_new(counts, json_integer(outcome_counts[outcome]));
    g_autofree char *base64 = g_base64_encode((const guchar *)cells, cell_count * sizeof *cells);
    json_object_update_new(matrix,
                           json_pack("{s:i, s:o, s:o, s:s}", "pairCount", cell_count,
                                     "outcomeCounts", counts, "spans", spans, "cells", base64));
}

// Passed results are listed only if all results fit.
static json_t *list_results(const GArray *results, guint max_listed)
{
    json_t *listed = json_array();
    int mildest = results->len <= max_listed ? LR_HTML_OUTCOME_PASSED : LR_HTML_OUTCOME_SLOW;
    for (int outcome = LR_HTML_OUTCOME_COUNT - 1; outcome >= mildest; outcome--)
        LR_FOREACH_VALUE (LrHtmlPairResult, result, results)
            if ((int)result->outcome == outcome && json_array_size(listed) < max_listed)
                json_array_append_new(
                    listed, json_pack("{s:i, s:i, s:i, s:o, s:i}", "a", MIN(result->a, result->b),
                                      "b", MAX(result->a, result->b), "outcome", outcome,
                                      "bandwidth", lr_json_from_number(result->bandwidth_gbs),
                                      "test", result->test_index));
    return listed;
}

json_t *lr_html_build_pair_matrix(const LrHtmlWriter *page, const char *kind, const GArray *results,
                                  guint node_count, guint max_listed)
{
    g_autofree double *bandwidths = g_new(double, results->len);
    guint count = 0;
    double max = NAN;
    LR_FOREACH_VALUE (LrHtmlPairResult, result, results) {
        if (!isnan(result->bandwidth_gbs))
            bandwidths[count++] = result->bandwidth_gbs;
        max = fmax(max, result->bandwidth_gbs);
    }
    double step = max > 0 ? max / MAX_LEVEL : 1;
    json_t *matrix =
        json_pack("{s:o, s:o, s:o, s:f, s:o}", "kind", lr_html_build_json_text(page, kind),
                  "maxBandwidth", lr_json_from_number(max), "medianBandwidth",
                  lr_json_from_number(count ? lr_compute_median(bandwidths, count) : NAN), "step",
                  step, "results", list_results(results, max_listed));
    add_cells(matrix, results, node_count, step);
    return matrix;
}
