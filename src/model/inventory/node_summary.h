// One line on why a node failed, for a drain reason or an annotation.
#pragma once

#include "model/fleet.h"

// "node7 mlx5_3: 24 of 50 GB/s; PCIe link x8, peers x16; reseat the card." and then the fault's
// message, which may be truncated with least loss. Null if no fault within `node` failed it.
char *lr_fleet_summarize_node(const LrFleet *fleet, const LrNode *node);
