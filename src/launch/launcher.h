// Launchers start, monitor and terminate jobs, on GLib's default main context.
#pragma once

#include "launch/job.h"
#include "launch/launcher_settings.h"

#include <gio/gio.h>

typedef struct {
    const LrLauncherSettings *settings;
    json_t *kubernetes;   // the config's top-level `kubernetes` object; or null
    const char *mpi_path; // or null
    bool default_args;    // the config has no top-level mpi_args
    bool describe_only;   // --dry-run: no program and no cluster is required
} LrLauncherOptions;

typedef struct LrLauncher LrLauncher;

typedef struct {
    const char *name;
    bool runs_in_pods;  // every job runs in a container image, with no access to local files
    bool has_scheduler; // which selects nodes for a job without hosts
    bool lacks_mpi;     // it cannot start an MPI program as several ranks
    // Fails when the launcher cannot work on the local host, such as without mpirun.
    LrLauncher *(*open)(const LrLauncherOptions *options, GError **error);
    // The job's command line, for --dry-run and the journal.
    char *(*describe)(LrLauncher *launcher, const LrJob *job);
    // Cancelling terminates the job, remote ranks included: SIGTERM, then SIGKILL.
    void (*start)(LrLauncher *launcher, const LrJob *job, GCancellable *cancel, LrJobDoneFunc done,
                  gpointer data);
    void (*close)(LrLauncher *launcher);
} LrLauncherType;

// The first member of each launcher's own state.
struct LrLauncher {
    const LrLauncherType *type;
};

// "local" runs one process on the local host. The others run any number of ranks on any hosts.
extern const LrLauncherType lr_launcher_local, lr_launcher_mpirun, lr_launcher_srun,
    lr_launcher_ssh, lr_launcher_kubernetes;

// A null `name` is the default, mpirun.
const LrLauncherType *lr_launcher_find(const char *name, GError **error);
