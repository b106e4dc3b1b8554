// Runs a stage with `gpus: true`: a fault search whose ranks and rails come from the inventory.
#pragma once

#include "workflow/stage_run.h"

extern const LrStageType lr_gpu_stage_type;
