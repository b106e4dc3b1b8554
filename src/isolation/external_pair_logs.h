// Builds stages from two-node logs that `validate` did not produce.
#pragma once

#include "isolation/stage.h"
#include "model/report.h"

// An updated LrStage for each set of comparable tables that covers at least four pairs of hosts.
// `topology` maps nodes to switches, or is null.
GPtrArray *lr_build_external_pair_stages(const LrReport *report, GHashTable *topology);
