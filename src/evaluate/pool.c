#include "evaluate/pool.h"

#include "model/test_id.h"

// A baseline repeat below this fraction of the median repeat's speed, at this many adjacent sizes,
// is discarded there.
constexpr double MIN_REPEAT_FRACTION = 0.8;
constexpr guint MIN_SLOW_SIZES = 3;

static guint pool_hash(gconstpointer data)
{
    const LrPool *pool = data;
    return (lr_dims_hash(&pool->dims) + pool->metric) * 31 + g_direct_hash(pool->hosts);
}

static gboolean pool_equal(gconstpointer a, gconstpointer b)
{
    const LrPool *x = a, *y = b;
    return x->metric == y->metric && x->hosts == y->hosts && lr_dims_equal(&x->dims, &y->dims);
}

static void pool_free(gpointer data)
{
    LrPool *pool = data;
    g_array_unref(pool->members);
    g_free(pool->sweep);
    g_free(pool->median_sweep);
    g_clear_pointer(&pool->by_hosts, lr_pool_set_free);
    g_free(pool);
}

LrPoolSet *lr_pool_set_new(bool separates_hosts)
{
    LrPoolSet set = {g_ptr_array_new_with_free_func(pool_free),
                     g_hash_table_new(pool_hash, pool_equal), separates_hosts};
    return g_memdup2(&set, sizeof set);
}

void lr_pool_set_free(LrPoolSet *set)
{
    g_hash_table_unref(set->index);
    g_ptr_array_unref(set->pools);
    g_free(set);
}

static void add_member(LrPoolSet *set, LrPoolMember member, const char *hosts, double tolerance)
{
    LrPool key = {member.series->metric, *member.series->dims, hosts, .tolerance = tolerance};
    LrPool *pool = g_hash_table_lookup(set->index, &key);
    if (!pool) {
        pool = g_memdup2(&key, sizeof key);
        pool->members = g_array_new(false, false, sizeof(LrPoolMember));
        g_ptr_array_add(set->pools, pool);
        g_hash_table_add(set->index, pool);
    }
    g_array_append_val(pool->members, member);
}

void lr_pool_set_add_test(LrPoolSet *set, LrTest *test, double tolerance)
{
    LR_FOREACH (const LrTable, table, test->tables) {
        if (lr_table_is_single_rank(table))
            continue;
        const char *hosts = set->separates_hosts ? lr_table_get_host_key(table) : nullptr;
        LR_FOREACH (LrSeries, series, table->series)
            if (series->point_count)
                add_member(set, (LrPoolMember){test, table, series}, hosts, tolerance);
    }
}

static LrSweep *build_sweep(const LrPool *pool)
{
    g_autoptr(GArray) points = g_array_new(false, false, sizeof(LrPoint));
    for (guint i = 0; i < pool->members->len; i++)
        lr_series_collect_points(g_array_index(pool->members, LrPoolMember, i).series, points);
    return lr_sweep_new(points);
}

const LrSweep *lr_pool_get_sweep(LrPool *pool)
{
    return pool->sweep ?: (pool->sweep = build_sweep(pool));
}

// Of an even number of repeats, the faster of the two in the middle.
static double find_faster_median(const LrSample *sample, LrMetric metric)
{
    if (sample->count == 1)
        return sample->value;
    g_autofree double *sorted = g_memdup2(sample->repeats, sample->count * sizeof(double));
    lr_compute_median(sorted, sample->count);
    return sorted[lr_metrics[metric].higher_is_better ? sample->count / 2
                                                      : (sample->count - 1) / 2];
}

// Whether the repeat is slow at MIN_SLOW_SIZES adjacent sizes that include `index`. A spike at
// fewer sizes is noise, and is kept as such.
static bool is_slow_repeat(const LrSweep *sweep, const double *medians, LrMetric metric,
                           guint index, guint repeat)
{
    guint width = MIN(MIN_SLOW_SIZES, sweep->length), slow_count = 0;
    for (guint i = index - MIN(index, width - 1); i < MIN(index + width, sweep->length); i++) {
        const LrSample *sample = &sweep->samples[i];
        bool is_slow = repeat < sample->count &&
                       lr_metric_compute_attainment(metric, sample->repeats[repeat], medians[i]) <
                           MIN_REPEAT_FRACTION;
        slow_count = is_slow ? slow_count + 1 : 0;
        if (slow_count == width)
            return true;
    }
    return false;
}

const LrSweep *lr_pool_get_baseline_sweep(LrPool *pool)
{
    if (pool->sweep)
        return pool->sweep;
    g_autofree LrSweep *all = build_sweep(pool);
    g_autofree double *medians = g_new(double, all->length);
    for (guint i = 0; i < all->length; i++)
        medians[i] = find_faster_median(&all->samples[i], pool->metric);
    g_autoptr(GArray) points = g_array_new(false, false, sizeof(LrPoint));
    for (guint i = 0; i < all->length; i++) {
        const LrSample *sample = &all->samples[i];
        for (guint repeat = 0; repeat < sample->count; repeat++)
            if (sample->count == 1 || !is_slow_repeat(all, medians, pool->metric, i, repeat))
                g_array_append_vals(points, &(LrPoint){sample->size, sample->repeats[repeat]}, 1);
    }
    return pool->sweep = lr_sweep_new(points);
}

static const LrSweep *get_median_sweep(LrPool *pool)
{
    if (pool->median_sweep)
        return pool->median_sweep;
    const LrSweep *sweep = lr_pool_get_baseline_sweep(pool);
    g_autoptr(GArray) points = g_array_new(false, false, sizeof(LrPoint));
    for (const LrSample *sample = sweep->samples; sample < sweep->samples + sweep->length; sample++)
        g_array_append_vals(points, &(LrPoint){sample->size, sample->value}, 1);
    return pool->median_sweep = lr_sweep_new(points);
}

const LrSweep *lr_pool_get_baseline_for_hosts(LrPool *pool, const char *hosts)
{
    if (pool->members->len == 1)
        return lr_pool_get_baseline_sweep(pool);
    if (!pool->by_hosts) {
        pool->by_hosts = lr_pool_set_new(true);
        for (guint i = 0; i < pool->members->len; i++) {
            LrPoolMember member = g_array_index(pool->members, LrPoolMember, i);
            add_member(pool->by_hosts, member, lr_table_get_host_key(member.table), 0);
        }
    }
    LrPool *same_hosts =
        g_hash_table_lookup(pool->by_hosts->index,
                            &(LrPool){.metric = pool->metric, .dims = pool->dims, .hosts = hosts});
    if (same_hosts)
        return lr_pool_get_baseline_sweep(same_hosts);
    return pool->by_hosts->pools->len == 1 ? lr_pool_get_baseline_sweep(pool)
                                           : get_median_sweep(pool);
}
