// Compares the user's `hardware` with what each node has.
#include "inventory/checks/checks.h"
#include "model/gpu_spec.h"
#include "util/format.h"

#include <math.h>

// A stated rate may be a little below the link's, as a measured one is. This far below, a node at
// the next lower link rate would meet its targets.
constexpr double MAX_RATE_RATIO = 1.5;

static void add_shortfall(LrNodeInventory *node, const char *component, const char *key,
                          double measured, double expected)
{
    lr_node_add_defect(node, component ? LR_COMPONENT_NIC : LR_COMPONENT_NODE, component,
                       LR_FINDING(hardware_below_stated),
                       LR_VALUES(LR_TEXT("key", key), LR_INTEGER("measured", measured),
                                 LR_INTEGER("expected", expected)));
}

// Other hardware than stated is not a defect, but its targets would be wrong.
static void add_contradiction(const LrCheckContext *context, LrNodeInventory *node, const char *key,
                              const char *found, const char *stated)
{
    lr_node_add_defect(
        node, LR_COMPONENT_NODE, nullptr, LR_FINDING(hardware_differs),
        LR_VALUES(LR_TEXT("key", key), LR_TEXT("found", found), LR_TEXT("stated", stated)));
    lr_shared_findings_add(context->shared, node, LR_FINDING(hardware_contradicted),
                           LR_VALUES(LR_TEXT("key", key), LR_TEXT("stated", stated)));
}

// Where tests follow, they hold the node to the stated hardware's targets.
static void add_unconfirmed(const LrCheckContext *context, LrNodeInventory *node, const char *key)
{
    if (context->is_only_check)
        lr_node_add_defect(node, LR_COMPONENT_NODE, nullptr, LR_FINDING(hardware_unconfirmed),
                           LR_VALUES(LR_TEXT("key", key)));
}

static void check_count(const LrCheckContext *context, LrNodeInventory *node, const char *key,
                        guint count)
{
    double stated = json_number_value(json_object_get(context->stated_hardware, key));
    if (count < stated)
        add_shortfall(node, nullptr, key, count, stated);
    else if (stated > 0 && count > stated)
        lr_shared_findings_add(context->shared, node, LR_FINDING(hardware_above_stated),
                               LR_VALUES(LR_TEXT("key", key), LR_INTEGER("measured", count),
                                         LR_INTEGER("expected", stated)));
}

static void check_gpu_model(const LrCheckContext *context, LrNodeInventory *node)
{
    const char *stated = json_string_value(json_object_get(context->stated_hardware, "gpu"));
    const LrGpuSpec *spec = lr_gpu_spec_find(stated);
    if (!spec)
        return;
    const char *model =
        node->gpus->len ? ((LrInventoryGpu *)node->gpus->pdata[0])->model : "absent";
    if (!lr_is_readable(model))
        add_unconfirmed(context, node, "gpu");
    else if (lr_gpu_spec_find(model) != spec)
        add_contradiction(context, node, "gpu", model, stated);
}

// Without RDMA ports, `nics` may mean Ethernet interfaces. One may also be a pod's virtual
// interface.
static void check_plain_nics(const LrCheckContext *context, LrNodeInventory *node)
{
    double stated = json_number_value(json_object_get(context->stated_hardware, "nics"));
    guint count = 0;
    LR_FOREACH (LrInventoryNetdev, netdev, node->netdevs)
        if (g_strcmp0(netdev->state, "up") == 0)
            count++;
    if (stated > MAX(count, 1) && (node->gpus->len || context->is_only_check))
        add_shortfall(node, nullptr, "nics", count, stated);
}

// Without an active RDMA port, `nic_gbps` is the rate of the fastest Ethernet interface.
static void check_plain_rate(const LrCheckContext *context, LrNodeInventory *node)
{
    double stated = json_number_value(json_object_get(context->stated_hardware, "nic_gbps"));
    g_autoptr(GPtrArray) rails = lr_node_inventory_list_rails(node);
    if (stated <= 0 || rails->len || !context->is_only_check ||
        lr_node_inventory_has_defect(node, LR_SEVERITY_FAILURE))
        return;
    double max_rate = 0;
    LR_FOREACH (LrInventoryNetdev, netdev, node->netdevs)
        if (g_strcmp0(netdev->state, "up") == 0)
            max_rate = fmax(max_rate, netdev->speed_mbit / 1000.0);
    // A hypervisor reports an emulated speed.
    if (max_rate == 0 || (max_rate < stated && node->is_virtual_machine))
        add_unconfirmed(context, node, "nic_gbps");
    else if (max_rate < stated)
        add_shortfall(node, nullptr, "nic_gbps", max_rate, stated);
}

static void check_nics(const LrCheckContext *context, LrNodeInventory *node)
{
    if (json_is_false(json_object_get(context->stated_hardware, "rdma")))
        return;
    if (!node->ports->len) {
        check_plain_nics(context, node);
        return;
    }
    g_autoptr(GPtrArray) rails = lr_node_inventory_list_rails(node);
    check_count(context, node, "nics", rails->len);
    double stated = json_number_value(json_object_get(context->stated_hardware, "nic_gbps"));
    double min_rate = NAN;
    bool lacks_rate = false;
    LR_FOREACH (LrInventoryPort, port, rails) {
        lacks_rate |= isnan(port->rate_gbit);
        min_rate = fmin(min_rate, lr_port_compute_usable_rate(node, port));
        if (port->rate_gbit < stated)
            add_shortfall(node, port->name, "nic_gbps", port->rate_gbit, stated);
    }
    if (stated > 0 && lacks_rate)
        add_unconfirmed(context, node, "nic_gbps");
    if (stated > 0 && min_rate >= MAX_RATE_RATIO * stated) {
        g_autofree char *found = g_strdup_printf("%g", min_rate);
        g_autofree char *stated_text = g_strdup_printf("%g", stated);
        add_contradiction(context, node, "nic_gbps", found, stated_text);
    }
}

void lr_check_stated_hardware(const LrCheckContext *context)
{
    LR_FOREACH (LrNodeInventory, node, context->class->nodes) {
        check_gpu_model(context, node);
        check_count(context, node, "gpus_per_node", node->gpus->len);
        check_nics(context, node);
        check_plain_rate(context, node);
    }
}
