// The nodes of a fabric stage and their NICs, from the stage's `rails` or from the inventory.
#pragma once

#include "model/inventory.h"
#include "model/validation_spec.h"

// For "no node" and "no particular rail".
constexpr guint LR_NO_INDEX = G_MAXUINT;

typedef struct {
    bool is_present;
    const char *name;       // interned, for reports; null if MPI chooses the NIC
    const char *probe_name; // the same, as the probe takes it: "mlx5_0:1" or "eth0"
    double rate_gbs;        // or NAN
} LrFabricNic;

typedef struct {
    // In natural order, which is also the order in which Slurm assigns ranks.
    GPtrArray *nodes;
    GHashTable *node_indexes; // name -> index + 1
    guint rail_count;
    bool has_named_nics;
    LrFabricNic *nics;       // by node, then by rail
    guint *hardware_classes; // by node, each below the node count
    guint *switch_indexes;   // by node; null without a topology
    GPtrArray *switch_names; // by switch index; null without a topology
} LrFabricLayout;

// `inventory` may be null. Without rails from either source, there is one, on MPI's choice of NIC.
LrFabricLayout *lr_fabric_layout_new(const LrValidationSpec *validation, const LrStageSpec *spec,
                                     const LrInventory *inventory, const GPtrArray *nodes);
void lr_fabric_layout_free(LrFabricLayout *layout);

// Returns LR_NO_INDEX if the stage has no such node.
guint lr_fabric_layout_find_node(const LrFabricLayout *layout, const char *name);
// The name of the first NIC on `rail`; or null.
const char *lr_fabric_layout_get_rail_name(const LrFabricLayout *layout, guint rail);

static inline const LrFabricNic *lr_fabric_layout_get_nic(const LrFabricLayout *layout, guint node,
                                                          guint rail)
{
    return &layout->nics[node * layout->rail_count + rail];
}
