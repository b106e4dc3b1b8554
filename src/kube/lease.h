// A Lease marks a run as alive and owns all of its objects. Deleting it, at exit or from a later
// run after it has expired, makes the garbage collector delete them.
#pragma once

#include "kube/client.h"

#include <gio/gio.h>

// Labels of every object that linerate creates. The second has the run's id as its value.
#define LR_KUBE_MANAGED_LABEL "app.kubernetes.io/managed-by"
#define LR_KUBE_RUN_LABEL LR_KUBE_DOMAIN "run"

typedef struct LrKubeLease LrKubeLease;

// Returns lowercase letters that identify this process among all runs.
const char *lr_kube_get_run_id();

// Deletes the expired Leases in the namespace, then creates the Lease `name`, which a thread
// renews. Fails if a live run holds it.
LrKubeLease *lr_kube_lease_acquire(LrKube *kube, const char *name, GError **error);
void lr_kube_lease_release(LrKubeLease *lease);

// Cancelled, from the default main context, when the Lease is lost.
GCancellable *lr_kube_lease_get_lost_signal(const LrKubeLease *lease);
// Returns why the Lease was lost; null while it is held.
const GError *lr_kube_lease_find_error(const LrKubeLease *lease);
// Fails unless the Lease is still ours.
bool lr_kube_lease_renew(LrKubeLease *lease, GError **error);
// A new `metadata` for an object of this run. Without a Lease it has no owner.
json_t *lr_kube_build_metadata(const LrKubeLease *lease, const char *name);
