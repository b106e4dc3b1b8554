// What the runner of one stage of a validation is given.
#pragma once

#include "execute/runner.h"
#include "model/report.h"
#include "workflow/inventory/recorder.h"
#include "workflow/validation_plan.h"

typedef struct {
    LrRunner *runner;
    const LrValidationPlan *plan;
    const LrValidationSpec *validation;
    const LrReport *baseline;      // or null
    LrInventoryRecorder *recorder; // has the inventory once its stage has run
    guint max_jobs;                // launches in flight

    // Set by workflow/stage_runner for each stage.
    const LrStagePlan *stage_plan;
    const LrStageSpec *spec;
    const GPtrArray *nodes; // interned names of the nodes that enter the stage
} LrStageRun;

typedef struct {
    // Runs the stage until it ends or the runner stops, and returns the names of the nodes that
    // enter the next one. Its journal keys must depend only on earlier results, so that a resumed
    // run finds them.
    GPtrArray *(*run)(const LrStageRun *run);
    // Prints what it would launch first, for --dry-run.
    void (*describe)(const LrStageRun *run);
} LrStageType;
