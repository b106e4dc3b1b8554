// The command of each rank: one line of bash that prepares the process and executes the program.
#pragma once

#include "launch/process/process_spec.h"

// Bash for the rank's number, under any launcher.
#define LR_RANK_EXPRESSION                                                                         \
    "${LINERATE_RANK:-${OMPI_COMM_WORLD_RANK:-${PMIX_RANK:-${PMI_RANK:-${SLURM_PROCID:-0}}}}}"

// What starts the ranks, and so which variables number them.
typedef enum {
    LR_RANKS_FROM_OPEN_MPI,
    LR_RANKS_FROM_MPICH,
    LR_RANKS_FROM_SLURM,
    LR_RANKS_FROM_SSH,
} LrRankSource;

typedef struct {
    LrRankSource source;
    const char *prelude;       // the launcher's own bash, which runs first, on the host; or null
    const LrProcessSpec *spec; // whose carried variables the rank sets; or null
    const char *first_host;    // the name of rank 0's host, if not the job's first host; or null
} LrRankCommandOptions;

// The command enters the job's container if its runtime is Apptainer.
void lr_rank_command_append(GPtrArray *argv, const LrJob *job, const LrRankCommandOptions *options);

// Bash that enters the job's directory, or the home directory on a host that lacks it.
char *lr_rank_command_build_chdir(const LrJob *job);
