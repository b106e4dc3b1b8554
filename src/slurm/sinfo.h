// Queries Slurm for its nodes, partitions and reservations.
#pragma once

#include "util/base.h"

constexpr int LR_SLURM_TIMEOUT_SECONDS = 60;

typedef struct {
    guint cpu_count;
    guint gpu_count;
} LrSlurmNodeResources;

// The next two map a node name to its LrSlurmNodeResources, and are empty if the query fails.
// `partitions` is a comma-separated list, or null for all.
GHashTable *lr_slurm_query_nodes(const char *partitions);
GHashTable *lr_slurm_query_job_nodes(const char *job_id);
// The minimum over `hosts`; with null `hosts`, over the nodes with at least `min_gpu_count` GPUs.
LrSlurmNodeResources lr_slurm_compute_min_resources(GHashTable *nodes, const char *const *hosts,
                                                    guint min_gpu_count);

// A limit is G_MAXUINT when Slurm reports none.
typedef struct {
    char *names; // comma-separated; null when none was requested and Slurm has no default
    guint max_node_count;
    guint max_minutes;
} LrSlurmPartitionLimits;

// `partitions` is a comma-separated list, or null for the default. The caller frees `names`.
LrSlurmPartitionLimits lr_slurm_query_partition_limits(const char *partitions);

// null if the query fails.
char *lr_slurm_query_job_partition(const char *job_id);
// The partition's `Topology`, a name from topology.yaml; null if it has the cluster's default.
char *lr_slurm_query_topology_name(const char *partition);

// One row of `sinfo --Node`: a node has one for each of its partitions.
typedef struct {
    char *node;
    char *state;
    char *partition;
    char *reason; // why it is drained or down; else "none"
    bool is_default_partition;
} LrSlurmNodeState;

// Returns LrSlurmNodeState. `partition` may be null.
GPtrArray *lr_slurm_query_node_states(const char *partition, GError **error);
GStrv lr_slurm_query_reservation_nodes(const char *reservation, GError **error);
