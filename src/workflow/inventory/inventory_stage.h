// The `inventory` stage of a validation, and the same snapshots around the tests of `run`.
#pragma once

#include "workflow/stage_run.h"

extern const LrStageType lr_inventory_stage_type;

// Takes the first snapshot of `run`. Null if its tests are all unit tests, or if a scheduler
// selects their nodes.
LrInventoryRecorder *lr_run_inventory_begin(LrRunner *runner);
// `recorder` may be null.
void lr_run_inventory_end(LrInventoryRecorder *recorder, LrRunner *runner);
