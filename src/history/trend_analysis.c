#include "history/trend_analysis.h"

#include "history/change_point.h"
#include "model/history/run_context.h"
#include "util/format.h"
#include "util/statistics.h"

#include <math.h>

// Changes this many runs apart, in different sizes of one test, are one.
constexpr guint MAX_MERGE_DISTANCE = 2;
// Noise can misplace a step below this size by as many runs.
constexpr double MAX_UNCERTAIN_CHANGE = 0.08;
// With fewer hosts their median is no reference.
constexpr guint MIN_PEER_COUNT = 4;
constexpr guint MIN_REPEATED_FAILURES = 2;

const char *lr_trend_get_group(const LrTrend *trend)
{
    return trend->host ?: trend->is_fleet ? lr_intern_string("validation") : trend->test;
}

// An array of arrays of the trends that have the same key, in order of appearance. Null keys are
// skipped.
static GPtrArray *group_trends(const GPtrArray *trends, const char *(*get_key)(const LrTrend *))
{
    GPtrArray *groups = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GHashTable) by_key = g_hash_table_new(nullptr, nullptr);
    LR_FOREACH (LrTrend, trend, trends) {
        const char *key = get_key(trend);
        GPtrArray *group = g_hash_table_lookup(by_key, key);
        if (!key)
            continue;
        if (!group) {
            g_ptr_array_add(groups, group = g_ptr_array_new());
            g_hash_table_insert(by_key, (gpointer)key, group);
        }
        g_ptr_array_add(group, trend);
    }
    return groups;
}

static const char *get_test_of_host(const LrTrend *trend)
{
    return trend->host ? trend->test : nullptr;
}

static const char *get_test_of_median(const LrTrend *trend)
{
    return trend->host ? nullptr : trend->test;
}

// A change of the whole fleet then shows in the test's own trend, and in no host's.
static void divide_by_peers(const GPtrArray *hosts, guint run_count)
{
    g_autofree double *values = g_new(double, (gsize)run_count * hosts->len),
                      *medians = g_new(double, run_count);
    g_autofree guint *counts = g_new0(guint, run_count);
    LR_FOREACH (const LrTrend, trend, hosts)
        LR_FOREACH_VALUE (LrHistoryPoint, point, trend->points)
            values[(gsize)point->run * hosts->len + counts[point->run]++] = point->value;
    for (guint run = 0; run < run_count; run++)
        medians[run] = counts[run] >= MIN_PEER_COUNT
                           ? lr_select_median(values + (gsize)run * hosts->len, counts[run])
                           : NAN;
    LR_FOREACH (LrTrend, trend, hosts) {
        guint kept_count = 0;
        LR_FOREACH_VALUE (LrHistoryPoint, point, trend->points) {
            point->value /= medians[point->run];
            if (!isnan(point->value))
                g_array_index(trend->points, LrHistoryPoint, kept_count++) = *point;
        }
        g_array_set_size(trend->points, kept_count);
    }
}

static const LrHistoryPoint *get_point(const LrTrend *trend, guint index)
{
    return &g_array_index(trend->points, LrHistoryPoint, index);
}

static bool is_worse(const LrTrend *trend, double value, double reference)
{
    return lr_metric_compute_attainment(trend->metric, value, reference) < 1 / (1 + LR_MIN_CHANGE);
}

// Whether the level has stayed worse than before the change, or than when it was accepted.
static bool is_still_worse(const LrTrend *trend, const GArray *change_points,
                           const LrChangePoint *change)
{
    guint index = change->index;
    while (index < trend->points->len && get_point(trend, index)->run < trend->accepted_run_count)
        index++;
    if (index > change->end_index)
        return false;
    double reference = index == change->index
                           ? change->before
                           : lr_change_points_get_level(change_points, index - 1);
    for (; change < &g_array_index(change_points, LrChangePoint, change_points->len); change++)
        if (!is_worse(trend, change->after, reference))
            return false;
    return true;
}

