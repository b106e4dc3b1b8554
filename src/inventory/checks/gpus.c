// GPUs that are missing, cannot be queried, have lost links or report memory errors.
#include "inventory/checks/checks.h"
#include "model/gpu_spec.h"

#include <signal.h>

constexpr int NVIDIA_VENDOR_ID = 0x10de;
// Exit statuses of nvidia-smi that say nothing about the node. A job without GPUs gets the second.
enum {
    STATUS_NO_PERMISSION = 4,
    STATUS_NO_DEVICES = 6,
    STATUS_NO_LIBRARY = 12
};

// The properties in the tallies.
static const char GPU_COUNT, VISIBLE_COUNT, TOOL_FAILED, LINK_COUNT, PRESENCE;

const LrToolResult *lr_node_find_tool(const LrNodeInventory *node, const char *tool)
{
    LR_FOREACH_VALUE (const LrToolResult, result, node->tools)
        if (g_str_equal(result->name, tool))
            return result;
    return nullptr;
}

bool lr_tool_has_timed_out(const LrToolResult *result)
{
    return result && result->status == 128 + SIGKILL;
}

guint lr_node_count_visible_gpus(const LrNodeInventory *node)
{
    guint count = 0;
    LR_FOREACH (LrInventoryGpu, gpu, node->gpus)
        if (gpu->is_visible)
            count++;
    return count;
}

// MIG turns NVLink off, and a partitioned AMD GPU reports the links of one partition.
static bool has_comparable_links(const LrInventoryGpu *gpu)
{
    return gpu->active_link_count >= 0 && g_strcmp0(gpu->mig_mode, "Enabled") != 0 &&
           (!gpu->compute_partition || g_str_equal(gpu->compute_partition, "SPX"));
}

static bool can_run_nvidia_smi(const LrNodeInventory *node)
{
    const LrToolResult *result = lr_node_find_tool(node, LR_TOOL_NVIDIA_SMI);
    return result && result->status != STATUS_NO_PERMISSION && result->status != STATUS_NO_LIBRARY;
}

static bool has_nvidia_smi_failed(const LrNodeInventory *node)
{
    const LrToolResult *result = lr_node_find_tool(node, LR_TOOL_NVIDIA_SMI);
    if (!result || result->has_lost_device)
        return result != nullptr;
    bool has_nvidia_gpu = false;
    LR_FOREACH (LrInventoryGpu, gpu, node->gpus)
        has_nvidia_gpu |= gpu->vendor_id == NVIDIA_VENDOR_ID;
    return has_nvidia_gpu && can_run_nvidia_smi(node) && result->status != 0 &&
           result->status != STATUS_NO_DEVICES;
}

static void tally_node(LrTally *peers, const LrNodeInventory *node)
{
    lr_tally_add(peers, (LrTallyKey){&GPU_COUNT, nullptr}, node->gpus->len);
    lr_tally_add(peers, (LrTallyKey){&TOOL_FAILED, nullptr}, has_nvidia_smi_failed(node));
    lr_tally_add(peers, (LrTallyKey){&VISIBLE_COUNT, nullptr}, lr_node_count_visible_gpus(node));
    LR_FOREACH (LrInventoryGpu, gpu, node->gpus) {
        lr_tally_add(peers, (LrTallyKey){&PRESENCE, gpu->address}, 1);
        if (has_comparable_links(gpu))
            lr_tally_add(peers, (LrTallyKey){&LINK_COUNT, gpu->address}, gpu->active_link_count);
    }
}

// The addresses at which most like nodes have a GPU and `node` has none; or null.
static char *format_missing_addresses(const LrHardwareClass *class, const LrTally *peers,
                                      const LrNodeInventory *node, guint expected_count)
{
    g_autoptr(GString) addresses = g_string_new(nullptr);
    LR_FOREACH (LrNodeInventory, peer, class->nodes) {
        if (peer->gpus->len != expected_count)
            continue;
        LR_FOREACH (LrInventoryGpu, gpu, peer->gpus) {
            LrMode presence = lr_tally_get_mode(peers, (LrTallyKey){&PRESENCE, gpu->address});
            if (2 * presence.total >= class->nodes->len &&
                !lr_node_inventory_find_gpu(node, gpu->address))
                g_string_append_printf(addresses, "%s%s", addresses->len ? ", " : "", gpu->address);
        }
        break;
    }
    return addresses->len ? g_strdup(addresses->str) : nullptr;
}

