// The verdict as a sentence, and the ranked findings, for the terminal, summary.md and the page.
#pragma once

#include "report/view/test_titles.h"

constexpr int LR_SEVERITY_COUNT = LR_SEVERITY_NOTE + 1;

// Equal findings of several tests, merged.
typedef struct {
    const LrFinding *finding;
    const LrTest *test;           // the first that has it; null for a report-level finding
    guint test_index, last_index; // of the first and the last
    guint test_count;
    guint rank;      // among its test's findings of this severity
    bool is_similar; // repeats the previous finding for another placement or datatype
    // Of a report-level finding or its fault; or null. A test's finding has them in its text.
    const char *cause, *action;
    int fault_index; // in the fleet; or -1
} LrFindingGroup;

// How a verdict is presented.
typedef enum {
    LR_HEADLINE_PASS,
    LR_HEADLINE_NO_ERRORS, // a pass without any speed check: never green
    LR_HEADLINE_INCONCLUSIVE,
    LR_HEADLINE_FAIL,
    LR_HEADLINE_COUNT,
} LrHeadline;

typedef struct {
    const char *label;     // "NO ERRORS"
    const char *title;     // "No errors"
    const char *css_class; // "unchecked"
} LrHeadlineInfo;

extern const LrHeadlineInfo lr_headlines[LR_HEADLINE_COUNT];

typedef struct {
    LrHeadline headline;
    GPtrArray *titles;  // of the tests
    char *sentence;     // "2 of 5 tests failed."
    char *drain_advice; // the nodes to drain; null without a fleet or without any fault
    GPtrArray *notes;   // on what was measured, and on skipped files
    GArray *findings[LR_SEVERITY_COUNT]; // LrFindingGroup, the most important first
} LrVerdictSummary;

// "Failures", "Warnings"
extern const char *const lr_severity_titles[LR_SEVERITY_COUNT];
#define LR_DRAIN_TITLE "Nodes to drain"
extern const LrNodeVerdict lr_node_verdicts_by_severity[4];

const char *lr_report_get_title(const LrReport *report);

LrVerdictSummary *lr_verdict_summary_new(const LrReport *report);
void lr_verdict_summary_free(LrVerdictSummary *verdict);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LrVerdictSummary, lr_verdict_summary_free)

// How many findings of a severity are shown before the rest are collapsed.
guint lr_verdict_summary_count_shown(const LrVerdictSummary *verdict, LrSeverity severity);
// The tests that have the finding: "ring", "ring and 2 other tests", "9 tests", "All 4 tests". null
// for a report-level finding.
char *lr_finding_group_format_subject(const LrVerdictSummary *verdict, const LrFindingGroup *entry);

// The names of the nodes with that verdict as a host list, and their number.
char *lr_fleet_format_hosts(const LrFleet *fleet, LrNodeVerdict verdict, guint *count);
