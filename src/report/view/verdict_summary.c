#include "report/view/verdict_summary.h"

#include "model/findings/evaluation.h"
#include "model/findings/fleet.h"
#include "report/view/verdict_sentence.h"

#include <math.h>

// This many report-level findings precede the tests' findings of each rank.
constexpr int REPORT_FINDINGS_PER_RANK = 3;
constexpr int MAX_TESTS_NAMED = 3;

const char *const lr_severity_titles[LR_SEVERITY_COUNT] = {
    [LR_SEVERITY_FAILURE] = "Failures", [LR_SEVERITY_INCONCLUSIVE] = "Missing evidence",
    [LR_SEVERITY_WARNING] = "Warnings", [LR_SEVERITY_NOT_EVALUATED] = "Not evaluated",
    [LR_SEVERITY_NOTE] = "Notes",
};

const LrHeadlineInfo lr_headlines[LR_HEADLINE_COUNT] = {
    [LR_HEADLINE_PASS] = {"PASS", "Pass", "passed"},
    [LR_HEADLINE_NO_ERRORS] = {"NO ERRORS", "No errors", "unchecked"},
    [LR_HEADLINE_INCONCLUSIVE] = {"INCONCLUSIVE", "Inconclusive", "inconclusive"},
    [LR_HEADLINE_FAIL] = {"FAIL", "Fail", "failed"},
};

const LrNodeVerdict lr_node_verdicts_by_severity[4] = {LR_NODE_FAILED, LR_NODE_FLAKY,
                                                       LR_NODE_UNDECIDED, LR_NODE_PASSED};

char *lr_fleet_format_hosts(const LrFleet *fleet, LrNodeVerdict verdict, guint *count)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    LR_FOREACH (LrNode, node, fleet->nodes)
        if (node->verdict == verdict)
            g_ptr_array_add(names, (gpointer)node->name);
    *count = names->len;
    return lr_format_sorted_hostlist(names);
}

static LrHeadline select_headline(const LrReport *report)
{
    LrVerdict verdict = lr_report_compute_verdict(report);
    if (verdict == LR_VERDICT_PASS)
        return lr_report_is_speed_checked(report) ? LR_HEADLINE_PASS : LR_HEADLINE_NO_ERRORS;
    return verdict == LR_VERDICT_FAIL ? LR_HEADLINE_FAIL : LR_HEADLINE_INCONCLUSIVE;
}

static char *format_drain_advice(const LrFleet *fleet)
{
    guint failed_count, flaky_count;
    g_autofree char *failed = lr_fleet_format_hosts(fleet, LR_NODE_FAILED, &failed_count);
    g_autofree char *flaky = lr_fleet_format_hosts(fleet, LR_NODE_FLAKY, &flaky_count);
    if (!failed_count && !flaky_count && !fleet->faults->len)
        return nullptr;
    GString *advice = g_string_new(failed_count ? failed : "none");
    if (flaky_count)
        g_string_append_printf(advice, "; retest the flaky %s", flaky);
    return g_string_free(advice, false);
}

static guint get_category_priority(const LrFindingGroup *entry)
{
    static const guint priorities[] = {
        [LR_CATEGORY_DATA_MISMATCH] = 5, [LR_CATEGORY_SETUP] = 4,       [LR_CATEGORY_EXIT] = 3,
        [LR_CATEGORY_LOG] = 2,           [LR_CATEGORY_PERFORMANCE] = 1, [LR_CATEGORY_FLEET] = 0,
    };
    return priorities[entry->finding->category];
}

// Sorts by `is_similar`, then `rank`, so that each test's first finding precedes any second one.
// Report-level findings lead within a rank.
static gint compare_by_importance(gconstpointer left, gconstpointer right)
{
    const LrFindingGroup *a = left, *b = right;
    if (a->is_similar != b->is_similar)
        return a->is_similar - b->is_similar;
    if (a->rank != b->rank)
        return a->rank < b->rank ? -1 : 1;
    if (!a->test || !b->test)
        return !!a->test - !!b->test;
    if (get_category_priority(a) != get_category_priority(b))
        return get_category_priority(a) > get_category_priority(b) ? -1 : 1;
    if (a->test_count != b->test_count)
        return a->test_count > b->test_count ? -1 : 1;
    double x = fmin(a->test->attainment, INFINITY), y = fmin(b->test->attainment, INFINITY);
    return (x > y) - (x < y);
}

