// The processes of one job: spawns the root, and finds and signals all of its descendants.
//
// Each has LINERATE_JOB=<id> in its environment, which identifies it after it has left its session
// and on remote hosts. If linerate is killed, a watchdog process terminates the remaining trees.
#pragma once

#include "util/base.h"

#define LR_JOB_VARIABLE "LINERATE_JOB"
// Between SIGTERM and SIGKILL.
#define LR_GRACE_SECONDS 3

typedef struct LrProcessTree LrProcessTree;

// A job id that is unique across runs.
char *lr_process_tree_new_id();

// Spawns `argv` in a new session, with its output on `output_fd`. `environment` must contain `id`.
LrProcessTree *lr_process_tree_spawn(const char *id, const char *const *argv,
                                     const char *const *environment, const char *directory,
                                     int output_fd, GError **error);
void lr_process_tree_free(LrProcessTree *tree);
GPid lr_process_tree_get_root(const LrProcessTree *tree);

// Sends `signal`, which may be 0, to the tree's live local processes. Returns false if it has none.
bool lr_process_tree_signal(LrProcessTree *tree, int signal);

// A command, valid in any shell, that terminates the job's processes on the host that runs it. With
// a null `id`, it terminates those of every job of this run.
char *lr_process_tree_build_cleanup_command(const char *id);
// Makes the watchdog clean up a remote host too. `remote_prefix` is an argv such as `ssh node1`.
// Call it after a spawn.
void lr_process_tree_watch_host(const char *const *remote_prefix);
