// Turns the defects of an inventory into node verdicts and faults.
#pragma once

#include "isolation/stage_input.h"

// The verdicts of the `inventory` stage. Returns the nodes that go on to the tests.
GPtrArray *lr_inventory_stage_evaluate(const LrStageInput *input);
// Adds the findings and faults of every inventory of `report`. Call it after all stages, since a
// defect becomes the cause of the fault that a measurement has found in the same component.
void lr_report_add_inventory_faults(LrReport *report);
