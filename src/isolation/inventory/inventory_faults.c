#include "isolation/inventory/inventory_faults.h"

#include "isolation/inventory/fault_cause.h"
#include "isolation/inventory/stage_coverage.h"
#include "model/findings/inventory.h"
#include "model/inventory/targets.h"

// Where no node runs the collector, the tests of other stages can still decide.
static bool is_unavailable(const LrInventory *inventory)
{
    bool is_required = inventory->validation && inventory->validation->requires_inventory;
    return !inventory->classes->len && !is_required && !lr_inventory_is_last_stage(inventory);
}

static LrNodeVerdict get_initial_verdict(const LrInventory *inventory, const char *name)
{
    if (inventory && is_unavailable(inventory))
        return LR_NODE_PASSED;
    const LrNodeInventory *node = lr_inventory_find_node(inventory, name);
    if (node && lr_node_inventory_has_defect(node, LR_SEVERITY_FAILURE))
        return LR_NODE_FAILED;
    if (!node || lr_node_inventory_has_defect(node, LR_SEVERITY_INCONCLUSIVE))
        return LR_NODE_UNDECIDED;
    return LR_NODE_PASSED;
}

GPtrArray *lr_inventory_stage_evaluate(const LrStageInput *input)
{
    const LrInventory *inventory = lr_report_find_inventory(input->report, input->validation);
    LR_FOREACH (char, name, input->nodes) {
        LrNode *node = lr_fleet_get_or_add_node(input->report->fleet, name);
        lr_node_add_stage_verdict(node, input->spec->name, get_initial_verdict(inventory, name));
        // Where nothing is measured, no bandwidth needs a reference.
        node->has_absolute_reference |= inventory && lr_inventory_is_last_stage(inventory);
    }
    if (!inventory)
        lr_findings_add(input->report->findings, LR_FINDING(inventory_not_collected), nullptr);
    return lr_inventory_list_testable_nodes(inventory, input->nodes);
}

// `run` was asked to test, not to accept the nodes: what was wrong before it began fails nothing,
// unless it contradicts the stated hardware.
static LrSeverity get_severity(const LrInventory *inventory, const LrDefect *defect)
{
    const LrFinding *finding = defect->finding;
    if (inventory->validation || lr_finding_is(finding, LR_FINDING(hardware_below_stated)))
        return finding->severity;
    if (finding->severity == LR_SEVERITY_INCONCLUSIVE)
        return LR_SEVERITY_NOT_EVALUATED;
    return defect->stage ? finding->severity : LR_SEVERITY_WARNING;
}

// `faults` maps the names of the failed components to their faults.
static void add_fault(LrFleet *fleet, GHashTable *faults, LrNode *node, const LrDefect *defect,
                      const LrFinding *finding)
{
    g_autofree char *name = g_strjoin(" ", node->name, defect->component, nullptr);
    if (g_hash_table_contains(faults, name)) {
        g_ptr_array_add(node->reasons, g_strdup(finding->text));
        return;
    }
    LrFault *fault = lr_fleet_add_fault(fleet, defect->component_kind, name, LR_NODE_FAILED);
    lr_fault_set_finding(fault, finding);
    lr_fault_add_node(fault, node);
    g_hash_table_insert(faults, fault->name, fault);
}

static void add_defect(LrReport *report, GHashTable *faults, const LrInventory *inventory,
                       const char *name, const LrDefect *defect)
{
    LrFinding *finding = lr_finding_copy(defect->finding);
    finding->severity = get_severity(inventory, defect);
    g_ptr_array_add(report->findings, finding);
    bool is_failure = finding->severity == LR_SEVERITY_FAILURE;
    if (!is_failure && finding->severity != LR_SEVERITY_INCONCLUSIVE)
        return;
    if (!report->fleet)
        report->fleet = lr_fleet_new();
    LrNode *node = lr_fleet_get_or_add_node(report->fleet, name);
    // In a validation, the stage has given the verdict on the initial inventory.
    if (defect->stage || !inventory->validation)
        lr_node_add_stage_verdict(node, defect->stage ?: LR_INVENTORY_STAGE,
                                  is_failure ? LR_NODE_FAILED : LR_NODE_UNDECIDED);
    if (is_failure)
        add_fault(report->fleet, faults, node, defect, finding);
    else
        g_ptr_array_add(node->reasons, g_strdup(finding->text));
}

static void add_inventory(LrReport *report, const LrInventory *inventory)
{
    if (is_unavailable(inventory)) {
        const LrNodeInventory *node = inventory->nodes->pdata[0];
        lr_findings_add(
            report->findings, LR_FINDING(inventory_unavailable),
            LR_VALUES(LR_TEXT("host", node->name), LR_TEXT("last_line", node->last_line)));
        return;
    }
    g_autoptr(GHashTable) faults = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; report->fleet && i < report->fleet->faults->len; i++) {
        LrFault *fault = report->fleet->faults->pdata[i];
        lr_fault_explain(fault, inventory);
        if (fault->verdict == LR_NODE_FAILED)
            g_hash_table_insert(faults, fault->name, fault);
    }
    LR_FOREACH (LrNodeInventory, node, inventory->nodes)
        LR_FOREACH_VALUE (const LrDefect, defect, node->defects)
            add_defect(report, faults, inventory, node->name, defect);
    LR_FOREACH (LrFinding, finding, inventory->findings)
        g_ptr_array_add(report->findings, lr_finding_copy(finding));
}

void lr_report_add_inventory_faults(LrReport *report)
{
    LR_FOREACH (LrInventory, inventory, report->inventories)
        add_inventory(report, inventory);
    LR_FOREACH (LrInventory, inventory, report->inventories)
        if (inventory->validation)
            lr_stage_coverage_enforce(report, inventory);
}
