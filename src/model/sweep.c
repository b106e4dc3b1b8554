#include "model/sweep.h"

int lr_compare_sizes(gconstpointer a, gconstpointer b)
{
    guint64 x = *(const guint64 *)a, y = *(const guint64 *)b;
    return (x > y) - (x < y);
}

static bool is_ascending(const GArray *points)
{
    for (guint i = 1; i < points->len; i++)
        if (g_array_index(points, LrPoint, i - 1).size > g_array_index(points, LrPoint, i).size)
            return false;
    return true;
}

LrSweep *lr_sweep_new(const GArray *points)
{
    g_autoptr(GArray) sorted = nullptr;
    if (!is_ascending(points)) {
        points = sorted = g_array_copy((GArray *)points);
        g_array_sort(sorted, lr_compare_sizes); // stable, which keeps the repeats in order
    }
    LrSweep *sweep = g_malloc(sizeof *sweep + points->len * (sizeof(LrSample) + sizeof(double)));
    double *values = (double *)(sweep->samples + points->len);
    sweep->length = 0;
    for (guint i = 0; i < points->len; i++) {
        const LrPoint *point = &g_array_index(points, LrPoint, i);
        values[i] = point->value;
        if (i > 0 && point[-1].size == point->size)
            sweep->samples[sweep->length - 1].count++;
        else
            sweep->samples[sweep->length++] = (LrSample){point->size, point->value, values + i, 1};
    }
    for (LrSample *sample = sweep->samples; sample < sweep->samples + sweep->length; sample++) {
        if (sample->count == 1)
            continue;
        g_autofree double *copy = g_memdup2(sample->repeats, sample->count * sizeof(double));
        sample->value = lr_compute_median(copy, sample->count);
    }
    return sweep;
}

LrSweep *lr_sweep_from_series(const LrSeries *series)
{
    g_autofree LrSweep *sweep = g_malloc(sizeof *sweep + series->point_count * sizeof(LrSample));
    sweep->length = series->point_count;
    for (guint i = 0; i < series->point_count; i++) {
        if (i > 0 && series->sizes[i - 1] >= series->sizes[i]) {
            g_autoptr(GArray) points = g_array_new(false, false, sizeof(LrPoint));
            lr_series_collect_points(series, points);
            return lr_sweep_new(points);
        }
        sweep->samples[i] = (LrSample){series->sizes[i], series->values[i], &series->values[i], 1};
    }
    return g_steal_pointer(&sweep);
}

const LrSample *lr_sweep_find_sample(const LrSweep *sweep, guint64 size)
{
    return bsearch(&size, sweep->samples, sweep->length, sizeof(LrSample), lr_compare_sizes);
}

bool lr_metric_is_best_at_largest_size(LrMetric metric)
{
    return metric == LR_METRIC_BANDWIDTH || metric == LR_METRIC_ALGORITHM_BANDWIDTH;
}

const LrSample *lr_sweep_get_primary_sample(const LrSweep *sweep, LrMetric metric)
{
    if (lr_metric_is_best_at_largest_size(metric))
        return &sweep->samples[sweep->length - 1];
    // A collective of no bytes returns without communicating.
    return &sweep->samples[sweep->length > 1 && sweep->samples[0].size == 0];
}
