#include "report/view/verdict_sentence.h"

#include "util/format.h"

#include <math.h>

typedef struct {
    guint count;
    const char *singular, *plural;
} ResultCount;

// "All 4 tests passed." or "Of 4 tests, 1 failed and 3 passed."
static void append_counts(GString *out, const char *noun, const ResultCount *counts, guint length)
{
    guint total = 0, kinds = 0;
    for (guint i = 0; i < length; i++) {
        total += counts[i].count;
        kinds += counts[i].count > 0;
    }
    if (kinds > 1)
        g_string_append_printf(out, "Of %u %ss, ", total, noun);
    for (guint i = 0, written = 0; i < length; i++) {
        const ResultCount *entry = &counts[i];
        if (!entry->count)
            continue;
        const char *verb = entry->count == 1 ? entry->singular : entry->plural;
        if (total == 1)
            g_string_append_printf(out, "The %s %s", noun, verb);
        else if (kinds == 1 && total == 2)
            g_string_append_printf(out, "Both %ss %s", noun, verb);
        else if (kinds == 1)
            g_string_append_printf(out, "All %u %ss %s", total, noun, verb);
        else
            g_string_append_printf(out, "%u %s", entry->count, verb);
        written++;
        g_string_append(out, written == kinds ? "." : written + 1 == kinds ? " and " : ", ");
    }
}

static void append_node_counts(GString *out, const LrFleet *fleet)
{
    guint count[LR_NODE_FLAKY + 1] = {};
    LR_FOREACH (LrNode, node, fleet->nodes)
        count[node->verdict]++;
    const ResultCount counts[] = {
        {count[LR_NODE_FAILED], "failed", "failed"},
        {count[LR_NODE_FLAKY], "is flaky", "are flaky"},
        {count[LR_NODE_UNDECIDED], "is undecided", "are undecided"},
        {count[LR_NODE_PASSED], "passed", "passed"},
    };
    append_counts(out, "node", counts, G_N_ELEMENTS(counts));
    guint retry_count = 0;
    LR_FOREACH (LrNode, node, fleet->nodes)
        retry_count += node->passed_on_retry && node->verdict == LR_NODE_PASSED;
    if (retry_count)
        g_string_append_printf(out, " %u passed only when a test was repeated.", retry_count);
}

// A fault in these components fails no node, so the count of nodes would not show it.
static void append_shared_faults(GString *out, const LrFleet *fleet)
{
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    const LrFault *last = nullptr;
    LR_FOREACH (LrFault, fault, fleet->faults) {
        if (fault->component == LR_COMPONENT_SETUP) {
            g_string_append(out, "The setup is at fault. ");
            return;
        }
        if (!lr_component_is_within_node(fault->component) && fault->verdict == LR_NODE_FAILED) {
            g_hash_table_add(names, fault->name);
            last = fault;
        }
    }
    if (g_hash_table_size(names) > 1)
        g_string_append_printf(out, "%u links, switches or groups are at fault. ",
                               g_hash_table_size(names));
    else if (last && last->component == LR_COMPONENT_PARTITION)
        g_string_append(out, "The fabric is partitioned. ");
    else if (last)
        g_string_append_printf(out, "The %s %s is at fault. ",
                               lr_component_kind_to_string(last->component), last->name);
}

static void append_test_counts(GString *out, const LrReport *report)
{
    const ResultCount counts[] = {
        {lr_report_count_results(report, LR_RESULT_FAILED), "failed", "failed"},
        {lr_report_count_results(report, LR_RESULT_TIMEOUT), "timed out", "timed out"},
        {lr_report_count_results(report, LR_RESULT_INCONCLUSIVE), "was inconclusive",
         "were inconclusive"},
        {lr_report_count_results(report, LR_RESULT_FLAKY), "was flaky", "were flaky"},
        {lr_report_count_results(report, LR_RESULT_SKIPPED), "was skipped", "were skipped"},
        {lr_report_count_results(report, LR_RESULT_PASSED), "passed", "passed"},
    };
    append_counts(out, "test", counts, G_N_ELEMENTS(counts));
}

static void append_attainment(GString *out, const LrReport *report)
{
    double min = NAN, max = NAN;
    guint targeted = 0;
    LR_FOREACH (LrTest, test, report->tests) {
        min = fmin(min, test->attainment);
        max = fmax(max, test->attainment);
        targeted += !isnan(test->attainment);
    }
    if (!targeted)
        return;
    if (targeted == report->tests->len)
        g_string_append(out, targeted == 1 ? " It" : " They");
    else if (targeted == 1)
        g_string_append(out, " The one with a target");
    else
        g_string_append_printf(out, " The %u with a target", targeted);
    LrFormatBuffer from = lr_format_percent(min), to = lr_format_percent(max);
    g_string_append_printf(out, " reached %s", from.text);
    if (!g_str_equal(from.text, to.text))
        g_string_append_printf(out, " to %s", to.text);
    g_string_append(out, " of speed of light (SOL).");
}

static bool has_failed_test(const LrReport *report)
{
    return lr_report_count_results(report, LR_RESULT_FAILED) ||
           lr_report_count_results(report, LR_RESULT_TIMEOUT);
}

// false if the counts of tests and nodes show no failure, so that they would contradict FAIL.
static bool has_counted_failure(const LrReport *report)
{
    const LrFleet *fleet = report->fleet;
    if (!fleet)
        return has_failed_test(report);
    LR_FOREACH (LrFault, fault, fleet->faults)
        if (fault->verdict == LR_NODE_FAILED || fault->component == LR_COMPONENT_SETUP)
            return true;
    return !fleet->is_validation && has_failed_test(report);
}

char *lr_report_format_verdict_sentence(const LrReport *report)
{
    LrVerdict verdict = lr_report_compute_verdict(report);
    GString *out = g_string_new(nullptr);
    if (report->fleet) {
        append_shared_faults(out, report->fleet);
        append_node_counts(out, report->fleet);
    }
    if (!report->fleet || (!report->fleet->is_validation && has_failed_test(report))) {
        g_string_append(out, out->len ? " " : "");
        append_test_counts(out, report);
        append_attainment(out, report);
    }
    bool has_run_tests = lr_report_count_results(report, LR_RESULT_SKIPPED) < report->tests->len;

    if (!has_run_tests && !lr_report_is_inventory_only(report))
        g_string_prepend(out, "Nothing was tested. ");
    else if (verdict == LR_VERDICT_PASS && !lr_report_is_speed_checked(report))
        g_string_prepend(out, "Speed was not checked. ");
    else if (verdict == LR_VERDICT_INCONCLUSIVE)
        g_string_append(out, " The evidence is incomplete.");
    else if (verdict == LR_VERDICT_FAIL && !has_counted_failure(report))
        g_string_append(out, " See the failures below.");
    return g_strchomp(g_string_free(out, false));
}
