// Builds the merge patches that record a validation on a node. No I/O.
#pragma once

#include "kube/settings.h"
#include "model/fleet.h"

// On a candidate, with the namespace of the run's Lease as its value.
#define LR_KUBE_HOLDER_LABEL LR_KUBE_DOMAIN "held-by"
// When a run last tried the node, with or without a verdict.
#define LR_KUBE_ATTEMPT_ANNOTATION LR_KUBE_DOMAIN "attempted-at"

// Whether the node is cordoned and linerate is the only manager of spec.unschedulable.
bool lr_kube_node_has_own_cordon(json_t *node);
// Whether linerate has tainted or cordoned the node for failing.
bool lr_kube_node_is_quarantined(json_t *node);

// Each patch applies to `node` as it was read. A patch that holds the node, or changes its taints
// or cordon, includes the resourceVersion, so the server rejects it if the node has changed.

// Marks the node as a candidate of the run in `namespace`, or releases it if that is null.
json_t *lr_kube_build_hold_patch(json_t *node, const LrKubeSettings *settings,
                                 const char *namespace);

typedef struct {
    const LrNode *verdict;
    const char *summary;       // of its fault, which leads the reason; or null
    const char *const *stages; // every stage that may have a label, whether it ran or not
    LrKubeQuarantineMode quarantine_mode;
} LrKubeNodeUpdate;

json_t *lr_kube_build_verdict_patch(json_t *node, const LrKubeSettings *settings,
                                    const LrKubeNodeUpdate *update);
json_t *lr_kube_build_verdict_event(json_t *node, const LrNode *verdict);
