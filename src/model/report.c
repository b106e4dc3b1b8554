#include "model/report.h"

LrReport *lr_report_new()
{
    LrReport *report = g_new0(LrReport, 1);
    report->tests = g_ptr_array_new_with_free_func((GDestroyNotify)lr_test_free);
    report->files = g_ptr_array_new_with_free_func((GDestroyNotify)lr_file_free);
    report->findings = lr_findings_new();
    report->inventories = g_ptr_array_new_with_free_func((GDestroyNotify)lr_inventory_free);
    return report;
}

void lr_report_free(LrReport *report)
{
    g_free(report->title);
    g_free(report->description);
    g_strfreev(report->metadata);
    g_ptr_array_unref(report->tests);
    g_ptr_array_unref(report->files);
    g_ptr_array_unref(report->findings);
    g_ptr_array_unref(report->inventories);
    g_clear_pointer(&report->validations, g_ptr_array_unref);
    g_clear_pointer(&report->fleet, lr_fleet_free);
    g_clear_pointer(&report->history, lr_history_free);
    g_free(report);
}

const LrInventory *lr_report_find_inventory(const LrReport *report,
                                            const LrValidationSpec *validation)
{
    LR_FOREACH (LrInventory, inventory, report->inventories)
        if (inventory->validation == validation)
            return inventory;
    return nullptr;
}

const LrInventory *lr_report_get_last_inventory(const LrReport *report)
{
    guint count = report->inventories->len;
    return count ? report->inventories->pdata[count - 1] : nullptr;
}

bool lr_report_is_inventory_only(const LrReport *report)
{
    LR_FOREACH (LrInventory, inventory, report->inventories)
        if (inventory->validation && inventory->validation->stages->len == 1)
            return report->tests->len == 0;
    return false;
}

guint lr_report_count_results(const LrReport *report, LrTestResult result)
{
    guint count = 0;
    LR_FOREACH (LrTest, test, report->tests)
        count += test->result == result;
    return count;
}

bool lr_report_is_evidence_only(const LrReport *report, const LrTest *test)
{
    return report->fleet && test->stage.validation && test->stage.scope != LR_SCOPE_NONE;
}

const char *lr_verdict_to_string(LrVerdict verdict)
{
    static const char *const names[] = {"pass", "inconclusive", "fail"};
    return names[verdict];
}

static bool has_severity(const GPtrArray *findings, LrSeverity severity)
{
    LR_FOREACH (const LrFinding, finding, findings)
        if (finding->severity == severity)
            return true;
    return false;
}

LrVerdict lr_report_compute_verdict(const LrReport *report)
{
    if (has_severity(report->findings, LR_SEVERITY_FAILURE))
        return LR_VERDICT_FAIL;
    bool is_inconclusive = has_severity(report->findings, LR_SEVERITY_INCONCLUSIVE);
    bool has_passed_test = false;
    LR_FOREACH (const LrTest, test, report->tests) {
        if (!lr_test_result_is_failure(test->result))
            is_inconclusive |= lr_test_is_inconclusive(test);
        else if (!lr_report_is_evidence_only(report, test))
            return LR_VERDICT_FAIL;
        has_passed_test |= test->result == LR_RESULT_PASSED || test->result == LR_RESULT_FLAKY;
    }
    if (is_inconclusive)
        return LR_VERDICT_INCONCLUSIVE;
    return has_passed_test || lr_report_is_inventory_only(report) ? LR_VERDICT_PASS
                                                                  : LR_VERDICT_FAIL;
}

bool lr_report_is_speed_checked(const LrReport *report)
{
    LR_FOREACH (const LrTest, test, report->tests)
        if (test->applied_checks)
            return true;
    return report->speed_checked;
}

bool lr_report_has_passed(const LrReport *report)
{
    return lr_report_compute_verdict(report) == LR_VERDICT_PASS;
}
