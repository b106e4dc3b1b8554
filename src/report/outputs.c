#include "report/outputs.h"

#include "report/formats/csv.h"
#include "report/formats/inventory_files.h"
#include "report/renderers.h"
#include "rundir/output_files.h"
#include "util/hostlist.h"

constexpr int CSV_CHUNK_BYTES = 256 * 1024;

static bool write_measurements(LrSink *sink, gconstpointer data, GError **error)
{
    const LrReportView *view = data;
    g_autoptr(GString) text = g_string_new(nullptr);
    lr_csv_append_header(true, text);
    LR_FOREACH (LrTest, test, view->report->tests) {
        lr_csv_append_test(test, true, text);
        if (text->len > CSV_CHUNK_BYTES && !lr_sink_drain(sink, text, error))
            return false;
    }
    return lr_sink_drain(sink, text, error);
}

static bool write_rendered(void (*render)(const LrReportView *, GString *),
                           const LrReportView *view, LrSink *sink, GError **error)
{
    g_autoptr(GString) text = g_string_new(nullptr);
    render(view, text);
    return lr_sink_drain(sink, text, error);
}

static void render_page(const LrReportView *view, GString *out)
{
    g_autoptr(GPtrArray) output_names = g_ptr_array_new();
    for (const LrOutput *output = lr_outputs; output->name; output++)
        if (!g_str_equal(output->name, LR_PAGE_FILE) && lr_output_is_present(output, view->report))
            g_ptr_array_add(output_names, (gpointer)output->name);
    lr_page_render(view, output_names, out);
}

static bool write_page(LrSink *sink, gconstpointer view, GError **error)
{
    return write_rendered(render_page, view, sink, error);
}

static bool write_markdown(LrSink *sink, gconstpointer view, GError **error)
{
    return write_rendered(lr_markdown_render, view, sink, error);
}

static bool write_junit(LrSink *sink, gconstpointer view, GError **error)
{
    return write_rendered(lr_junit_render, view, sink, error);
}

static bool write_prometheus(LrSink *sink, gconstpointer view, GError **error)
{
    return write_rendered(lr_prometheus_render, view, sink, error);
}

// `verdicts` has a bit for each verdict that belongs in the list.
static bool write_hosts(guint verdicts, const LrReportView *view, LrSink *sink, GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    // A name may come from a log or a file name, and scripts pass these lists to the scheduler.
    LR_FOREACH (LrNode, node, view->report->fleet->nodes)
        if (verdicts & 1U << node->verdict)
            g_ptr_array_add(names, lr_hostlist_sanitize_name(node->name));
    if (names->len == 0)
        return true;
    g_ptr_array_add(names, nullptr);
    g_autofree char *list = lr_hostlist_compress((const char *const *)names->pdata);
    g_autofree char *line = g_strconcat(list, "\n", nullptr);
    return sink->write(sink, line, strlen(line), error);
}

static bool write_passed_hosts(LrSink *sink, gconstpointer view, GError **error)
{
    return write_hosts(1U << LR_NODE_PASSED, view, sink, error);
}

static bool write_failed_hosts(LrSink *sink, gconstpointer view, GError **error)
{
    return write_hosts(1U << LR_NODE_FAILED, view, sink, error);
}

static bool write_undecided_hosts(LrSink *sink, gconstpointer view, GError **error)
{
    return write_hosts(1U << LR_NODE_FLAKY | 1U << LR_NODE_UNDECIDED, view, sink, error);
}

static bool has_fleet(const LrReport *report)
{
    return report->fleet;
}

static bool has_inventory(const LrReport *report)
{
    return report->inventories->len;
}

bool lr_output_is_present(const LrOutput *output, const LrReport *report)
{
    return !output->is_present || output->is_present(report);
}

// summary.json is last, so that a script that waits for it finds the other files complete.
const LrOutput lr_outputs[] = {
    {LR_MEASUREMENTS_FILE, write_measurements, .has_links = false},
    {LR_PAGE_FILE, write_page, .has_links = true},
    {LR_SUMMARY_MARKDOWN_FILE, write_markdown, .has_links = false},
    {LR_JUNIT_FILE, write_junit, .has_links = false},
    {LR_PROMETHEUS_FILE, write_prometheus, .is_present = has_fleet},
    {LR_PASSED_HOSTS_FILE, write_passed_hosts, .is_present = has_fleet},
    {LR_FAILED_HOSTS_FILE, write_failed_hosts, .is_present = has_fleet},
    {LR_UNDECIDED_HOSTS_FILE, write_undecided_hosts, .is_present = has_fleet},
    {LR_INVENTORY_JSON_FILE, lr_inventory_write_json, .is_present = has_inventory},
    {LR_INVENTORY_CSV_FILE, lr_inventory_write_csv, .is_present = has_inventory},
    {LR_SUMMARY_JSON_FILE, lr_summary_write, .has_links = true},
    {},
};
