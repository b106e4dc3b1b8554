#include "evaluate/evaluate.h"

#include "evaluate/ceiling_message.h"
#include "evaluate/coverage.h"
#include "evaluate/cross_test.h"
#include "evaluate/curve.h"
#include "evaluate/gpu/matrix_checks.h"
#include "evaluate/launch_checks.h"
#include "evaluate/root_cause.h"
#include "model/findings/evaluation.h"

#include <math.h>

static void evaluate_series(LrSeriesContext *context, LrAttainments *attainments)
{
    g_autofree LrSweep *sweep = lr_sweep_from_series(context->series);
    context->sweep = sweep;
    lr_check_targets(context, attainments);
    if (!context->is_complete)
        return;
    lr_check_curve_shape(context);
    LR_FOREACH (const LrCriterion, gate, context->criteria->gates)
        if (lr_criterion_matches_series(gate, context->series))
            lr_check_gate(context, gate);
}

static void check_required_gates(LrTest *test, const LrCriteria *criteria)
{
    // Between nodes, every test of a validation is expected to print a table.
    bool lacks_expected_table =
        lr_stage_scope_is_multi_node(test->stage.scope) && !test->tables->len;
    LR_FOREACH (const LrCriterion, gate, criteria->gates) {
        bool is_required = gate->coverage == LR_COVERAGE_EACH_TEST ||
                           (lacks_expected_table && gate->coverage == LR_COVERAGE_SOME_TEST);
        if (!is_required || lr_criterion_matches_test(gate, test))
            continue;
        g_autofree char *text = lr_criterion_format(gate);
        lr_test_add_finding(test, LR_FINDING(gate_without_measurement),
                            LR_VALUES(LR_TEXT("criterion", text)));
    }
    if (criteria->gates->len && !test->tables->len && !lr_test_is_inconclusive(test))
        lr_test_add_finding(test, LR_FINDING(no_table_for_gates), nullptr);
}

// Names the keys of --hardware that would give a GPU collective's standalone log a target.
static void suggest_hardware(LrTest *test, const LrTable *table, const LrSeries *series,
                             const LrCriteria *criteria)
{
    if (test->command || criteria->hardware.is_configured || criteria->min_attainment <= 0)
        return;
    LrLayout layout = lr_layout_compute(&criteria->hardware, test, table, series->dims);
    if (!layout.is_on_gpu || !layout.benchmark->is_collective)
        return;
    LrCeilingGap gap = lr_ceiling_compute(&layout).gap;
    if (gap == LR_GAP_NONE || gap == LR_GAP_RANK_COUNT)
        return;
    const LrCeilingGapText *text = lr_ceiling_gap_get_text(gap);
    lr_test_add_finding(
        test, LR_FINDING(target_needs_hardware),
        LR_VALUES(LR_TEXT("situation", text->situation), LR_TEXT("missing", text->missing)));
}

// Names the first series of a table's primary metric that has neither a target nor a limit.
static void report_series_without_target(LrTest *test, const LrCriteria *criteria)
{
    const LrTable *first_table = nullptr;
    const LrSeries *first = nullptr;
    bool has_any_target = false;
    LR_FOREACH (const LrTable, table, test->tables) {
        const LrSeries *primary = lr_table_find_primary_series(table);
        if (!primary || lr_table_is_single_rank(table) || table->devices)
            continue;
        LR_FOREACH (const LrSeries, series, table->series) {
            if (series->sol || series->covering_checks || series->applied_checks) {
                has_any_target = true;
            } else if (!first && series->metric == primary->metric) {
                first = series;
                first_table = table;
            }
        }
    }
    if (first)
        lr_test_add_finding(test, LR_FINDING(no_target),
                            LR_VALUES(LR_SERIES(has_any_target ? first : nullptr)));
    if (first && !has_any_target)
        suggest_hardware(test, first_table, first, criteria);
}

