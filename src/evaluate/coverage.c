#include "evaluate/coverage.h"

#include "evaluate/cross_test.h"
#include "model/collective.h"
#include "model/findings/evaluation.h"
#include "util/json.h"

#include <math.h>

void lr_coverage_require(LrTest *test, LrSeries *series, LrChecks check)
{
    series->covering_checks |= check;
    test->covering_checks |= check;
}

void lr_coverage_mark_applied(LrTest *test, LrSeries *series, LrChecks check)
{
    series->applied_checks |= check;
    test->applied_checks |= check;
}

void lr_coverage_add_gap(LrTest *test, bool is_required, const LrFindingType *type,
                         const LrValue *values)
{
    g_return_if_fail(type->severity == LR_SEVERITY_INCONCLUSIVE);
    LrFindingType adjusted = *type;
    if (!is_required)
        adjusted.severity = LR_SEVERITY_NOT_EVALUATED;
    lr_test_add_finding(test, &adjusted, values);
}

void lr_coverage_enforce(LrTest *test)
{
    if (lr_test_result_is_failure(test->result) || lr_test_is_inconclusive(test))
        return;
    LR_FOREACH (const LrTable, table, test->tables)
        LR_FOREACH (const LrSeries, series, table->series)
            if (series->covering_checks & ~series->applied_checks)
                lr_test_add_finding(test, LR_FINDING(check_not_applied),
                                    LR_VALUES(LR_SERIES(series)));
}

static bool has_general_target(const LrCriteria *criteria)
{
    return criteria->hardware.is_configured || !isnan(criteria->flat_target_gbs);
}

static bool is_attainment_without_target(const LrCriteria *criteria)
{
    return criteria->has_min_attainment && criteria->min_attainment > 0 &&
           !criteria->targets->len && !has_general_target(criteria);
}

bool lr_criteria_requests_general_target(const LrCriteria *criteria)
{
    return (criteria->min_attainment > 0 && has_general_target(criteria)) ||
           is_attainment_without_target(criteria);
}

bool lr_series_has_selected_size(const LrSeries *series, const LrSelector *selector)
{
    for (guint i = 0; i < series->point_count; i++)
        if (lr_selector_has_size(selector, series->sizes[i]))
            return true;
    return false;
}

// A gate that lacks its size reports that itself, so it matches by dimensions alone.
static bool matches_series(const LrCriterion *criterion, const LrSeries *series)
{
    if (!series->point_count || !lr_criterion_matches_series(criterion, series))
        return false;
    return criterion->kind != LR_CRITERION_TARGET ||
           (series->covering_checks & LR_CHECK_TARGET &&
            lr_series_has_selected_size(series, &criterion->selector));
}

bool lr_criterion_matches_test(const LrCriterion *criterion, const LrTest *test)
{
    LR_FOREACH (const LrTable, table, test->tables)
        LR_FOREACH (const LrSeries, series, table->series)
            if (matches_series(criterion, series) && !lr_table_is_single_rank(table))
                return true;
    return false;
}

static const char *find_skipped_operation(const LrTest *test)
{
    for (const LrCollective *collective = lr_collectives; test->benchmark && collective->name;
         collective++)
        if (lr_collective_skip_name(collective, test->benchmark))
            return collective->name;
    const LrTable *table = test->tables->len ? test->tables->pdata[0] : nullptr;
    return table ? table->dims.value[LR_DIM_OPERATION] : nullptr;
}

// Only the operation is known of a test that did not run.
static bool can_cover_operation(const GPtrArray *criteria, const char *operation)
{
    LrSelector skipped = {};
    lr_dims_set(&skipped.dims, LR_DIM_OPERATION, operation);
    LR_FOREACH (const LrCriterion, criterion, criteria)
        if (criterion->kind != LR_CRITERION_DIP && criterion->coverage != LR_COVERAGE_NONE &&
            lr_selector_overlaps(&criterion->selector, &skipped))
            return true;
    return false;
}

static bool is_bandwidth_benchmark(const LrTest *test)
{
    LR_FOREACH (const LrTable, table, test->tables) {
        const LrSeries *series = lr_table_find_primary_series(table);
        LrSelector large_sizes = {.has_size = true,
                                  .min_size = LR_MAX_CONNECTIVITY_BYTES + 1,
                                  .max_size = LR_NO_SIZE - 1};
        if (series && lr_series_has_selected_size(series, &large_sizes))
            return true;
    }
    return test->benchmark != nullptr;
}

void lr_check_skipped_test(LrTest *test, const LrCriteria *criteria)
{
    // A validation turns a skipped test into an undecided node.
    if (test->stage.scope != LR_SCOPE_NONE || !is_bandwidth_benchmark(test))
        return;
    const char *operation = find_skipped_operation(test);
    bool has_target =
        lr_criteria_requests_general_target(criteria) ||
        (criteria->min_attainment > 0 && can_cover_operation(criteria->targets, operation));
    if (!has_target && !can_cover_operation(criteria->gates, operation))
        return;
    test->covering_checks |= has_target ? LR_CHECK_TARGET : LR_CHECK_LIMIT;
    test->result = LR_RESULT_INCONCLUSIVE;
    lr_test_add_finding(test, LR_FINDING(benchmark_skipped), nullptr);
}

