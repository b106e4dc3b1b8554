// The command-line syntax of the container runtimes.
#pragma once

#include "model/container.h"

// A rank prints this line once it runs inside its container. The job's timeout starts then.
#define LR_CONTAINER_STARTED_LINE "# linerate: container started"

// The path of Apptainer on the local host, which is taken to be the same on the nodes; else its
// name. `is_local`, which may be null, says which.
char *lr_apptainer_find(bool *is_local);

// Bash that executes its positional parameters in `container`, with Apptainer as $0.
char *lr_apptainer_build_exec_script(const LrContainer *container);

// Whether srun has the options of Pyxis.
bool lr_pyxis_is_installed();
// Appends srun's options that run each task in `container`.
void lr_pyxis_append_options(GPtrArray *argv, const LrContainer *container);
