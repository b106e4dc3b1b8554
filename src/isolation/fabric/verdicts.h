// Turns the state of a fabric stage into node verdicts, faults and findings.
#pragma once

#include "isolation/fabric/search.h"
#include "isolation/stage_input.h"

// `report->fleet` must exist, and gets references to the search's matrices. Returns the names of
// the nodes that passed.
GPtrArray *lr_fabric_verdicts_add(LrReport *report, const LrFabricSearch *search);

// The LrStageEvaluateFunc of a fabric stage.
GPtrArray *lr_fabric_stage_evaluate(const LrStageInput *input);
// A speed check of a standalone log of `linerate-probe pairs` covers only its median, and so makes
// the report inconclusive.
void lr_fabric_check_standalone_logs(LrReport *report);
