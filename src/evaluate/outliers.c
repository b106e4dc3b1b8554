// Compares each run with the median of the runs of its kind.
#include "evaluate/cross_test.h"
#include "evaluate/evaluate_private.h"
#include "evaluate/layout.h"
#include "model/findings/comparison.h"
#include "model/test_id.h"

#include <math.h>

constexpr guint MIN_RUN_COUNT = 5;
constexpr double MIN_FRACTION_OF_MEDIAN = 0.8;
// A warning needs both this distance from the median and this many robust standard deviations.
constexpr double MIN_WARNING_DISTANCE = 0.1;
constexpr int MIN_WARNING_DEVIATIONS = 5;

typedef struct {
    LrTestId test;
    LrDims dims;
    guint64 size;
    LrMetric metric;
    const char *algorithm;
} Kind;

typedef struct {
    LrTest *test;
    const LrTable *table;
    const char *hosts; // lr_table_get_host_key()
    const LrSeries *series;
    double value;
    bool can_fail;
} Run;

static guint kind_hash(gconstpointer data)
{
    const Kind *kind = data;
    return lr_dims_hash(&kind->dims) ^ g_int64_hash(&kind->size) ^ lr_test_id_hash(&kind->test);
}

static gboolean kind_equal(gconstpointer a, gconstpointer b)
{
    const Kind *x = a, *y = b;
    return x->size == y->size && x->metric == y->metric && x->algorithm == y->algorithm &&
           lr_test_id_equal(&x->test, &y->test) && lr_dims_equal(&x->dims, &y->dims);
}

// Latencies, small messages and one node's shared memory vary too much to fail a run on.
static bool can_fail(const LrTable *table, const LrSeries *series, guint64 size)
{
    bool is_shared_memory = table->hosts->len == 1 && !lr_dims_is_gpu_collective(series->dims);
    return series->metric == LR_METRIC_BANDWIDTH && size >= LR_MAX_CONNECTIVITY_BYTES &&
           !is_shared_memory;
}

// A run counts by its better placement, so that one spike fails nothing. Of the sweeps of one log
// on the same hosts only the first counts: they may differ in settings that the log does not print.
static void add_run(GArray *runs, const Run *run)
{
    for (guint i = runs->len; i > 0 && g_array_index(runs, Run, i - 1).test == run->test; i--) {
        Run *earlier = &g_array_index(runs, Run, i - 1);
        if (earlier->hosts != run->hosts)
            continue;
        if (earlier->table == run->table &&
            lr_metric_compute_attainment(run->series->metric, run->value, earlier->value) > 1)
            *earlier = *run;
        return;
    }
    g_array_append_val(runs, *run);
}

static void add_runs(GHashTable *runs_by_kind, GPtrArray *kinds, LrTest *test,
                     const LrCriteria *criteria)
{
    LrTestId test_kind = lr_test_get_kind(test);
    LR_FOREACH (const LrTable, table, test->tables) {
        const LrSeries *primary = lr_table_find_primary_series(table);
        if (!primary || table->devices || table->status != LR_STATUS_OK ||
            lr_table_is_single_rank(table))
            continue;
        const char *hosts = lr_table_get_host_key(table);
        const char *algorithm = lr_intern_string(lr_table_find_variable(table, test, "NCCL_ALGO"));
        LR_FOREACH (const LrSeries, series, table->series) {
            if (series->metric != primary->metric || !series->point_count)
                continue;
            g_autofree LrSweep *sweep = lr_sweep_from_series(series);
            const LrSample *sample = lr_sweep_get_primary_sample(sweep, series->metric);
            Kind kind = {test_kind, *series->dims, sample->size, series->metric, algorithm};
            kind.dims.value[LR_DIM_PLACEMENT] = nullptr;
            GArray *runs = g_hash_table_lookup(runs_by_kind, &kind);
            if (!runs) {
                runs = g_array_new(false, false, sizeof(Run));
                Kind *key = g_memdup2(&kind, sizeof kind);
                g_ptr_array_add(kinds, key);
                g_hash_table_insert(runs_by_kind, key, runs);
            }
            Run run = {test,
                       table,
                       hosts,
                       series,
                       sample->value,
                       criteria->min_attainment > 0 && can_fail(table, series, sample->size)};
            add_run(runs, &run);
        }
    }
}

static void add_outlier(const Run *run, const Kind *kind, const LrFindingType *type, double median,
                        guint run_count)
{
    const char *unit = lr_metrics[kind->metric].unit;
    const GPtrArray *hosts = run->table->hosts;
    lr_test_add_finding(
        run->test, type,
        LR_VALUES(LR_SERIES(run->series), LR_SIZE("size_bytes", kind->size),
                  LR_NUMBER("measured", run->value, unit), LR_NUMBER("expected", median, unit),
                  LR_TEXT("host", hosts->len == 1 ? hosts->pdata[0] : nullptr),
                  LR_FRACTION("fraction", run->value / median), LR_INTEGER("run_count", run_count),
                  LR_FRACTION("threshold",
                              type == LR_FINDING(slow_outlier) ? MIN_FRACTION_OF_MEDIAN : NAN)));
}

static void check_kind(const Kind *kind, const GArray *runs)
{
    g_autofree double *values = g_new(double, runs->len);
    for (guint i = 0; i < runs->len; i++)
        values[i] = g_array_index(runs, Run, i).value;
    double median = lr_compute_median(values, runs->len);
    for (guint i = 0; i < runs->len; i++)
        values[i] = fabs(values[i] - median);
    double max_distance =
        fmax(MIN_WARNING_DISTANCE * median,
             MIN_WARNING_DEVIATIONS * LR_MAD_TO_SIGMA * lr_compute_median(values, runs->len));
    for (guint i = 0; median > 0 && i < runs->len; i++) {
        const Run *run = &g_array_index(runs, Run, i);
        if (run->can_fail && run->value < median * MIN_FRACTION_OF_MEDIAN)
            add_outlier(run, kind, LR_FINDING(slow_outlier), median, runs->len);
        else if (fabs(run->value - median) > max_distance)
            add_outlier(run, kind, LR_FINDING(outlier), median, runs->len);
    }
}

void lr_check_outliers(LrReport *report, const GPtrArray *criteria)
{
    g_autoptr(GHashTable) runs_by_kind =
        g_hash_table_new_full(kind_hash, kind_equal, nullptr, (GDestroyNotify)g_array_unref);
    g_autoptr(GPtrArray) kinds = g_ptr_array_new_with_free_func(g_free);
    LR_FOREACH (LrTest, test, report->tests)
        if (test->stage.scope == LR_SCOPE_NONE && test->result != LR_RESULT_SKIPPED)
            add_runs(runs_by_kind, kinds, test, criteria->pdata[test_index]);
    LR_FOREACH (const Kind, kind, kinds) {
        const GArray *runs = g_hash_table_lookup(runs_by_kind, kind);
        if (runs->len >= MIN_RUN_COUNT)
            check_kind(kind, runs);
    }
}
