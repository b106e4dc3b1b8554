// Joins each series to its counterpart in the baseline, and fails the tests that regressed.
#include "evaluate/coverage.h"
#include "evaluate/cross_test.h"
#include "evaluate/pool.h"
#include "evaluate/regression.h"
#include "model/findings/comparison.h"
#include "model/history/run_context.h"
#include "model/test_id.h"

#include <math.h>

constexpr guint MAX_NAMED_ABSENCES = 10;

// The parts of a test's identity that a baseline test must share, from the best match to any.
typedef enum {
    BY_SUITE_NAME_AND_PARAMETERS,
    BY_NAME_AND_PARAMETERS,
    BY_PARAMETERS,
    BY_NAME,
    BY_DIMENSIONS_ONLY,
    MATCH_LEVEL_COUNT,
} MatchLevel;

typedef struct {
    const LrReport *baseline;
    bool is_validation;
    GHashTable *current_ids;                // LrTestId of each current test, BY_NAME_AND_PARAMETERS
    GHashTable *indexes[MATCH_LEVEL_COUNT]; // LrTestId -> LrPoolSet; each built on demand
    GHashTable *compared_series;            // of the baseline
    GHashTable *reported_changes;           // GBytes of ChangeKey
    bool has_match;
} Join;

static LrTestId reduce_id(LrTestId id, MatchLevel level)
{
    bool has_name = level == BY_SUITE_NAME_AND_PARAMETERS || level == BY_NAME_AND_PARAMETERS ||
                    level == BY_NAME;
    bool has_parameters = level != BY_NAME && level != BY_DIMENSIONS_ONLY;
    return (LrTestId){level == BY_SUITE_NAME_AND_PARAMETERS ? id.suite : nullptr,
                      has_name ? id.name : nullptr, has_parameters ? id.parameters : nullptr};
}

static GHashTable *pool_index_new()
{
    return g_hash_table_new_full(lr_test_id_hash, lr_test_id_equal, g_free,
                                 (GDestroyNotify)lr_pool_set_free);
}

static LrPoolSet *get_or_add_pools(GHashTable *index, LrTestId id, bool separates_hosts)
{
    LrPoolSet *set = g_hash_table_lookup(index, &id);
    if (!set)
        g_hash_table_insert(index, g_memdup2(&id, sizeof id),
                            set = lr_pool_set_new(separates_hosts));
    return set;
}

// A configured test that is run again is the baseline of no other, such as a new variant of it.
static bool is_reserved(const Join *join, const LrTest *old, LrTestId id)
{
    // A search compares round by round and its report all at once, so the result must not depend
    // on which tests are present.
    if (join->is_validation)
        return id.parameters != lr_test_get_id_in_context(old, false).parameters;
    LrTestId key = reduce_id(id, BY_NAME_AND_PARAMETERS);
    return (old->suite || old->parameters) && g_hash_table_contains(join->current_ids, &key);
}

static const LrPoolSet *find_candidates(Join *join, LrTestId id, MatchLevel level)
{
    GHashTable **index = &join->indexes[level];
    if (!*index) {
        *index = pool_index_new();
        bool is_same_test =
            level == BY_SUITE_NAME_AND_PARAMETERS || level == BY_NAME_AND_PARAMETERS;
        LR_FOREACH (LrTest, old, join->baseline->tests) {
            LrTestId old_id = lr_test_get_id_in_context(old, join->is_validation);
            if (is_same_test || !is_reserved(join, old, old_id))
                lr_pool_set_add_test(get_or_add_pools(*index, reduce_id(old_id, level), false), old,
                                     0);
        }
    }
    LrTestId key = reduce_id(id, level);
    return g_hash_table_lookup(*index, &key);
}

// An old log does not show which of the two printed it.
static bool is_nccl_or_rccl(const char *tool)
{
    return g_str_equal(tool, LR_TOOL_NCCL) || g_str_equal(tool, LR_TOOL_RCCL);
}

// -1 when a dimension that both have differs.
static int count_equal_dims(const LrDims *a, const LrDims *b)
{
    int count = 0;
    for (LrDim dim = 0; dim < LR_DIM_COUNT; dim++) {
        const char *x = a->value[dim], *y = b->value[dim];
        if (x == y)
            count++;
        else if (x && y && !(dim == LR_DIM_TOOL && is_nccl_or_rccl(x) && is_nccl_or_rccl(y)))
            return -1;
    }
    return count;
}

