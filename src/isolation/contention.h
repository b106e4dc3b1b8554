// Finds the slow samples that concurrent pairs on an uplink explain. Private to fabric_structure.c.
#pragma once

#include "isolation/structure_types.h"

// Sets the contention causes of `structure`, and its members from `oversubscription` on. All other
// members must be set.
void lr_contention_find(LrFabricStructure *structure, const LrPairMatrix *matrix);