static void evaluate_tables(LrTest *test, const LrCriteria *criteria)
{
    lr_check_launch(test);
    LrAttainments attainments = {NAN, NAN};
    bool has_measurement = false, has_single_rank = false;
    LR_FOREACH (LrTable, table, test->tables) {
        lr_check_status(test, table);
        lr_check_hardware(test, table, &criteria->hardware);
        if (lr_table_is_single_rank(table)) {
            has_single_rank = true;
            continue;
        }
        bool is_complete =
            table->status == LR_STATUS_OK || table->status == LR_STATUS_DATA_MISMATCH;
        LR_FOREACH (LrSeries, series, table->series) {
            if (!series->point_count)
                continue;
            has_measurement = true;
            evaluate_series(&(LrSeriesContext){test, table, series, nullptr, criteria, is_complete},
                            &attainments);
        }
        if (table->devices && is_complete)
            attainments.large_message =
                fmin(attainments.large_message, lr_check_device_matrices(test, table, criteria));
    }
    test->attainment =
        isnan(attainments.large_message) ? attainments.other : attainments.large_message;
    if (has_single_rank)
        lr_coverage_add_gap(test, false, LR_FINDING(single_rank), nullptr);
    // The failure already explains any missing measurement.
    if (!lr_test_result_is_failure(test->result))
        check_required_gates(test, criteria);
    report_series_without_target(test, criteria);
    lr_add_root_causes(test);
    // A config may request one rank as a smoke test. A standalone log of one rank tested nothing.
    if (has_single_rank && !has_measurement && !test->command && test->result == LR_RESULT_PASSED)
        test->result = LR_RESULT_SKIPPED;
}

static void evaluate_test(LrTest *test, const LrCriteria *criteria)
{
    test->is_evaluated = true;
    if (test->result == LR_RESULT_SKIPPED)
        lr_check_skip_for_missing_gpus(test, &criteria->hardware);
    else if (criteria->error_message)
        lr_test_add_finding(test, LR_FINDING(criteria_invalid),
                            LR_VALUES(LR_TEXT("error", criteria->error_message)));
    else
        evaluate_tables(test, criteria);
    if (test->result == LR_RESULT_SKIPPED)
        lr_check_skipped_test(test, criteria);
    lr_coverage_enforce(test);
}

void lr_evaluate_test(LrTest *test)
{
    if (test->is_evaluated)
        return;
    g_autoptr(LrCriteria) criteria =
        lr_criteria_parse(test->criteria, test->derived_hardware, nullptr, nullptr);
    evaluate_test(test, criteria);
}

// Tests share their criteria's JSON, so its address identifies what has been parsed.
static guint hash_criteria_source(gconstpointer data)
{
    const LrTest *test = data;
    return g_direct_hash(test->criteria) * 31 + g_direct_hash(test->derived_hardware);
}

static gboolean is_same_criteria_source(gconstpointer a, gconstpointer b)
{
    const LrTest *first = a, *second = b;
    return first->criteria == second->criteria &&
           first->derived_hardware == second->derived_hardware;
}

// Several hosts that each ran alone are the symptom of a benchmark built without MPI.
static void check_network_used(LrReport *report, const GPtrArray *criteria)
{
    const char *first_host = nullptr;
    bool has_several_hosts = false;
    LR_FOREACH (const LrTest, test, report->tests) {
        const LrHardware *hardware = &((const LrCriteria *)criteria->pdata[test_index])->hardware;
        if (!hardware->is_configured || hardware->nic_rate_gbs <= 0)
            continue;
        LR_FOREACH (const LrTable, table, test->tables) {
            if (table->hosts->len != 1)
                return;
            first_host = first_host ?: table->hosts->pdata[0];
            has_several_hosts |= first_host != table->hosts->pdata[0];
        }
    }
    if (first_host && !report->validations)
        lr_findings_add(report->findings, LR_FINDING(network_not_used), nullptr)->severity =
            has_several_hosts ? LR_SEVERITY_WARNING : LR_SEVERITY_NOT_EVALUATED;
}

void lr_evaluate_report(LrReport *report, const LrReport *baseline)
{
    g_autoptr(GHashTable) parsed = g_hash_table_new_full(
        hash_criteria_source, is_same_criteria_source, nullptr, (GDestroyNotify)lr_criteria_free);
    g_autoptr(GPtrArray) criteria_by_test = g_ptr_array_sized_new(report->tests->len);
    LR_FOREACH (LrTest, test, report->tests) {
        LrCriteria *criteria = g_hash_table_lookup(parsed, test);
        if (!criteria) {
            criteria = lr_criteria_parse(test->criteria, test->derived_hardware, nullptr, nullptr);
            g_hash_table_insert(parsed, test, criteria);
        }
        g_ptr_array_add(criteria_by_test, criteria);
        if (!test->is_evaluated)
            evaluate_test(test, criteria);
    }
    lr_check_requests_applied(report, criteria_by_test);
    check_network_used(report, criteria_by_test);
    if (baseline)
        lr_compare_with_baseline(report, baseline, criteria_by_test);
    lr_check_outliers(report, criteria_by_test);
    lr_compare_device_matrices(report, criteria_by_test);
    LR_FOREACH (LrTest, test, report->tests) {
        lr_coverage_enforce(test);
        lr_add_next_step(test);
    }
}
