// The Kubernetes objects that run a job. No I/O.
//
// A job on one node is a Job. One on more has a worker pod with sshd on each node, and a launcher
// pod with mpirun: as an MPIJob, or as two Jobs and a Service that give the pods the same names.
#pragma once

#include "launch/kubernetes/pod.h"

// The objects, in the order in which to create them.
json_t *lr_manifest_build_objects(const LrManifestInput *input);