static LrPool *find_counterpart(Join *join, LrTestId id, const LrPool *pool)
{
    for (MatchLevel level = 0; level < MATCH_LEVEL_COUNT; level++) {
        const LrPoolSet *candidates = find_candidates(join, id, level);
        LrPool *best = nullptr;
        int max_count = 0;
        // The last of equals is selected: that is the in-place half, which CVS's graphs contain.
        for (guint i = 0; candidates && i < candidates->pools->len; i++) {
            LrPool *old = candidates->pools->pdata[i];
            int count =
                old->metric == pool->metric ? count_equal_dims(&old->dims, &pool->dims) : -1;
            if (count >= max_count) {
                best = old;
                max_count = count;
            }
        }
        if (best)
            return best;
    }
    return nullptr;
}

typedef struct {
    const LrPool *pool;
    const LrSweep *current, *baseline;
    const gint8 *marks;          // by sample of `current`
    const GArray *baseline_only; // LrPoint
    LrSweepDiff diff;
    const LrTest *old_test; // the last in the baseline
} Comparison;

static void annotate_series(LrSeries *series, const Comparison *comparison)
{
    const LrSweep *current = comparison->current;
    series->baseline = g_new(double, series->point_count);
    series->change = g_new(gint8, series->point_count);
    for (guint i = 0; i < series->point_count; i++) {
        guint64 size = series->sizes[i];
        const LrSample *old = lr_sweep_find_sample(comparison->baseline, size);
        series->baseline[i] = old ? old->value : NAN;
        series->change[i] =
            comparison->marks[lr_sweep_find_sample(current, size) - current->samples];
    }
    if (comparison->baseline_only->len)
        series->only_baseline = g_array_copy((GArray *)comparison->baseline_only);
}

// Latency mostly restates bandwidth, so one change is reported for both, and for all repeats.
typedef struct {
    const LrTest *test;
    const char *hosts, *code;
    LrDims dims;
} ChangeKey;

// Returns false if the change was reported already.
static bool claim_change(Join *join, const LrTest *test, const LrPool *pool,
                         const LrFindingType *type)
{
    ChangeKey key = {test, pool->hosts, type->code, pool->dims};
    key.dims.value[LR_DIM_BANDWIDTH_BASIS] = nullptr;
    return g_hash_table_add(join->reported_changes, g_bytes_new(&key, sizeof key));
}

static json_t *build_context(const LrTest *test, bool with_hosts)
{
    json_t *context = json_object();
    lr_context_add_test(context, test);
    g_autoptr(GHashTable) hosts = g_hash_table_new(nullptr, nullptr);
    if (with_hosts)
        lr_test_collect_hosts(test, hosts);
    lr_context_set_hosts(context, hosts);
    return context;
}

// What differs between the two tests besides their results; null for nothing.
static char *format_context_changes(const Join *join, const LrTest *old, const LrTest *test)
{
    g_autoptr(json_t) before = build_context(old, !join->is_validation),
                      after = build_context(test, !join->is_validation);
    // A baseline such as CVS's graph file records none of it.
    if (json_object_size(before) == 0)
        return nullptr;
    g_autoptr(GPtrArray) differences = lr_context_list_differences(before, after);
    return lr_context_format_differences(differences);
}

static void add_change(Join *join, const LrPoolMember *member, const Comparison *comparison,
                       const LrFindingType *type, const LrChangedRange *range)
{
    const LrPool *pool = comparison->pool;
    if (!range->size_count || !claim_change(join, member->test, pool, type))
        return;
    g_autofree char *context = format_context_changes(join, comparison->old_test, member->test);
    const char *unit = lr_metrics[pool->metric].unit;
    const GPtrArray *hosts = member->table->hosts;
    double current = range->current->value, baseline = range->baseline->value;
    lr_test_add_finding(
        member->test, type,
        LR_VALUES(LR_SERIES(member->series), LR_SIZE("size_bytes", range->current->size),
                  LR_NUMBER("measured", current, unit), LR_NUMBER("expected", baseline, unit),
                  LR_FRACTION("change", baseline > 0 ? fabs(current / baseline - 1) : 1),
                  LR_TEXT("host", hosts->len == 1 && member->test->tables->len > 1 ? hosts->pdata[0]
                                                                                   : nullptr),
                  LR_NUMBER("size_count", range->size_count > 1 ? range->size_count : NAN, nullptr),
                  LR_SIZE("min_size_bytes", range->min_size),
                  LR_SIZE("max_size_bytes", range->max_size),
                  LR_FRACTION("tolerance", pool->tolerance), LR_TEXT("context", context),
                  LR_FRACTION("noise", range->noise > pool->tolerance ? range->noise : NAN)));
}

