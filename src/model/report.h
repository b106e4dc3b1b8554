// The inputs and results of one command: filled by loading, completed by evaluation, then written.
#pragma once

#include "model/history/history.h"
#include "model/inventory.h"

typedef struct {
    char *title;            // or null
    char *description;      // or null
    GStrv metadata;         // "Name=value" for the Environment section: Command, Started, Launcher
    GPtrArray *tests;       // LrTest, in config or input order
    GPtrArray *files;       // LrFile: configs, records and attachments
    GPtrArray *findings;    // LrFinding: about no single test, such as an unfinished run
    GPtrArray *validations; // LrValidationSpec, one for each run of `validate`; or null
    GPtrArray *inventories; // LrInventory, one for each run that collected one
    LrFleet *fleet;         // or null
    LrHistory *history;     // or null
    guint skipped_file_count; // files in directories that were not logs
    bool speed_checked;       // by a report-level check, such as a comparison of peers
} LrReport;

// In order of severity.
typedef enum {
    LR_VERDICT_PASS,
    LR_VERDICT_INCONCLUSIVE,
    LR_VERDICT_FAIL,
} LrVerdict;

// "pass", "inconclusive", "fail"
const char *lr_verdict_to_string(LrVerdict verdict);

LrReport *lr_report_new();
void lr_report_free(LrReport *report);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LrReport, lr_report_free)

// The inventory of the run with that validation; or null.
const LrInventory *lr_report_find_inventory(const LrReport *report,
                                            const LrValidationSpec *validation);
// The inventory that the outputs show; or null.
const LrInventory *lr_report_get_last_inventory(const LrReport *report);
// Whether only an inventory was requested, so that no test is missing.
bool lr_report_is_inventory_only(const LrReport *report);

guint lr_report_count_results(const LrReport *report, LrTestResult result);
// In a validation a failed pair is evidence about its nodes, and not a verdict by itself.
bool lr_report_is_evidence_only(const LrReport *report, const LrTest *test);
// A pass requires that some test ran, that nothing failed, and that nothing is inconclusive.
LrVerdict lr_report_compute_verdict(const LrReport *report);
// false when no speed check was applied, so that a pass means only that there were no errors.
bool lr_report_is_speed_checked(const LrReport *report);
bool lr_report_has_passed(const LrReport *report);
