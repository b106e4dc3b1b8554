// What changed on a node between two snapshots: counters, port states, GPUs and the kernel log.
#include "inventory/checks/checks.h"

#include <math.h>

// Fewer simultaneous flaps than this are attributed to the nodes, whatever the size of the fleet.
constexpr guint MIN_FABRIC_FLAP_COUNT = 3;
// Corrected errors occur on healthy hardware. Fewer in one stage are only recorded.
constexpr guint64 MIN_CORRECTED_ERROR_COUNT = 100;

typedef struct {
    LrNodeInventory *node;
    const char *stage;
    LrSharedFindings *shared;
} Interval;

typedef struct {
    LrComponentKind kind;
    const char *name;
    bool carries_tests; // else its errors are warnings
} Component;

static Component get_port_component(const LrInventoryPort *port)
{
    return (Component){LR_COMPONENT_NIC, port->name, port->role == LR_PORT_COMPUTE};
}

static bool is_at_or_below(const LrPciDevice *device, const char *address)
{
    for (; device; device = device->parent)
        if (device->address == address)
            return true;
    return false;
}

// A bridge counts the errors of the link below it, so one with a single device stands for that.
static Component find_pci_component(const LrNodeInventory *node, const char *address)
{
    Component found = {LR_COMPONENT_NODE, address, false};
    guint count = 0;
    bool carries_tests = false;
    const char *card = nullptr;
    LR_FOREACH (LrInventoryGpu, gpu, node->gpus) {
        if (gpu->address == address || is_at_or_below(gpu->pci, address)) {
            found = (Component){LR_COMPONENT_GPU, gpu->name, true};
            carries_tests = true;
            count++;
        }
    }
    LR_FOREACH (LrInventoryPort, port, node->ports) {
        if (port->card != card && is_at_or_below(port->pci, address)) {
            found = get_port_component(port);
            carries_tests |= found.carries_tests;
            card = port->card;
            count++;
        }
    }
    return count == 1 ? found : (Component){LR_COMPONENT_NODE, address, carries_tests};
}

// Without RDMA, the tests are taken to use the fastest interface.
static bool is_main_netdev(const LrNodeInventory *node, const LrInventoryNetdev *netdev)
{
    g_autoptr(GPtrArray) rails = lr_node_inventory_list_rails(node);
    LR_FOREACH (LrInventoryNetdev, other, node->netdevs)
        if (other->speed_mbit > netdev->speed_mbit)
            return false;
    return !rails->len && g_strcmp0(netdev->state, "up") == 0;
}

static Component find_component(const LrNodeInventory *node, const char *owner)
{
    LR_FOREACH (LrInventoryPort, port, node->ports)
        if (port->name == owner || (port->netdev == owner && port->role != LR_PORT_VIRTUAL))
            return get_port_component(port);
    LR_FOREACH (LrInventoryNetdev, netdev, node->netdevs)
        if (netdev->name == owner)
            return (Component){LR_COMPONENT_NIC, owner, is_main_netdev(node, netdev)};
    return find_pci_component(node, owner);
}

// One event moves several counters, such as link_downed and carrier_changes.
static bool has_defect(const Interval *interval, const char *component, const LrFindingType *type)
{
    LR_FOREACH_VALUE (const LrDefect, defect, interval->node->defects)
        if (defect->stage == interval->stage && defect->component == component &&
            lr_finding_is(defect->finding, type))
            return true;
    return false;
}

static void add_defect(const Interval *interval, Component component, const LrFindingType *type,
                       const LrValue *values)
{
    if (has_defect(interval, component.name, type))
        return;
    LrFinding *finding =
        lr_node_add_defect(interval->node, component.kind, component.name, type, values);
    if (!component.carries_tests)
        finding->severity = LR_SEVERITY_WARNING;
}

static const LrFindingType *get_defect_type(const LrCounterDelta *delta)
{
    switch (delta->type->class) {
    case LR_COUNTER_LINK_FLAP:
        return LR_FINDING(link_flap);
    case LR_COUNTER_UNCORRECTABLE:
        return LR_FINDING(uncorrectable_errors);
    case LR_COUNTER_PHYSICAL:
        return LR_FINDING(link_errors);
    case LR_COUNTER_CORRECTED:
        return delta->increase >= MIN_CORRECTED_ERROR_COUNT ? LR_FINDING(corrected_errors)
                                                            : nullptr;
    default:
        return nullptr;
    }
}

