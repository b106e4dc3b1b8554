// Runs nccl-tests that were built without MPI as several processes. From version 2.22 on they find
// each other through NCCL_COMM_ID, and take their rank from variables.
#pragma once

#include "launch/job.h"

// Ends the setup error that rank 0 prints if the job's `bootstrap_port` is in use on its host.
#define LR_PORT_IN_USE_SUFFIX "the bootstrap port is in use"

typedef enum {
    LR_BINARY_UNKNOWN, // it cannot be read on the local host
    LR_BINARY_WITH_MPI,
    LR_BINARY_WITH_RANK_VARIABLES,
    LR_BINARY_SINGLE_PROCESS, // a compiled program with neither
    LR_BINARY_SCRIPT,         // with neither; it may run anything
} LrBinaryKind;

LrBinaryKind lr_binary_inspect(const char *path);

typedef struct {
    const char *rank_variable, *local_rank_variable; // the launcher's
    const char *first_host;                          // bash for rank 0's host; null if unknown
    bool lacks_mpi;                                  // the launcher cannot start an MPI program
} LrBootstrapOptions;

// Appends bash that inspects `job->program` on the node, as lr_binary_inspect() would. It exports
// the variables if the program needs them, and reports a setup error if it cannot run as ranks.
void lr_nccl_bootstrap_append(GString *script, const LrJob *job, const LrBootstrapOptions *options);