// What the tests of a report, taken together, requested and had evaluated.
typedef struct {
    GPtrArray *criteria; // LrCriterion: each once, in order of appearance
    GHashTable *seen_lists, *matched_criteria;
    const char *general_request; // the key that requests a target for every bandwidth; or null
    bool has_measurement, has_general_target_covered;
    bool has_attainment_without_target;
} Requests;

static bool has_rows(const LrTest *test)
{
    LR_FOREACH (const LrTable, table, test->tables)
        if (table->row_count)
            return true;
    return false;
}

static void add_criteria(Requests *requests, const LrTest *test, GPtrArray *list)
{
    if (g_hash_table_add(requests->seen_lists, list))
        g_ptr_array_extend(requests->criteria, list, nullptr, nullptr);
    // A test that failed before it measured anything might have matched any of them.
    bool has_failed_early = lr_test_result_is_failure(test->result) && !has_rows(test);
    LR_FOREACH (LrCriterion, criterion, list)
        if (!g_hash_table_contains(requests->matched_criteria, criterion) &&
            (has_failed_early || lr_criterion_matches_test(criterion, test)))
            g_hash_table_add(requests->matched_criteria, criterion);
}

static void add_test(Requests *requests, const LrTest *test, const LrCriteria *criteria)
{
    if (criteria->min_attainment > 0)
        add_criteria(requests, test, criteria->targets);
    add_criteria(requests, test, criteria->gates);
    requests->has_attainment_without_target |= is_attainment_without_target(criteria);
    requests->has_general_target_covered |= lr_test_result_is_failure(test->result);
    if (!has_rows(test))
        return;
    requests->has_measurement = true;
    bool is_flat = !isnan(criteria->flat_target_gbs);
    if (criteria->min_attainment > 0 && has_general_target(criteria))
        requests->general_request = is_flat ? "`sol`" : "`hardware`";
    LR_FOREACH (const LrTable, table, test->tables)
        LR_FOREACH (const LrSeries, series, table->series)
            if (series->covering_checks & LR_CHECK_TARGET &&
                (!is_flat || series->metric == LR_METRIC_BANDWIDTH))
                requests->has_general_target_covered = true;
}

// An inherited criterion is parsed once for each level, so criteria are identified by their JSON.
static char *format_criterion_key(const LrCriterion *criterion)
{
    GString *key = g_string_new(lr_metrics[criterion->metric].name);
    lr_json_append(json_incref(criterion->source), key);
    return g_string_free(key, false);
}

static void report_unmatched_criteria(LrReport *report, const Requests *requests)
{
    g_autoptr(GHashTable) resolved =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    LR_FOREACH (const LrCriterion, criterion, requests->criteria)
        if (g_hash_table_contains(requests->matched_criteria, criterion))
            g_hash_table_add(resolved, format_criterion_key(criterion));
    LR_FOREACH (const LrCriterion, criterion, requests->criteria) {
        if (criterion->coverage != LR_COVERAGE_SOME_TEST ||
            !g_hash_table_add(resolved, format_criterion_key(criterion)))
            continue;
        g_autofree char *text = lr_criterion_format(criterion);
        LrFinding *finding = lr_findings_add(report->findings, LR_FINDING(criterion_unmatched),
                                             LR_VALUES(LR_TEXT("criterion", text)));
        // A target does not cover a suite of unit tests.
        if (criterion->kind == LR_CRITERION_TARGET && !requests->has_measurement)
            finding->severity = LR_SEVERITY_WARNING;
    }
}

void lr_check_requests_applied(LrReport *report, const GPtrArray *criteria)
{
    g_autoptr(GPtrArray) all_criteria = g_ptr_array_new();
    g_autoptr(GHashTable) seen_lists = g_hash_table_new(nullptr, nullptr);
    g_autoptr(GHashTable) matched_criteria = g_hash_table_new(nullptr, nullptr);
    Requests requests = {all_criteria, seen_lists, .matched_criteria = matched_criteria};
    LR_FOREACH (const LrTest, test, report->tests)
        if (test->result != LR_RESULT_SKIPPED)
            add_test(&requests, test, criteria->pdata[test_index]);
    report_unmatched_criteria(report, &requests);
    if (requests.has_general_target_covered)
        return;
    if (requests.general_request)
        lr_findings_add(report->findings, LR_FINDING(target_never_applied),
                        LR_VALUES(LR_TEXT("request", requests.general_request)));
    else if (requests.has_attainment_without_target)
        lr_findings_add(report->findings, LR_FINDING(attainment_without_target), nullptr);
}