// The change of a single trend.
typedef struct {
    const LrTrend *trend;
    LrChangePoint point;
    guint run, end_run;
    bool is_worse, is_active, is_merged;
} Candidate;

static void add_candidates(const LrTrend *trend, guint series_count, GArray *candidates)
{
    g_autofree double *values = g_new(double, trend->points->len);
    for (guint i = 0; i < trend->points->len; i++)
        values[i] = get_point(trend, i)->value;
    g_autoptr(GArray) change_points =
        lr_find_change_points(values, trend->points->len, series_count);
    LR_FOREACH_VALUE (LrChangePoint, point, change_points) {
        bool is_loss = lr_metric_compute_attainment(trend->metric, point->after, point->before) < 1;
        Candidate candidate = {trend,
                               *point,
                               get_point(trend, point->index)->run,
                               get_point(trend, point->end_index)->run,
                               is_loss,
                               is_loss && is_still_worse(trend, change_points, point),
                               false};
        g_array_append_val(candidates, candidate);
    }
}

// Bandwidth at the largest size represents a test best, and else latency at the smallest.
static gint compare_trends(const LrTrend *a, const LrTrend *b)
{
    if (a->metric != b->metric)
        return a->metric == LR_METRIC_BANDWIDTH ? -1 : 1;
    int by_size = (a->size > b->size) - (a->size < b->size);
    return a->metric == LR_METRIC_BANDWIDTH ? -by_size : by_size;
}

static gint compare_candidates(gconstpointer left, gconstpointer right)
{
    const Candidate *a = left, *b = right;
    if (a->is_active != b->is_active)
        return a->is_active ? -1 : 1;
    return compare_trends(a->trend, b->trend);
}

static bool have_one_cause(const Candidate *a, const Candidate *b)
{
    return a->trend != b->trend && a->is_worse == b->is_worse &&
           a->run <= b->end_run + MAX_MERGE_DISTANCE && b->run <= a->end_run + MAX_MERGE_DISTANCE;
}

static GPtrArray *list_context(const LrHistory *history, const LrTrend *trend, guint index,
                               guint end_index)
{
    return lr_context_list_differences(
        g_hash_table_lookup(history->contexts,
                            GUINT_TO_POINTER(get_point(trend, index - 1)->context_id)),
        g_hash_table_lookup(history->contexts,
                            GUINT_TO_POINTER(get_point(trend, end_index)->context_id)));
}

// A small step beside a run at which something else changed is taken to be at that run.
static guint find_step_index(const Candidate *step, guint run)
{
    const LrTrend *trend = step->trend;
    guint index = 1;
    while (index + 1 < trend->points->len && get_point(trend, index)->run < run)
        index++;
    if (fabs(step->point.after / step->point.before - 1) > MAX_UNCERTAIN_CHANGE)
        return index;
    static const int offsets[] = {0, -1, 1, -2, 2};
    for (guint i = 0; i < G_N_ELEMENTS(offsets); i++) {
        guint other = index + offsets[i];
        if (other >= 1 && other < trend->points->len &&
            get_point(trend, other)->context_id != get_point(trend, other - 1)->context_id)
            return other;
    }
    return index;
}

// Merges into `leader` the candidates after it that have the same cause.
static LrChange *merge_candidates(const LrHistory *history, Candidate *leader, const Candidate *end)
{
    LrChange *change = g_new(LrChange, 1);
    *change = (LrChange){
        .trend = leader->trend,
        .is_drift = leader->end_run > leader->run,
        .is_worse = leader->is_worse,
        .is_active = leader->is_active,
        .before = leader->point.before,
        .after = leader->point.after,
        .min_size = LR_NO_SIZE,
        .max_size = LR_NO_SIZE,
    };
    g_autoptr(GHashTable) tests = g_hash_table_new(nullptr, nullptr);
    g_autoptr(GArray) step_runs = g_array_new(false, false, sizeof(double));
    for (Candidate *member = leader; member < end; member++) {
        if (member != leader && (member->is_merged || !have_one_cause(leader, member)))
            continue;
        member->is_merged = true;
        g_hash_table_add(tests, (gpointer)member->trend->test);
        guint64 size = member->trend->size;
        change->min_size = MIN(change->min_size, size);
        if (size != LR_NO_SIZE)
            change->max_size = change->max_size == LR_NO_SIZE ? size : MAX(change->max_size, size);
        if (member->run == member->end_run)
            g_array_append_vals(step_runs, &(double){member->run}, 1);
    }
    change->test_count = g_hash_table_size(tests);
    guint index = leader->point.index, end_index = leader->point.end_index;
    if (!change->is_drift)
        index = end_index = find_step_index(
            leader, (guint)lr_compute_median((double *)step_runs->data, step_runs->len));
    change->run = get_point(leader->trend, index)->run;
    change->end_run = get_point(leader->trend, end_index)->run;
    change->context = list_context(history, leader->trend, index, end_index);
    return change;
}

