#include "isolation/inventory/fault_cause.h"

#include "model/findings/inventory.h"

// Whether `component` of `node` can explain `fault`. Null, the node itself, explains any.
static bool is_relevant(const LrFault *fault, const LrNodeInventory *node, const char *component)
{
    if (fault->component != LR_COMPONENT_NIC || !component)
        return true;
    // The fault's name is "NODE RAIL", where a rail may be "mlx5_3", "mlx5_3:1" or a netdev.
    const char *rail = strrchr(fault->name, ' ');
    LR_FOREACH (LrInventoryPort, port, node->ports) {
        g_autofree char *full_name = g_strdup_printf("%s:%d", port->device, port->number);
        if (rail && g_strv_contains(LR_STRV(port->name, full_name, port->netdev), rail + 1))
            return component == port->name || (port->gpu && component == port->gpu->name);
    }
    return false;
}

// The cause names the node and the component where the fault's own name does not.
static void set_cause(LrFault *fault, const LrNodeInventory *node, const char *component,
                      const LrFinding *finding)
{
    g_autofree char *name = g_strjoin(" ", node->name, component, nullptr);
    const char *subject = !lr_component_is_within_node(fault->component) ? name
                          : g_str_equal(name, fault->name)               ? nullptr
                                                                         : component;
    g_free(fault->cause);
    g_free(fault->action);
    fault->cause =
        subject ? g_strconcat(subject, ": ", finding->cause, nullptr) : g_strdup(finding->cause);
    fault->action = g_strdup(finding->action);
}

static bool explain_by_defect(LrFault *fault, const LrNodeInventory *node, LrSeverity severity)
{
    LR_FOREACH_VALUE (const LrDefect, defect, node->defects) {
        if (defect->finding->severity == severity && is_relevant(fault, node, defect->component)) {
            set_cause(fault, node, defect->component, defect->finding);
            return true;
        }
    }
    return false;
}

static void explain_by_difference(LrFault *fault, const LrNodeInventory *node)
{
    LR_FOREACH_VALUE (const LrSetting, setting, node->differences) {
        if (fault->cause || !is_relevant(fault, node, setting->component))
            continue;
        g_autoptr(LrFinding) finding = lr_finding_new(
            LR_FINDING(drift_suspected),
            LR_VALUES(LR_TEXT("host", node->name), LR_TEXT("setting", setting->name),
                      LR_TEXT("measured", setting->value),
                      LR_TEXT("expected",
                              lr_hardware_class_find_setting(node->hardware_class, setting))));
        set_cause(fault, node, setting->component, finding);
    }
}

// Healthy links count congestion too, so it explains only faults that lie between nodes.
static void explain_by_congestion(LrFault *fault, const LrNodeInventory *node)
{
    const LrCounterDelta *largest = nullptr;
    LR_FOREACH_VALUE (const LrCounterDelta, delta, node->deltas)
        if (delta->type->class <= LR_COUNTER_RETRANSMISSION &&
            (!largest || delta->increase > largest->increase))
            largest = delta;
    if (!largest)
        return;
    g_autoptr(LrFinding) finding = lr_finding_new(
        LR_FINDING(congestion_suspected),
        LR_VALUES(LR_TEXT("host", node->name), LR_TEXT("counter", largest->type->name),
                  LR_TEXT("class", lr_counter_class_get_name(largest->type->class)),
                  LR_TEXT("stage", largest->stage),
                  LR_INTEGER("increase", MIN(largest->increase, G_MAXINT64))));
    set_cause(fault, node, largest->component, finding);
}

void lr_fault_explain(LrFault *fault, const LrInventory *inventory)
{
    bool is_within_node = lr_component_is_within_node(fault->component);
    for (guint i = 0; i < fault->nodes->len && fault->component != LR_COMPONENT_SETUP; i++) {
        const LrNodeInventory *node = lr_inventory_find_node(inventory, fault->nodes->pdata[i]);
        if (!node || (is_within_node && explain_by_defect(fault, node, LR_SEVERITY_FAILURE)) ||
            fault->cause)
            continue;
        bool is_near = is_within_node || fault->component == LR_COMPONENT_LINK;
        if (is_near && explain_by_defect(fault, node, LR_SEVERITY_WARNING))
            continue;
        if (is_within_node)
            explain_by_difference(fault, node);
        else
            explain_by_congestion(fault, node);
    }
    // What all nodes have in common explains what slows them all.
    LR_FOREACH (LrFinding, finding, inventory->findings) {
        bool is_setup = lr_finding_is(finding, LR_FINDING(acs_enabled)) ||
                        lr_finding_is(finding, LR_FINDING(iommu_translating)) ||
                        lr_finding_is(finding, LR_FINDING(memlock_limited));
        if (fault->component == LR_COMPONENT_SETUP && !fault->cause && is_setup) {
            g_free(fault->action);
            fault->cause = g_strdup(finding->cause);
            fault->action = g_strdup(finding->action);
        }
    }
}
