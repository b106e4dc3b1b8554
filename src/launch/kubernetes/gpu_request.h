// Decides how a job's pods request GPUs: as an extended resource, or by a DRA claim.
#pragma once

#include "kube/client.h"

// At most one member is set.
typedef struct {
    const char *resource, *device_class;
} LrGpuRequest;

// The cluster's GPU resources and DeviceClasses, queried on first use.
typedef struct {
    json_t *allocatable;    // node name -> status.allocatable
    json_t *device_classes; // name -> whether the DeviceClass exists
} LrGpuResourceCache;

void lr_gpu_resource_cache_clear(LrGpuResourceCache *cache);
// `kube` is null in a dry run, and `hosts` is null if the scheduler selects the nodes.
bool lr_gpu_request_select(LrKube *kube, LrGpuResourceCache *cache, const LrKubeSettings *settings,
                           const char *const *hosts, LrGpuRequest *request, GError **error);
