#include "isolation/gpu_node_sets.h"

constexpr int AMD_PCI_VENDOR_ID = 0x1002;

static void set_free(gpointer data)
{
    LrGpuNodeSet *set = data;
    g_ptr_array_unref(set->nodes);
    g_ptr_array_unref(set->ports);
    g_ptr_array_unref(set->spec.rails);
    g_free(set);
}

static LrGpuNodeSet *set_new(const LrNodeInventory *node, const LrStageSpec *spec, GPtrArray *ports)
{
    LrGpuNodeSet *set = g_new(LrGpuNodeSet, 1);
    *set = (LrGpuNodeSet){
        .nodes = g_ptr_array_new(),
        .gpu_count = node->gpus->len,
        .has_amd_gpus = ((LrInventoryGpu *)node->gpus->pdata[0])->vendor_id == AMD_PCI_VENDOR_ID,
        .ports = g_ptr_array_ref(ports),
        .spec = *spec,
    };
    set->spec.rails = g_ptr_array_new();
    LR_FOREACH (LrInventoryPort, port, ports)
        g_ptr_array_add(set->spec.rails, (gpointer)lr_intern_string(port->name));
    return set;
}

// Equal for the nodes of one set.
static char *format_layout(const LrNodeInventory *node, const GPtrArray *ports)
{
    GString *layout = g_string_new(nullptr);
    g_string_printf(layout, "%s\n%u", node->hardware_class->name, node->gpus->len);
    LR_FOREACH (LrInventoryPort, port, ports)
        g_string_append_printf(layout, "\n%s %d", port->name, port->gpu ? port->gpu->index : -1);
    return g_string_free(layout, false);
}

bool lr_gpu_stage_applies(const LrStageSpec *spec, const LrNodeInventory *node)
{
    if (!node || node->gpus->len < (spec->scope == LR_SCOPE_NODE ? 2 : 1))
        return false;
    g_autoptr(GPtrArray) rails = lr_node_inventory_list_rails(node);
    return spec->scope != LR_SCOPE_RAIL || rails->len > 0;
}

GPtrArray *lr_gpu_node_sets_build(const LrInventory *inventory, const LrStageSpec *spec,
                                  const GPtrArray *nodes, GPtrArray *skipped_nodes)
{
    GPtrArray *sets = g_ptr_array_new_with_free_func(set_free);
    g_autoptr(GHashTable) sets_by_layout =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    LR_FOREACH (char, name, nodes) {
        const LrNodeInventory *node = lr_inventory_find_node(inventory, name);
        if (!lr_gpu_stage_applies(spec, node)) {
            g_ptr_array_add(skipped_nodes, name);
            continue;
        }
        g_autoptr(GPtrArray) ports =
            spec->scope == LR_SCOPE_RAIL ? lr_node_inventory_list_rails(node) : g_ptr_array_new();
        char *layout = format_layout(node, ports);
        LrGpuNodeSet *set = g_hash_table_lookup(sets_by_layout, layout);
        if (!set) {
            set = set_new(node, spec, ports);
            g_ptr_array_add(sets, set);
        }
        g_hash_table_insert(sets_by_layout, layout, set);
        g_ptr_array_add(set->nodes, name);
    }
    return sets;
}