static void report_missing_sizes(LrTest *test, guint size_count, const char *missing_from)
{
    if (size_count)
        lr_test_add_finding(
            test, LR_FINDING(sizes_not_compared),
            LR_VALUES(LR_INTEGER("size_count", size_count), LR_TEXT("missing_from", missing_from)));
}

static void report_changes(Join *join, const LrPoolMember *member, const Comparison *comparison)
{
    const LrSweepDiff *diff = &comparison->diff;
    const LrPool *pool = comparison->pool;
    add_change(join, member, comparison, LR_FINDING(regression), &diff->loss);
    // A regression makes the warning redundant.
    if (diff->loss.size_count)
        claim_change(join, member->test, pool, LR_FINDING(possible_regression));
    add_change(join, member, comparison, LR_FINDING(possible_regression), &diff->possible_loss);
    add_change(join, member, comparison, LR_FINDING(improvement), &diff->gain);
    report_missing_sizes(member->test, comparison->baseline_only->len, "this run");
    report_missing_sizes(member->test, comparison->current->length - diff->common_size_count,
                         "the baseline");
}

// Only bandwidth and latency can fail a test. Other metrics are derived from them or are min, max
// or percentile values.
static bool can_fail_test(LrMetric metric)
{
    return metric == LR_METRIC_BANDWIDTH || metric == LR_METRIC_LATENCY;
}

// A baseline of small messages alone is no reference for a bandwidth sweep.
static bool has_comparable_size(const LrSweep *current, const LrSweep *baseline)
{
    bool needs_large = current->samples[current->length - 1].size > LR_MAX_CONNECTIVITY_BYTES;
    for (const LrSample *sample = current->samples; sample < current->samples + current->length;
         sample++)
        if ((!needs_large || sample->size > LR_MAX_CONNECTIVITY_BYTES) &&
            lr_sweep_find_sample(baseline, sample->size))
            return true;
    return false;
}

static void compare_pool(Join *join, LrPool *pool, LrPool *old)
{
    const LrSweep *current = lr_pool_get_sweep(pool);
    // A node is compared with all that ran the test, whichever partners it had.
    const LrSweep *baseline = join->is_validation
                                  ? lr_pool_get_baseline_sweep(old)
                                  : lr_pool_get_baseline_for_hosts(old, pool->hosts);
    g_autofree gint8 *marks = g_new0(gint8, current->length);
    g_autoptr(GArray) baseline_only = g_array_new(false, false, sizeof(LrPoint));
    for (const LrSample *sample = baseline->samples; sample < baseline->samples + baseline->length;
         sample++)
        if (!lr_sweep_find_sample(current, sample->size))
            g_array_append_vals(baseline_only, &(LrPoint){sample->size, sample->value}, 1);
    Comparison comparison = {
        pool,
        current,
        baseline,
        marks,
        baseline_only,
        lr_sweep_diff_compute(pool->metric, current, baseline, pool->tolerance, marks),
        g_array_index(old->members, LrPoolMember, old->members->len - 1).test};
    join->has_match |= comparison.diff.common_size_count > 0;
    for (guint i = 0; !old->is_compared && i < old->members->len; i++)
        g_hash_table_add(join->compared_series,
                         g_array_index(old->members, LrPoolMember, i).series);
    old->is_compared = true;

    bool is_applied = has_comparable_size(current, baseline);
    for (guint i = 0; i < pool->members->len; i++) {
        const LrPoolMember *member = &g_array_index(pool->members, LrPoolMember, i);
        annotate_series(member->series, &comparison);
        if (!can_fail_test(pool->metric))
            continue;
        if (is_applied)
            lr_coverage_mark_applied(member->test, member->series, LR_CHECK_BASELINE);
        report_changes(join, member, &comparison);
    }
}

// Bandwidth comes first, so that a change is reported in its terms.
static void compare_pools(Join *join, const LrPoolSet *set, LrTestId id)
{
    for (LrMetric metric = 0; metric < LR_METRIC_COUNT; metric++) {
        LR_FOREACH (LrPool, pool, set->pools) {
            LrPool *old = pool->metric == metric ? find_counterpart(join, id, pool) : nullptr;
            if (old)
                compare_pool(join, pool, old);
        }
    }
}

