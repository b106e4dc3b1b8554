#include "model/test.h"

#include <math.h>

// These keep a log of thousands of tables linear in time and readable.
constexpr guint MAX_FINDINGS_PER_TYPE = 50;
constexpr guint DEDUPLICATION_WINDOW = 512;

static const char *const result_names[] = {"passed",  "failed", "timeout",
                                           "skipped", "flaky",  "inconclusive"};

const char *lr_test_result_to_string(LrTestResult result)
{
    return result_names[result];
}

bool lr_test_result_from_string(const char *name, LrTestResult *result)
{
    for (*result = 0; *result < G_N_ELEMENTS(result_names); (*result)++)
        if (g_str_equal(name, result_names[*result]))
            return true;
    return false;
}

bool lr_test_result_is_failure(LrTestResult result)
{
    return result == LR_RESULT_FAILED || result == LR_RESULT_TIMEOUT;
}

LrSeverity lr_test_result_get_reason_severity(LrTestResult result)
{
    if (result == LR_RESULT_INCONCLUSIVE)
        return LR_SEVERITY_INCONCLUSIVE;
    return result == LR_RESULT_SKIPPED ? LR_SEVERITY_NOT_EVALUATED : LR_SEVERITY_FAILURE;
}

LrFile *lr_file_new(LrFileRole role, const char *path, const char *title)
{
    LrFile *file = g_new0(LrFile, 1);
    file->role = role;
    file->path = g_strdup(path);
    file->title = title ? g_strdup(title) : g_filename_display_basename(path);
    return file;
}

void lr_file_free(LrFile *file)
{
    g_free(file->title);
    g_free(file->path);
    g_free(file);
}

LrTest *lr_test_new(const char *suite, const char *name)
{
    LrTest *test = g_new0(LrTest, 1);
    test->suite = g_strdup(suite);
    test->name = g_strdup(name);
    test->files = g_ptr_array_new_with_free_func((GDestroyNotify)lr_file_free);
    test->tables = g_ptr_array_new_with_free_func((GDestroyNotify)lr_table_free);
    test->findings = lr_findings_new();
    test->seconds = NAN;
    test->attainment = NAN;
    return test;
}

void lr_test_free(LrTest *test)
{
    g_free(test->suite);
    g_free(test->name);
    g_free(test->description);
    g_free(test->source);
    g_free(test->origin);
    g_strfreev(test->parameters);
    g_clear_pointer(&test->log, lr_file_free);
    g_ptr_array_unref(test->files);
    g_free(test->command);
    g_strfreev(test->environment);
    g_strfreev(test->hosts);
    json_decref(test->criteria);
    json_decref(test->snapshot_context);
    json_decref(test->derived_hardware);
    g_ptr_array_unref(test->tables);
    g_clear_pointer(&test->signature_matches, g_ptr_array_unref);
    g_ptr_array_unref(test->findings);
    g_free(test);
}

static bool is_redundant(const GPtrArray *findings, const LrFinding *candidate)
{
    guint same_type_count = 0;
    for (guint i = findings->len - MIN(findings->len, DEDUPLICATION_WINDOW); i < findings->len;
         i++) {
        const LrFinding *finding = findings->pdata[i];
        if (!g_str_equal(finding->code, candidate->code))
            continue;
        if (++same_type_count == MAX_FINDINGS_PER_TYPE || lr_finding_equal(finding, candidate))
            return true;
    }
    return false;
}

LrFinding *lr_test_add_finding(LrTest *test, const LrFindingType *type, const LrValue *values)
{
    g_autoptr(LrFinding) finding = lr_finding_new(type, values);
    if (type->severity != LR_SEVERITY_FAILURE && is_redundant(test->findings, finding))
        return nullptr;
    if (type->severity == LR_SEVERITY_FAILURE && test->result != LR_RESULT_TIMEOUT)
        test->result = LR_RESULT_FAILED;
    if (type->severity == LR_SEVERITY_INCONCLUSIVE && test->result == LR_RESULT_PASSED)
        test->result = LR_RESULT_INCONCLUSIVE;
    g_ptr_array_add(test->findings, finding);
    return g_steal_pointer(&finding);
}

double lr_test_compute_best(const LrTest *test, LrMetric metric)
{
    double best = NAN;
    LR_FOREACH (LrTable, table, test->tables) {
        double value = lr_table_compute_best(table, metric);
        best = lr_metrics[metric].higher_is_better ? fmax(best, value) : fmin(best, value);
    }
    return best;
}

bool lr_test_is_inconclusive(const LrTest *test)
{
    LR_FOREACH (const LrFinding, finding, test->findings)
        if (finding->severity == LR_SEVERITY_INCONCLUSIVE)
            return true;
    return test->result == LR_RESULT_INCONCLUSIVE;
}

bool lr_test_has_absolute_reference(const LrTest *test)
{
    return test->applied_checks && !lr_test_is_inconclusive(test);
}

char *lr_format_test_title(const char *name, const char *const *parameters, guint repeat)
{
    g_autoptr(GString) title = g_string_new(name);
    for (const char *const *parameter = parameters; parameter && *parameter; parameter++)
        g_string_append_printf(title, " %s", *parameter);
    if (repeat)
        g_string_append_printf(title, " #%u", repeat);
    return g_strdup(title->str); // without the spare capacity
}

char *lr_test_format_title(const LrTest *test)
{
    return lr_format_test_title(test->name, (const char *const *)test->parameters, test->repeat);
}