// A port that was down before has not flapped by coming up.
static bool was_down(const LrNodeInventory *before, Component component)
{
    const LrInventoryPort *port = lr_node_inventory_find_port(before, component.name);
    return port && !port->is_active;
}

static void report_delta(const Interval *interval, const LrNodeInventory *before,
                         LrCounterDelta delta, const char *owner)
{
    LrNodeInventory *node = interval->node;
    Component component = find_component(node, owner);
    LrCounterClass class = delta.type->class;
    if (delta.precision == LR_DELTA_UNKNOWN) {
        if (class >= LR_COUNTER_LINK_FLAP && component.carries_tests)
            lr_shared_findings_add(interval->shared, node, LR_FINDING(counter_saturated),
                                   LR_VALUES(LR_TEXT("counter", delta.type->name),
                                             LR_TEXT("device", component.name),
                                             LR_INTEGER("value", delta.after)));
        return;
    }
    delta.component = component.name;
    delta.stage = interval->stage;
    g_array_append_val(node->deltas, delta);
    if (class == LR_COUNTER_LINK_FLAP && was_down(before, component))
        component.carries_tests = false;
    const LrFindingType *type = get_defect_type(&delta);
    if (type)
        add_defect(
            interval, component, type,
            LR_VALUES(LR_TEXT("counter", delta.type->name),
                      LR_INTEGER("increase", MIN(delta.increase, G_MAXINT64)),
                      LR_TEXT("bound", delta.precision == LR_DELTA_EXACT ? nullptr : "at least"),
                      LR_TEXT("stage", interval->stage)));
    else if (class <= LR_COUNTER_RETRANSMISSION && component.carries_tests)
        lr_shared_findings_add(interval->shared, node, LR_FINDING(congestion_counted),
                               LR_VALUES(LR_TEXT("counter", delta.type->name),
                                         LR_TEXT("class", lr_counter_class_get_name(class)),
                                         LR_TEXT("stage", interval->stage)));
}

static void compare_counters(const Interval *interval, const LrNodeInventory *before,
                             const LrNodeInventory *after)
{
    // Both snapshots list their counters in one order, so each search starts at the last match.
    guint count = before->counters->len, next = 0;
    LR_FOREACH_VALUE (const LrCounter, counter, after->counters) {
        for (guint step = 0; step < count; step++) {
            const LrCounter *old =
                &g_array_index(before->counters, LrCounter, (next + step) % count);
            if (old->type != counter->type || old->owner != counter->owner)
                continue;
            next += step + 1;
            LrCounterDelta delta = lr_counter_compute_delta(old->type, old->value, counter->value);
            if (delta.increase || delta.precision == LR_DELTA_UNKNOWN)
                report_delta(interval, before, delta, counter->owner);
            break;
        }
    }
}

static void compare_ports(const Interval *interval, const LrNodeInventory *before,
                          const LrNodeInventory *after)
{
    LR_FOREACH (LrInventoryPort, port, interval->node->ports) {
        const LrInventoryPort *old = lr_node_inventory_find_port(before, port->name);
        const LrInventoryPort *new = lr_node_inventory_find_port(after, port->name);
        // Each pod may be given other virtual functions.
        if ((port->is_virtual && !new) || port->role == LR_PORT_VIRTUAL || !old ||
            !old->is_active || (new && new->is_active))
            continue;
        add_defect(interval, get_port_component(port), LR_FINDING(link_lost),
                   LR_VALUES(LR_TEXT("state", new && new->state ? new->state : "missing"),
                             LR_TEXT("stage", interval->stage)));
    }
}

