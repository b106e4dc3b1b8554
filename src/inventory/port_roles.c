#include "inventory/port_roles.h"

#include "inventory/tally.h"

#include <math.h>

// Assumed for a model that is active on no node, so that dead compute NICs outrank a management
// NIC.
constexpr int DEFAULT_RATE_GBIT = 100;
// Below this distance, two devices share a PCIe switch.
constexpr int DISTANCE_SAME_ROOT = 100;
constexpr int DISTANCE_SAME_NUMA_NODE = 101;
constexpr int DISTANCE_REMOTE = 102;

const char *lr_port_get_model(const LrInventoryPort *port)
{
    if (lr_is_readable(port->board_id))
        return port->board_id;
    if (lr_is_readable(port->chip))
        return port->chip;
    if (!port->pci)
        return lr_intern_string("unknown");
    g_autofree char *ids = g_strdup_printf("%04x:%04x", port->pci->vendor_id, port->pci->device_id);
    return lr_intern_string(ids);
}

bool lr_port_is_first_on_card(const LrNodeInventory *node, guint index)
{
    const LrInventoryPort *port = node->ports->pdata[index];
    for (guint i = 0; i < index; i++) {
        const LrInventoryPort *earlier = node->ports->pdata[i];
        if (earlier->card == port->card && earlier->role == port->role)
            return false;
    }
    return true;
}

static LrTallyKey get_group(const LrInventoryPort *port)
{
    return (LrTallyKey){lr_port_get_model(port), port->link_layer};
}

static bool is_same_group(const LrInventoryPort *a, const LrInventoryPort *b)
{
    return a->link_layer == b->link_layer && lr_port_get_model(a) == lr_port_get_model(b);
}

// A port of the model with the most bandwidth in `node` when its cards are up; or null.
static const LrInventoryPort *find_compute_model(const LrNodeInventory *node, const LrTally *rates)
{
    const LrInventoryPort *best = nullptr;
    gint64 best_total = 0;
    LR_FOREACH (LrInventoryPort, port, node->ports) {
        if (port->role == LR_PORT_VIRTUAL || (best && is_same_group(best, port)))
            continue;
        LrMode rate = lr_tally_get_mode(rates, get_group(port));
        gint64 total = 0;
        LR_FOREACH (LrInventoryPort, other, node->ports)
            if (other->role != LR_PORT_VIRTUAL && is_same_group(port, other) &&
                lr_port_is_first_on_card(node, other_index))
                total += rate.total ? rate.value : DEFAULT_RATE_GBIT;
        bool wins_tie = total == best_total && g_strcmp0(port->link_layer, "InfiniBand") == 0;
        if (!best || total > best_total || wins_tie) {
            best = port;
            best_total = total;
        }
    }
    return best;
}

static guint count_compute_cards(const LrNodeInventory *node)
{
    guint count = 0;
    LR_FOREACH (LrInventoryPort, port, node->ports)
        if (port->role == LR_PORT_COMPUTE && lr_port_is_first_on_card(node, port_index))
            count++;
    return count;
}

static bool is_same_chip(const LrInventoryPort *a, const LrInventoryPort *b)
{
    if (a->link_layer != b->link_layer)
        return false;
    return a->pci && b->pci ? a->pci->device_id == b->pci->device_id
                            : a->chip && a->chip == b->chip;
}

// A replacement card may be another board with the same chip, as storage NICs often are too.
static void promote_replacement_cards(const LrNodeInventory *node, const LrInventoryPort *model)
{
    guint count = count_compute_cards(node);
    guint candidate_count = 0;
    LR_FOREACH (LrInventoryPort, port, node->ports)
        if (port->role == LR_PORT_AUXILIARY && is_same_chip(port, model) &&
            lr_port_is_first_on_card(node, port_index))
            candidate_count++;
    // Compute NICs come in powers of two, and GPUs have at most one each.
    guint total = count + candidate_count;
    if (__builtin_popcount(total) != 1 || (node->gpus->len && total > node->gpus->len))
        return;
    LR_FOREACH (LrInventoryPort, port, node->ports)
        if (port->role == LR_PORT_AUXILIARY && is_same_chip(port, model))
            port->role = LR_PORT_COMPUTE;
}

// The number of bridges from `a` up to the first one that is also above `b`, else a DISTANCE.
static int compute_distance(const LrPciDevice *a, const LrPciDevice *b)
{
    int distance = 0;
    for (const LrPciDevice *above_a = a->parent; above_a && a->root == b->root;
         above_a = above_a->parent, distance++)
        for (const LrPciDevice *above_b = b->parent; above_b; above_b = above_b->parent)
            if (above_a == above_b)
                return distance;
    if (a->root == b->root)
        return DISTANCE_SAME_ROOT;
    return a->numa_node == b->numa_node ? DISTANCE_SAME_NUMA_NODE : DISTANCE_REMOTE;
}