static void find_changes(LrHistory *history, const GPtrArray *trends)
{
    g_autoptr(GArray) candidates = g_array_new(false, false, sizeof(Candidate));
    LR_FOREACH (const LrTrend, trend, trends)
        add_candidates(trend, history->trends->len, candidates);
    g_array_sort(candidates, compare_candidates);
    LR_FOREACH_VALUE (Candidate, candidate, candidates)
        if (!candidate->is_merged)
            g_ptr_array_add(history->changes, merge_candidates(history, candidate,
                                                               &g_array_index(candidates, Candidate,
                                                                              candidates->len)));
}

static gint compare_by_run(gconstpointer left, gconstpointer right)
{
    return (int)(*(LrChange *const *)left)->run - (int)(*(LrChange *const *)right)->run;
}

static gint compare_by_failures(gconstpointer left, gconstpointer right)
{
    return (int)(*(LrTrend *const *)right)->failure_count -
           (int)(*(LrTrend *const *)left)->failure_count;
}

// A size that the test no longer runs, or ran only once, would make a poor chart.
static const LrTrend *find_main_trend(const GPtrArray *trends)
{
    guint longest = 0;
    LR_FOREACH (const LrTrend, trend, trends)
        longest = MAX(longest, trend->points->len);
    const LrTrend *best = nullptr;
    LR_FOREACH (const LrTrend, trend, trends)
        if (2 * trend->points->len >= longest && (!best || compare_trends(trend, best) < 0))
            best = trend;
    return best;
}

static void select_charts(LrHistory *history)
{
    g_autoptr(GHashTable) selected = g_hash_table_new(nullptr, nullptr);
    for (int pass = 0; pass < 2; pass++)
        LR_FOREACH (const LrChange, change, history->changes)
            if (change->is_active == (pass == 0) &&
                g_hash_table_add(selected, (gpointer)change->trend))
                g_ptr_array_add(history->charts, (gpointer)change->trend);
    g_autoptr(GPtrArray) tests = group_trends(history->trends, get_test_of_median);
    LR_FOREACH (const GPtrArray, trends, tests) {
        const LrTrend *trend = find_main_trend(trends);
        if (trend->points->len && g_hash_table_add(selected, (gpointer)trend))
            g_ptr_array_add(history->charts, (gpointer)trend);
    }
}

void lr_history_analyze(LrHistory *history)
{
    g_autoptr(GPtrArray) hosts_by_test = group_trends(history->trends, get_test_of_host);
    LR_FOREACH (const GPtrArray, hosts, hosts_by_test)
        divide_by_peers(hosts, history->runs->len);
    g_autoptr(GPtrArray) groups = group_trends(history->trends, lr_trend_get_group);
    LR_FOREACH (const GPtrArray, trends, groups)
        find_changes(history, trends);
    g_ptr_array_sort(history->changes, compare_by_run);
    select_charts(history);
    LR_FOREACH (LrTrend, trend, history->trends)
        if (trend->failure_count >= MIN_REPEATED_FAILURES)
            g_ptr_array_add(history->failing_hosts, trend);
    g_ptr_array_sort(history->failing_hosts, compare_by_failures);
}
