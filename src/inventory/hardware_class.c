#include "inventory/hardware_class.h"

#include "inventory/port_roles.h"
#include "inventory/tally.h"
#include "model/gpu_spec.h"

#include <math.h>

enum {
    PRODUCT,
    GPU_ID,
    GPU_MODEL,
    NIC_MODEL,
    LINK_LAYER,
    PART_COUNT
};

// The nodes that report the same models. A defect must not move a node to a class of its own, so a
// part that a node lacks matches any.
typedef struct {
    const char *parts[PART_COUNT]; // interned, or null
    guint gpu_count;
    bool is_virtual_machine;
    GPtrArray *nodes;
    LrHardwareClass *class;
} Group;

static void group_free(Group *group)
{
    g_ptr_array_unref(group->nodes);
    g_free(group);
}

static Group describe_node(const LrNodeInventory *node)
{
    Group group = {.gpu_count = node->gpus->len, .is_virtual_machine = node->is_virtual_machine};
    g_autoptr(LrTally) tally = lr_tally_new();
    LR_FOREACH (LrInventoryGpu, gpu, node->gpus) {
        g_autofree char *id = g_strdup_printf("%04x:%04x", gpu->vendor_id, gpu->device_id);
        if (gpu->device_id >= 0)
            lr_tally_add_string(tally, (LrTallyKey){&group.parts[GPU_ID], nullptr},
                                lr_intern_string(id));
        if (lr_is_readable(gpu->model))
            lr_tally_add_string(tally, (LrTallyKey){&group.parts[GPU_MODEL], nullptr}, gpu->model);
    }
    LR_FOREACH (LrInventoryPort, port, node->ports) {
        if (port->role != LR_PORT_COMPUTE)
            continue;
        lr_tally_add_string(tally, (LrTallyKey){&group.parts[NIC_MODEL], nullptr},
                            lr_port_get_model(port));
        group.parts[LINK_LAYER] = port->link_layer;
    }
    for (guint part = GPU_ID; part <= NIC_MODEL; part++)
        group.parts[part] =
            lr_tally_get_string_mode(tally, (LrTallyKey){&group.parts[part], nullptr});
    group.parts[PRODUCT] = lr_is_readable(node->product) ? node->product : nullptr;
    return group;
}

static guint group_hash(gconstpointer data)
{
    const Group *group = data;
    guint hash = group->gpu_count;
    for (guint part = 0; part < PART_COUNT; part++)
        hash = hash * 31 + g_direct_hash(group->parts[part]);
    return hash;
}

static gboolean group_equal(gconstpointer left, gconstpointer right)
{
    const Group *a = left, *b = right;
    return a->gpu_count == b->gpu_count && memcmp(a->parts, b->parts, sizeof a->parts) == 0;
}

static bool is_usual_count(guint count)
{
    return __builtin_popcount(count) == 1;
}

static int count_known_parts(const Group *group)
{
    int count = is_usual_count(group->gpu_count) ? 1 : 0;
    for (guint part = 0; part < PART_COUNT; part++)
        if (group->parts[part])
            count++;
    return count;
}

// The groups that others may join come first.
static int compare_by_completeness(gconstpointer left, gconstpointer right)
{
    const Group *a = *(Group *const *)left, *b = *(Group *const *)right;
    return count_known_parts(b) - count_known_parts(a)   ?:
           (int)b->gpu_count - (int)a->gpu_count         ?:
           (int)b->nodes->len - (int)a->nodes->len;
}

static guint count_physical_cards(const Group *group)
{
    const LrNodeInventory *node = group->nodes->pdata[0];
    guint count = 0;
    LR_FOREACH (LrInventoryPort, port, node->ports)
        if (port->role != LR_PORT_VIRTUAL && lr_port_is_first_on_card(node, port_index))
            count++;
    return count;
}

// Where the leader has a NIC for each of many GPUs, a smaller model also has fewer NICs.
static bool has_nics_of_larger_model(const Group *group, const Group *leader)
{
    guint card_count = count_physical_cards(group);
    return leader->gpu_count >= 4 && card_count >= leader->gpu_count &&
           card_count == count_physical_cards(leader);
}

static bool can_join(const Group *group, const Group *leader)
{
    bool shares_part = false;
    for (guint part = 0; part < PART_COUNT; part++) {
        if (group->parts[part] && group->parts[part] != leader->parts[part])
            return false;
        shares_part |= group->parts[part] != nullptr;
    }
    if (group->gpu_count == leader->gpu_count)
        return shares_part;
    // Half the GPUs, or none, is a defect in one physical node, and a smaller model in several.
    bool is_model_size = !group->gpu_count || is_usual_count(group->gpu_count);
    bool has_lost_gpus = !group->is_virtual_machine &&
                         (group->nodes->len == 1 || has_nics_of_larger_model(group, leader));
    return shares_part && (!is_model_size || has_lost_gpus);
}

// The property keys of summarize_class().
static const char GPU_COUNT, LINK_COUNT, RAIL_COUNT, RATE, USABLE_RATE, GPU_PCIE_RATE;

static gint64 get_mode(const LrTally *tally, const char *property)
{
    return lr_tally_get_mode(tally, (LrTallyKey){property, nullptr}).value;
}

