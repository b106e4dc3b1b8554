// Terminates a job's processes on remote hosts, and cancels its standalone Slurm job.
//
// After a failure this happens at once. After a success only a daemon can remain, which is too rare
// to log in again for each job, so the hosts are recorded and cleaned up together at the end.
#pragma once

#include "launch/process/process_spec.h"

typedef struct LrRemoteCleanup LrRemoteCleanup;

LrRemoteCleanup *lr_remote_cleanup_new();
void lr_remote_cleanup_free(LrRemoteCleanup *cleanup);

// Sets the hooks of a complete `spec`, if it has remote hosts or a Slurm job.
void lr_remote_cleanup_attach(LrRemoteCleanup *cleanup, LrProcessSpec *spec);
// Blocks until each recorded host is cleaned up. No job may be running.
void lr_remote_cleanup_run_deferred(LrRemoteCleanup *cleanup);
