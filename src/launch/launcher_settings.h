// The config's `launcher` object, decoded, with the command line's choices applied.
#pragma once

#include "util/base.h"

typedef enum {
    LR_MPI_UNKNOWN,
    LR_MPI_OPEN_MPI,
    LR_MPI_MPICH, // and the others that launch with Hydra: MVAPICH, Intel MPI
} LrMpiKind;

// Strings are borrowed from the arguments of lr_launcher_settings_init(), and null when not set.
typedef struct {
    const char *name;
    const char *hosts; // a host list or @FILE
    LrMpiKind mpi;
    const char *slurm_mpi;
    const char *partition;
    const char *reservation;
    GStrv srun_args;
    const char *slurm_job_id; // the allocation to run in
} LrLauncherSettings;

// What ranks above the config. Each may be null or false.
typedef struct {
    const char *name; // --launcher
    bool mpich;       // --mpich
    // These two are the node provider's.
    const char *provider_launcher;
    const char *slurm_job_id;
} LrLauncherOverrides;

// `config` is the plan's `launcher` object, or null.
void lr_launcher_settings_init(LrLauncherSettings *settings, json_t *config,
                               const LrLauncherOverrides *overrides);
void lr_launcher_settings_clear(LrLauncherSettings *settings);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(LrLauncherSettings, lr_launcher_settings_clear)

// The partitions that srun will request, comma-separated; null for the default partition.
const char *lr_launcher_settings_find_partitions(const LrLauncherSettings *settings);
