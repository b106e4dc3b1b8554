// Collects the pairs that the analyses of the rails need, and packs them into rounds.
#pragma once

#include "isolation/fabric/rail.h"

typedef struct LrRetests LrRetests;

LrRetests *lr_retests_new(guint node_count);
void lr_retests_free(LrRetests *retests);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LrRetests, lr_retests_free)

void lr_retests_add_rail(LrRetests *retests, const LrRailAnalysis *analysis);

// For one launch: each round is a GArray of disjoint pairs (guint, two by two).
GPtrArray *lr_retests_list_rounds(const LrRetests *retests);
// Disjoint pairs that have hung before, and so need launches of their own.
const GArray *lr_retests_get_separate_pairs(const LrRetests *retests);
