#include "rundir/output_files.h"

#include "rundir/report_settings.h"

bool lr_is_output_file_name(const char *name)
{
    static const char *const names[] = {
        LR_PAGE_FILE,
        LR_SUMMARY_JSON_FILE,
        LR_SUMMARY_MARKDOWN_FILE,
        LR_MEASUREMENTS_FILE,
        LR_JUNIT_FILE,
        LR_PROMETHEUS_FILE,
        LR_PASSED_HOSTS_FILE,
        LR_FAILED_HOSTS_FILE,
        LR_UNDECIDED_HOSTS_FILE,
        LR_INVENTORY_JSON_FILE,
        LR_INVENTORY_CSV_FILE,
        LR_BUNDLE_FILE,
        LR_CHECKSUMS_FILE,
        LR_INPUT_COPIES_DIRECTORY,
        LR_REPORT_SETTINGS_FILE,
    };
    for (guint i = 0; i < G_N_ELEMENTS(names); i++)
        if (g_str_equal(name, names[i]))
            return true;
    return false;
}
