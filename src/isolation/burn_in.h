// Combines the evaluated iterations of a burn-in, one at a time, so that memory does not grow with
// their logs.
#pragma once

#include "model/report.h"

// Appends an LrTimelinePoint for each stage of `iteration` that has a bandwidth or an error.
// `point` gives the iteration and its time.
void lr_burn_in_add_points(GArray *timeline, const LrReport *iteration, LrTimelinePoint point);

// Gives each node of `report` the worst of its verdicts, and adds the faults and failures that it
// does not have yet. Returns true if it added any. `directory` is the iteration's, for messages.
bool lr_burn_in_merge(LrReport *report, const LrReport *iteration, guint number,
                      const char *directory);
