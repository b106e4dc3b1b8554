// Parses the options that users pass to mpirun. Each `arguments` may be null.
#pragma once

#include "launch/process/process_spec.h"

// `arguments` without each MCA, mapping or binding option that a later one overrides.
GPtrArray *lr_mpi_args_merge(const char *const *arguments);
// The value of an option such as "bind-to", or of an MCA parameter such as "mca btl"; else null.
const char *lr_mpi_args_find_value(const char *const *arguments, const char *key);
// True for --host, --hostfile and their equivalents.
bool lr_mpi_args_has_host_option(const char *const *arguments);
// Carries the variables that `arguments` export; see LR_CARRIER_PREFIX.
void lr_mpi_args_carry_exports(const char *const *arguments, LrProcessSpec *spec);
// Without mpirun: passes MCA parameters and exports through the environment of `spec`. Returns the
// remaining arguments.
GPtrArray *lr_mpi_args_to_environment(const char *const *arguments, LrProcessSpec *spec);
