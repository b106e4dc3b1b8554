// Semantic checks of `validation.stages`.
#pragma once

#include "document/diagnostics.h"

// The name of the check that comes before a config's stages.
#define LR_REACH_STAGE "reach"
// Placeholders in rail_env_variables, for a NIC's name and for its index in `rails`.
#define LR_RAIL_PLACEHOLDER "{rail}"
#define LR_RAIL_INDEX_PLACEHOLDER "{index}"

// `stages` may be null, and may violate the schema.
void lr_stages_check(json_t *stages, LrDiagnostics *diagnostics);
