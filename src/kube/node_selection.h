// Which nodes to test, from paged lists of nodes and pods.
#pragma once

#include "kube/client.h"

typedef enum {
    LR_KUBE_SELECTED,
    LR_KUBE_OVER_LIMIT,
    LR_KUBE_NOT_DUE,
    LR_KUBE_BUSY,
    LR_KUBE_UNSCHEDULABLE,
    LR_KUBE_NOT_READY,
    LR_KUBE_UNMATCHED,
} LrKubeNodeEligibility;

typedef struct {
    char *name;
    LrKubeNodeEligibility eligibility;
    char *detail;        // the reason for `eligibility`
    char *switch_name;   // or null
    double idle_seconds; // seconds since a run last tried it; infinite if none did
    bool is_overdue;     // it has had no verdict for three intervals
    bool is_quarantined; // by linerate
    bool is_requested;   // listed in --hosts
} LrKubeNode;

const char *lr_kube_eligibility_to_string(LrKubeNodeEligibility eligibility);

// Returns LrKubeNode, sorted by eligibility and name. `hosts`, if not null, restricts the
// selector's nodes. Nodes that the selector does not match are included only with `all`.
GPtrArray *lr_kube_select_nodes(LrKube *kube, const LrKubeSettings *settings,
                                const char *const *hosts, bool all, GError **error);
// Whether the node is busy, unschedulable, not ready or not matched by the selector.
bool lr_kube_node_is_unavailable(const LrKubeNode *node);