static void check_gpu_count(const LrCheckContext *context, const LrTally *peers,
                            LrNodeInventory *node)
{
    guint expected = lr_tally_get_mode(peers, (LrTallyKey){&GPU_COUNT, nullptr}).value;
    const LrInventoryGpu *first = node->gpus->len ? node->gpus->pdata[0] : nullptr;
    const LrGpuSpec *spec = first && first->pci ? lr_gpu_spec_find(first->model) : nullptr;
    // No baseboard is built with one GPU fewer than the usual number.
    if (spec && spec->topology != LR_GPU_PCIE && node->gpus->len + 1 == spec->gpus_per_node &&
        !node->is_virtual_machine && !json_object_get(context->stated_hardware, "gpus_per_node"))
        expected = MAX(expected, spec->gpus_per_node);
    if (node->gpus->len >= expected)
        return;
    g_autofree char *addresses = format_missing_addresses(context->class, peers, node, expected);
    lr_node_add_defect(node, LR_COMPONENT_NODE, nullptr, LR_FINDING(gpu_missing),
                       LR_VALUES(LR_INTEGER("measured", node->gpus->len),
                                 LR_INTEGER("expected", expected),
                                 LR_TEXT("addresses", addresses)));
}

// Returns true if nvidia-smi's failure explains why GPUs are not visible.
static bool check_nvidia_smi(const LrTally *peers, LrNodeInventory *node)
{
    const LrToolResult *result = lr_node_find_tool(node, LR_TOOL_NVIDIA_SMI);
    if (lr_tool_has_timed_out(result)) {
        lr_node_add_defect(node, LR_COMPONENT_NODE, nullptr, LR_FINDING(gpu_tool_timed_out),
                           nullptr);
        return true;
    }
    if (!has_nvidia_smi_failed(node))
        return false;
    LrFinding *finding = lr_node_add_defect(
        node, LR_COMPONENT_NODE, nullptr, LR_FINDING(gpu_tool_failed),
        LR_VALUES(LR_INTEGER("status", result->status), LR_TEXT("message", result->message)));
    // A failure on every node is one of their software installation.
    LrMode failed = lr_tally_get_mode(peers, (LrTallyKey){&TOOL_FAILED, nullptr});
    if (failed.count == failed.total && failed.total > 2)
        finding->severity = LR_SEVERITY_INCONCLUSIVE;
    return true;
}

// A cgroup or a container also hides GPUs, but from like nodes alike, and usually more than one.
static void check_visibility(const LrCheckContext *context, const LrTally *peers,
                             LrNodeInventory *node)
{
    guint visible_count = lr_node_count_visible_gpus(node), total = node->gpus->len;
    if (check_nvidia_smi(peers, node) || visible_count == total)
        return;
    gint64 expected = lr_tally_get_mode(peers, (LrTallyKey){&VISIBLE_COUNT, nullptr}).value;
    const LrInventoryGpu *first = node->gpus->pdata[0];
    bool was_queried = first->vendor_id != NVIDIA_VENDOR_ID || can_run_nvidia_smi(node);
    if (!was_queried && expected == total) {
        lr_node_add_defect(node, LR_COMPONENT_NODE, nullptr, LR_FINDING(gpus_not_queried), nullptr);
        return;
    }
    bool is_one_hidden = visible_count + 1 == total && visible_count > 2;
    if (!was_queried || !(expected == total || is_one_hidden)) {
        lr_shared_findings_add(
            context->shared, node, LR_FINDING(gpu_health_unknown),
            LR_VALUES(LR_INTEGER("count", total - visible_count), LR_INTEGER("total", total)));
        return;
    }
    LR_FOREACH (LrInventoryGpu, gpu, node->gpus)
        if (!gpu->is_visible)
            lr_node_add_defect(node, LR_COMPONENT_GPU, gpu->name, LR_FINDING(gpu_not_visible),
                               LR_VALUES(LR_TEXT("address", gpu->address)));
}

static void add_gpu_defect(LrNodeInventory *node, const LrInventoryGpu *gpu,
                           const LrFindingType *type, const LrValue *values)
{
    lr_node_add_defect(node, LR_COMPONENT_GPU, gpu->name, type, values);
}

static void check_links(const LrTally *peers, LrNodeInventory *node)
{
    g_autoptr(LrTally) siblings = lr_tally_new();
    LR_FOREACH (LrInventoryGpu, gpu, node->gpus)
        if (has_comparable_links(gpu))
            lr_tally_add(siblings, (LrTallyKey){gpu->model, nullptr}, gpu->active_link_count);
    LR_FOREACH (LrInventoryGpu, gpu, node->gpus) {
        if (!has_comparable_links(gpu))
            continue;
        gint64 expected = lr_tally_get_mode(peers, (LrTallyKey){&LINK_COUNT, gpu->address}).value;
        // PCIe cards are bridged in pairs or not at all. On a baseboard, all GPUs are wired alike.
        const LrGpuSpec *spec = lr_gpu_spec_find(gpu->model);
        if (gpu->active_link_count > 0 || (spec && spec->topology != LR_GPU_PCIE))
            expected =
                MAX(expected, lr_tally_get_mode(siblings, (LrTallyKey){gpu->model, nullptr}).value);
        if (gpu->active_link_count < expected)
            add_gpu_defect(
                node, gpu, LR_FINDING(gpu_links_inactive),
                LR_VALUES(
                    LR_INTEGER("measured", gpu->active_link_count),
                    LR_INTEGER("expected", expected),
                    LR_TEXT("fabric", gpu->vendor_id == NVIDIA_VENDOR_ID ? "NVLink" : "xGMI")));
    }
}

