// A node passes a validation only if its speed held against an absolute reference: a target,
// `hardware`, a baseline or a link rate.
#pragma once

#include "isolation/stage.h"
#include "model/report.h"

// Records on the fleet's nodes what the passed tests of `stage` were evaluated against. A node with
// an inconclusive test becomes undecided.
void lr_absolute_reference_record(LrReport *report, const LrStage *stage);
// After all stages of `validation`: makes each passed node without a reference undecided, unless
// the validation is relative. Resets what was recorded.
void lr_absolute_reference_enforce(LrReport *report, const LrValidationSpec *validation);
