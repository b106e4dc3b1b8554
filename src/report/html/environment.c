// The Environment and Reports sections: where the tests ran, and the files that accompany the page.
#include "report/html/sections.h"

constexpr int MAX_VALUES = 24;

// Distinct interned values, in order of appearance.
static void add_value(GPtrArray *values, const char *value)
{
    if (value && values->len <= MAX_VALUES && !g_ptr_array_find(values, value, nullptr))
        g_ptr_array_add(values, (gpointer)value);
}

static void write_values(LrHtmlWriter *page, const char *title, const GPtrArray *values)
{
    if (!values->len)
        return;
    lr_html_append(page, "<dt>%s</dt><dd>", title);
    LR_FOREACH (char, value, values) {
        g_autofree char *shown = lr_secrets_mask(page->view->secrets, value);
        lr_html_append(page, "%s%t", value_index ? ", " : "",
                       value_index < MAX_VALUES ? g_strdelimit(shown, "=", ' ') : "and more");
    }
    lr_html_append(page, "</dd>\n");
}

static void write_log_metadata(LrHtmlWriter *page)
{
    g_autoptr(GPtrArray) gpus = g_ptr_array_new(), tools = g_ptr_array_new();
    g_autoptr(GPtrArray) transports = g_ptr_array_new(), versions = g_ptr_array_new();
    LR_FOREACH (LrTest, test, page->report->tests) {
        LR_FOREACH (LrTable, table, test->tables) {
            add_value(gpus, table->dims.value[LR_DIM_GPU]);
            add_value(tools, table->dims.value[LR_DIM_TOOL]);
            add_value(transports, table->transport);
            for (char **version = table->versions; version && *version; version++)
                add_value(versions, lr_intern_string(*version));
        }
    }
    write_values(page, "GPUs", gpus);
    write_values(page, "Transport", transports);
    write_values(page, "Benchmarks", tools);
    g_ptr_array_sort(versions, lr_compare_natural);
    write_values(page, "Versions", versions);
}

static GPtrArray *list_report_hosts(const LrReport *report)
{
    return lr_tests_list_hosts((const LrTest *const *)report->tests->pdata, report->tests->len);
}

void lr_html_write_subtitle(LrHtmlWriter *page)
{
    const LrReport *report = page->report;
    g_autoptr(GPtrArray) hosts = list_report_hosts(report);
    lr_html_append(page, "<p class=\"lede run-info\"><span>%u test%s</span>", report->tests->len,
                   lr_get_plural_suffix(report->tests->len));
    if (hosts->len)
        lr_html_append(page, "<span>%u host%s</span>", hosts->len,
                       lr_get_plural_suffix(hosts->len));
    lr_html_append(page, "</p>\n");
}

static void write_environment(LrHtmlWriter *page)
{
    const LrReport *report = page->report;
    lr_html_append(page, "<dl>");
    g_autoptr(GPtrArray) names = list_report_hosts(report);
    g_autofree char *hosts = lr_format_sorted_hostlist(names);
    const char *recorded = g_environ_getenv(report->metadata, "Hosts");
    if (names->len && g_strcmp0(recorded, hosts) != 0)
        lr_html_append(page, "<dt>%s</dt><dd class=\"long\">%t</dd>\n",
                       recorded ? "Hosts used" : "Hosts", hosts);
    write_log_metadata(page);

    for (char **entry = report->metadata; entry && *entry; entry++) {
        g_autofree char *masked = lr_secrets_mask(page->view->secrets, *entry);
        g_auto(GStrv) parts = g_strsplit(masked, "=", 2);
        lr_html_append(page,
                       g_str_has_prefix(*entry, "Command")
                           ? "<dt>%t</dt><dd class=\"long\"><code>%t</code></dd>\n"
                           : "<dt>%t</dt><dd class=\"long\">%t</dd>\n",
                       parts[0], parts[1]);
    }
    const char *title = "<dt>Configuration</dt>";
    LR_FOREACH (LrFile, file, report->files) {
        if (file->role == LR_FILE_CONFIG) {
            lr_html_append(page, "%s<dd>%a</dd>", title, file, file->title);
            title = "";
        }
    }
    lr_html_append(page, "</dl>");
}

static void write_files(LrHtmlWriter *page, const char *title, LrFileRole role, bool is_open)
{
    g_autoptr(GPtrArray) files = g_ptr_array_new();
    LR_FOREACH (LrFile, file, page->report->files)
        if (file->role == role)
            g_ptr_array_add(files, file);
    if (!files->len)
        return;
    lr_html_append(page, "<details%s><summary>%s <small>%u</small></summary><ul>",
                   is_open ? " open" : "", title, files->len);
    LR_FOREACH (LrFile, file, files)
        lr_html_append(page, "<li>%a</li>", file, file->title);
    lr_html_append(page, "</ul></details>\n");
}

static void write_files_of_tests(LrHtmlWriter *page)
{
    guint count = 0;
    LR_FOREACH (LrTest, test, page->report->tests)
        count += test->files->len;
    if (!count)
        return;
    lr_html_append(page, "<details><summary>Test artifacts <small>%u</small></summary><ul>", count);
    LR_FOREACH (LrTest, test, page->report->tests) {
        const char *title = page->verdict->titles->pdata[test_index];
        LR_FOREACH (LrFile, file, test->files)
            lr_html_append(page, "<li>%a <small>%t</small></li>", file, file->title, title);
    }
    lr_html_append(page, "</ul></details>\n");
}

static void write_result_files(LrHtmlWriter *page)
{
    lr_html_append(page, "<details><summary>Result files</summary><ul>");
    LR_FOREACH (const char, name, page->output_names)
        lr_html_append(page, "<li><a href=\"%s\">%s</a></li>", name, name);
    lr_html_append(page, "</ul></details>\n");
}

static void write_reports(LrHtmlWriter *page)
{
    write_files(page, "Attachments", LR_FILE_ATTACHMENT, true);
    write_files_of_tests(page);
    write_result_files(page);
    write_files(page, "Run record", LR_FILE_RECORD, false);
    write_files(page, "Other logs", LR_FILE_LOG, false);
}

// A history spans many environments, and lists their differences with each change.
static bool has_environment(const LrReportView *view)
{
    return !view->report->history;
}

const LrHtmlSection lr_html_environment_section = {
    .id = "environment",
    .title = "Environment",
    .is_present = has_environment,
    .write = write_environment,
};

const LrHtmlSection lr_html_reports_section = {
    .id = "reports",
    .title = "Reports",
    .write = write_reports,
};
