// Starts ranks over ssh without MPI, for the ssh and Kubernetes launchers.
#pragma once

#include "util/base.h"

// Appends the part of the command that precedes a rank's. `slots` is "node1:8 node2:8", where an
// empty name is the local host. `job_id` becomes the ranks' LINERATE_JOB.
void lr_ssh_ranks_append_command(GPtrArray *argv, const char *ssh_command, const char *slots,
                                 const char *job_id);