// Fault isolation reports a missing target once for all of a fleet's tests.
static bool has_fleet_without_target(const LrReport *report)
{
    return lr_findings_find(report->findings, LR_FINDING(fleet_without_target)) ||
           lr_findings_find(report->findings, LR_FINDING(fleet_without_comparison));
}

// true if a broader finding makes this one redundant: a failure implies the outlier warning, the
// fleet's missing target that of each test, and a node's verdict the findings of its tests.
static bool is_covered(const LrFinding *finding, const LrTest *test, const LrReport *report)
{
    if (finding->category == LR_CATEGORY_OUTLIER && finding->severity != LR_SEVERITY_FAILURE)
        return lr_test_result_is_failure(test->result) ||
               (report->fleet && report->fleet->faults->len);
    if (lr_finding_is(finding, LR_FINDING(no_target)) && isnan(test->attainment))
        return has_fleet_without_target(report);
    return lr_report_is_evidence_only(report, test) &&
           finding->severity != LR_SEVERITY_NOT_EVALUATED &&
           finding->severity != LR_SEVERITY_INCONCLUSIVE;
}

// true if `finding` repeats `earlier` for another placement or datatype.
static bool is_similar_to(const LrFinding *finding, const LrFinding *earlier)
{
    const LrSeries *a = finding->series, *b = earlier ? earlier->series : nullptr;
    return a && b && a != b && finding->category == earlier->category && a->metric == b->metric &&
           a->dims->value[LR_DIM_OPERATION] == b->dims->value[LR_DIM_OPERATION];
}

static void add_report_findings(GArray *entries, const LrReport *report, LrSeverity severity)
{
    g_autoptr(GHashTable) fault_indexes = g_hash_table_new(nullptr, nullptr);
    if (report->fleet)
        LR_FOREACH (LrFault, fault, report->fleet->faults)
            g_hash_table_insert(fault_indexes, (gpointer)fault->finding,
                                GUINT_TO_POINTER(fault_index));
    LR_FOREACH (LrFinding, finding, report->findings) {
        if (finding->severity != severity)
            continue;
        gpointer index;
        const LrFault *fault = nullptr;
        if (report->fleet && g_hash_table_lookup_extended(fault_indexes, finding, nullptr, &index))
            fault = report->fleet->faults->pdata[GPOINTER_TO_UINT(index)];
        LrFindingGroup entry = {
            .finding = finding,
            .rank = entries->len / REPORT_FINDINGS_PER_RANK,
            .cause = fault ? fault->cause : finding->cause,
            .action = fault ? fault->action : finding->action,
            .fault_index = fault ? GPOINTER_TO_INT(index) : -1,
        };
        // Under a defect's message, its cause would only repeat it.
        if (entry.cause && strstr(finding->text, entry.cause))
            entry.cause = nullptr;
        g_array_append_val(entries, entry);
    }
}

static GArray *group_findings(const LrReport *report, LrSeverity severity)
{
    GArray *entries = g_array_new(false, false, sizeof(LrFindingGroup));
    add_report_findings(entries, report, severity);
    g_autoptr(GHashTable) positions = g_hash_table_new(lr_finding_hash, lr_finding_equal);
    LR_FOREACH (LrTest, test, report->tests) {
        guint rank = 0;
        const LrFinding *previous = nullptr;
        LR_FOREACH (LrFinding, finding, test->findings) {
            if (finding->severity != severity || is_covered(finding, test, report))
                continue;
            gpointer position;
            if (g_hash_table_lookup_extended(positions, finding, nullptr, &position)) {
                LrFindingGroup *entry =
                    &g_array_index(entries, LrFindingGroup, GPOINTER_TO_UINT(position));
                entry->test_count += entry->last_index != test_index;
                entry->last_index = test_index;
            } else {
                g_hash_table_insert(positions, finding, GUINT_TO_POINTER(entries->len));
                LrFindingGroup entry = {
                    .finding = finding,
                    .test = test,
                    .test_index = test_index,
                    .last_index = test_index,
                    .test_count = 1,
                    .rank = rank,
                    .is_similar = is_similar_to(finding, previous),
                    .fault_index = -1,
                };
                g_array_append_val(entries, entry);
            }
            rank++;
            previous = finding;
        }
    }
    g_array_sort(entries, compare_by_importance);
    return entries;
}

