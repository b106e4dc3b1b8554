// Limits the runs that the page of a very large report charts.
#pragma once

#include "report/view/comparison_group.h"

// Sets `is_in_sample` and `is_charted` on each run of `groups`, which contains LrComparisonGroup.
void lr_select_charted_runs(const GPtrArray *groups);
