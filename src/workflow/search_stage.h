// Runs a stage that is a fault search, round by round.
#pragma once

#include "workflow/stage_run.h"

extern const LrStageType lr_search_stage_type;
