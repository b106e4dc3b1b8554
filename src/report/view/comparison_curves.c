#include "report/view/comparison_curves.h"

#include <math.h>

constexpr double MIN_SIGNIFICANT_LEAD = 0.02;

GArray *lr_curve_new()
{
    return g_array_new(false, false, sizeof(LrCurvePoint));
}

static gint compare_by_size_and_value(gconstpointer left, gconstpointer right)
{
    const LrCurvePoint *a = left, *b = right;
    if (a->size != b->size)
        return a->size < b->size ? -1 : 1;
    if (isnan(a->value) || isnan(b->value))
        return !!isnan(a->value) - !!isnan(b->value);
    return (a->value > b->value) - (a->value < b->value);
}

static void add_series(GArray *curve, const LrSeries *series)
{
    guint start = curve->len, measured = series->point_count;
    guint missing = series->only_baseline ? series->only_baseline->len : 0;
    g_array_set_size(curve, start + measured + missing);
    LrCurvePoint *out = &g_array_index(curve, LrCurvePoint, start);
    for (guint i = 0; i < measured; i++) {
        if (lr_series_point_is_idle(series, i))
            continue;
        *out++ = (LrCurvePoint){series->sizes[i],
                                series->values[i],
                                series->values[i],
                                series->values[i],
                                series->sol ? series->sol[i] : NAN,
                                series->baseline ? series->baseline[i] : NAN,
                                series->change ? series->change[i] : 0};
    }
    for (guint i = 0; i < missing; i++) {
        const LrPoint *point = &g_array_index(series->only_baseline, LrPoint, i);
        *out++ = (LrCurvePoint){point->size, NAN, NAN, NAN, NAN, point->value, 0};
    }
    g_array_set_size(curve, (guint)(out - (LrCurvePoint *)curve->data));
}

// `repeats` are of one size and in order of value, the unmeasured last.
static LrCurvePoint merge_repeats(const LrCurvePoint *repeats, guint count)
{
    while (count > 1 && isnan(repeats[count - 1].value))
        count--;
    LrCurvePoint merged = repeats[count / 2];
    merged.value = (repeats[(count - 1) / 2].value + repeats[count / 2].value) / 2;
    merged.low = repeats[0].value;
    merged.high = repeats[count - 1].value;
    for (guint i = 0; i < count; i++)
        merged.change = MIN(merged.change, repeats[i].change);
    return merged;
}

void lr_curve_fill(GArray *curve, const LrComparedRun *run, LrMetric metric, const char *placement)
{
    g_array_set_size(curve, 0);
    LR_FOREACH (LrSeries, series, run->series)
        if (series->metric == metric && series->dims->value[LR_DIM_PLACEMENT] == placement)
            add_series(curve, series);

    LrCurvePoint *points = (LrCurvePoint *)curve->data;
    guint ascending_count = 1;
    while (ascending_count < curve->len &&
           points[ascending_count - 1].size < points[ascending_count].size)
        ascending_count++;
    if (ascending_count >= curve->len)
        return;

    g_array_sort(curve, compare_by_size_and_value);
    guint size_count = 0;
    for (guint start = 0, end = 0; start < curve->len; start = end) {
        while (end < curve->len && points[end].size == points[start].size)
            end++;
        points[size_count++] = merge_repeats(points + start, end - start);
    }
    g_array_set_size(curve, size_count);
}

bool lr_comparison_group_has_metric(const LrComparisonGroup *group, LrMetric metric)
{
    LR_FOREACH (LrComparedRun, run, group->runs)
        LR_FOREACH (LrSeries, series, run->series)
            if (series->metric == metric)
                return true;
    return false;
}

typedef struct {
    guint64 size;
    guint run;
    double cost;        // lower is faster
    double best, worst; // of its repeats
} Candidate;

static gint compare_by_size_and_cost(gconstpointer left, gconstpointer right)
{
    const Candidate *a = left, *b = right;
    if (a->size != b->size)
        return a->size < b->size ? -1 : 1;
    return (a->cost > b->cost) - (a->cost < b->cost);
}

// A tie is a lead below MIN_SIGNIFICANT_LEAD, or within the range of either run's repeats.
static bool is_tie(const Candidate *first, const Candidate *other)
{
    return other->cost < first->cost * (1 + MIN_SIGNIFICANT_LEAD) || other->best <= first->cost ||
           first->worst >= other->cost;
}

static void fastest_runs_clear(gpointer fastest)
{
    g_array_unref(((LrFastestRuns *)fastest)->runs);
}

GArray *lr_comparison_group_find_fastest(const LrComparisonGroup *group, const char *placement)
{
    // Latency decides if it was measured, because at small sizes bandwidth is printed as 0.00.
    LrMetric metric = lr_comparison_group_has_metric(group, LR_METRIC_LATENCY)
                          ? LR_METRIC_LATENCY
                          : LR_METRIC_BANDWIDTH;
    g_autoptr(GArray) candidates = g_array_new(false, false, sizeof(Candidate));
    g_autoptr(GArray) curve = lr_curve_new();
    LR_FOREACH (LrComparedRun, run, group->runs) {
        if (run->has_data_mismatch)
            continue;
        lr_curve_fill(curve, run, metric, placement);
        for (guint i = 0; i < curve->len; i++) {
            const LrCurvePoint *point = &g_array_index(curve, LrCurvePoint, i);
            Candidate candidate = {point->size, run_index, point->value, point->low, point->high};
            if (metric != LR_METRIC_LATENCY)
                candidate = (Candidate){point->size, run_index, 1 / point->value, 1 / point->high,
                                        1 / point->low};
            if (point->value > 0)
                g_array_append_val(candidates, candidate);
        }
    }
    g_array_sort(candidates, compare_by_size_and_cost);

    GArray *fastest_by_size = g_array_new(false, false, sizeof(LrFastestRuns));
    g_array_set_clear_func(fastest_by_size, fastest_runs_clear);
    const Candidate *all = (const Candidate *)candidates->data;
    for (guint start = 0, end = 0; start < candidates->len; start = end) {
        while (end < candidates->len && all[end].size == all[start].size)
            end++;
        if (end - start < 2)
            continue;
        LrFastestRuns fastest = {all[start].size, g_array_new(false, false, sizeof(guint)),
                                 all[start + 1].cost / all[start].cost - 1, NAN};
        for (guint i = start; i < end; i++) {
            bool is_fastest = is_tie(&all[start], &all[i]);
            if (is_fastest)
                g_array_append_val(fastest.runs, all[i].run);
            if (group->runs->pdata[all[i].run] == group->default_run)
                fastest.gain_over_default = is_fastest ? 0 : all[i].cost / all[start].cost - 1;
        }
        g_array_append_val(fastest_by_size, fastest);
    }
    return fastest_by_size;
}
