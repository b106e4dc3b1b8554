// Gates, curve checks, coverage and regressions, on series that are built in memory.
#include "evaluate/evaluate.h"

#include "evaluate/coverage.h"
#include "evaluate/regression.h"

#include <math.h>

// busbw at 64 MiB, 128 MiB and so on; ends with 0.
typedef double Curve[10];

typedef struct {
    const char *name;
    const char *criteria; // JSON, with ' for "
    Curve curve;
    LrTestResult result;
    const char *code; // of the first finding; or null for none
    LrChecks applied_checks;
} Case;

#define LIMIT(keys) "{'gates': {'limits': [{" keys "}]}}"
#define FLAT "{'sol': {'flat': 400}}"

static const Case cases[] = {
    {"limit-met", LIMIT("'min': 300"), {200, 300}, LR_RESULT_PASSED, nullptr, LR_CHECK_LIMIT},
    {"limit-missed",
     LIMIT("'min': 300"),
     {200, 299.99},
     LR_RESULT_FAILED,
     "limit_missed",
     LR_CHECK_LIMIT},
    {"limit-margin",
     LIMIT("'min': 300, 'margin': 0.05"),
     {285},
     LR_RESULT_PASSED,
     nullptr,
     LR_CHECK_LIMIT},
    {"limit-above-is-strict",
     LIMIT("'above': 300"),
     {300},
     LR_RESULT_FAILED,
     "limit_missed",
     LR_CHECK_LIMIT},
    {"limit-max", LIMIT("'max': 300"), {301}, LR_RESULT_FAILED, "limit_missed", LR_CHECK_LIMIT},
    {"limit-lacks-size",
     LIMIT("'min': 1, 'match': {'size_bytes': '8G'}"),
     {300},
     LR_RESULT_INCONCLUSIVE,
     "size_not_measured",
     0},
    {"dip-gate",
     "{'gates': {'dips': [{}]}}",
     {300, 284, 300},
     LR_RESULT_FAILED,
     "dip_gate_failed",
     0},
    {"collapse", "{}", {300, 300, 300, 89}, LR_RESULT_FAILED, "bandwidth_collapse", 0},
    {"wide-dip", "{}", {300, 140, 140, 300}, LR_RESULT_FAILED, "bandwidth_dip", 0},
    {"single-dip-warns", "{}", {300, 140, 300, 300}, LR_RESULT_PASSED, "bandwidth_drop", 0},
    {"target-met", FLAT, {250, 280, 300, 320}, LR_RESULT_PASSED, nullptr, LR_CHECK_TARGET},
    {"target-missed",
     FLAT,
     {250, 280, 300, 319},
     LR_RESULT_FAILED,
     "below_target",
     LR_CHECK_TARGET},
    {"short-sweep-meets-target", FLAT, {250, 330}, LR_RESULT_PASSED, nullptr, LR_CHECK_TARGET},
    {"short-sweep-still-rising",
     FLAT,
     {150, 190, 230},
     LR_RESULT_INCONCLUSIVE,
     "sweep_too_short",
     0},
    {"short-sweep-on-plateau",
     FLAT,
     {220, 226, 230},
     LR_RESULT_FAILED,
     "plateau_below_target",
     LR_CHECK_TARGET},
    {"short-sweep-below-floor",
     FLAT,
     {30, 45, 60},
     LR_RESULT_FAILED,
     "below_size_floor",
     LR_CHECK_TARGET},
    {"ceiling-lacks-nics",
     "{'hardware': {'gpu': 'h100'}}",
     {300, 300, 300, 300},
     LR_RESULT_INCONCLUSIVE,
     "ceiling_unavailable",
     0},
};

static json_t *parse_json(const char *text)
{
    g_autofree char *quoted = g_strdelimit(g_strdup(text), "'", '"');
    json_t *json = json_loads(quoted, 0, nullptr);
    g_assert_nonnull(json);
    return json;
}

static LrSeries *get_series(const LrTest *test)
{
    return ((LrTable *)test->tables->pdata[0])->series->pdata[0];
}

// An all_gather of 16 ranks on two nodes.
static LrTest *build_test(const double *curve)
{
    LrTest *test = lr_test_new(nullptr, "test");
    LrTable *table = lr_table_new();
    g_ptr_array_add(test->tables, table);
    lr_table_set_dim(table, LR_DIM_TOOL, LR_TOOL_NCCL);
    lr_table_set_dim(table, LR_DIM_OPERATION, "all_gather");
    lr_table_set_integer(table, LR_DIM_RANKS, 16);
    lr_table_set_integer(table, LR_DIM_NODES, 2);
    LrSeries *series = lr_table_get_or_add_series(table, LR_METRIC_BANDWIDTH, &table->dims);
    for (; curve[table->row_count] > 0; table->row_count++)
        lr_series_add(series, 64 * LR_MIB << table->row_count, curve[table->row_count]);
    return test;
}

