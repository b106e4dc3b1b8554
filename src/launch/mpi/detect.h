// Locates mpirun and identifies its MPI implementation.
#pragma once

#include "launch/launcher.h"

// Returns the mpirun to use, or null. Always sets `kind`: as configured, else as detected, else to
// Open MPI.
char *lr_mpi_find(const LrLauncherOptions *options, LrMpiKind *kind, GError **error);
