// The summary tables of a comparison group.
#pragma once

#include "report/view/comparison.h"
#include "report/view/summary_table.h"

// A group's values at a few sizes. Adds nothing, and returns false, if its runs have no common
// size.
bool lr_summary_tables_add_comparison(GPtrArray *tables, const LrComparisonGroup *group);
// The fastest setting of a sweep for every range of sizes.
void lr_summary_tables_add_sweep(GPtrArray *tables, const LrComparisonGroup *group);