static LrTally *tally_class(const LrHardwareClass *class)
{
    LrTally *tally = lr_tally_new();
    LR_FOREACH (LrNodeInventory, node, class->nodes) {
        g_autoptr(GPtrArray) rails = lr_node_inventory_list_rails(node);
        lr_tally_add(tally, (LrTallyKey){&GPU_COUNT, nullptr}, node->gpus->len);
        LR_FOREACH (LrInventoryGpu, gpu, node->gpus) {
            // The slowest link on the way to the CPU bounds a host copy.
            double rate_gbit = NAN;
            for (const LrPciDevice *device = gpu->pci; device;
                 device = device->parent ? device->parent->parent : nullptr)
                rate_gbit = fmin(rate_gbit, lr_pci_device_compute_usable_rate(node, device));
            if (!isnan(rate_gbit))
                lr_tally_add(tally, (LrTallyKey){&GPU_PCIE_RATE, nullptr}, (gint64)rate_gbit);
        }
        lr_tally_add(tally, (LrTallyKey){&RAIL_COUNT, nullptr}, rails->len);
        LR_FOREACH (LrInventoryGpu, gpu, node->gpus)
            if (gpu->is_visible)
                lr_tally_add(tally, (LrTallyKey){&LINK_COUNT, nullptr}, gpu->active_link_count);
        LR_FOREACH (LrInventoryPort, port, rails) {
            if (isnan(port->rate_gbit))
                continue;
            lr_tally_add(tally, (LrTallyKey){&RATE, nullptr}, (gint64)port->rate_gbit);
            lr_tally_add(tally, (LrTallyKey){&USABLE_RATE, nullptr},
                         (gint64)lr_port_compute_usable_rate(node, port));
        }
    }
    return tally;
}

static char *format_class_name(const Group *leader, const LrTally *tally)
{
    GString *name = g_string_new(nullptr);
    int gpu_count = (int)get_mode(tally, &GPU_COUNT),
        rail_count = (int)get_mode(tally, &RAIL_COUNT);
    if (leader->parts[PRODUCT])
        g_string_printf(name, "%s: ", leader->parts[PRODUCT]);
    if (gpu_count)
        g_string_append_printf(name, "%d x %s, ", gpu_count,
                               leader->parts[GPU_MODEL] ?: leader->parts[GPU_ID] ?: "GPU");
    else
        g_string_append(name, "no GPU, ");
    if (rail_count)
        g_string_append_printf(name, "%d x ", rail_count);
    if (rail_count && get_mode(tally, &RATE))
        g_string_append_printf(name, "%d Gb/s ", (int)get_mode(tally, &RATE));
    g_string_append(name, rail_count ? leader->parts[LINK_LAYER] ?: "RDMA" : "no active RDMA port");
    return g_string_free(name, false);
}

// From the majority, so that a degraded node is held to the targets of a healthy one.
static json_t *derive_hardware(const Group *leader, const LrTally *tally)
{
    g_autoptr(json_t) hardware = json_object();
    const LrGpuSpec *spec = lr_gpu_spec_find(leader->parts[GPU_MODEL]);
    if (spec && get_mode(tally, &LINK_COUNT) > 0)
        json_object_set_new(hardware, "gpu", json_string(spec->name));
    if (get_mode(tally, &GPU_COUNT))
        json_object_set_new(hardware, "gpus_per_node", json_integer(get_mode(tally, &GPU_COUNT)));
    if (get_mode(tally, &GPU_PCIE_RATE))
        json_object_set_new(hardware, "gpu_pcie_gbs",
                            json_integer(MAX(get_mode(tally, &GPU_PCIE_RATE) / 8, 1)));
    if (get_mode(tally, &RAIL_COUNT) && get_mode(tally, &USABLE_RATE)) {
        json_object_set_new(hardware, "nics", json_integer(get_mode(tally, &RAIL_COUNT)));
        json_object_set_new(hardware, "nic_gbps", json_integer(get_mode(tally, &USABLE_RATE)));
    }
    return json_object_size(hardware) ? g_steal_pointer(&hardware) : nullptr;
}

static int compare_classes_by_size(gconstpointer left, gconstpointer right)
{
    return (int)(*(LrHardwareClass *const *)right)->nodes->len -
           (int)(*(LrHardwareClass *const *)left)->nodes->len;
}

static GPtrArray *group_nodes(const LrInventory *inventory)
{
    GPtrArray *groups = g_ptr_array_new_with_free_func((GDestroyNotify)group_free);
    g_autoptr(GHashTable) known = g_hash_table_new(group_hash, group_equal);
    LR_FOREACH (LrNodeInventory, node, inventory->nodes) {
        if (!node->is_complete)
            continue;
        Group description = describe_node(node), *group = g_hash_table_lookup(known, &description);
        if (!group) {
            group = g_memdup2(&description, sizeof description);
            group->nodes = g_ptr_array_new();
            g_hash_table_add(known, group);
            g_ptr_array_add(groups, group);
        }
        g_ptr_array_add(group->nodes, node);
    }
    g_ptr_array_sort(groups, compare_by_completeness);
    return groups;
}

void lr_inventory_assign_classes(LrInventory *inventory)
{
    g_autoptr(GPtrArray) groups = group_nodes(inventory), leaders = g_ptr_array_new();
    LR_FOREACH (Group, group, groups) {
        LR_FOREACH (Group, leader, leaders)
            if (!group->class && can_join(group, leader))
                group->class = leader->class;
        if (!group->class) {
            group->class = lr_inventory_add_class(inventory);
            g_ptr_array_add(leaders, group);
        }
        LR_FOREACH (LrNodeInventory, node, group->nodes)
            node->hardware_class = group->class;
    }
    LR_FOREACH (LrNodeInventory, node, inventory->nodes)
        if (node->hardware_class)
            g_ptr_array_add(node->hardware_class->nodes, node);
    LR_FOREACH (Group, leader, leaders) {
        g_autoptr(LrTally) tally = tally_class(leader->class);
        leader->class->name = format_class_name(leader, tally);
        leader->class->hardware = derive_hardware(leader, tally);
    }
    g_ptr_array_sort(inventory->classes, compare_classes_by_size);
}
