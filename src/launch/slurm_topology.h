// A partition's topology as slurmctld has it, from topology.conf or topology.yaml.
#pragma once

#include "util/base.h"

typedef struct {
    GHashTable *units; // interned node name to interned leaf switch or block; empty if none
    bool has_blocks;   // topology/block, whose blocks are NVLink domains where GPUs span nodes
    bool has_segments; // srun and salloc take --segment, as they do from Slurm 24.05 on
} LrSlurmTopology;

// With a null `partition`, or several, queries the cluster's default topology.
LrSlurmTopology *lr_slurm_topology_query(const char *partition);
void lr_slurm_topology_free(LrSlurmTopology *topology);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LrSlurmTopology, lr_slurm_topology_free)

// The number of blocks that `hosts` span; 0 without blocks, or if a host is in none.
guint lr_slurm_topology_count_blocks(const LrSlurmTopology *topology, const char *const *hosts);

// Appends the options with which salloc or srun, given --nodes, allocates exactly `hosts`.
// `topology` may be null.
void lr_slurm_topology_append_selection(const LrSlurmTopology *topology, const char *const *hosts,
                                        GPtrArray *argv);
