// How launchers log in to remote hosts with ssh.
#pragma once

#include "launch/process/process_spec.h"

// A master connection that a job's ssh opened would end with the job, under its other users.
#define LR_SSH_BATCH_OPTIONS "-o BatchMode=yes -o ControlMaster=no"
#define LR_SSH_OPTIONS LR_SSH_BATCH_OPTIONS " -o ConnectTimeout=10"

// Marks `spec` as using ssh, and adds a remote exec prefix for each remote host of `job`. `agent`
// and `options` are the user's, or null: the cleanup must log in as the launcher does.
void lr_ssh_add_remote_prefixes(LrProcessSpec *spec, const LrJob *job, const char *agent,
                                const char *options);
