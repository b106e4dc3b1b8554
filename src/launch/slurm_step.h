// Runs a launcher's process as a step of an existing Slurm job.
#pragma once

#include "launch/process/process_spec.h"

typedef struct {
    char *job_id;
    GHashTable *nodes; // name to the LrSlurmNodeResources that the job has there
    bool has_warned;   // about too few CPUs
} LrSlurmStepContext;

LrSlurmStepContext *lr_slurm_step_context_new(const char *job_id);
void lr_slurm_step_context_free(LrSlurmStepContext *context);

// Makes the srun that `spec` runs request all the CPUs and, with `requests_gpus`, all the GPUs that
// the allocation has on the job's hosts. Adds a remote exec prefix for each host.
void lr_slurm_step_prepare(LrSlurmStepContext *context, const LrJob *job, bool requests_gpus,
                           LrProcessSpec *spec);
