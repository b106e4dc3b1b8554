// The outputs other than CSV.
#pragma once

#include "report/view/report_view.h"
#include "util/atomic_file.h"

// Each appends one output to `out`. CSV is declared in formats/csv.h.
void lr_markdown_render(const LrReportView *view, GString *out);
void lr_junit_render(const LrReportView *view, GString *out);
void lr_prometheus_render(const LrReportView *view, GString *out);
// `output_names` are the other output files, which the page links to.
void lr_page_render(const LrReportView *view, const GPtrArray *output_names, GString *out);

// An LrWriteFunc for summary.json, whose data is an LrReportView.
bool lr_summary_write(LrSink *sink, gconstpointer data, GError **error);
