// Converts the settings that all of a CVS RCCL config's suites share.
#pragma once

#include "compat/import/cvs_settings.h"

// Returns the base configuration without its rank layout, and sets `paths` in `config`.
json_t *lr_cvs_build_base_configuration(LrCvsSettings *settings, json_t *config,
                                        bool is_flat_layout);
// Returns mpirun's arguments, and adds UCX's variables to `variables` if UCX can be selected.
json_t *lr_cvs_build_mpi_args(LrCvsSettings *settings, json_t *variables);
