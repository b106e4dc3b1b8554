#include "model/inventory.h"

#include <math.h>

// The fraction of a PCIe link's bit rate that is left after packet headers and flow control.
constexpr double PCIE_EFFICIENCY = 0.87;

const char lr_unreadable[] = "unreadable";

static void defect_clear(gpointer defect)
{
    lr_finding_free(((LrDefect *)defect)->finding);
}

LrNodeInventory *lr_node_inventory_new(const char *name)
{
    LrNodeInventory *node = g_new0(LrNodeInventory, 1);
    node->name = lr_intern_string(name);
    node->pci_devices = g_ptr_array_new_with_free_func(g_free);
    node->gpus = g_ptr_array_new_with_free_func(g_free);
    node->ports = g_ptr_array_new_with_free_func(g_free);
    node->netdevs = g_ptr_array_new_with_free_func(g_free);
    node->counters = g_array_new(false, false, sizeof(LrCounter));
    node->xids = g_array_new(false, false, sizeof(LrXid));
    node->tools = g_array_new(false, false, sizeof(LrToolResult));
    node->differences = g_array_new(false, false, sizeof(LrSetting));
    node->deltas = g_array_new(false, false, sizeof(LrCounterDelta));
    node->defects = g_array_new(false, false, sizeof(LrDefect));
    g_array_set_clear_func(node->defects, defect_clear);
    return node;
}

void lr_node_inventory_free(LrNodeInventory *node)
{
    g_ptr_array_unref(node->pci_devices);
    g_ptr_array_unref(node->gpus);
    g_ptr_array_unref(node->ports);
    g_ptr_array_unref(node->netdevs);
    g_array_unref(node->counters);
    g_array_unref(node->xids);
    g_array_unref(node->tools);
    g_array_unref(node->differences);
    g_array_unref(node->deltas);
    g_array_unref(node->defects);
    g_free(node);
}

GPtrArray *lr_node_inventory_list_rails(const LrNodeInventory *node)
{
    GPtrArray *rails = g_ptr_array_new();
    LR_FOREACH (LrInventoryPort, port, node->ports)
        if (port->role == LR_PORT_COMPUTE && port->is_active)
            g_ptr_array_add(rails, port);
    return rails;
}

LrInventoryGpu *lr_node_inventory_find_gpu(const LrNodeInventory *node, const char *address)
{
    LR_FOREACH (LrInventoryGpu, gpu, node->gpus)
        if (gpu->address == address)
            return gpu;
    return nullptr;
}

LrInventoryPort *lr_node_inventory_find_port(const LrNodeInventory *node, const char *name)
{
    LR_FOREACH (LrInventoryPort, port, node->ports)
        if (port->name == name)
            return port;
    return nullptr;
}

bool lr_node_inventory_has_defect(const LrNodeInventory *node, LrSeverity severity)
{
    LR_FOREACH_VALUE (const LrDefect, defect, node->defects)
        if (!defect->stage && defect->finding->severity == severity)
            return true;
    return false;
}

LrPcieLink lr_pci_device_get_link(const LrPciDevice *device)
{
    g_assert(device->parent);
    LrPcieLink link = device->link;
    link.max_generation = MIN(link.max_generation, device->parent->link.max_generation);
    link.max_width = MIN(link.max_width, device->parent->link.max_width);
    return link;
}

double lr_pci_device_compute_usable_rate(const LrNodeInventory *node, const LrPciDevice *device)
{
    static const double lane_gbit[] = {NAN, 2, 4, 7.877, 15.754, 31.508, 60.5};
    // A hypervisor reports an emulated link.
    if (!device || !device->parent || node->is_virtual_machine)
        return NAN;
    LrPcieLink link = lr_pci_device_get_link(device);
    if (link.max_width < 1 || link.max_generation < 1 ||
        link.max_generation >= (int)G_N_ELEMENTS(lane_gbit))
        return NAN;
    return lane_gbit[link.max_generation] * link.max_width * PCIE_EFFICIENCY;
}

