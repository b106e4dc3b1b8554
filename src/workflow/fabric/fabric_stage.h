// Runs a stage of scope `fabric`: the probe between many pairs of nodes, in few launches.
#pragma once

#include "workflow/stage_run.h"

extern const LrStageType lr_fabric_stage_type;
