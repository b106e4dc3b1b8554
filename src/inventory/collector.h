// Runs collect.sh on nodes, one job for each, so that a dead node costs only its own output.
#pragma once

#include "launch/launcher.h"

constexpr guint LR_DEFAULT_TOOL_TIMEOUT_SECONDS = 30;

typedef struct {
    const char *host;    // null for the local host
    const char *sysroot; // a captured tree to read in place of the host's own; or null
    const char *log_path;
} LrCollectorTarget;

typedef struct {
    LrLauncher *launcher;
    const char *const *environment, *const *mpi_args;
    guint gpus_per_node; // to request from a scheduler, which hides the others; 0 for its default
    guint tool_timeout_seconds;
    guint queue_timeout_seconds; // see LrJob
    guint max_jobs;
    LrSecrets *secrets;
    GCancellable *cancel;
} LrCollectorOptions;

// Returns when every job has ended. Each target then has a log, unless `cancel` was triggered.
// Fails only if a log cannot be written.
bool lr_collector_run(const LrCollectorOptions *options, const LrCollectorTarget *targets,
                      guint target_count, GError **error);