static const char *get_first_code(const LrTest *test)
{
    return test->findings->len ? ((const LrFinding *)test->findings->pdata[0])->code : nullptr;
}

static void test_case(gconstpointer data)
{
    const Case *spec = data;
    g_autoptr(LrTest) test = build_test(spec->curve);
    test->criteria = parse_json(spec->criteria);
    lr_evaluate_test(test);
    g_assert_cmpstr(lr_test_result_to_string(test->result), ==,
                    lr_test_result_to_string(spec->result));
    g_assert_cmpstr(get_first_code(test), ==, spec->code);
    g_assert_cmpuint(test->applied_checks, ==, spec->applied_checks);
}

static void test_unapplied_check_is_inconclusive_without_any_reason()
{
    g_autoptr(LrTest) test = build_test((Curve){300});
    lr_coverage_require(test, get_series(test), LR_CHECK_TARGET | LR_CHECK_BASELINE);
    lr_coverage_mark_applied(test, get_series(test), LR_CHECK_TARGET);
    lr_coverage_enforce(test);
    g_assert_cmpstr(get_first_code(test), ==, "check_not_applied");
    g_assert_false(lr_test_has_absolute_reference(test));
}

static void test_derived_hardware_gates_and_is_never_inconclusive()
{
    g_autoptr(json_t) hardware = parse_json("{'nics': 8, 'nic_gbps': 400}");
    g_autoptr(LrTest) healthy = build_test((Curve){300, 340, 360, 380});
    g_autoptr(LrTest) slow = build_test((Curve){200, 240, 260, 280});
    g_autoptr(LrTest) rising = build_test((Curve){200, 260});
    LrTest *tests[] = {healthy, slow, rising};
    for (guint i = 0; i < G_N_ELEMENTS(tests); i++) {
        tests[i]->derived_hardware = json_incref(hardware);
        lr_evaluate_test(tests[i]);
    }
    g_assert_true(lr_test_has_absolute_reference(healthy));
    g_assert_cmpuint(healthy->applied_checks, ==, LR_CHECK_DERIVED);
    g_assert_cmpstr(get_first_code(slow), ==, "below_target");
    g_assert_cmpint(rising->result, ==, LR_RESULT_PASSED);
    g_assert_false(lr_test_has_absolute_reference(rising));
}

static void test_derived_hardware_is_not_enforced_on_tuned_run()
{
    g_autoptr(LrTest) test = build_test((Curve){100, 110, 120, 120});
    test->derived_hardware = parse_json("{'nics': 8, 'nic_gbps': 400}");
    test->environment = g_environ_setenv(nullptr, "NCCL_PROTO", "LL", true);
    lr_evaluate_test(test);
    g_assert_cmpstr(get_first_code(test), ==, "target_shown_only");
    g_assert_cmpuint(test->applied_checks, ==, 0);
}

static void test_diff_finds_ranges_of_loss_and_gain()
{
    g_autoptr(LrTest) baseline_test =
        build_test((Curve){300, 300, 300, 300, 300, 300, 300, 300, 300});
    g_autoptr(LrTest) current_test =
        build_test((Curve){360, 360, 360, 300, 300, 300, 240, 240, 240});
    g_autofree LrSweep *baseline = lr_sweep_from_series(get_series(baseline_test));
    g_autofree LrSweep *current = lr_sweep_from_series(get_series(current_test));
    gint8 marks[9] = {};
    LrSweepDiff diff = lr_sweep_diff_compute(LR_METRIC_BANDWIDTH, current, baseline, 0.05, marks);
    g_assert_cmpuint(diff.common_size_count, ==, 9);
    g_assert_cmpuint(diff.loss.size_count, ==, 3);
    g_assert_cmpuint(diff.loss.min_size, ==, 4096 * LR_MIB);
    g_assert_cmpuint(diff.gain.max_size, ==, 256 * LR_MIB);
    const gint8 expected_marks[] = {1, 1, 1, 0, 0, 0, -1, -1, -1};
    g_assert_cmpmem(marks, sizeof marks, expected_marks, sizeof expected_marks);
    g_assert_cmpuint(
        lr_sweep_diff_compute(LR_METRIC_BANDWIDTH, current, baseline, 0.25, marks).loss.size_count,
        ==, 0);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, nullptr);
    g_test_set_nonfatal_assertions();
    for (guint i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *path = g_strconcat("/evaluate/series/", cases[i].name, nullptr);
        g_test_add_data_func(path, &cases[i], test_case);
    }
    g_test_add_func("/evaluate/unapplied-check-is-inconclusive",
                    test_unapplied_check_is_inconclusive_without_any_reason);
    g_test_add_func("/evaluate/derived-hardware-gates",
                    test_derived_hardware_gates_and_is_never_inconclusive);
    g_test_add_func("/evaluate/tuned-run-is-exempt",
                    test_derived_hardware_is_not_enforced_on_tuned_run);
    g_test_add_func("/evaluate/diff-finds-ranges", test_diff_finds_ranges_of_loss_and_gain);
    return g_test_run();
}
