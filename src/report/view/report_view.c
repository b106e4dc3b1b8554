#include "report/view/report_view.h"

LrReportView *lr_report_view_new(const LrReport *report, const LrViewOptions *options,
                                 const LrSecrets *secrets)
{
    LrReportView *view = g_new0(LrReportView, 1);
    view->report = report;
    view->options = options;
    view->secrets = secrets;
    view->verdict = lr_verdict_summary_new(report);
    view->comparison = lr_comparison_new(report, options);
    view->scaling_studies = lr_scaling_studies_new(view->comparison);
    view->summary_tables =
        lr_summary_tables_new(report, view->verdict, view->comparison, view->scaling_studies);
    view->page_data = g_string_new(nullptr);
    return view;
}

const char *lr_report_view_get_link(const LrReportView *view, const LrFile *file)
{
    return g_hash_table_lookup(view->links, file);
}

void lr_report_view_free(LrReportView *view)
{
    g_clear_pointer(&view->links, g_hash_table_unref);
    g_string_free(view->page_data, true);
    g_ptr_array_unref(view->summary_tables);
    g_ptr_array_unref(view->scaling_studies);
    lr_comparison_free(view->comparison);
    lr_verdict_summary_free(view->verdict);
    g_free(view);
}
