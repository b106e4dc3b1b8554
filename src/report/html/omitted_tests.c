// The tests of a very large report that have no row in the Summary.
#include "report/html/sections.h"

#include "rundir/output_files.h"

// The first finding that explains the test's result, or else its first warning; or null.
static const LrFinding *find_main_finding(const LrTest *test)
{
    LrSeverity severity = test->result == LR_RESULT_PASSED
                              ? LR_SEVERITY_WARNING
                              : lr_test_result_get_reason_severity(test->result);
    LR_FOREACH (LrFinding, finding, test->findings)
        if (finding->severity == severity)
            return finding;
    return nullptr;
}

static const char *get_title(const LrHtmlWriter *page, const LrTest *test)
{
    return page->verdict->titles->pdata[lr_html_get_test_index(page, test)];
}

// `tests` have the same result and the same code of main finding.
static void write_test_list(LrHtmlWriter *page, const GPtrArray *tests)
{
    const LrTest *first = tests->pdata[0];
    const LrFinding *finding = find_main_finding(first);
    lr_html_append(page, "<details><summary>");
    lr_html_write_status(page, lr_comparison_get_display_result(page->comparison, first));
    lr_html_append(page, " %u more test%s", tests->len, lr_get_plural_suffix(tests->len));
    if (finding)
        lr_html_append(page, " <small>such as %t: %t</small>", get_title(page, first),
                       finding->text);
    lr_html_append(page, "</summary><p>");
    LR_FOREACH (const LrTest, test, tests) {
        lr_html_append(page, test_index ? ", " : "");
        if (test->log)
            lr_html_append(page, "%a", test->log, get_title(page, test));
        else
            lr_html_append(page, "%t", get_title(page, test));
    }
    lr_html_append(page, "</p></details>\n");
}

void lr_html_write_omitted_tests(LrHtmlWriter *page, const GPtrArray *named, guint passed_count)
{
    if (!named->len && !passed_count)
        return;
    lr_html_append(page,
                   "<div id=\"omitted-tests\"><p>To limit the size of this page, the table and its "
                   "search omit %u of the %u tests.",
                   named->len + passed_count, page->report->tests->len);
    if (!named->len)
        lr_html_append(page, " All of those passed without a warning.");
    else if (!passed_count)
        lr_html_append(page, " They are listed below.");
    else
        lr_html_append(page, " Of those, %u passed without a warning. The others are listed below.",
                       passed_count);
    lr_html_append(page, " <a href=\"" LR_SUMMARY_JSON_FILE "\">" LR_SUMMARY_JSON_FILE
                         "</a> has every test with its findings.</p>\n");

    g_autoptr(GPtrArray) lists = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GHashTable) by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    LR_FOREACH (LrTest, test, named) {
        const LrFinding *finding = find_main_finding(test);
        g_autofree char *key = g_strconcat(lr_comparison_get_display_result(page->comparison, test),
                                           " ", finding ? finding->code : "", nullptr);
        GPtrArray *list = g_hash_table_lookup(by_key, key);
        if (!list) {
            list = g_ptr_array_new();
            g_ptr_array_add(lists, list);
            g_hash_table_insert(by_key, g_steal_pointer(&key), list);
        }
        g_ptr_array_add(list, test);
    }
    LR_FOREACH (GPtrArray, list, lists)
        write_test_list(page, list);
    lr_html_append(page, "</div>");
}