static void compare_gpus(const Interval *interval, const LrNodeInventory *before,
                         const LrNodeInventory *after)
{
    const LrValue *stage = LR_VALUES(LR_TEXT("stage", interval->stage));
    if (lr_tool_has_timed_out(lr_node_find_tool(after, LR_TOOL_NVIDIA_SMI))) {
        if (!lr_tool_has_timed_out(lr_node_find_tool(before, LR_TOOL_NVIDIA_SMI)))
            lr_node_add_defect(interval->node, LR_COMPONENT_NODE, nullptr,
                               LR_FINDING(gpu_tool_timed_out), stage);
        return;
    }
    // Each pod may be given other GPUs, but as many.
    bool has_fewer_gpus = lr_node_count_visible_gpus(after) < lr_node_count_visible_gpus(before);
    LR_FOREACH (LrInventoryGpu, gpu, interval->node->gpus) {
        const LrInventoryGpu *old = lr_node_inventory_find_gpu(before, gpu->address);
        const LrInventoryGpu *new = lr_node_inventory_find_gpu(after, gpu->address);
        const Component component = {LR_COMPONENT_GPU, gpu->name, true};
        bool is_gone = !new || !new->is_visible;
        if (!old || !old->is_visible || (is_gone && !has_fewer_gpus))
            continue;
        if (is_gone)
            add_defect(interval, component, LR_FINDING(gpu_lost), stage);
        else if (new->active_link_count >= 0 && new->active_link_count < old->active_link_count)
            add_defect(interval, component, LR_FINDING(link_lost),
                       LR_VALUES(LR_TEXT("state", "inactive"), stage[0]));
        else if (new->has_remap_failure && !old->has_remap_failure)
            add_defect(interval, component, LR_FINDING(gpu_remap_failed), stage);
    }
}

// The kernel log is a ring, so new entries are identified by their time; without times, by their
// number.
static guint find_first_new_xid(const GArray *before, const GArray *after)
{
    double last_seconds = before->len ? g_array_index(before, LrXid, before->len - 1).seconds : 0;
    if (isnan(last_seconds))
        return before->len;
    guint first = 0;
    while (first < after->len && g_array_index(after, LrXid, first).seconds <= last_seconds)
        first++;
    return first;
}

void lr_check_counters(LrNodeInventory *node, const LrNodeInventory *before,
                       const LrNodeInventory *after, const char *stage, LrSharedFindings *shared)
{
    const Interval interval = {node, stage, shared};
    if (lr_is_readable(before->boot_id) && lr_is_readable(after->boot_id) &&
        before->boot_id != after->boot_id) {
        lr_node_add_defect(node, LR_COMPONENT_NODE, nullptr, LR_FINDING(node_rebooted),
                           LR_VALUES(LR_TEXT("stage", stage)));
        return;
    }
    compare_counters(&interval, before, after);
    compare_ports(&interval, before, after);
    compare_gpus(&interval, before, after);
    const LrToolResult *kernel_log = lr_node_find_tool(before, "dmesg.txt");
    if (kernel_log && kernel_log->status == 0)
        lr_check_xids(node, after, find_first_new_xid(before->xids, after->xids), stage);
}

static bool is_port_flap(const LrDefect *defect, const char *stage)
{
    return defect->stage == stage && defect->component_kind == LR_COMPONENT_NIC &&
           defect->finding->severity == LR_SEVERITY_FAILURE &&
           (lr_finding_is(defect->finding, LR_FINDING(link_flap)) ||
            lr_finding_is(defect->finding, LR_FINDING(link_lost)));
}

void lr_check_fabric_flaps(LrInventory *inventory)
{
    LR_FOREACH (LrSnapshot, snapshot, inventory->snapshots) {
        g_autoptr(GPtrArray) flaps = g_ptr_array_new();
        guint node_count = 0, total = g_hash_table_size(snapshot->logs);
        LR_FOREACH (LrNodeInventory, node, inventory->nodes) {
            guint earlier_count = flaps->len;
            LR_FOREACH_VALUE (const LrDefect, defect, node->defects)
                if (snapshot->stage && is_port_flap(defect, snapshot->stage))
                    g_ptr_array_add(flaps, defect->finding);
            if (flaps->len > earlier_count)
                node_count++;
        }
        if (node_count < MIN_FABRIC_FLAP_COUNT || 2 * node_count <= total)
            continue;
        LR_FOREACH (LrFinding, finding, flaps)
            finding->severity = LR_SEVERITY_INCONCLUSIVE;
        lr_findings_add(inventory->findings, LR_FINDING(fabric_flap),
                        LR_VALUES(LR_INTEGER("count", node_count), LR_INTEGER("total", total),
                                  LR_TEXT("stage", snapshot->stage)));
    }
}
