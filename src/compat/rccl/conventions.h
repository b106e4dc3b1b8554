// The RCCL test runner's environment variables and default paths, as plain values.
#pragma once

#include "compat/rccl/rccl.h"
#include "execute/runner_options.h"

// `build` may be null; otherwise it must outlive `defaults`.
bool lr_rccl_defaults_init(LrTestDefaults *defaults, const LrRcclBuild *build, const LrPlan *plan,
                           GError **error);
void lr_rccl_defaults_clear(LrTestDefaults *defaults);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(LrTestDefaults, lr_rccl_defaults_clear)

// Finds hosts in the Slurm allocation, $RCCL_TEST_MPI_HOSTFILE or ~/.mpi_hostfile. Sets `hosts` to
// null if none applies.
bool lr_rccl_discover_hosts(const LrConfig *config, GStrv *hosts, GError **error);
