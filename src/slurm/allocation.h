// Slurm allocations: the one that linerate runs in, and one that it creates with salloc.
#pragma once

#include "util/base.h"

// The job that linerate runs in; null outside an allocation.
const char *lr_slurm_get_current_job_id();
// That job's hosts. Outside an allocation, returns null without an error.
GStrv lr_hosts_read_allocation(GError **error);

typedef enum {
    LR_SLURM_JOB_ACTIVE,
    LR_SLURM_JOB_ENDED,
    LR_SLURM_JOB_UNKNOWN, // squeue failed or printed nothing
} LrSlurmJobStatus;

// Sets `error` for LR_SLURM_JOB_ENDED only.
LrSlurmJobStatus lr_slurm_check_allocation(const char *job_id, GError **error);

typedef struct {
    const char *const *nodes;
    const char *const *selection; // salloc's options that select exactly those nodes
    const char *partition;
    const char *reservation; // or null
} LrSlurmAllocationRequest;

// An exclusive allocation. It ends when it is freed, or when this process dies.
typedef struct LrSlurmAllocation LrSlurmAllocation;

LrSlurmAllocation *lr_slurm_allocation_new(const LrSlurmAllocationRequest *request, GError **error);
void lr_slurm_allocation_free(LrSlurmAllocation *allocation);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LrSlurmAllocation, lr_slurm_allocation_free)

const char *lr_slurm_allocation_get_job_id(const LrSlurmAllocation *allocation);
