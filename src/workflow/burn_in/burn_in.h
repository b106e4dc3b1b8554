// `validate --duration`: repeats the stages, each time in a run directory of its own.
#pragma once

#include "workflow/pipeline.h"
#include "workflow/stage_run.h"

// Runs `first`, then further iterations without the failed nodes, until the duration has elapsed,
// an iteration passes no node, or the run stops. The caller then finishes `first.runner`.
bool lr_burn_in_run(LrStageRun first, LrPipeline *pipeline, GError **error);
