#include "isolation/gpu_faults.h"

#include "model/device_matrix.h"
#include "model/findings/gpu.h"
#include "model/fleet.h"

#include <math.h>

static const LrTable *find_device_table(const LrTest *test)
{
    LR_FOREACH (const LrTable, table, test->tables)
        if (table->devices)
            return table;
    return nullptr;
}

static bool names_gpu(const LrFinding *finding)
{
    return finding->severity == LR_SEVERITY_FAILURE &&
           !isnan(lr_finding_get_number(finding, "gpu"));
}

// Completes what the log says of a GPU from the inventory. A benchmark may number the GPUs
// otherwise than the driver does, so the index serves only where the log has no address.
static LrLoggedGpu identify_gpu(const LrReport *report, const char *host, const LrTable *table,
                                guint index)
{
    LrLoggedGpu gpu = table ? lr_table_get_gpu(table, index) : (LrLoggedGpu){};
    LR_FOREACH (const LrInventory, inventory, report->inventories) {
        const LrNodeInventory *node = lr_inventory_find_node(inventory, host);
        for (guint i = 0; node && i < node->gpus->len; i++) {
            const LrInventoryGpu *known = node->gpus->pdata[i];
            if (gpu.address ? g_strcmp0(known->address, gpu.address) == 0
                            : known->index == (int)index) {
                gpu.address = known->address;
                gpu.serial = lr_is_readable(known->serial) ? known->serial : gpu.serial;
                return gpu;
            }
        }
    }
    return gpu;
}

static char *format_gpu(const LrReport *report, const char *host, const LrTable *table,
                        double index)
{
    if (isnan(index))
        return nullptr;
    LrLoggedGpu gpu = identify_gpu(report, host, table, (guint)index);
    return lr_format_message("GPU {gpu}[ at {address}][ with serial {serial}]",
                             LR_VALUES(LR_INTEGER("gpu", index), LR_TEXT("address", gpu.address),
                                       LR_TEXT("serial", gpu.serial)));
}

// The fault that the search gave the node as a whole for this test; or null.
static LrFault *find_node_fault(const LrFleet *fleet, const LrTest *test)
{
    LR_FOREACH (LrFault, fault, fleet->faults)
        if (lr_component_is_within_node(fault->component) &&
            g_ptr_array_find(fault->evidence, test, nullptr))
            return fault;
    return nullptr;
}

static LrFault *find_fault(const LrFleet *fleet, const char *name)
{
    LR_FOREACH (LrFault, fault, fleet->faults)
        if (fault->component == LR_COMPONENT_GPU && g_str_equal(fault->name, name))
            return fault;
    return nullptr;
}

static void add_fault(LrReport *report, const LrTest *test, const LrFinding *evidence,
                      LrNodeVerdict verdict)
{
    const LrTable *table = find_device_table(test);
    const char *host = lr_test_get_device_host(test, table);
    double index = lr_finding_get_number(evidence, "gpu"),
           peer_index = lr_finding_get_number(evidence, "peer_gpu");
    g_autofree char *name = lr_format_message(
        "{host} gpu{gpu}[ - gpu{peer_gpu}]",
        LR_VALUES(LR_TEXT("host", host), LR_INTEGER("gpu", index),
                  LR_OPTIONAL_INTEGER("peer_gpu", !isnan(peer_index), fmax(peer_index, 0))));
    LrFault *fault = find_fault(report->fleet, name);
    if (fault) {
        if (!g_ptr_array_find(fault->evidence, test, nullptr))
            lr_fault_add_evidence(fault, test);
        return;
    }
    g_autofree char *gpu = format_gpu(report, host, table, index),
                    *peer = format_gpu(report, host, table, peer_index);
    LrLoggedGpu identity = identify_gpu(report, host, table, (guint)index);
    LrFinding *finding = lr_findings_add(
        report->findings, LR_FINDING(gpu_fault),
        LR_VALUES(LR_TEXT("host", host), LR_INTEGER("gpu", index),
                  LR_TEXT("address", identity.address), LR_TEXT("serial", identity.serial),
                  LR_TEXT("device", gpu), LR_TEXT("peer_device", peer),
                  LR_NUMBER("measured", lr_finding_get_number(evidence, "measured"), "GB/s"),
                  LR_NUMBER("expected", lr_finding_get_number(evidence, "expected"), "GB/s"),
                  LR_TEXT("probable_cause", evidence->cause)));
    fault = lr_fleet_add_fault(report->fleet, LR_COMPONENT_GPU, name, verdict);
    fault->cause = g_strdup(evidence->cause);
    fault->action = g_strdup(evidence->action);
    lr_fault_add_evidence(fault, test);
    lr_fault_set_finding(fault, finding);
    lr_fault_add_node(fault, lr_fleet_get_or_add_node(report->fleet, host));
}

static void add_test_faults(LrReport *report, const LrTest *test, LrNodeVerdict verdict)
{
    LR_FOREACH (const LrFinding, finding, test->findings)
        if (names_gpu(finding) && finding->cause)
            add_fault(report, test, finding, verdict);
}

static bool has_gpu_failure(const LrTest *test)
{
    LR_FOREACH (const LrFinding, finding, test->findings)
        if (names_gpu(finding))
            return true;
    return false;
}

// The search decides whether a failure counts; the GPU's fault then replaces the node's.
static void refine_validation(LrReport *report)
{
    LR_FOREACH (const LrTest, test, report->tests) {
        LrFault *node_fault =
            has_gpu_failure(test) ? find_node_fault(report->fleet, test) : nullptr;
        if (!node_fault || node_fault->verdict == LR_NODE_PASSED ||
            node_fault->component != LR_COMPONENT_NODE)
            continue;
        LR_FOREACH (const LrTest, evidence, node_fault->evidence)
            add_test_faults(report, evidence, node_fault->verdict);
        g_ptr_array_remove(report->fleet->faults, node_fault);
    }
}

static LrNodeVerdict get_node_verdict(const LrTest *test)
{
    if (has_gpu_failure(test) || lr_findings_find(test->findings, LR_FINDING(all_gpus_slow)))
        return LR_NODE_FAILED;
    return test->result == LR_RESULT_PASSED && lr_test_has_absolute_reference(test)
               ? LR_NODE_PASSED
               : LR_NODE_UNDECIDED;
}

void lr_add_gpu_faults(LrReport *report)
{
    if (report->fleet && report->fleet->is_validation) {
        refine_validation(report);
        return;
    }
    bool has_fault = false;
    LR_FOREACH (const LrTest, test, report->tests)
        has_fault |= has_gpu_failure(test);
    if (!has_fault)
        return;
    report->fleet = report->fleet ?: lr_fleet_new();
    LR_FOREACH (const LrTest, test, report->tests) {
        const LrTable *table = find_device_table(test);
        if (!table && !has_gpu_failure(test))
            continue;
        LrNode *node =
            lr_fleet_get_or_add_node(report->fleet, lr_test_get_device_host(test, table));
        lr_node_add_stage_verdict(node, lr_intern_string("gpu-node"), get_node_verdict(test));
        add_test_faults(report, test, LR_NODE_FAILED);
    }
}