static bool shares_switch_with_gpu(const LrNodeInventory *node, const LrInventoryPort *port)
{
    LR_FOREACH (LrInventoryGpu, gpu, node->gpus)
        if (port->pci && gpu->pci && compute_distance(port->pci, gpu->pci) < DISTANCE_SAME_ROOT)
            return true;
    return false;
}

// Where one model serves both purposes, the cards far from every GPU are for storage.
static void demote_distant_cards(const LrNodeInventory *node)
{
    if (count_compute_cards(node) <= node->gpus->len)
        return;
    guint near_count = 0;
    LR_FOREACH (LrInventoryPort, port, node->ports)
        if (port->role == LR_PORT_COMPUTE && shares_switch_with_gpu(node, port))
            near_count++;
    LR_FOREACH (LrInventoryPort, port, node->ports)
        if (near_count && port->role == LR_PORT_COMPUTE && !shares_switch_with_gpu(node, port))
            port->role = LR_PORT_AUXILIARY;
}

// Of equally near GPUs, each port gets the one with the fewest ports so far.
static void assign_gpus(const LrNodeInventory *node)
{
    g_autofree guint *port_counts = g_new0(guint, node->gpus->len);
    LR_FOREACH (LrInventoryPort, port, node->ports) {
        if (port->role != LR_PORT_COMPUTE || !port->pci)
            continue;
        int min_distance = INT_MAX;
        LR_FOREACH (LrInventoryGpu, gpu, node->gpus) {
            int distance = gpu->pci ? compute_distance(port->pci, gpu->pci) : INT_MAX;
            if (distance < min_distance ||
                (port->gpu && distance == min_distance &&
                 port_counts[gpu->index] < port_counts[port->gpu->index])) {
                min_distance = distance;
                port->gpu = gpu;
            }
        }
        if (port->gpu && port->is_active)
            port_counts[port->gpu->index]++;
    }
}

// In a pod or a test machine, virtual ports are the only ones, and carry the traffic.
static void mark_virtual_ports(const LrNodeInventory *node)
{
    bool has_physical_port = false;
    LR_FOREACH (LrInventoryPort, port, node->ports)
        has_physical_port |= !port->is_virtual;
    LR_FOREACH (LrInventoryPort, port, node->ports)
        port->role = port->is_virtual && has_physical_port ? LR_PORT_VIRTUAL : LR_PORT_AUXILIARY;
}

// A node that has lost all its compute NICs must not have its management NIC take their place.
static void demote_minority_roles(const GPtrArray *nodes)
{
    g_autoptr(LrTally) roles = lr_tally_new();
    LR_FOREACH (LrNodeInventory, node, nodes) {
        LR_FOREACH (LrInventoryPort, port, node->ports) {
            LrTallyKey key = {lr_port_get_model(port), port->card};
            if (port->role != LR_PORT_VIRTUAL)
                lr_tally_add(roles, key, port->role == LR_PORT_AUXILIARY);
        }
    }
    LR_FOREACH (LrNodeInventory, node, nodes) {
        LR_FOREACH (LrInventoryPort, port, node->ports) {
            LrTallyKey key = {lr_port_get_model(port), port->card};
            if (port->role == LR_PORT_COMPUTE && lr_tally_get_mode(roles, key).value)
                port->role = LR_PORT_AUXILIARY;
        }
    }
}

void lr_ports_assign_roles(const GPtrArray *nodes)
{
    g_autoptr(LrTally) rates = lr_tally_new();
    LR_FOREACH (LrNodeInventory, node, nodes) {
        mark_virtual_ports(node);
        LR_FOREACH (LrInventoryPort, port, node->ports)
            if (port->is_active && port->role != LR_PORT_VIRTUAL && !isnan(port->rate_gbit))
                lr_tally_add(rates, get_group(port), (gint64)port->rate_gbit);
    }
    LR_FOREACH (LrNodeInventory, node, nodes) {
        const LrInventoryPort *model = find_compute_model(node, rates);
        if (!model)
            continue;
        LR_FOREACH (LrInventoryPort, port, node->ports)
            if (port->role != LR_PORT_VIRTUAL && is_same_group(port, model))
                port->role = LR_PORT_COMPUTE;
        promote_replacement_cards(node, model);
        demote_distant_cards(node);
    }
    demote_minority_roles(nodes);
    LR_FOREACH (LrNodeInventory, node, nodes)
        assign_gpus(node);
}
