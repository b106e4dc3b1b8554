#include "report/view/summary_tables.h"

#include "report/view/comparison_table.h"
#include "rundir/output_files.h"

constexpr int MAX_TESTS = 24;
constexpr int MAX_GROUPS = 6;
constexpr int MAX_SCALING_SERIES = 6;

static void add_nodes(GPtrArray *tables, const LrFleet *fleet)
{
    const LrNodeVerdict *order = lr_node_verdicts_by_severity;
    LrSummaryTable *table = lr_summary_table_add(tables, 2, true);
    lr_summary_table_add_row(table, "Verdict", "Nodes", "Count", nullptr);
    for (guint i = 0; i < G_N_ELEMENTS(lr_node_verdicts_by_severity); i++) {
        guint count;
        g_autofree char *hosts = lr_fleet_format_hosts(fleet, order[i], &count);
        if (count)
            g_ptr_array_add(lr_summary_table_add_row(table, lr_node_verdict_to_string(order[i]),
                                                     hosts, nullptr),
                            g_strdup_printf("%u", count));
    }
}

// Above MAX_TESTS, and for a fleet, only tests that did not pass are listed.
static bool is_listed(const LrTest *test, const LrReport *report)
{
    if (report->tests->len <= MAX_TESTS && !report->fleet)
        return true;
    return test->result != LR_RESULT_PASSED && test->result != LR_RESULT_SKIPPED &&
           !lr_report_is_evidence_only(report, test);
}

static void add_tests(GPtrArray *tables, const LrReport *report, const LrVerdictSummary *verdict,
                      const LrComparison *comparison)
{
    LrSummaryTable *table = lr_summary_table_add(tables, 2, true);
    g_autofree char *peak_title =
        g_strdup_printf("Peak %s (GB/s)", lr_comparison_get_bandwidth_name(comparison));
    lr_summary_table_add_row(table, "Result", "Test", "Duration", peak_title, "Min latency (us)",
                             "% of SOL", nullptr);
    guint listed = 0;
    LR_FOREACH (LrTest, test, report->tests) {
        if (listed == MAX_TESTS || !is_listed(test, report))
            continue;
        lr_summary_table_add_row(
            table, lr_test_result_to_string(test->result), verdict->titles->pdata[test_index],
            lr_format_duration(test->seconds).text,
            lr_format_optional_number(lr_test_compute_best(test, LR_METRIC_BANDWIDTH)).text,
            lr_format_optional_number(lr_test_compute_best(test, LR_METRIC_LATENCY)).text,
            lr_format_percent(test->attainment).text, nullptr);
        listed++;
    }
    lr_summary_table_drop_empty_columns(table);
    if (listed < report->tests->len)
        table->footnote =
            g_strdup_printf("and %u more in " LR_PAGE_FILE, report->tests->len - listed);
    if (!listed)
        g_ptr_array_remove(tables, table);
}

static bool has_baseline(const LrComparisonGroup *group)
{
    LR_FOREACH (LrComparedRun, run, group->runs)
        LR_FOREACH (LrSeries, series, run->series)
            if (series->baseline)
                return true;
    return false;
}

static void add_scaling(GPtrArray *tables, const LrScalingStudy *study,
                        const LrScalingSeries *series)
{
    LrSummaryTable *table = lr_summary_table_add(tables, 0, false);
    bool has_label = !g_str_equal(series->label, study->group->title);
    table->title =
        g_strdup_printf("%s%s%s: scaling by %s count", study->group->title, has_label ? ", " : "",
                        has_label ? series->label : "", lr_scaling_study_get_noun(study));
    GPtrArray *header =
        lr_summary_table_add_row(table, study->axis == LR_DIM_NODES ? "Nodes" : "Ranks", nullptr);
    g_ptr_array_add(header, g_strdup_printf("%s at %s (GB/s)",
                                            study->group->has_bus_bandwidth ? "busbw" : "Bandwidth",
                                            lr_format_size(study->bandwidth_size).text));
    g_ptr_array_add(header, g_strdup("SOL"));
    g_ptr_array_add(header, g_strdup("Efficiency"));
    g_ptr_array_add(
        header, g_strdup_printf("Latency at %s (us)", lr_format_size(study->latency_size).text));
    LR_FOREACH_VALUE (LrScalingPoint, point, series->points) {
        g_autofree char *count = g_strdup_printf("%u", point->count);
        lr_summary_table_add_row(table, count, lr_format_optional_number(point->bandwidth_gbs).text,
                                 lr_format_optional_number(point->sol_gbs).text,
                                 lr_format_percent(point->efficiency).text,
                                 lr_format_optional_number(point->latency_us).text, nullptr);
    }
    lr_summary_table_drop_empty_columns(table);
}

static void add_hardware_classes(GPtrArray *tables, const LrInventory *inventory)
{
    constexpr guint MAX_CLASSES = 8;
    if (!inventory || !inventory->classes->len)
        return;
    LrSummaryTable *table = lr_summary_table_add(tables, 1, false);
    lr_summary_table_add_row(table, "Hardware", "Nodes", nullptr);
    for (guint i = 0; i < MIN(inventory->classes->len, MAX_CLASSES); i++) {
        const LrHardwareClass *class = inventory->classes->pdata[i];
        g_autofree char *count = g_strdup_printf("%u", class->nodes->len);
        lr_summary_table_add_row(table, class->name, count, nullptr);
    }
    if (inventory->classes->len > MAX_CLASSES)
        table->footnote =
            g_strdup_printf("and %u more in inventory.json", inventory->classes->len - MAX_CLASSES);
}

GPtrArray *lr_summary_tables_new(const LrReport *report, const LrVerdictSummary *verdict,
                                 const LrComparison *comparison, const GPtrArray *scaling_studies)
{
    GPtrArray *tables = lr_summary_table_list_new();
    add_tests(tables, report, verdict, comparison);
    if (report->fleet) {
        add_hardware_classes(tables, lr_report_get_last_inventory(report));
        add_nodes(tables, report->fleet);
    }
    if (report->fleet && !comparison->has_series)
        return tables;
    const GPtrArray *groups = comparison->groups;
    guint group_count = 0, series_count = 0;
    LR_FOREACH (LrComparisonGroup, group, groups) {
        bool is_informative = group->runs->len > 1 || groups->len == 1 || has_baseline(group);
        if (group_count == MAX_GROUPS || !is_informative ||
            !lr_summary_tables_add_comparison(tables, group))
            continue;
        group_count++;
        if (group->is_sweep)
            lr_summary_tables_add_sweep(tables, group);
    }
    LR_FOREACH (LrScalingStudy, study, scaling_studies)
        LR_FOREACH (LrScalingSeries, series, study->series)
            if (series_count++ < MAX_SCALING_SERIES)
                add_scaling(tables, study, series);
    return tables;
}
