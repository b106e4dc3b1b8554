// The sections of report.html. To add one, define an LrHtmlSection in a new file, declare it here
// and list it in page.c. If it draws charts, add its script to web/sections/index.js.
#pragma once

#include "report/html/writer.h"

typedef struct {
    const char *id;    // of its element, and its key in web/sections/index.js
    const char *title; // for its heading and the navigation bar
    bool (*is_present)(const LrReportView *view);       // null: always
    void (*write)(LrHtmlWriter *page);                  // the markup below the heading
    void (*add_data)(LrHtmlWriter *page, json_t *data); // sets members of `Data`; or null
} LrHtmlSection;

extern const LrHtmlSection lr_html_fleet_section;
extern const LrHtmlSection lr_html_timeline_section;
extern const LrHtmlSection lr_html_gpu_matrices_section;
extern const LrHtmlSection lr_html_history_section;
extern const LrHtmlSection lr_html_scaling_section;
extern const LrHtmlSection lr_html_comparisons_section;
extern const LrHtmlSection lr_html_summary_section;
extern const LrHtmlSection lr_html_inventory_section;
extern const LrHtmlSection lr_html_environment_section;
extern const LrHtmlSection lr_html_reports_section;

// The line under the title: the number of tests and hosts.
void lr_html_write_subtitle(LrHtmlWriter *page);
void lr_html_write_verdict(LrHtmlWriter *page);
void lr_html_write_basis(LrHtmlWriter *page);
void lr_html_add_fleet_data(LrHtmlWriter *page, json_t *data);

// Entries of a test's details: the log lines that the parser marked, and the end of the log.
void lr_html_write_marked_lines(LrHtmlWriter *page, const LrTest *test);
void lr_html_write_log_tail(LrHtmlWriter *page, const LrFile *log);
// For the tests without a row in the Summary: lists `named`, which contains LrTest, and states
// `passed_count`, the number of the others.
void lr_html_write_omitted_tests(LrHtmlWriter *page, const GPtrArray *named, guint passed_count);
