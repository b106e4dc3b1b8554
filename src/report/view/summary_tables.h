// The tables that the terminal and summary.md show. Their size is bounded, however large the
// report.
#pragma once

#include "report/view/scaling.h"
#include "report/view/summary_table.h"
#include "report/view/verdict_summary.h"

// The tests, the nodes of a fleet, and the first comparisons and scaling studies. A fleet has
// comparisons only between input directories.
GPtrArray *lr_summary_tables_new(const LrReport *report, const LrVerdictSummary *verdict,
                                 const LrComparison *comparison, const GPtrArray *scaling_studies);
