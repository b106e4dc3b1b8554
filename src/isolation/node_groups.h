// Infers sets of nodes that mostly pass with each other and mostly fail with other nodes.
#pragma once

#include "isolation/pair_matrix.h"

// Returns each node's group, an index below `matrix->node_count`. Uses only the load rounds, and
// only samples between nodes that are `is_known_good`. Any other node is alone in its group.
guint *lr_node_groups_infer(const LrPairMatrix *matrix, const bool *is_known_good);
