// Copies the faults, verdicts and pair results of an updated stage into a report.
#pragma once

#include "isolation/stage.h"
#include "model/report.h"

// `report->fleet` must exist. Each fault also becomes a finding of the report.
void lr_fault_report_add_stage(LrReport *report, const LrStage *stage);
// Adds the finding unless the report has an equal one.
void lr_fault_report_add_once(LrReport *report, const LrFindingType *type, const LrValue *values);
// Revokes the pass of each LrNode in `nodes`, and adds a reason to each and one finding for all.
// `type` has the value `hosts`, and `stage` unless that is null.
void lr_fault_report_add_undecided(LrReport *report, const GPtrArray *nodes,
                                   const LrFindingType *type, const char *stage);
// The same for a `type` that also has the value `reason`.
void lr_fault_report_add_undecided_with_reason(LrReport *report, const GPtrArray *nodes,
                                               const LrFindingType *type, const char *stage,
                                               const char *reason);