static bool has_probe_results(const LrReport *report)
{
    LR_FOREACH (LrTest, test, report->tests)
        LR_FOREACH (LrTable, table, test->tables)
            if (lr_dims_has_value(&table->dims, LR_DIM_TOOL, LR_TOOL_PROBE))
                return true;
    return false;
}

const char *lr_report_get_title(const LrReport *report)
{
    if (report->title)
        return report->title;
    return report->validations ? "Fleet validation" : "Interconnect report";
}

LrVerdictSummary *lr_verdict_summary_new(const LrReport *report)
{
    LrVerdictSummary *verdict = g_new0(LrVerdictSummary, 1);
    verdict->headline = select_headline(report);
    verdict->titles = lr_report_build_test_titles(report);
    verdict->sentence = lr_report_format_verdict_sentence(report);
    for (LrSeverity severity = 0; severity < LR_SEVERITY_COUNT; severity++)
        verdict->findings[severity] = group_findings(report, severity);

    verdict->drain_advice = report->fleet ? format_drain_advice(report->fleet) : nullptr;
    verdict->notes = g_ptr_array_new_with_free_func(g_free);
    if (has_probe_results(report))
        g_ptr_array_add(verdict->notes, g_strdup(LR_TOOL_PROBE " measured host memory, not GPUs."));
    if (report->skipped_file_count)
        g_ptr_array_add(verdict->notes,
                        g_strdup_printf("Skipped %u file%s without benchmark output.",
                                        report->skipped_file_count,
                                        lr_get_plural_suffix(report->skipped_file_count)));
    return verdict;
}

void lr_verdict_summary_free(LrVerdictSummary *verdict)
{
    for (LrSeverity severity = 0; severity < LR_SEVERITY_COUNT; severity++)
        g_array_unref(verdict->findings[severity]);
    g_ptr_array_unref(verdict->notes);
    g_ptr_array_unref(verdict->titles);
    g_free(verdict->sentence);
    g_free(verdict->drain_advice);
    g_free(verdict);
}

guint lr_verdict_summary_count_shown(const LrVerdictSummary *verdict, LrSeverity severity)
{
    guint limit = severity <= LR_SEVERITY_INCONCLUSIVE ? 5 : 3;
    const GArray *entries = verdict->findings[severity];
    guint count = 0;
    while (count < entries->len && !g_array_index(entries, LrFindingGroup, count).is_similar)
        count++;
    // "and 1 more" would take as much space as the finding.
    return entries->len == MIN(count, limit) + 1 && count > limit ? entries->len
                                                                  : MIN(count, limit);
}

char *lr_finding_group_format_subject(const LrVerdictSummary *verdict, const LrFindingGroup *entry)
{
    if (!entry->test)
        return nullptr;
    if (entry->test_count == verdict->titles->len && entry->test_count > 1)
        return entry->test_count == 2 ? g_strdup("Both tests")
                                      : g_strdup_printf("All %u tests", entry->test_count);
    if (entry->test_count > MAX_TESTS_NAMED)
        return g_strdup_printf("%u tests", entry->test_count);
    const char *title = verdict->titles->pdata[entry->test_index];
    if (entry->test_count == 2)
        return g_strconcat(title, " and ", verdict->titles->pdata[entry->last_index], nullptr);
    return entry->test_count > 1
               ? g_strdup_printf("%s and %u other tests", title, entry->test_count - 1)
               : g_strdup(title);
}
