// Finds nodes that pass their tests, but are reproducibly worse than nodes with the same hardware.
#pragma once

#include "isolation/pair_matrix.h"

typedef struct {
    guint node;
    bool is_latency; // the values are in microseconds; otherwise in GB/s
    double measured, expected;
    guint sample_count;
} LrDegradedNode;

// Returns LrDegradedNode elements, at most one for each node. Uses only passed samples.
GArray *lr_degraded_nodes_find(const LrPairMatrix *matrix);
