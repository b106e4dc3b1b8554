// Patches many nodes concurrently. Each function tries every node and then returns the first error.
// A node that no longer exists is ignored.
#pragma once

#include "kube/client.h"
#include "kube/node_patch.h"

#define LR_KUBE_NODES "/api/v1/nodes"
// Large, unused fields of a Node.
#define LR_KUBE_NODE_BULK LR_STRV("images", "f:metadata", "f:status")

bool lr_kube_hold_nodes(LrKube *kube, const LrKubeSettings *settings, const char *const *names,
                        GError **error);
// Releases every node that a run in our namespace holds. The caller must have the Lease.
bool lr_kube_release_nodes(LrKube *kube, const LrKubeSettings *settings, GError **error);
// Publishes the verdicts that `fleet` has for `names`, as `common` says but for its `verdict`.
bool lr_kube_label_nodes(LrKube *kube, const LrKubeSettings *settings, const char *const *names,
                         const LrFleet *fleet, const LrKubeNodeUpdate *common, GError **error);
