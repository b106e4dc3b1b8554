// The Timeline section of a burn-in, which web/sections/timeline.js draws.
#include "report/html/sections.h"

#include "rundir/burn_in_record.h"

static bool has_timeline(const LrReportView *view)
{
    return view->report->fleet && view->report->fleet->timeline->len > 0;
}

static void write_section(LrHtmlWriter *page)
{
    lr_html_append(page, "<p class=\"muted\">The verdicts cover all iterations. The tests and the "
                         "pair matrix on this page are those of the first.</p>\n");
    lr_html_write_script_notice(page);
}

static void add_data(LrHtmlWriter *page, json_t *data)
{
    json_object_set_new(data, "timeline", lr_timeline_to_json(page->report->fleet->timeline));
}

const LrHtmlSection lr_html_timeline_section = {
    .id = "timeline",
    .title = "Timeline",
    .is_present = has_timeline,
    .write = write_section,
    .add_data = add_data,
};
