// Explains failed pairs by the fabric rather than by their nodes: as a split into partitions, or as
// contention on uplinks. docs/fault-search.md has the rules.
#pragma once

#include "isolation/structure_types.h"

// The result points into `matrix->samples`.
LrFabricStructure *lr_fabric_structure_new(const LrPairMatrix *matrix);
void lr_fabric_structure_free(LrFabricStructure *structure);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LrFabricStructure, lr_fabric_structure_free)

// True if both nodes of `sample` are known-good and in different partitions.
bool lr_fabric_structure_is_crossing(const LrFabricStructure *structure,
                                     const LrPairSample *sample);
// True if the fabric is split, and fewer than three of the pairs that show it are within a switch.
bool lr_fabric_structure_follows_topology(const LrFabricStructure *structure,
                                          const LrPairMatrix *matrix);
