// A job: one command, run as one or more ranks on one or more nodes.
#pragma once

#include "model/container.h"
#include "secrets/secrets.h"

// Borrowed only for the duration of the call that receives it.
typedef struct {
    const char *name; // for messages and the names of cluster objects
    const char *const *argv;
    // For several ranks of `program` that may have no MPI; see nccl_bootstrap.h. Else 0.
    guint bootstrap_port;
    const char *program;            // what `argv` runs, perhaps through a shell
    const char *const *environment; // "NAME=value" for every rank; an empty value unsets
    const char *directory;          // or null
    const char *prelude;            // bash that each rank of mpirun or srun runs first; or null
    // null is the local host, or the scheduler's choice of `node_count` nodes.
    const char *const *hosts;
    guint node_count;
    guint rank_count;
    guint ranks_per_node;
    guint gpus_per_node;
    const char *const *mpi_args; // a later MCA setting overrides an earlier one
    // null to run on the host. Outside Kubernetes, its runtime is selected and its image is a file.
    const LrContainer *container;
    json_t *kubernetes;     // the test's own settings, such as its image; or null
    double timeout_seconds; // 0 is none
    // Static output that means that the job is aborting, so that it times out shortly; or null.
    const char *abort_marker;
    guint queue_timeout_seconds; // for a pending Slurm job; 0 is the default, 24 hours
    const char *log_path;        // receives standard output and standard error
    guint64 log_limit_bytes;     // 0 is the default, 1 GiB
    LrSecrets *secrets;          // of the whole command; or null
} LrJob;

typedef enum {
    LR_JOB_EXITED,
    LR_JOB_SIGNALLED,
    LR_JOB_TIMED_OUT,
    LR_JOB_CANCELLED,
    LR_JOB_STOPPED,     // by linerate, for `reason`, such as the log limit
    LR_JOB_NOT_STARTED, // for `reason`, which is not evidence against its nodes
} LrJobTermination;

typedef struct {
    LrJobTermination termination;
    int status; // the exit status or the signal number
    double seconds;
    const char *reason;
    const char *const *aliases; // "pod=node", where ranks print a name other than the node's
    bool log_lost;              // with LR_JOB_NOT_STARTED: the log could not be written
    bool is_port_in_use;        // with LR_JOB_NOT_STARTED: another `bootstrap_port` may work
} LrJobOutcome;

// Called once, from the main loop, when the job has no process left and its log is complete.
typedef void (*LrJobDoneFunc)(const LrJobOutcome *outcome, gpointer data);

// At least 1.
guint lr_job_count_nodes(const LrJob *job);
// The ranks on node `index` of `node_count`. Every node gets one if there are enough ranks.
guint lr_job_count_ranks_on_node(const LrJob *job, guint node_count, guint index);
guint lr_job_count_max_ranks_per_node(const LrJob *job);

bool lr_job_outcome_is_success(const LrJobOutcome *outcome);