// The baseline covers every series of a table's primary metric.
static void require_baseline(LrTest *test)
{
    LR_FOREACH (const LrTable, table, test->tables) {
        const LrSeries *primary = lr_table_find_primary_series(table);
        if (!primary || lr_table_is_single_rank(table))
            continue;
        LR_FOREACH (LrSeries, series, table->series) {
            if (series->metric != primary->metric || !series->point_count)
                continue;
            lr_coverage_require(test, series, LR_CHECK_BASELINE);
            if (!(series->applied_checks & LR_CHECK_BASELINE))
                lr_coverage_add_gap(
                    test, !lr_test_result_is_failure(test->result), LR_FINDING(baseline_missing),
                    LR_VALUES(LR_TEXT("operation", series->dims->value[LR_DIM_OPERATION])));
        }
    }
}

// Whether a table of the baseline has measurements, none of which was compared.
static bool is_absent(const Join *join, const LrTable *table)
{
    LR_FOREACH (LrSeries, series, table->series)
        if (g_hash_table_contains(join->compared_series, series))
            return false;
    return table->series->len > 0 && !lr_table_is_single_rank(table);
}

static void report_absences(const Join *join, LrReport *report)
{
    guint absent_count = 0;
    LR_FOREACH (const LrTest, old, join->baseline->tests) {
        LR_FOREACH (const LrTable, table, old->tables) {
            if (!is_absent(join, table) || ++absent_count > MAX_NAMED_ABSENCES)
                continue;
            g_autofree char *title = lr_test_format_title(old);
            const LrSeries *series = table->series->pdata[0];
            lr_findings_add(report->findings, LR_FINDING(baseline_run_absent),
                            LR_VALUES(LR_TEXT("test", title),
                                      LR_TEXT("operation", series->dims->value[LR_DIM_OPERATION])));
        }
    }
    if (absent_count > MAX_NAMED_ABSENCES)
        lr_findings_add(report->findings, LR_FINDING(more_baseline_runs_absent),
                        LR_VALUES(LR_INTEGER("count", absent_count - MAX_NAMED_ABSENCES)));
}

static void compare_tests(Join *join, LrReport *report, const GPtrArray *criteria)
{
    g_autoptr(GHashTable) repeated_tests = pool_index_new();
    LR_FOREACH (LrTest, test, report->tests) {
        if (test->result == LR_RESULT_SKIPPED)
            continue;
        double tolerance = ((const LrCriteria *)criteria->pdata[test_index])->tolerance;
        LrTestId id = lr_test_get_id(test);
        if (test->repeat && test->stage.scope == LR_SCOPE_NONE) {
            lr_pool_set_add_test(get_or_add_pools(repeated_tests, id, true), test, tolerance);
            continue;
        }
        g_autoptr(LrPoolSet) set = lr_pool_set_new(true);
        lr_pool_set_add_test(set, test, tolerance);
        compare_pools(join, set, id);
    }
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, repeated_tests);
    for (gpointer id, set; g_hash_table_iter_next(&iterator, &id, &set);)
        compare_pools(join, set, *(LrTestId *)id);
}

void lr_compare_with_baseline(LrReport *report, const LrReport *baseline, const GPtrArray *criteria)
{
    g_autoptr(GHashTable) compared_series = g_hash_table_new(nullptr, nullptr);
    g_autoptr(GHashTable) current_ids =
        g_hash_table_new_full(lr_test_id_hash, lr_test_id_equal, g_free, nullptr);
    g_autoptr(GHashTable) reported_changes =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, nullptr);
    Join join = {baseline, .current_ids = current_ids, .compared_series = compared_series,
                 .reported_changes = reported_changes};
    LR_FOREACH (const LrTest, test, report->tests) {
        LrTestId id = reduce_id(lr_test_get_id(test), BY_NAME_AND_PARAMETERS);
        g_hash_table_add(current_ids, g_memdup2(&id, sizeof id));
        join.is_validation |= test->stage.scope != LR_SCOPE_NONE;
    }
    compare_tests(&join, report, criteria);
    LR_FOREACH (LrTest, test, report->tests)
        require_baseline(test);
    if (join.has_match)
        report_absences(&join, report);
    else
        lr_findings_add(report->findings, LR_FINDING(baseline_unmatched), nullptr);
    for (MatchLevel level = 0; level < MATCH_LEVEL_COUNT; level++)
        g_clear_pointer(&join.indexes[level], g_hash_table_unref);
}
