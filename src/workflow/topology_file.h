// Loads --topology, which may also be Slurm's topology.yaml.
#pragma once

#include "util/base.h"

// Maps interned node names to interned switch or block names, as lr_topology_load() does.
GHashTable *lr_topology_file_load(const char *path, GError **error);
