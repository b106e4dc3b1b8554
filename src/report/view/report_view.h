// The view model of an evaluated report, shared by all outputs.
#pragma once

#include "report/view/summary_tables.h"
#include "secrets/secrets.h"

typedef struct {
    const LrReport *report;
    const LrViewOptions *options;
    const LrSecrets *secrets;
    LrVerdictSummary *verdict;
    LrComparison *comparison;
    GPtrArray *scaling_studies; // LrScalingStudy
    GPtrArray *summary_tables;  // LrSummaryTable
    GHashTable *links;          // see report/file_links.h
    GString *page_data;         // caches the page's JSON, which is the same in the bundle
} LrReportView;

LrReportView *lr_report_view_new(const LrReport *report, const LrViewOptions *options,
                                 const LrSecrets *secrets);
void lr_report_view_free(LrReportView *view);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LrReportView, lr_report_view_free)

// The path of `file` relative to the page; null for null.
const char *lr_report_view_get_link(const LrReportView *view, const LrFile *file);
