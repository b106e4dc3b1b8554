// Attributes the failed results of one rail to NICs and links. Each suspect is decided by a
// sequential probability ratio test against chance failures; docs/fabric.md has the thresholds.
#pragma once

#include "isolation/fabric_structure.h"
#include "model/fleet.h"

typedef struct {
    guint pass_count;
    guint failure_count;          // attributed to it
    guint failed_partner_count;   // distinct
    guint mismatch_partner_count; // distinct
    LrNodeVerdict verdict;        // undecided calls for more results
} LrNicResult;

// A pair with at least one failure.
typedef struct {
    guint nodes[2];
    guint pass_count, failure_count, no_result_count;
    bool has_mismatch;
    guint owner;           // the node that its failures count against; or LR_NO_INDEX
    bool is_suspect;       // no fault of its nodes explains it
    LrNodeVerdict verdict; // if `is_suspect`; passed for failures by chance
} LrLinkResult;

typedef struct {
    guint node_count;
    LrNicResult *nics;        // by node
    GPtrArray *links;         // LrLinkResult, in the order of their first failures
    GHashTable *links_by_key; // see lr_pair_to_key()
    double chance_rate;       // the probability that a healthy pair fails

    const LrFabricCell *last_pass; // or null
    // Failures after the round of `last_pass` count against nobody, since the setup may be broken.
    guint unconfirmed_failure_count;
    bool is_setup_degraded; // the pair of `last_pass` was repeated, and failed too
} LrAttribution;

// `causes` and `cells` have the same indexes. The failures of a node that `is_excluded` are
// ignored.
LrAttribution *lr_attribution_new(const LrFabricMatrix *matrix, const LrPairCause *causes,
                                  const bool *is_excluded);
void lr_attribution_free(LrAttribution *attribution);

// Returns null if the pair has no failure.
const LrLinkResult *lr_attribution_find_link(const LrAttribution *attribution, guint a, guint b);

// The number of failures of a control pair that show a broken setup.
constexpr int LR_CONTROL_REPEAT_COUNT = 3;
