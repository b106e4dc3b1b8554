// The Summary: a row for each test, with an expandable row of details.
#include "report/html/sections.h"

#include "report/view/test_status.h"

#include <math.h>

// Limits the page size. Further tests only link to their logs.
constexpr int MAX_TAILS = 100;
constexpr int MAX_OPEN_FAILURES = 3;
// Positions in the table's order, after which only charted tests have a row. Findings make a row
// about twice as large.
constexpr guint MAX_ROWS_WITH_FINDINGS = 5000;
constexpr guint MAX_ROWS = 15000;

typedef enum {
    COLUMN_DURATION,
    COLUMN_PEAK,
    COLUMN_LATENCY,
    COLUMN_SOL,
    COLUMN_COUNT
} Column;

// %s is the name of the bandwidth.
static const char *const column_titles[COLUMN_COUNT] = {"Duration", "Peak %s <small>(GB/s)</small>",
                                                        "Min latency <small>(µs)</small>",
                                                        "&percnt; of SOL"};

typedef struct {
    LrHtmlWriter *page;
    bool has_column[COLUMN_COUNT];
    guint column_count; // including the fixed ones
    guint tail_count;
    guint open_count;
} Summary;

static double get_column_value(const LrTest *test, Column column)
{
    if (column == COLUMN_DURATION)
        return test->seconds;
    if (column == COLUMN_SOL)
        return test->attainment;
    return lr_test_compute_best(test,
                                column == COLUMN_PEAK ? LR_METRIC_BANDWIDTH : LR_METRIC_LATENCY);
}

static LrFormatBuffer format_column(Column column, double value)
{
    if (column == COLUMN_DURATION)
        return lr_format_duration(value);
    return column == COLUMN_SOL ? lr_format_percent(value) : lr_format_optional_number(value);
}

static void write_findings(LrHtmlWriter *page, const LrTest *test)
{
    for (LrSeverity severity = 0; severity < LR_SEVERITY_COUNT; severity++) {
        bool has_title = false;
        LR_FOREACH (LrFinding, finding, test->findings) {
            if (finding->severity != severity)
                continue;
            if (!has_title)
                lr_html_append(page, "<dt>%s</dt>", lr_severity_titles[severity]);
            has_title = true;
            lr_html_append(page, "<dd class=\"sentence\">%t</dd>", finding->text);
        }
    }
}

static void write_invalid_cell_count(LrHtmlWriter *page, const LrTest *test)
{
    guint64 count = 0;
    LR_FOREACH (LrTable, table, test->tables)
        count += table->invalid_cell_count;
    if (count)
        lr_html_append(page, "<dt>Skipped</dt><dd>%u negative, infinite or NaN value%s</dd>",
                       (guint)count, lr_get_plural_suffix(count));
}

static void write_origin(LrHtmlWriter *page, const LrTest *test)
{
    if (test->suite)
        lr_html_append(page, "<dt>Suite</dt><dd>%t</dd>", test->suite);
    for (char **parameter = test->parameters; parameter && *parameter; parameter++)
        lr_html_append(page, "%s<dd><code>%t</code></dd>",
                       parameter == test->parameters ? "<dt>Parameters</dt>" : "", *parameter);
    if (test->description)
        lr_html_append(page, "<dt>Description</dt><dd>%t</dd>", test->description);
    if (test->source && !g_str_equal(test->source, test->name))
        lr_html_append(page, "<dt>Source</dt><dd>%t</dd>", test->source);
    g_autoptr(GPtrArray) names = lr_tests_list_hosts(&test, 1);
    g_autofree char *hosts = lr_format_sorted_hostlist(names);
    if (names->len)
        lr_html_append(page, "<dt>Hosts</dt><dd>%t</dd>", hosts);
    if (test->command)
        lr_html_append(page, "<dt>Command</dt><dd><code>%t</code></dd>", test->command);
    for (char **variable = test->environment; variable && *variable; variable++)
        lr_html_append(page, "%s<dd><code>%t</code></dd>",
                       variable == test->environment ? "<dt>Variables</dt>" : "", *variable);
    LR_FOREACH (LrFile, file, test->files)
        lr_html_append(page, "%s<dd>%a</dd>", file_index ? "" : "<dt>Files</dt>", file,
                       file->title);
}

static bool is_slow_pair(const LrHtmlWriter *page, const LrTest *test)
{
    return test->result == LR_RESULT_PASSED &&
           g_hash_table_contains(page->comparison->faulty_pairs, test);
}

static void write_test(Summary *summary, guint index)
{
    LrHtmlWriter *page = summary->page;
    const LrTest *test = page->report->tests->pdata[index];
    bool failed = lr_test_result_is_failure(test->result);
    bool is_open =
        failed &&
        (lr_test_has_crashed(test) || lr_test_has_failure_of(test, LR_CATEGORY_DATA_MISMATCH)) &&
        !lr_report_is_evidence_only(page->report, test) &&
        summary->open_count++ < MAX_OPEN_FAILURES;

    lr_html_append(page, "<tbody id=\"test-%u\"%s><tr><td>", index,
                   is_open  ? " class=\"failure open\""
                   : failed ? " class=\"failure\""
                            : "");
    lr_html_write_status(page, lr_comparison_get_display_result(page->comparison, test));
    lr_html_append(page, "<th scope=\"row\"><button>%t</button>",
                   page->verdict->titles->pdata[index]);
    for (Column column = 0; column < COLUMN_COUNT; column++) {
        double value = get_column_value(test, column);
        if (summary->has_column[column])
            lr_html_append(page, "<td data-value=\"%f\">%s", value,
                           format_column(column, value).text);
    }
    lr_html_append(page, "<td>");
    if (test->log)
        lr_html_append(page, "%a", test->log, "log");

    lr_html_append(page, "<tr class=\"more\"><td colspan=\"%u\"><dl>", summary->column_count);
    if (is_slow_pair(page, test))
        lr_html_append(
            page, "<dt>Slow</dt><dd>The test completed, but was slower than the other pairs.</dd>");
    write_findings(page, test);
    lr_html_write_marked_lines(page, test);
    if (test->log && lr_test_has_crashed(test) && summary->tail_count++ < MAX_TAILS)
        lr_html_write_log_tail(page, test->log);
    write_invalid_cell_count(page, test);
    write_origin(page, test);
    lr_html_append(page, "</dl></tbody>\n");
}

