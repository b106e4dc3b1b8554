// What the evaluator of one stage of a validation is given.
#pragma once

#include "model/report.h"

typedef struct {
    LrReport *report; // its tests are evaluated, and its fleet exists
    const LrValidationSpec *validation;
    const LrStageSpec *spec;
    const GPtrArray *nodes; // interned names of the nodes that entered the stage
} LrStageInput;

// Gives each of `input->nodes` a stage verdict, and adds the stage's faults and findings. Returns
// the names of the nodes that enter the next stage.
typedef GPtrArray *(*LrStageEvaluateFunc)(const LrStageInput *input);