double lr_port_compute_usable_rate(const LrNodeInventory *node, const LrInventoryPort *port)
{
    guint active_count = 0;
    LR_FOREACH (LrInventoryPort, other, node->ports)
        if (other->card == port->card && other->is_active && other->role == port->role)
            active_count++;
    double limit = floor(lr_pci_device_compute_usable_rate(node, port->pci) / MAX(active_count, 1));
    return limit < port->rate_gbit ? limit : port->rate_gbit;
}

const char *lr_port_role_get_name(LrPortRole role)
{
    static const char *const names[] = {[LR_PORT_AUXILIARY] = "auxiliary",
                                        [LR_PORT_COMPUTE] = "compute",
                                        [LR_PORT_VIRTUAL] = "virtual"};
    return names[role];
}

const char *lr_hardware_class_find_setting(const LrHardwareClass *class, const LrSetting *setting)
{
    LR_FOREACH_VALUE (const LrSetting, common, class->settings)
        if (common->name == setting->name && common->qualifier == setting->qualifier)
            return common->value;
    g_return_val_if_reached(nullptr);
}

static void snapshot_free(LrSnapshot *snapshot)
{
    g_hash_table_unref(snapshot->logs);
    g_free(snapshot);
}

static void class_free(LrHardwareClass *class)
{
    g_free(class->name);
    g_ptr_array_unref(class->nodes);
    g_array_unref(class->settings);
    json_decref(class->hardware);
    g_free(class);
}

LrInventory *lr_inventory_new()
{
    LrInventory *inventory = g_new0(LrInventory, 1);
    inventory->snapshots = g_ptr_array_new_with_free_func((GDestroyNotify)snapshot_free);
    inventory->tests = g_ptr_array_new();
    inventory->nodes = g_ptr_array_new_with_free_func((GDestroyNotify)lr_node_inventory_free);
    inventory->by_name = g_hash_table_new(g_str_hash, g_str_equal);
    inventory->classes = g_ptr_array_new_with_free_func((GDestroyNotify)class_free);
    inventory->findings = lr_findings_new();
    return inventory;
}

void lr_inventory_free(LrInventory *inventory)
{
    g_ptr_array_unref(inventory->snapshots);
    json_decref(inventory->stated_hardware);
    g_ptr_array_unref(inventory->tests);
    g_ptr_array_unref(inventory->nodes);
    g_hash_table_unref(inventory->by_name);
    g_ptr_array_unref(inventory->classes);
    g_ptr_array_unref(inventory->findings);
    g_free(inventory);
}

LrSnapshot *lr_inventory_add_snapshot(LrInventory *inventory, const char *stage)
{
    LrSnapshot *snapshot = g_new(LrSnapshot, 1);
    *snapshot = (LrSnapshot){lr_intern_string(stage), g_hash_table_new(nullptr, nullptr)};
    g_ptr_array_add(inventory->snapshots, snapshot);
    return snapshot;
}

LrHardwareClass *lr_inventory_add_class(LrInventory *inventory)
{
    LrHardwareClass *class = g_new0(LrHardwareClass, 1);
    class->nodes = g_ptr_array_new();
    class->settings = g_array_new(false, false, sizeof(LrSetting));
    g_ptr_array_add(inventory->classes, class);
    return class;
}

bool lr_inventory_is_last_stage(const LrInventory *inventory)
{
    const GPtrArray *stages = inventory->validation ? inventory->validation->stages : nullptr;
    return stages && stages->len &&
           ((LrStageSpec *)stages->pdata[stages->len - 1])->scope == LR_SCOPE_INVENTORY;
}

LrNodeInventory *lr_inventory_find_node(const LrInventory *inventory, const char *name)
{
    LrNodeInventory *node = inventory ? g_hash_table_lookup(inventory->by_name, name) : nullptr;
    return node && node->is_complete ? node : nullptr;
}
