// The bandwidth of a fleet's healthy nodes in one test, and the threshold for a slow result.
#pragma once

#include "isolation/search/observation.h"

typedef struct {
    guint nodes_per_test;
    const char *hardware_class; // as in LrObservation
    double bandwidth_gbs;       // NAN if nothing was measured
    double slow_threshold_gbs;
    bool is_noisy;           // the threshold was lowered because of the results' dispersion
    bool is_tentative;       // based on too few results; they have to be repeated
    bool is_set_by_minority; // most nodes are below it
    bool is_disputed;        // set by a minority whose lead is too small to fail the other nodes
} LrReferenceBandwidth;

// Uses the passed `observations` with the node count and hardware class of `example`. `node_count`
// is the fleet's.
LrReferenceBandwidth lr_reference_bandwidth_compute(const GPtrArray *observations,
                                                    const LrObservation *example, guint node_count,
                                                    double slow_fraction);
// The element of `references` for such tests; or null.
LrReferenceBandwidth *lr_reference_bandwidth_find(const GArray *references, guint nodes_per_test,
                                                  const char *hardware_class);
// Returns `best_rail` if `own` is slow compared with it, else `own`.
LrReferenceBandwidth lr_reference_bandwidth_select(LrReferenceBandwidth own,
                                                   LrReferenceBandwidth best_rail,
                                                   guint node_count);
