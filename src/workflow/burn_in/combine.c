#include "workflow/burn_in/combine.h"

#include "isolation/burn_in.h"
#include "isolation/fault_report.h"
#include "model/findings/burn_in.h"
#include "rundir/burn_in_record.h"
#include "rundir/run_directory.h"

#include <sys/stat.h>

typedef struct {
    LrReport *report;
    LrIterationLoadFunc load;
    gpointer data;
    const char *directory;
    const LrValidationSpec *validation;
} BurnIn;

static void revoke_passes(const BurnIn *burn_in, const GPtrArray *names, const LrFindingType *type)
{
    g_autoptr(GPtrArray) passed = g_ptr_array_new();
    LR_FOREACH (char, name, names) {
        LrNode *node = lr_fleet_get_or_add_node(burn_in->report->fleet, name);
        if (node->verdict == LR_NODE_PASSED)
            g_ptr_array_add(passed, node);
    }
    lr_fault_report_add_undecided(burn_in->report, passed, type, nullptr);
}

// For the bundle, which has only the iterations that its verdict depends on.
static void add_files(LrReport *report, const LrReport *iteration)
{
    LR_FOREACH (LrFile, file, iteration->files)
        g_ptr_array_add(report->files, lr_file_new(LR_FILE_RECORD, file->path, nullptr));
    LR_FOREACH (LrTest, test, iteration->tests)
        if (test->log)
            g_ptr_array_add(report->files, lr_file_new(LR_FILE_LOG, test->log->path, nullptr));
}

static bool merge_iterations(const BurnIn *burn_in, const LrBurnInRecord *record, GError **error)
{
    guint absent_count = 0;
    bool lacks_failure = false;
    for (guint number = 2; number <= record->has_passed->len; number++) {
        g_autofree char *relative = lr_burn_in_format_directory(number);
        g_autofree char *path = lr_run_directory_find(burn_in->directory, relative, S_IFDIR);
        if (!path) {
            absent_count++;
            lacks_failure |= !g_array_index(record->has_passed, bool, number - 1);
            continue;
        }
        g_autoptr(LrReport) iteration = burn_in->load(path, burn_in->data, error);
        if (!iteration)
            return false;
        if (!iteration->fleet || !iteration->validations)
            return lr_fail(error, "%s is not an iteration of linerate validate", path);
        if (lr_burn_in_merge(burn_in->report, iteration, number, relative))
            add_files(burn_in->report, iteration);
    }
    // An iteration that only repeats a known failure is not in the bundle either.
    if (lacks_failure && lr_report_has_passed(burn_in->report))
        revoke_passes(burn_in, burn_in->validation->nodes, LR_FINDING(iterations_missing));
    else if (absent_count && !lacks_failure)
        lr_findings_add(burn_in->report->findings, LR_FINDING(iterations_not_reevaluated),
                        LR_VALUES(LR_INTEGER("iteration_count", absent_count)));
    return true;
}

static bool combine_run(const BurnIn *burn_in, GError **error)
{
    LrReport *report = burn_in->report;
    g_autoptr(LrBurnInRecord) record = lr_burn_in_record_load(burn_in->directory, error);
    if (!record || !merge_iterations(burn_in, record, error))
        return false;
    if (record->elapsed_seconds < burn_in->validation->duration_seconds)
        revoke_passes(burn_in, burn_in->validation->nodes, LR_FINDING(burn_in_incomplete));
    // Its failure may be in a missing iteration, or be no failure under the flags of `report`.
    revoke_passes(burn_in, record->dropped_nodes, LR_FINDING(burn_in_node_dropped));
    g_autofree char *path = lr_run_directory_find(burn_in->directory, LR_BURN_IN_FILE, S_IFREG);
    if (path)
        g_ptr_array_add(report->files, lr_file_new(LR_FILE_RECORD, path, nullptr));
    // The iteration numbers of several burn-ins would be ambiguous.
    if (report->fleet->timeline->len == 0)
        g_array_append_vals(report->fleet->timeline, record->timeline->data, record->timeline->len);
    return true;
}

bool lr_burn_in_combine(LrReport *report, LrIterationLoadFunc load, gpointer data, GError **error)
{
    for (guint i = 0; report->fleet && report->validations && i < report->validations->len; i++) {
        const LrValidationSpec *validation = report->validations->pdata[i];
        if (validation->duration_seconds > 0 && !validation->is_corrupt &&
            !combine_run(&(BurnIn){report, load, data, validation->directory, validation}, error))
            return false;
    }
    return true;
}