constexpr guint PASSED_RANK = 5;

// Orders by result, with warnings first among passed tests.
static guint compute_rank(const LrHtmlWriter *page, const LrTest *test)
{
    static const guint by_result[] = {
        [LR_RESULT_FAILED] = 0,       [LR_RESULT_TIMEOUT] = 1,          [LR_RESULT_FLAKY] = 2,
        [LR_RESULT_INCONCLUSIVE] = 2, [LR_RESULT_PASSED] = PASSED_RANK, [LR_RESULT_SKIPPED] = 6};
    guint rank = is_slow_pair(page, test) ? 3 : by_result[test->result];
    LR_FOREACH (LrFinding, finding, test->findings)
        if (finding->severity == LR_SEVERITY_WARNING && test->result == LR_RESULT_PASSED)
            rank = MIN(rank, 4);
    return rank;
}

// Reachability checks are last within each rank.
static guint compute_sort_key(const LrHtmlWriter *page, const LrTest *test)
{
    return 2 * compute_rank(page, test) + (test->stage.scope == LR_SCOPE_REACHABILITY);
}

static gint compare_by_sort_key(gconstpointer left, gconstpointer right, gpointer page)
{
    return (int)compute_sort_key(page, *(LrTest *const *)left) -
           (int)compute_sort_key(page, *(LrTest *const *)right);
}

static GHashTable *find_charted_tests(const LrComparison *comparison)
{
    GHashTable *tests = g_hash_table_new(nullptr, nullptr);
    LR_FOREACH (LrComparisonGroup, group, comparison->groups)
        LR_FOREACH (LrComparedRun, run, group->runs)
            if (run->is_charted)
                g_hash_table_add(tests, (gpointer)run->test);
    return tests;
}

// Writes the rows, ends the table, and accounts for the tests that have no row.
static void write_tests(Summary *summary)
{
    LrHtmlWriter *page = summary->page;
    g_autoptr(GPtrArray) sorted = g_ptr_array_new();
    g_ptr_array_extend(sorted, page->report->tests, nullptr, nullptr);
    g_ptr_array_sort_with_data(sorted, compare_by_sort_key, page);
    g_autoptr(GHashTable) charted = find_charted_tests(page->comparison);
    g_autoptr(GPtrArray) named = g_ptr_array_new();
    guint passed_count = 0;
    LR_FOREACH (LrTest, test, sorted) {
        guint rank = compute_rank(page, test);
        if (test_index < (rank < PASSED_RANK ? MAX_ROWS_WITH_FINDINGS : MAX_ROWS) ||
            g_hash_table_contains(charted, test))
            write_test(summary, lr_html_get_test_index(page, test));
        else if (rank == PASSED_RANK)
            passed_count++;
        else
            g_ptr_array_add(named, test);
    }
    lr_html_append(page, "</table>");
    lr_html_write_omitted_tests(page, named, passed_count);
}

static void write_summary(LrHtmlWriter *page)
{
    const GPtrArray *tests = page->report->tests;
    Summary summary = {.page = page, .column_count = 3};

    if (page->report->fleet && page->report->fleet->is_validation)
        lr_html_append(page,
                       "<p class=\"muted\">These tests are the evidence for the verdicts on "
                       "nodes. A failed pair does not mean that both of its nodes are faulty.</p>");
    lr_html_append(page, "<table><thead><tr><th scope=\"col\">Result<th scope=\"col\">Test");
    for (Column column = 0; column < COLUMN_COUNT; column++) {
        for (guint i = 0; i < tests->len && !summary.has_column[column]; i++)
            summary.has_column[column] = !isnan(get_column_value(tests->pdata[i], column));
        if (!summary.has_column[column])
            continue;
        lr_html_append(page, "<th scope=\"col\">");
        lr_html_append(page, column_titles[column],
                       lr_comparison_get_bandwidth_name(page->comparison));
        summary.column_count++;
    }
    lr_html_append(page, "<th scope=\"col\">Log</thead>\n");

    write_tests(&summary);
    if (summary.has_column[COLUMN_SOL])
        lr_html_append(page, "<p><small>%s</small></p>",
                       "% of SOL is the attainment that was evaluated: usually bandwidth at the "
                       "largest size, in the slower placement. The peak may be higher.");
}

static bool is_summary_present(const LrReportView *view)
{
    return !lr_report_is_inventory_only(view->report);
}

const LrHtmlSection lr_html_summary_section = {
    .id = "summary",
    .title = "Summary",
    .is_present = is_summary_present,
    .write = write_summary,
};
