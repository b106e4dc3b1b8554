// The observations of a pair search as a pair matrix, and the analyses of that matrix.
#pragma once

#include "isolation/degraded_nodes.h"
#include "isolation/fabric_structure.h"
#include "isolation/search/observation.h"

typedef struct {
    LrPairMatrix matrix;
    GPtrArray *observations; // by sample
    LrFabricStructure *structure;
    bool follows_topology;  // the fabric is split, and only between switches
    GArray *degraded_nodes; // LrDegradedNode
} LrPairAnalysis;

// `settings` has all members of the matrix but its samples and hardware classes. `observations` are
// pairs, ordered by round. Those that the fabric cannot explain, such as a data mismatch or an
// error that names its host, get no sample.
LrPairAnalysis *lr_pair_analysis_new(const GPtrArray *observations, LrPairMatrix settings);
void lr_pair_analysis_free(LrPairAnalysis *analysis);
