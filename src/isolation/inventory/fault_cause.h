// Explains a measured fault by the inventory and the counters of its nodes.
#pragma once

#include "model/inventory.h"

// Sets the cause and the action of `fault` from the strongest evidence: a defect, else what its
// logs gave, else a warning, a difference from like nodes, or congestion.
void lr_fault_explain(LrFault *fault, const LrInventory *inventory);
