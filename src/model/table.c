#include "model/table.h"

#include "model/benchmark.h"

#include <math.h>

constexpr int MAX_DIAGNOSTICS_PER_KIND = 10;
constexpr int MAX_EXCERPT_BYTES = 400;
constexpr int MAX_UNINDEXED_SERIES = 32;
constexpr guint MIN_POINT_CAPACITY = 32;

const char *lr_table_status_to_string(LrTableStatus status)
{
    static const char *const names[] = {"ok", "no_data", "truncated", "failed", "wrong_values"};
    return names[status];
}

static void series_free(gpointer data)
{
    LrSeries *series = data;
    if (series->capacity)
        g_free((guint64 *)series->sizes);
    g_free(series->values);
    g_free(series->baseline);
    g_free(series->change);
    g_clear_pointer(&series->only_baseline, g_array_unref);
    g_free(series);
}

static void diagnostic_free(gpointer data)
{
    LrParseDiagnostic *diagnostic = data;
    g_free(diagnostic->text);
    g_free(diagnostic);
}

LrTable *lr_table_new()
{
    LrTable *table = g_new0(LrTable, 1);
    table->series = g_ptr_array_new_with_free_func(series_free);
    table->hosts = g_ptr_array_new();
    table->diagnostics = g_ptr_array_new_with_free_func(diagnostic_free);
    table->findings = g_ptr_array_new();
    table->printed_average = NAN;
    return table;
}

void lr_table_free(LrTable *table)
{
    g_ptr_array_unref(table->series);
    g_ptr_array_unref(table->hosts);
    g_ptr_array_unref(table->diagnostics);
    g_free(table->status_text);
    g_ptr_array_unref(table->findings);
    g_strfreev(table->versions);
    g_clear_pointer(&table->pair_log, lr_pair_log_free);
    g_clear_pointer(&table->nccl, lr_nccl_info_free);
    if (table->devices) {
        g_array_unref(table->devices->gpus);
        g_hash_table_unref(table->devices->evaluated_paths);
        g_hash_table_unref(table->devices->printed_gpu_counts);
        g_free(table->devices);
    }
    g_clear_pointer(&table->index, g_hash_table_unref);
    g_free(table);
}

static guint series_hash(gconstpointer data)
{
    const LrSeries *series = data;
    return lr_dims_hash(series->dims) + series->metric;
}

static gboolean series_equal(gconstpointer a, gconstpointer b)
{
    const LrSeries *first = a, *second = b;
    return first->metric == second->metric && lr_dims_equal(first->dims, second->dims);
}

static LrSeries *find_series(LrTable *table, const LrSeries *key)
{
    if (table->series->len <= MAX_UNINDEXED_SERIES) {
        LR_FOREACH (LrSeries, series, table->series)
            if (series_equal(series, key))
                return series;
        return nullptr;
    }
    if (!table->index)
        table->index = g_hash_table_new(series_hash, series_equal);
    for (guint i = g_hash_table_size(table->index); i < table->series->len; i++)
        g_hash_table_add(table->index, table->series->pdata[i]);
    return g_hash_table_lookup(table->index, key);
}

LrSeries *lr_table_get_or_add_series(LrTable *table, LrMetric metric, const LrDims *dims)
{
    LrSeries *series = find_series(table, &(LrSeries){.metric = metric, .dims = dims});
    if (series)
        return series;
    series = g_new0(LrSeries, 1);
    series->metric = metric;
    series->dims = lr_intern_bytes(dims, sizeof *dims);
    g_ptr_array_add(table->series, series);
    return series;
}

void lr_table_drop_series(LrTable *table)
{
    g_clear_pointer(&table->index, g_hash_table_unref);
    g_ptr_array_set_size(table->series, 0);
}

