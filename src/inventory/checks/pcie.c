// PCIe links between the root complex and each GPU and compute NIC. Other devices are often
// downgraded by design.
#include "inventory/checks/checks.h"

typedef enum {
    WIDTH,
    GENERATION,
    PROPERTY_COUNT
} Property;

// The properties in the tallies. A link's siblings are those at the same depth of like devices.
constexpr int MAX_DEPTH = 4;
static const char peer_properties[PROPERTY_COUNT], sibling_properties[PROPERTY_COUNT][MAX_DEPTH][2];

typedef struct {
    const char *address; // of the lower end
    LrComponentKind kind;
    const char *component;
    int depth; // 0 for the device's own link
    int values[PROPERTY_COUNT], capabilities[PROPERTY_COUNT];
    bool is_capability_certain; // both ends are known, and not emulated
} Link;

static Link make_link(const LrNodeInventory *node, const LrPciDevice *device)
{
    LrPcieLink link = device->parent ? lr_pci_device_get_link(device) : device->link;
    return (Link){
        .address = device->address,
        .values = {link.width, link.generation},
        .capabilities = {link.max_width, link.max_generation},
        .is_capability_certain = device->parent && !node->is_virtual_machine,
    };
}

static bool has_link(const GArray *links, const char *address)
{
    LR_FOREACH_VALUE (const Link, link, links)
        if (link->address == address)
            return true;
    return false;
}

// The links from `device` up, from depth `depth` on. Each switch adds two bridges and one link.
static void add_path(GArray *links, const LrNodeInventory *node, const LrPciDevice *device,
                     Link owner)
{
    for (; device && owner.depth < MAX_DEPTH && !has_link(links, device->address); owner.depth++) {
        if (owner.depth && !device->parent)
            return;
        Link link = make_link(node, device);
        link.kind = owner.kind;
        link.component = owner.component;
        link.depth = owner.depth;
        // An idle GPU lowers the speed of its own link, and AMD's that of their internal bridges.
        if (link.kind == LR_COMPONENT_GPU)
            link.values[GENERATION] = link.capabilities[GENERATION];
        g_array_append_val(links, link);
        device = device->parent ? device->parent->parent : nullptr;
    }
}

static void add_gpu_path(GArray *links, const LrNodeInventory *node, const LrInventoryGpu *gpu)
{
    // nvidia-smi reads the link from the GPU itself, which also works in a virtual machine.
    LrPciDevice device = gpu->pci ? *gpu->pci : (LrPciDevice){.address = gpu->address};
    int sysfs_width = device.link.width;
    device.link = gpu->pcie;
    if (node->is_virtual_machine)
        device.parent = nullptr;
    else if (sysfs_width > 0)
        device.link.width = MIN(sysfs_width, gpu->pcie.width);
    add_path(links, node, &device, (Link){.kind = LR_COMPONENT_GPU, .component = gpu->name});
}

static GArray *list_links(const LrNodeInventory *node)
{
    GArray *links = g_array_new(false, false, sizeof(Link));
    // NICs first, so that the speed of a link that they share with a GPU is checked.
    g_autoptr(GPtrArray) rails = lr_node_inventory_list_rails(node);
    LR_FOREACH (LrInventoryPort, port, rails)
        add_path(links, node, port->pci, (Link){.kind = LR_COMPONENT_NIC, .component = port->name});
    LR_FOREACH (LrInventoryGpu, gpu, node->gpus)
        add_gpu_path(links, node, gpu);
    return links;
}

static LrTallyKey get_peer_key(const Link *link, Property property)
{
    return (LrTallyKey){&peer_properties[property], link->address};
}

static LrTallyKey get_sibling_key(const Link *link, Property property)
{
    return (LrTallyKey){&sibling_properties[property][link->depth][link->kind == LR_COMPONENT_GPU],
                        nullptr};
}

static void tally_links(LrTally *tally, const GArray *links,
                        LrTallyKey (*get_key)(const Link *, Property))
{
    LR_FOREACH_VALUE (const Link, link, links)
        for (Property property = 0; property < PROPERTY_COUNT; property++)
            if (link->values[property] > 0)
                lr_tally_add(tally, get_key(link, property), link->values[property]);
}

static void add_link_defect(LrNodeInventory *node, const Link *link, Property property,
                            gint64 expected, const char *reference)
{
    lr_node_add_defect(node, link->kind, link->component,
                       property == WIDTH ? LR_FINDING(pcie_width_low) : LR_FINDING(pcie_speed_low),
                       LR_VALUES(LR_TEXT("bridge", link->depth ? link->address : nullptr),
                                 LR_INTEGER("measured", link->values[property]),
                                 LR_INTEGER("expected", expected),
                                 LR_TEXT("reference", reference)));
}

static void check_link(const LrCheckContext *context, LrNodeInventory *node, const Link *link,
                       Property property, LrMode peers, LrMode siblings)
{
    int value = link->values[property], capability = link->capabilities[property];
    if (value < peers.value) {
        add_link_defect(node, link, property, peers.value, "peers");
        return;
    }
    if (value >= capability)
        return;
    // The same shortfall in the same slot of three nodes is taken for their design.
    if (value < siblings.value && peers.count < 3)
        add_link_defect(node, link, property, siblings.value, "peers");
    else if (link->is_capability_certain && peers.total == 1 && siblings.total == 1)
        add_link_defect(node, link, property, capability, "capable of");
    else if (!node->is_virtual_machine)
        lr_shared_findings_add(
            context->shared, node, LR_FINDING(pcie_below_capability),
            LR_VALUES(LR_TEXT("component", link->kind == LR_COMPONENT_GPU ? "GPU" : "NIC"),
                      LR_TEXT("property", property == WIDTH ? "width" : "generation"),
                      LR_INTEGER("measured", value), LR_INTEGER("expected", capability)));
}

// Under load, a GPU's link runs at full speed. The state may change between the two readings.
static void check_busy_gpu(LrNodeInventory *node, const LrInventoryGpu *gpu)
{
    if (g_strcmp0(gpu->performance_state, "P0") != 0 || gpu->pcie.generation < 1 ||
        gpu->pcie.generation >= gpu->pcie.max_generation)
        return;
    LrFinding *finding =
        lr_node_add_defect(node, LR_COMPONENT_GPU, gpu->name, LR_FINDING(pcie_speed_low),
                           LR_VALUES(LR_INTEGER("measured", gpu->pcie.generation),
                                     LR_INTEGER("expected", gpu->pcie.max_generation),
                                     LR_TEXT("reference", "capable of")));
    finding->severity = LR_SEVERITY_WARNING;
}

void lr_check_pcie_links(const LrCheckContext *context)
{
    g_autoptr(LrTally) peers = lr_tally_new();
    LR_FOREACH (LrNodeInventory, node, context->class->nodes) {
        g_autoptr(GArray) links = list_links(node);
        tally_links(peers, links, get_peer_key);
    }
    LR_FOREACH (LrNodeInventory, node, context->class->nodes) {
        g_autoptr(GArray) links = list_links(node);
        g_autoptr(LrTally) siblings = lr_tally_new();
        tally_links(siblings, links, get_sibling_key);
        LR_FOREACH_VALUE (const Link, link, links)
            for (Property property = 0; property < PROPERTY_COUNT; property++)
                if (link->values[property] > 0)
                    check_link(context, node, link, property,
                               lr_tally_get_mode(peers, get_peer_key(link, property)),
                               lr_tally_get_mode(siblings, get_sibling_key(link, property)));
        LR_FOREACH (LrInventoryGpu, gpu, node->gpus)
            check_busy_gpu(node, gpu);
    }
}