// The comparison with peers misses links that are all down on most nodes, or on the only one.
static void check_any_link(LrNodeInventory *node)
{
    if (node->gpus->len < 2 || node->is_virtual_machine ||
        lr_node_inventory_has_defect(node, LR_SEVERITY_FAILURE))
        return;
    LR_FOREACH (LrInventoryGpu, gpu, node->gpus) {
        const LrGpuSpec *spec = lr_gpu_spec_find(gpu->model);
        if (!spec || spec->topology == LR_GPU_PCIE || !gpu->is_visible ||
            !has_comparable_links(gpu) || gpu->active_link_count > 0)
            return;
    }
    lr_node_add_defect(node, LR_COMPONENT_NODE, nullptr, LR_FINDING(no_active_gpu_link), nullptr);
}

static bool is_fabric_ready(const LrInventoryGpu *gpu)
{
    if (!gpu->fabric_state || g_str_equal(gpu->fabric_state, "Not Supported"))
        return true;
    return g_str_equal(gpu->fabric_state, "Completed") &&
           (!gpu->fabric_status || strcasestr(gpu->fabric_status, "success"));
}

static void check_health(LrNodeInventory *node, const LrInventoryGpu *gpu)
{
    if (gpu->uncorrectable_error_count > 0)
        add_gpu_defect(node, gpu, LR_FINDING(gpu_ecc_uncorrectable),
                       LR_VALUES(LR_INTEGER("count", gpu->uncorrectable_error_count)));
    if (gpu->has_remap_failure)
        add_gpu_defect(node, gpu, LR_FINDING(gpu_remap_failed), nullptr);
    if (gpu->exceeds_sram_threshold)
        add_gpu_defect(node, gpu, LR_FINDING(gpu_sram_threshold_exceeded), nullptr);
    if (!is_fabric_ready(gpu))
        add_gpu_defect(
            node, gpu, LR_FINDING(gpu_fabric_not_ready),
            LR_VALUES(LR_TEXT("state", gpu->fabric_state), LR_TEXT("status", gpu->fabric_status)));
    if (gpu->has_pending_remap)
        add_gpu_defect(node, gpu, LR_FINDING(gpu_remap_pending), nullptr);
    if (gpu->has_hardware_slowdown)
        add_gpu_defect(node, gpu, LR_FINDING(gpu_slowdown), nullptr);
}

// Those for which NVIDIA's catalogue prescribes a reset, a reboot or service. Applications cause
// most of the others.
static bool is_hardware_xid(int code)
{
    static const int codes[] = {48, 62, 64, 74, 79, 95, 119, 120, 140};
    for (guint i = 0; i < G_N_ELEMENTS(codes); i++)
        if (code == codes[i])
            return true;
    return code >= 144 && code <= 150;
}

static bool is_repeated_xid(const GArray *xids, guint first, guint index)
{
    const LrXid *all = (const LrXid *)xids->data;
    for (guint i = first; i < index; i++)
        if (all[i].code == all[index].code && all[i].address == all[index].address)
            return true;
    return false;
}

void lr_check_xids(LrNodeInventory *node, const LrNodeInventory *reading, guint first,
                   const char *stage)
{
    for (guint i = first; i < reading->xids->len; i++) {
        const LrXid *xid = &g_array_index(reading->xids, LrXid, i);
        if (!is_hardware_xid(xid->code) || is_repeated_xid(reading->xids, first, i))
            continue;
        const LrInventoryGpu *gpu = lr_node_inventory_find_gpu(node, xid->address);
        LrFinding *finding = lr_node_add_defect(
            node, LR_COMPONENT_GPU, gpu ? gpu->name : xid->address, LR_FINDING(gpu_xid),
            LR_VALUES(LR_INTEGER("xid", xid->code), LR_TEXT("stage", stage)));
        if (!stage)
            finding->severity = LR_SEVERITY_WARNING;
    }
}

void lr_check_gpus(const LrCheckContext *context)
{
    g_autoptr(LrTally) peers = lr_tally_new();
    LR_FOREACH (LrNodeInventory, node, context->class->nodes)
        tally_node(peers, node);
    LR_FOREACH (LrNodeInventory, node, context->class->nodes) {
        check_gpu_count(context, peers, node);
        check_visibility(context, peers, node);
        check_links(peers, node);
        check_any_link(node);
        LR_FOREACH (LrInventoryGpu, gpu, node->gpus)
            check_health(node, gpu);
        lr_check_xids(node, node, 0, nullptr);
        LR_FOREACH_VALUE (const LrToolResult, result, node->tools)
            if (lr_tool_has_timed_out(result) && !g_str_equal(result->name, LR_TOOL_NVIDIA_SMI))
                lr_shared_findings_add(context->shared, node, LR_FINDING(tool_timed_out),
                                       LR_VALUES(LR_TEXT("tool", result->name)));
    }
}
