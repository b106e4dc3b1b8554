// Builds the arguments of Open MPI's mpirun, for the mpirun and Kubernetes launchers.
#pragma once

#include "launch/job.h"

typedef struct {
    bool allows_root;
    bool default_args;              // see LrLauncherOptions
    const char *const *environment; // mpirun's own, where MCA parameters may be set
    const char *const *placement;   // such as --host and its value
    const char *const *extra_args;  // further arguments, which the job's mpi_args override; or null
    const char *const *final_args;  // arguments that override the job's mpi_args; or null
} LrOpenMpiOptions;

// Appends everything between "mpirun" and the rank command.
void lr_openmpi_append_arguments(GPtrArray *argv, const LrJob *job,
                                 const LrOpenMpiOptions *options);
