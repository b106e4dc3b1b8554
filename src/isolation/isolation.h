// Derives node verdicts and faults from evaluated tests. No I/O.
#pragma once

#include "model/report.h"

// Sets `report->fleet`, and adds a finding for each fault and for undecided nodes. Does nothing
// unless the report is a validation or contains external pair logs.
// `topology` maps the hosts of external logs to switches, or is null.
void lr_isolate_faults(LrReport *report, GHashTable *topology);
