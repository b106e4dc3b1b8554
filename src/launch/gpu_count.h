// Counts AMD or NVIDIA GPUs, with the same script on the local host and on remote hosts.
#pragma once

#include "launch/launcher.h"

// Honors CUDA_VISIBLE_DEVICES and its AMD equivalents. `rocm_path` may be null.
guint lr_count_local_gpus(const char *rocm_path);

// The highest count among the first few of `hosts`; 0 if none of them reports a GPU.
guint lr_count_remote_gpus(LrLauncher *launcher, const char *const *hosts,
                           const char *const *mpi_args, const char *rocm_path,
                           GCancellable *cancel);

// Whether `environment` sets one of those variables.
bool lr_environment_selects_gpus(const char *const *environment);
