#include "isolation/fabric/layout.h"

#include "model/fabric/pair_log.h"

#include <math.h>

static GPtrArray *list_ports(const LrInventory *inventory, const char *name)
{
    const LrNodeInventory *node = lr_inventory_find_node(inventory, name);
    return node ? lr_node_inventory_list_rails(node) : g_ptr_array_new();
}

static LrFabricNic build_nic(const LrNodeInventory *node, const LrInventoryPort *port)
{
    g_autofree char *probe_name = g_strdup_printf("%s:%d", port->device, port->number);
    return (LrFabricNic){true, port->name, lr_intern_string(probe_name),
                         lr_port_compute_usable_rate(node, port) / 8};
}

// `name` is a port of the inventory, or else a name for the probe.
static LrFabricNic build_configured_nic(const LrNodeInventory *node, const char *name)
{
    const LrInventoryPort *port = node ? lr_node_inventory_find_port(node, name) : nullptr;
    return port ? build_nic(node, port) : (LrFabricNic){true, name, name, NAN};
}

static void set_rail_count(LrFabricLayout *layout, guint rail_count)
{
    layout->has_named_nics = rail_count > 0;
    layout->rail_count = CLAMP(rail_count, 1, LR_MAX_RAILS);
    layout->nics = g_new(LrFabricNic, layout->nodes->len * layout->rail_count);
    for (guint i = 0; i < layout->nodes->len * layout->rail_count; i++)
        layout->nics[i] = (LrFabricNic){.is_present = rail_count == 0, .rate_gbs = NAN};
}

static void add_configured_nics(LrFabricLayout *layout, const GPtrArray *rails,
                                const LrInventory *inventory)
{
    set_rail_count(layout, rails->len);
    LR_FOREACH (char, name, layout->nodes)
        for (guint rail = 0; rail < layout->rail_count; rail++)
            layout->nics[name_index * layout->rail_count + rail] =
                build_configured_nic(lr_inventory_find_node(inventory, name), rails->pdata[rail]);
}

static guint find_port(const GPtrArray *ports, const char *name)
{
    LR_FOREACH (LrInventoryPort, port, ports)
        if (g_str_equal(port->name, name))
            return port_index;
    return LR_NO_INDEX;
}

// A node with fewer ports keeps their rails if the names match. Otherwise the position decides.
static bool aligns_by_name(const GPtrArray *ports, const GPtrArray *reference)
{
    LR_FOREACH (LrInventoryPort, port, ports)
        if (find_port(reference, port->name) == LR_NO_INDEX)
            return false;
    return true;
}

static void add_inventory_nics(LrFabricLayout *layout, const LrInventory *inventory)
{
    g_autoptr(GPtrArray) reference = g_ptr_array_new();
    LR_FOREACH (char, name, layout->nodes) {
        g_autoptr(GPtrArray) ports = list_ports(inventory, name);
        if (ports->len > reference->len) {
            g_ptr_array_unref(reference);
            reference = g_steal_pointer(&ports);
        }
    }
    set_rail_count(layout, reference->len);
    LR_FOREACH (char, name, layout->nodes) {
        g_autoptr(GPtrArray) ports = list_ports(inventory, name);
        bool by_name = aligns_by_name(ports, reference);
        LR_FOREACH (LrInventoryPort, port, ports) {
            guint rail = by_name ? find_port(reference, port->name) : port_index;
            if (rail < layout->rail_count)
                layout->nics[name_index * layout->rail_count + rail] =
                    build_nic(lr_inventory_find_node(inventory, name), port);
        }
    }
}

// Numbers the distinct keys from 0, in order of appearance.
static guint get_or_add_index(GHashTable *indexes, gconstpointer key)
{
    if (!g_hash_table_contains(indexes, key))
        g_hash_table_insert(indexes, (gpointer)key, GUINT_TO_POINTER(g_hash_table_size(indexes)));
    return GPOINTER_TO_UINT(g_hash_table_lookup(indexes, key));
}

static void add_hardware_classes(LrFabricLayout *layout, const LrInventory *inventory)
{
    g_autoptr(GHashTable) indexes = g_hash_table_new(nullptr, nullptr);
    layout->hardware_classes = g_new(guint, layout->nodes->len);
    LR_FOREACH (char, name, layout->nodes) {
        const LrNodeInventory *node = lr_inventory_find_node(inventory, name);
        layout->hardware_classes[name_index] =
            get_or_add_index(indexes, node ? node->hardware_class : nullptr);
    }
}

static void add_switches(LrFabricLayout *layout, GHashTable *switches)
{
    g_autoptr(GHashTable) indexes = g_hash_table_new(g_str_hash, g_str_equal);
    layout->switch_indexes = g_new(guint, layout->nodes->len);
    layout->switch_names = g_ptr_array_new();
    LR_FOREACH (char, name, layout->nodes) {
        const char *switch_name = g_hash_table_lookup(switches, name) ?: "(unknown)";
        layout->switch_indexes[name_index] = get_or_add_index(indexes, switch_name);
        if (layout->switch_indexes[name_index] == layout->switch_names->len)
            g_ptr_array_add(layout->switch_names, (gpointer)lr_intern_string(switch_name));
    }
}

LrFabricLayout *lr_fabric_layout_new(const LrValidationSpec *validation, const LrStageSpec *spec,
                                     const LrInventory *inventory, const GPtrArray *nodes)
{
    LrFabricLayout *layout = g_new0(LrFabricLayout, 1);
    layout->nodes = g_ptr_array_new();
    g_ptr_array_extend(layout->nodes, (GPtrArray *)nodes, nullptr, nullptr);
    g_ptr_array_sort(layout->nodes, lr_compare_natural);
    layout->node_indexes = g_hash_table_new(g_str_hash, g_str_equal);
    LR_FOREACH (char, name, layout->nodes)
        g_hash_table_insert(layout->node_indexes, name, GUINT_TO_POINTER(name_index + 1));
    if (spec->rails->len)
        add_configured_nics(layout, spec->rails, inventory);
    else
        add_inventory_nics(layout, inventory);
    add_hardware_classes(layout, inventory);
    if (g_hash_table_size(validation->switches))
        add_switches(layout, validation->switches);
    return layout;
}

void lr_fabric_layout_free(LrFabricLayout *layout)
{
    g_ptr_array_unref(layout->nodes);
    g_hash_table_unref(layout->node_indexes);
    g_free(layout->nics);
    g_free(layout->hardware_classes);
    g_free(layout->switch_indexes);
    g_clear_pointer(&layout->switch_names, g_ptr_array_unref);
    g_free(layout);
}

guint lr_fabric_layout_find_node(const LrFabricLayout *layout, const char *name)
{
    gpointer value = g_hash_table_lookup(layout->node_indexes, name);
    return value ? GPOINTER_TO_UINT(value) - 1 : LR_NO_INDEX;
}

const char *lr_fabric_layout_get_rail_name(const LrFabricLayout *layout, guint rail)
{
    for (guint node = 0; node < layout->nodes->len; node++)
        if (lr_fabric_layout_get_nic(layout, node, rail)->is_present)
            return lr_fabric_layout_get_nic(layout, node, rail)->name;
    return nullptr;
}
