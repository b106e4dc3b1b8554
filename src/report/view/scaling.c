#include "report/view/scaling.h"

#include "report/view/comparison_curves.h"
#include "report/view/scaling_series.h"

#include <math.h>

// Benchmarks round a size down to a multiple of the rank count, so sizes are matched in buckets.
constexpr double BUCKETS_PER_DOUBLING = 4;
constexpr int BUCKET_COUNT = 258;

typedef struct {
    double value, sol;
} Measurement;

static guint compute_size_bucket(guint64 size)
{
    return size ? 1 + (guint)lround(log2((double)size) * BUCKETS_PER_DOUBLING) : 0;
}

// The values of a truncated or corrupt table would distort the curve, or the choice of its size.
static bool is_usable(const LrComparedRun *run)
{
    return !run->has_data_mismatch && run->table->status == LR_STATUS_OK;
}

typedef struct {
    guint point_count; // scaling points that have a size in the bucket
    guint last_point;  // from 1
    guint64 size;      // the largest in the bucket
} Coverage;

static void add_coverage(Coverage *buckets, const LrComparedRun *run, LrMetric metric, guint point)
{
    LR_FOREACH (LrSeries, series, run->series) {
        for (guint i = 0; series->metric == metric && i < series->point_count; i++) {
            guint64 size = series->sizes[i];
            if (size == LR_NO_SIZE || lr_series_point_is_idle(series, i))
                continue;
            Coverage *bucket = &buckets[compute_size_bucket(size)];
            if (bucket->last_point != point)
                bucket->point_count++;
            bucket->last_point = point;
            bucket->size = MAX(bucket->size, size);
        }
    }
}

// Of the sizes that were measured at the most points: the largest for bandwidth, the smallest for
// latency.
static guint64 select_size(const GPtrArray *sets, LrDim axis, LrMetric metric)
{
    Coverage buckets[BUCKET_COUNT] = {};
    guint point = 0;
    LR_FOREACH (LrScalingRunSet, set, sets) {
        guint previous_count = 0;
        LR_FOREACH (LrComparedRun, run, set->runs) {
            if (lr_compared_run_get_count(run, axis) != previous_count)
                point++;
            previous_count = lr_compared_run_get_count(run, axis);
            if (is_usable(run))
                add_coverage(buckets, run, metric, point);
        }
    }
    const Coverage *best = &buckets[0];
    for (const Coverage *bucket = buckets; bucket < buckets + BUCKET_COUNT; bucket++)
        if (bucket->point_count > best->point_count ||
            (bucket->point_count == best->point_count && metric == LR_METRIC_BANDWIDTH))
            best = bucket;
    return best->point_count ? best->size : LR_NO_SIZE;
}

static bool is_worse(LrMetric metric, double value, double other)
{
    return isnan(other) || (lr_metrics[metric].higher_is_better ? value < other : value > other);
}

static Measurement find_worse_placement(const LrComparisonGroup *group, const LrComparedRun *run,
                                        LrMetric metric, guint64 size)
{
    Measurement worst = {NAN, NAN};
    g_autoptr(GArray) curve = lr_curve_new();
    for (guint i = 0; i < group->placement_count; i++) {
        lr_curve_fill(curve, run, metric, group->placement[i]);
        LR_FOREACH_VALUE (LrCurvePoint, point, curve)
            if (point->size != LR_NO_SIZE &&
                compute_size_bucket(point->size) == compute_size_bucket(size) &&
                is_worse(metric, point->value, worst.value))
                worst = (Measurement){point->value, point->sol};
    }
    return worst;
}

static gint compare_by_value(gconstpointer left, gconstpointer right)
{
    double a = ((const Measurement *)left)->value, b = ((const Measurement *)right)->value;
    return (a > b) - (a < b);
}

static Measurement compute_lower_median(const LrComparisonGroup *group, LrComparedRun *const *runs,
                                        guint run_count, LrMetric metric, guint64 size)
{
    g_autoptr(GArray) values = g_array_new(false, false, sizeof(Measurement));
    for (guint i = 0; size != LR_NO_SIZE && i < run_count; i++) {
        Measurement measurement = find_worse_placement(group, runs[i], metric, size);
        if (is_usable(runs[i]) && !isnan(measurement.value))
            g_array_append_val(values, measurement);
    }
    g_array_sort(values, compare_by_value);
    return values->len ? g_array_index(values, Measurement, (values->len - 1) / 2)
                       : (Measurement){NAN, NAN};
}

