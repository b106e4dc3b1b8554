// The Trends section, which web/sections/history.js draws.
#include "model/history/history.h"
#include "report/html/sections.h"
#include "util/json.h"

// Charts with a change come first, and every change is also a finding.
constexpr guint MAX_CHARTS = 200;

static json_t *build_runs(const LrHtmlWriter *page, const LrHistory *history)
{
    json_t *runs = json_array();
    LR_FOREACH_VALUE (LrHistoryRun, run, history->runs) {
        g_autofree char *url = g_filename_to_uri(run->location, nullptr, nullptr);
        json_array_append_new(runs, json_pack("{s:I, s:o, s:o, s:b}", "time", (json_int_t)run->time,
                                              "path", lr_html_build_json_text(page, run->path),
                                              "url", lr_html_build_json_text(page, url),
                                              "hasFailed", run->failure != nullptr));
    }
    return runs;
}

static json_t *build_changes(const LrHtmlWriter *page, const LrHistory *history,
                             const LrTrend *trend)
{
    json_t *changes = json_array();
    LR_FOREACH (const LrChange, change, history->changes) {
        if (change->trend != trend)
            continue;
        json_t *context = json_array();
        LR_FOREACH (const char, item, change->context)
            json_array_append_new(context, lr_html_build_json_text(page, item));
        json_array_append_new(changes,
                              json_pack("{s:i, s:i, s:f, s:f, s:b, s:b, s:o}", "run", change->run,
                                        "endRun", change->end_run, "before", change->before,
                                        "after", change->after, "isWorse", change->is_worse,
                                        "isActive", change->is_active, "context", context));
    }
    return changes;
}

static json_t *build_chart(LrHtmlWriter *page, const LrHistory *history, const LrTrend *trend)
{
    guint count = trend->points->len;
    g_autofree double *runs = g_new(double, count), *values = g_new(double, count);
    for (guint i = 0; i < count; i++) {
        runs[i] = g_array_index(trend->points, LrHistoryPoint, i).run;
        values[i] = g_array_index(trend->points, LrHistoryPoint, i).value;
    }
    g_autofree char *title = lr_trend_format_name(trend);
    const LrMetricInfo *metric = &lr_metrics[trend->metric];
    g_autofree char *subtitle = lr_format_message(
        "{metric}[ at {size}][, {placement}], {unit}",
        LR_VALUES(
            LR_TEXT("metric", metric->name), LR_SIZE("size", trend->size),
            LR_TEXT("placement", trend->placement),
            LR_TEXT("unit", trend->host ? "as a fraction of the median node's" : metric->unit)));
    return json_pack("{s:o, s:o, s:i, s:i, s:o}", "title", lr_html_build_json_text(page, title),
                     "subtitle", lr_html_build_json_text(page, subtitle), "runs",
                     lr_html_add_column(page, runs, count, true), "values",
                     lr_html_add_column(page, values, count, false), "changes",
                     build_changes(page, history, trend));
}

static void add_data(LrHtmlWriter *page, json_t *data)
{
    const LrHistory *history = page->report->history;
    json_t *charts = json_array();
    for (guint i = 0; i < MIN(history->charts->len, MAX_CHARTS); i++)
        json_array_append_new(charts, build_chart(page, history, history->charts->pdata[i]));
    json_object_set_new(
        data, "history",
        json_pack("{s:o, s:o}", "runs", build_runs(page, history), "charts", charts));
}

static void write_node_row(LrHtmlWriter *page, const LrHistory *history, const LrTrend *trend,
                           const char *what, guint run)
{
    g_autofree char *time = lr_history_run_format_time(lr_history_get_run(history, run));
    lr_html_append(page, "<tr><th scope=\"row\">%t<td>%t<td>%t<td>%t", trend->host, what, time,
                   lr_history_shorten_title(trend->test));
}

static void write_nodes(LrHtmlWriter *page, const LrHistory *history)
{
    gsize start = page->out->len;
    lr_html_append(page, "<h3>Nodes that decline or fail repeatedly</h3><table "
                         "class=\"node-trends\"><tr><th>Node<th>What<th>When (UTC)<th>Test");
    gsize empty_length = page->out->len;
    LR_FOREACH (const LrChange, change, history->changes) {
        if (!change->trend->host || !change->is_active)
            continue;
        g_autofree char *what = g_strdup_printf(
            "%s %s against its peers", change->is_drift ? "Drifted down" : "Dropped",
            lr_format_percent(1 - change->after / change->before).text);
        write_node_row(page, history, change->trend, what, change->run);
    }
    LR_FOREACH (const LrTrend, trend, history->failing_hosts) {
        g_autofree char *what = g_strdup_printf("Failed in %u runs, last", trend->failure_count);
        write_node_row(page, history, trend, what, trend->last_failed_run);
    }
    if (page->out->len == empty_length)
        g_string_truncate(page->out, start);
    else
        lr_html_append(page, "</table>\n");
}

static void write_section(LrHtmlWriter *page)
{
    const LrHistory *history = page->report->history;
    write_nodes(page, history);
    if (history->charts->len > MAX_CHARTS)
        lr_html_append(page, "<p>The first %u of %u trends are drawn.</p>\n", MAX_CHARTS,
                       history->charts->len);
    lr_html_write_script_notice(page);
}

static bool has_history(const LrReportView *view)
{
    return view->report->history != nullptr;
}

const LrHtmlSection lr_html_history_section = {
    .id = "trends",
    .title = "Trends",
    .is_present = has_history,
    .write = write_section,
    .add_data = add_data,
};
