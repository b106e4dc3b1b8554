// The pod templates of a job. No I/O.
#pragma once

#include "kube/lease.h"
#include "launch/kubernetes/gpu_request.h"
#include "launch/launcher.h"
#include "util/argv.h"

#define LR_POD_CONTAINER "test"
#define LR_POD_ROLE_LABEL LR_KUBE_DOMAIN "role"
// The keys of the job's Secret, as the MPI operator names them.
#define LR_POD_PRIVATE_KEY "id_rsa"
#define LR_POD_PUBLIC_KEY "authorized_keys"

// The scripts in this directory use the same paths.
#define LR_POD_SSH_DIRECTORY "/linerate/ssh"
#define LR_POD_RUN_DIRECTORY "/linerate/run"

// The names of a pod's claims. Each has a ResourceClaimTemplate named JOB-NAME.
#define LR_POD_GPU_CLAIM "gpus"
#define LR_POD_CHANNEL_CLAIM "channel"

typedef enum {
    LR_POD_SINGLE, // the only pod of a job on one node
    LR_POD_WORKER,
    LR_POD_LAUNCHER,
} LrPodRole;

typedef struct {
    const LrJob *job;
    const char *name; // every object's name starts with it
    const LrKubeSettings *settings;
    const LrKubeLease *lease; // or null
    LrGpuRequest gpu_request; // empty requests none
    bool default_args;
    json_t *ssh_keys; // for plain Jobs on several nodes; null asks for an MPIJob
} LrManifestInput;

bool lr_manifest_has_compute_domain(const LrManifestInput *input);
// The value of LR_POD_ROLE_LABEL.
const char *lr_pod_role_to_string(LrPodRole role);
// The command that starts the ranks, in the pod whose log is the job's.
GPtrArray *lr_manifest_build_command(const LrManifestInput *input);
// Returns the template of a role's pods, and adds the values for the job's Secret to `secret`.
json_t *lr_manifest_build_pod(const LrManifestInput *input, LrPodRole role, json_t *secret);
