#include "history/history_report.h"

#include "history/change_point.h"
#include "history/run_record.h"
#include "history/trend_analysis.h"
#include "model/findings/history.h"
#include "model/history/run_context.h"
#include "util/statistics.h"

#include <math.h>

#define HOSTS_TEST "nodes against their peers"
// A single result this far from the level is worth a warning, though it may be an outlier.
constexpr double LOW_RESULT_FRACTION = 0.85;

// The runs within this interval before the latest one are the latest results.
constexpr gint64 RECENT_SECONDS = 12L * 3600;

static LrTest *get_or_add_test(LrReport *report, GHashTable *tests, const LrTrend *trend)
{
    const char *name = trend->host ? lr_intern_string(HOSTS_TEST) : lr_trend_get_group(trend);
    LrTest *test = g_hash_table_lookup(tests, name);
    if (!test) {
        test = lr_test_new(nullptr, lr_history_shorten_title(name));
        test->is_evaluated = true;
        g_hash_table_insert(tests, (gpointer)name, test);
        g_ptr_array_add(report->tests, test);
    }
    return test;
}

static void add_change(LrTest *test, const LrHistory *history, const LrChange *change)
{
    const LrTrend *trend = change->trend;
    const LrHistoryRun *run = lr_history_get_run(history, change->run);
    const LrMetricInfo *metric = &lr_metrics[trend->metric];
    g_autofree char *time = lr_history_run_format_time(run),
                    *context = lr_context_format_differences(change->context);
    bool has_size_range = change->min_size != change->max_size;
    const char *state = trend->accepted_run_count > change->run ? "This level was accepted."
                                                                : "It has recovered since.";
    lr_test_add_finding(
        test, change->is_active ? LR_FINDING(level_regressed) : LR_FINDING(level_changed),
        LR_VALUES(LR_TEXT("host", trend->host),
                  LR_TEXT("metric", trend->host ? metric->name : metric->title),
                  LR_SIZE("size_bytes", trend->size),
                  LR_TEXT("verb", change->after < change->before ? "fell" : "rose"),
                  LR_FRACTION("change", fabs(change->after / change->before - 1)),
                  LR_NUMBER("expected", trend->host ? NAN : change->before, metric->unit),
                  LR_NUMBER("measured", trend->host ? NAN : change->after, metric->unit),
                  LR_TEXT("reference", trend->host ? "against the other nodes" : nullptr),
                  LR_TEXT("since", change->is_drift ? "gradually since" : "at"),
                  LR_TEXT("time", time), LR_TEXT("run", run->path),
                  LR_SIZE("min_size_bytes", has_size_range ? change->min_size : LR_NO_SIZE),
                  LR_SIZE("max_size_bytes", change->max_size),
                  LR_OPTIONAL_INTEGER("test_count", change->test_count > 1, change->test_count),
                  LR_TEXT("context", context),
                  LR_TEXT("state", change->is_worse && !change->is_active ? state : nullptr)));
}

static void check_latest_result(LrTest *test, const LrHistory *history, const LrTrend *trend)
{
    guint count = trend->points->len;
    if (count < LR_MIN_SERIES_LENGTH || test->result == LR_RESULT_FAILED)
        return;
    const LrHistoryPoint *latest = &g_array_index(trend->points, LrHistoryPoint, count - 1);
    double earlier[3] = {latest[-1].value, latest[-2].value, latest[-3].value};
    double level = lr_compute_median(earlier, G_N_ELEMENTS(earlier));
    const LrMetricInfo *metric = &lr_metrics[trend->metric];
    if (latest->run >= trend->accepted_run_count &&
        lr_metric_compute_attainment(trend->metric, latest->value, level) < LOW_RESULT_FRACTION)
        lr_test_add_finding(
            test, LR_FINDING(latest_result_low),
            LR_VALUES(LR_TEXT("metric", metric->name),
                      LR_NUMBER("measured", latest->value, metric->unit),
                      LR_NUMBER("expected", level, metric->unit),
                      LR_TEXT("run", lr_history_get_run(history, latest->run)->path)));
}

static bool is_recent(const LrHistory *history, guint run)
{
    return lr_history_get_run(history, history->runs->len - 1)->time -
               lr_history_get_run(history, run)->time <=
           RECENT_SECONDS;
}

// Each standalone log is a run, so the latest run alone would hide a crash of the test before it.
// Only a later run of the same name supersedes a recent one.
static void add_recent_failures(LrReport *report, const LrHistory *history)
{
    g_autoptr(GHashTable) latest_by_stem =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    for (guint count = history->runs->len; count > 0 && is_recent(history, count - 1); count--) {
        const LrHistoryRun *run = lr_history_get_run(history, count - 1);
        g_autoptr(GString) stem = g_string_new(nullptr);
        if (!g_str_has_suffix(run->location, "/report.html"))
            lr_append_file_stem(stem, run->path);
        const LrHistoryRun *latest = g_hash_table_lookup(latest_by_stem, stem->str);
        if (!latest)
            g_hash_table_insert(latest_by_stem, g_strdup(stem->str), (gpointer)run);
        if (run->failure && (!latest || latest->time == run->time))
            lr_findings_add(report->findings, LR_FINDING(latest_run_failed),
                            LR_VALUES(LR_TEXT("run", run->path), LR_TEXT("failure", run->failure)));
    }
}

static void check_result_age(LrTest *test, const LrHistory *history, const LrTrend *trend)
{
    guint run = g_array_index(trend->points, LrHistoryPoint, trend->points->len - 1).run;
    if (is_recent(history, run) ||
        lr_findings_find(test->findings, LR_FINDING(latest_result_missing)))
        return;
    g_autofree char *time = lr_history_run_format_time(lr_history_get_run(history, run));
    lr_test_add_finding(test, LR_FINDING(latest_result_missing), LR_VALUES(LR_TEXT("time", time)));
}

static void add_failures(LrReport *report, const LrHistory *history)
{
    add_recent_failures(report, history);
    LR_FOREACH (const LrTrend, trend, history->failing_hosts) {
        const LrHistoryRun *run = lr_history_get_run(history, trend->last_failed_run);
        g_autofree char *time = lr_history_run_format_time(run);
        lr_findings_add(report->findings, LR_FINDING(host_fails_repeatedly),
                        LR_VALUES(LR_TEXT("host", trend->host),
                                  LR_INTEGER("failure_count", trend->failure_count),
                                  LR_TEXT("time", time), LR_TEXT("run", run->path)));
    }
}

LrReport *lr_history_build_report(LrHistory *history)
{
    LrReport *report = lr_report_new();
    report->history = history;
    report->title = g_strdup("History");
    g_autoptr(GHashTable) tests = g_hash_table_new(nullptr, nullptr);
    LR_FOREACH (const LrTrend, trend, history->trends)
        if (trend->points->len >= LR_MIN_SERIES_LENGTH)
            get_or_add_test(report, tests, trend)->applied_checks |= LR_CHECK_BASELINE;
    LR_FOREACH (const LrChange, change, history->changes)
        add_change(get_or_add_test(report, tests, change->trend), history, change);
    LR_FOREACH (const LrTrend, trend, history->charts) {
        if (trend->host)
            continue;
        LrTest *test = get_or_add_test(report, tests, trend);
        check_latest_result(test, history, trend);
        check_result_age(test, history, trend);
        if (!test->applied_checks)
            lr_test_add_finding(test, LR_FINDING(too_few_runs),
                                LR_VALUES(LR_INTEGER("run_count", trend->points->len),
                                          LR_INTEGER("expected", LR_MIN_SERIES_LENGTH)));
    }
    add_failures(report, history);
    return report;
}
