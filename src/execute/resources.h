// What a run's tests execute on: the open launchers, and the counts of hosts and GPUs.
#pragma once

#include "execute/rank_layout.h"
#include "execute/runner_options.h"
#include "launch/launcher.h"
#include "launch/slurm_topology.h"

typedef struct {
    const LrRunnerOptions *options;
    LrLauncherSettings settings;
    const LrLauncherType *cluster_type;
    LrLauncher *cluster_launcher; // null when no test needs it
    LrLauncher *local_launcher;
    LrCapacity capacity;
    LrSlurmTopology *topology; // null until it is needed
    GStrv flag_mpi_args;       // --mpi-args; or null
    guint next_bootstrap_port;
    guint64 log_limit_bytes; // see LrJob
} LrRunResources;

// Fails if a launcher that the plan needs cannot work.
LrRunResources *lr_run_resources_new(const LrRunnerOptions *options, GCancellable *cancel,
                                     GError **error);
void lr_run_resources_free(LrRunResources *resources);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LrRunResources, lr_run_resources_free)

// A port that no other running test of this run has; see launch/nccl_bootstrap.h.
guint lr_run_resources_allocate_port(LrRunResources *resources);

// The number of Slurm blocks, and so of NVLink domains, that `hosts` span; 0 if unknown.
guint lr_run_resources_count_nvlink_domains(LrRunResources *resources, const char *const *hosts);

// The MPI arguments of all levels, in increasing precedence. `test` may be null.
GStrv lr_run_resources_build_mpi_args(const LrRunResources *resources, const LrPlannedTest *test);
