// Runs the stages of a validation in order.
#pragma once

#include "workflow/stage_run.h"

// Returns when the last stage has ended, no node is left, or the runner has stopped.
void lr_stages_run(LrStageRun run);
// For --dry-run: prints the nodes, and the first round of each stage.
void lr_stages_describe(LrStageRun run);
