// Plans the retests that distinguish a split fabric from contention.
#pragma once

#include "isolation/fabric_structure.h"

// Returns disjoint pairs (guint, two ascending node indexes each) to run as one round, with nothing
// else running. Add their results to the matrix and analyze it again, until this is empty.
GArray *lr_fabric_structure_plan_retests(const LrFabricStructure *structure,
                                         const LrPairMatrix *matrix);