static LrScalingPoint build_point(const LrScalingStudy *study, LrComparedRun *const *runs,
                                  guint run_count)
{
    Measurement bandwidth = compute_lower_median(study->group, runs, run_count, LR_METRIC_BANDWIDTH,
                                                 study->bandwidth_size);
    Measurement latency =
        compute_lower_median(study->group, runs, run_count, LR_METRIC_LATENCY, study->latency_size);
    LrScalingPoint point = {lr_compared_run_get_count(runs[0], study->axis),
                            bandwidth.value,
                            bandwidth.sol,
                            latency.value,
                            NAN,
                            runs[0]};
    for (guint i = 0; i < run_count; i++)
        if (lr_test_result_is_failure(runs[i]->test->result))
            point.run = runs[i];
    return point;
}

// The reference is the smallest count. A single node does not use the network, so it is skipped if
// two larger counts remain.
static void set_efficiencies(LrScalingSeries *series, LrDim axis)
{
    LrScalingPoint *points = (LrScalingPoint *)series->points->data;
    guint count = series->points->len;
    guint reference = axis == LR_DIM_NODES && points[0].count == 1 && count > 2 ? 1 : 0;
    while (reference + 1 < count && !(points[reference].bandwidth_gbs > 0))
        reference++;
    series->reference_count = points[reference].count;
    for (guint i = reference; i < count && points[reference].bandwidth_gbs > 0; i++)
        points[i].efficiency = points[i].bandwidth_gbs / points[reference].bandwidth_gbs;
}

static LrScalingSeries *series_new(const LrScalingStudy *study, const LrScalingRunSet *set)
{
    LrScalingSeries *series = g_new0(LrScalingSeries, 1);
    LrComparedRun *const *runs = (LrComparedRun *const *)set->runs->pdata;
    series->label = g_strdup(*set->label ? set->label : runs[0]->series_name ?: study->group->title);
    series->points = g_array_new(false, false, sizeof(LrScalingPoint));
    for (guint start = 0, end = 0; start < set->runs->len; start = end) {
        while (end < set->runs->len &&
               runs[end]->dims.value[study->axis] == runs[start]->dims.value[study->axis])
            end++;
        LrScalingPoint point = build_point(study, runs + start, end - start);
        g_array_append_val(series->points, point);
    }
    set_efficiencies(series, study->axis);
    return series;
}

static void series_free(gpointer data)
{
    LrScalingSeries *series = data;
    g_free(series->label);
    g_array_unref(series->points);
    g_free(series);
}

static void study_free(gpointer data)
{
    LrScalingStudy *study = data;
    g_array_unref(study->counts);
    g_ptr_array_unref(study->series);
    g_free(study);
}

static void insert_count(GArray *counts, guint count)
{
    guint index = 0;
    while (index < counts->len && g_array_index(counts, guint, index) < count)
        index++;
    if (index == counts->len || g_array_index(counts, guint, index) != count)
        g_array_insert_val(counts, index, count);
}

static bool has_several_counts(const LrComparisonGroup *group, LrDim axis)
{
    const LrComparedRun *first = group->runs->pdata[0];
    LR_FOREACH (LrComparedRun, run, group->runs)
        if (run->dims.value[axis] != first->dims.value[axis])
            return true;
    return false;
}

// null if no runs of `group` differ in `axis` alone.
static LrScalingStudy *study_new(const LrComparisonGroup *group, LrDim axis)
{
    if (!has_several_counts(group, axis))
        return nullptr;
    g_autoptr(GPtrArray) sets = lr_scaling_run_sets_new(group, axis);
    guint64 bandwidth_size = select_size(sets, axis, LR_METRIC_BANDWIDTH);
    guint64 latency_size = select_size(sets, axis, LR_METRIC_LATENCY);
    if (bandwidth_size == LR_NO_SIZE && latency_size == LR_NO_SIZE)
        return nullptr;
    LrScalingStudy *study = g_new(LrScalingStudy, 1);
    *study = (LrScalingStudy){group,
                              axis,
                              bandwidth_size,
                              latency_size,
                              g_array_new(false, false, sizeof(guint)),
                              g_ptr_array_new_with_free_func(series_free)};
    LR_FOREACH (LrScalingRunSet, set, sets) {
        LrScalingSeries *series = series_new(study, set);
        g_ptr_array_add(study->series, series);
        LR_FOREACH_VALUE (LrScalingPoint, point, series->points)
            insert_count(study->counts, point->count);
    }
    return study;
}

GPtrArray *lr_scaling_studies_new(const LrComparison *comparison)
{
    GPtrArray *studies = g_ptr_array_new_with_free_func(study_free);
    LR_FOREACH (LrComparisonGroup, group, comparison->groups) {
        // The group sizes of a validation come from the fault search.
        if (group->is_stage)
            continue;
        LrScalingStudy *study = study_new(group, LR_DIM_NODES) ?: study_new(group, LR_DIM_RANKS);
        if (study)
            g_ptr_array_add(studies, study);
    }
    return studies;
}

const char *lr_scaling_study_get_noun(const LrScalingStudy *study)
{
    return study->axis == LR_DIM_NODES ? "node" : "rank";
}
