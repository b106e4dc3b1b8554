// The leaf switch of each node.
#pragma once

#include "util/base.h"

typedef struct {
    GHashTable *switches; // interned node name -> interned switch name
    guint name_count;     // duplicates included
} LrTopologyBuilder;

// With `allows_duplicates`, a node that has a switch keeps it; without, another one is an error.
bool lr_topology_add_nodes(LrTopologyBuilder *builder, const char *hostlist,
                           const char *switch_name, bool allows_duplicates, GError **error);

// Parses lines of "HOSTLIST SWITCH" or "HOSTLIST,SWITCH", Slurm's topology.conf, or the output of
// `scontrol show topology`. `text` is UTF-8 with LF line ends, and `source` names it in errors.
// The result maps interned node names to interned switch names.
GHashTable *lr_topology_parse(const char *source, const char *text, GError **error);
// The same for a file, which must list at least one node.
GHashTable *lr_topology_load(const char *path, GError **error);
