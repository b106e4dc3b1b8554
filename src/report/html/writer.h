// Escaping and masking for the markup and the JSON of report.html.
#pragma once

#include "report/view/report_view.h"

#define LR_PAGE_NO_PLACEMENT "no_placement"
// The id of a fault's element, from its index in the fleet.
#define LR_PAGE_FAULT_ID "fault-%u"

// Number arrays are most of the page's data, and are formatted without jansson, which is slower.
typedef struct {
    GString *json; // the arrays, separated by commas
    guint count;
    GHashTable *indexes; // interned doubles -> index, for those that were added as shared
} LrHtmlColumns;

typedef struct {
    const LrReportView *view;
    const LrReport *report; // these three are the view's
    const LrVerdictSummary *verdict;
    const LrComparison *comparison;
    const GPtrArray *output_names; // the other output files, which the page links to
    GString *out;
    GHashTable *test_indexes; // LrTest -> its index in the report
    LrHtmlColumns columns;
} LrHtmlWriter;

void lr_html_writer_init(LrHtmlWriter *page, const LrReportView *view, GString *out);
void lr_html_writer_clear(LrHtmlWriter *page);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(LrHtmlWriter, lr_html_writer_clear)

// Appends markup. Users' text must be passed as %t or %a.
//   %t  text, masked and escaped     %s  trusted markup
//   %u  a guint                      %f  a double as JSON; null for NAN
//   %a  an LrFile and a text: a link to that file
void lr_html_append(LrHtmlWriter *page, const char *format, ...);

// A test's result or a node's verdict, with its symbol.
void lr_html_write_status(LrHtmlWriter *page, const char *status);
// The probable cause and the next step of a finding or fault. Either may be null.
void lr_html_write_diagnosis(LrHtmlWriter *page, const char *cause, const char *action);
// For a section whose content only the script draws.
void lr_html_write_script_notice(LrHtmlWriter *page);

guint lr_html_get_test_index(const LrHtmlWriter *page, const LrTest *test);

// A masked, printable JSON string; empty for null.
json_t *lr_html_build_json_text(const LrHtmlWriter *page, const char *text);
// Adds `values` to Data.columns, and returns its index there. A shared column is stored only once.
guint lr_html_add_column(LrHtmlWriter *page, const double *values, guint count, bool is_shared);
// Appends `data` and the columns as the content of a script element.
void lr_html_append_data(const LrHtmlWriter *page, const json_t *data, GString *out);
