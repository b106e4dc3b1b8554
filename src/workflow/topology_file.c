#include "workflow/topology_file.h"

#include "document/loader.h"
#include "model/topology.h"
#include "util/json_access.h"

// The switches of a tree, or the blocks; null for a flat, ring or torus topology.
static json_t *get_units(json_t *topology)
{
    return json_object_get(json_object_get(topology, "tree"), "switches")
               ?: json_object_get(json_object_get(topology, "block"), "blocks");
}

// Those of the cluster's default topology, else of the first that has any.
static json_t *select_units(json_t *topologies)
{
    json_t *first = nullptr;
    LR_FOREACH_ITEM (topology, topologies) {
        if (get_units(topology) && json_is_true(json_object_get(topology, "cluster_default")))
            return get_units(topology);
        first = first ?: get_units(topology);
    }
    return first;
}

static bool add_unit(LrTopologyBuilder *builder, json_t *unit, GError **error)
{
    const char *name = lr_json_get_string(unit, "switch") ?: lr_json_get_string(unit, "block");
    json_t *nodes = json_object_get(unit, "nodes");
    // A switch with `children` is above the leaves.
    if (name && !nodes)
        return true;
    if (!name || !json_is_string(nodes))
        return lr_fail(error, "expected `switch` or `block` with a name, and `nodes` with a list");
    // A node with several NICs is listed under several switches.
    return lr_topology_add_nodes(builder, json_string_value(nodes), name, true, error);
}

GHashTable *lr_topology_file_load(const char *path, GError **error)
{
    if (!g_str_has_suffix(path, ".yaml") && !g_str_has_suffix(path, ".yml"))
        return lr_topology_load(path, error);
    g_autoptr(LrDocument) document = lr_document_load(path, error);
    if (!document)
        return nullptr;
    g_autoptr(GHashTable) result = g_hash_table_new(g_str_hash, g_str_equal);
    LrTopologyBuilder builder = {.switches = result};
    json_t *units = select_units(lr_document_get_root(document));
    LR_FOREACH_ITEM (unit, units) {
        if (add_unit(&builder, unit, error))
            continue;
        g_autofree char *location = lr_document_format_location(document, unit, "");
        g_prefix_error(error, "%s: ", location);
        return nullptr;
    }
    if (g_hash_table_size(result) > 0)
        return g_steal_pointer(&result);
    lr_fail(error, "%s has no `tree` or `block` topology that lists nodes", path);
    return nullptr;
}