void lr_table_compact(LrTable *table)
{
    LR_FOREACH (LrSeries, series, table->series) {
        if (!series->capacity)
            continue;
        g_autofree guint64 *sizes = (guint64 *)series->sizes;
        g_autofree double *values = series->values;
        series->sizes = lr_intern_bytes(sizes, series->point_count * sizeof *sizes);
        // A copy, because realloc() does not release a small remainder.
        series->values = g_memdup2(values, series->point_count * sizeof *values);
        series->capacity = 0;
    }
}

void lr_table_set_dim(LrTable *table, LrDim dim, const char *value)
{
    lr_dims_set(&table->dims, dim, value);
    g_clear_pointer(&table->index, g_hash_table_unref);
    LR_FOREACH (LrSeries, series, table->series) {
        LrDims dims = *series->dims;
        dims.value[dim] = table->dims.value[dim];
        series->dims = lr_intern_bytes(&dims, sizeof dims);
    }
}

void lr_table_set_integer(LrTable *table, LrDim dim, gint64 value)
{
    lr_dims_set_integer(&table->dims, dim, value);
    lr_table_set_dim(table, dim, table->dims.value[dim]);
}

void lr_table_add_diagnostic(LrTable *table, LrParseDiagnosticKind kind, guint64 line,
                             const char *text)
{
    if (kind == LR_DIAGNOSTIC_UNREADABLE)
        table->unreadable_row_count++;
    guint count = 0;
    LR_FOREACH (LrParseDiagnostic, other, table->diagnostics)
        if (other->kind == kind && ++count == MAX_DIAGNOSTICS_PER_KIND)
            return;
    LrParseDiagnostic diagnostic = {kind, line, lr_format_excerpt(text)};
    g_ptr_array_add(table->diagnostics, g_memdup2(&diagnostic, sizeof diagnostic));
}

void lr_table_add_version(LrTable *table, const char *name, const char *version)
{
    if (version)
        table->versions = g_environ_setenv(table->versions, name, version, false);
}

char *lr_format_excerpt(const char *text)
{
    text += strspn(text, " \t");
    return g_strchomp(g_utf8_make_valid(text, strnlen(text, MAX_EXCERPT_BYTES)));
}

// Such a copy crosses no link.
static bool is_local_copy(const LrSeries *series)
{
    const char *source = series->dims->value[LR_DIM_SOURCE_DEVICE];
    return source && source == series->dims->value[LR_DIM_DESTINATION_DEVICE];
}

double lr_table_compute_best(const LrTable *table, LrMetric metric)
{
    bool is_maximum = lr_metrics[metric].higher_is_better;
    double best = is_maximum ? -INFINITY : INFINITY;
    LR_FOREACH (LrSeries, series, table->series) {
        if (series->metric != metric || is_local_copy(series))
            continue;
        for (guint i = 0; i < series->point_count; i++) {
            if (is_maximum)
                best = MAX(series->values[i], best);
            else if (!lr_series_point_is_idle(series, i))
                best = MIN(series->values[i], best);
        }
    }
    return isinf(best) ? NAN : best;
}

bool lr_table_is_single_rank(const LrTable *table)
{
    return lr_dims_has_value(&table->dims, LR_DIM_RANKS, "1") &&
           !lr_benchmark_from_dims(&table->dims)->allows_single_rank;
}

void lr_series_grow(LrSeries *series)
{
    guint64 *sizes = series->capacity
                         ? (guint64 *)series->sizes
                         : g_memdup2(series->sizes, series->point_count * sizeof *sizes);
    series->capacity = MAX(2 * series->point_count, MIN_POINT_CAPACITY);
    series->sizes = g_renew(guint64, sizes, series->capacity);
    series->values = g_renew(double, series->values, series->capacity);
}

void lr_series_collect_points(const LrSeries *series, GArray *points)
{
    guint start = points->len;
    g_array_set_size(points, start + series->point_count);
    for (guint i = 0; i < series->point_count; i++)
        g_array_index(points, LrPoint, start + i) = (LrPoint){series->sizes[i], series->values[i]};
}
