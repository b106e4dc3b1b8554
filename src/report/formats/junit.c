// junit.xml. A CI server must be able to derive the report's verdict from this file alone.
#include "report/renderers.h"

#include "util/format.h"

#include <math.h>

typedef enum {
    CASE_PASSED,
    CASE_FAILED,
    CASE_SKIPPED,
    CASE_INCONCLUSIVE, // an <error>, so that the CI job is not green
} Outcome;

typedef struct {
    const char *name;
    guint counts[4]; // by Outcome
    GString *cases;
} Suite;

typedef struct {
    GPtrArray *suites;
    GHashTable *by_name;
} Suites;

static void suite_free(gpointer data)
{
    Suite *suite = data;
    g_string_free(suite->cases, true);
    g_free(suite);
}

static void append_escaped(GString *out, const char *text)
{
    g_autofree char *printable = lr_sanitize_text(text);
    g_autofree char *escaped = g_markup_escape_text(printable, -1);
    g_string_append(out, escaped);
}

static void append_attribute(GString *out, const char *name, const char *value)
{
    g_string_append_printf(out, " %s=\"", name);
    append_escaped(out, value);
    g_string_append_c(out, '"');
}

static Suite *get_or_add_suite(Suites *all, const char *name)
{
    Suite *suite = g_hash_table_lookup(all->by_name, name);
    if (!suite) {
        suite = g_memdup2(&(Suite){.name = name, .cases = g_string_new(nullptr)}, sizeof *suite);
        g_ptr_array_add(all->suites, suite);
        g_hash_table_insert(all->by_name, (gpointer)name, suite);
    }
    return suite;
}

static void add_case(Suite *suite, const char *name, double seconds, Outcome outcome,
                     const GPtrArray *reasons)
{
    static const char *const elements[] = {"system-out", "failure", "skipped", "error"};
    GString *out = suite->cases;
    suite->counts[outcome]++;
    g_string_append(out, "    <testcase");
    append_attribute(out, "classname", suite->name);
    append_attribute(out, "name", name);
    g_string_append(out, " time=\"");
    lr_append_number(out, isfinite(seconds) ? round(seconds * 1000) / 1000 : 0, 12);
    if (outcome == CASE_PASSED && reasons->len == 0) {
        g_string_append(out, "\"/>\n");
        return;
    }
    g_string_append_printf(out, "\">\n      <%s", elements[outcome]);
    if (outcome != CASE_PASSED && reasons->len)
        append_attribute(out, "message", reasons->pdata[0]);
    g_string_append_c(out, '>');
    LR_FOREACH (char, reason, reasons) {
        append_escaped(out, reason);
        g_string_append_c(out, '\n');
    }
    g_string_append_printf(out, "</%s>\n    </testcase>\n", elements[outcome]);
}

static GPtrArray *list_texts(const GPtrArray *findings, LrSeverity severity)
{
    GPtrArray *texts = g_ptr_array_new();
    LR_FOREACH (LrFinding, finding, findings)
        if (finding->severity == severity)
            g_ptr_array_add(texts, finding->text);
    return texts;
}

static void add_test(Suites *all, const LrTest *test)
{
    Outcome outcome = lr_test_result_is_failure(test->result)  ? CASE_FAILED
                      : test->result == LR_RESULT_SKIPPED      ? CASE_SKIPPED
                      : test->result == LR_RESULT_INCONCLUSIVE ? CASE_INCONCLUSIVE
                                                               : CASE_PASSED;
    g_autoptr(GPtrArray) reasons =
        list_texts(test->findings, lr_test_result_get_reason_severity(test->result));
    g_autofree char *title = lr_test_format_title(test);
    add_case(get_or_add_suite(all, test->suite ? test->suite : "logs"), title, test->seconds,
             outcome, reasons);
}

static void add_nodes(Suites *all, const LrFleet *fleet)
{
    static const Outcome outcomes[] = {
        [LR_NODE_UNDECIDED] = CASE_SKIPPED,
        [LR_NODE_PASSED] = CASE_PASSED,
        [LR_NODE_FAILED] = CASE_FAILED,
        [LR_NODE_FLAKY] = CASE_PASSED,
    };
    LR_FOREACH (LrNode, node, fleet->nodes)
        add_case(get_or_add_suite(all, "nodes"), node->name, NAN, outcomes[node->verdict],
                 node->reasons);
}

// Adds a case for report-level findings, such as an unfinished run.
static void add_verdict(Suites *all, const LrReport *report)
{
    LrVerdict verdict = lr_report_compute_verdict(report);
    if (verdict == LR_VERDICT_PASS)
        return;
    bool has_failed = verdict == LR_VERDICT_FAIL;
    Outcome outcome = has_failed ? CASE_FAILED : CASE_INCONCLUSIVE;
    guint case_count = 0;
    LR_FOREACH (Suite, suite, all->suites)
        case_count += suite->counts[outcome];
    g_autoptr(GPtrArray) reasons =
        list_texts(report->findings, has_failed ? LR_SEVERITY_FAILURE : LR_SEVERITY_INCONCLUSIVE);
    if (reasons->len || case_count == 0)
        add_case(get_or_add_suite(all, "linerate"), "verdict", NAN, outcome, reasons);
}

void lr_junit_render(const LrReportView *view, GString *out)
{
    const LrReport *report = view->report;
    g_autoptr(GPtrArray) suites = g_ptr_array_new_with_free_func(suite_free);
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    Suites all = {suites, by_name};
    LR_FOREACH (LrTest, test, report->tests)
        if (!lr_report_is_evidence_only(report, test))
            add_test(&all, test);
    if (report->fleet)
        add_nodes(&all, report->fleet);
    add_verdict(&all, report);

    g_string_append(out, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n");
    LR_FOREACH (Suite, suite, suites) {
        const guint *counts = suite->counts;
        g_string_append(out, "  <testsuite");
        append_attribute(out, "name", suite->name);
        g_string_append_printf(
            out, " tests=\"%u\" failures=\"%u\" errors=\"%u\" skipped=\"%u\">\n%s  </testsuite>\n",
            counts[CASE_PASSED] + counts[CASE_FAILED] + counts[CASE_SKIPPED] +
                counts[CASE_INCONCLUSIVE],
            counts[CASE_FAILED], counts[CASE_INCONCLUSIVE], counts[CASE_SKIPPED],
            suite->cases->str);
    }
    g_string_append(out, "</testsuites>\n");
}
