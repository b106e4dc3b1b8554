// Revokes the passes of a validation that rest on a skipped stage or on missing snapshots.
#pragma once

#include "model/inventory.h"
#include "model/report.h"

// Call it after all other verdicts of `inventory->validation`, which must not be null.
void lr_stage_coverage_enforce(LrReport *report, const LrInventory *inventory);

// Whether the counters of `node`, which may be null, are read after `stage`: only if the stage can
// have changed one.
bool lr_stage_needs_snapshot(const LrStageSpec *stage, const LrNodeInventory *node);
