// Drains and resumes Slurm nodes, which requires an administrator.
#pragma once

#include "slurm/allocation.h"

// Whether linerate set this drain reason.
bool lr_slurm_is_own_reason(const char *reason);

// Drains `node` with the reason "linerate: " and `reason`, sanitized and truncated.
bool lr_slurm_drain_node(const char *node, const char *reason, GError **error);
bool lr_slurm_resume_node(const char *node, GError **error);

// Allocates nodes of which some are drained: `drain_reasons` maps those to their reasons. They are
// drained again, with the same reasons, when this returns; steps still run on them.
//
// Slurm allocates no drained node, so they are undrained for a moment. A reservation keeps other
// jobs off them meanwhile. Unless the request has one, it is created and named in `*reservation`.
LrSlurmAllocation *lr_slurm_allocate_drained_nodes(const LrSlurmAllocationRequest *request,
                                                   GHashTable *drain_reasons, char **reservation,
                                                   GError **error);
// Call after freeing the allocation.
void lr_slurm_delete_reservation(const char *reservation);
