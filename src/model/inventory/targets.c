#include "model/inventory/targets.h"

#include "model/findings/inventory.h"

static double compute_node_rate(json_t *hardware)
{
    return json_number_value(json_object_get(hardware, "nics")) *
           json_number_value(json_object_get(hardware, "nic_gbps"));
}

// NCCL_IB_HCA lists prefixes of DEVICE[:PORT]; "=" makes them exact, and "^" excludes them.
static bool is_device_selected(const char *list, const char *device)
{
    bool is_negated = *list == '^';
    bool is_exact = list[is_negated] == '=';
    g_auto(GStrv) entries = g_strsplit(list + strspn(list, "^="), ",", -1);
    for (char **entry = entries; *entry; entry++) {
        g_strdelimit(*entry, ":", '\0');
        if (is_exact ? g_str_equal(device, *entry) : g_str_has_prefix(device, *entry))
            return !is_negated;
    }
    return is_negated;
}

static bool restricts_hardware(const LrTest *test, const LrNodeInventory *node)
{
    for (const char *const *name = LR_STRV("NCCL_IB_DISABLE", "NCCL_P2P_DISABLE"); *name; name++)
        if (g_strcmp0(g_environ_getenv(test->environment, *name), "1") == 0)
            return true;
    if (g_ascii_strcasecmp(g_environ_getenv(test->environment, "NCCL_NET") ?: "", "Socket") == 0)
        return true;
    // The target of a rail stage is that of one NIC already.
    const char *list =
        test->stage.rail ? nullptr : g_environ_getenv(test->environment, "NCCL_IB_HCA");
    g_autoptr(GPtrArray) rails = lr_node_inventory_list_rails(node);
    LR_FOREACH (LrInventoryPort, port, rails)
        if (list && *list && !is_device_selected(list, port->device))
            return true;
    return false;
}

void lr_inventory_derive_test_hardware(const LrInventory *inventory, LrTest *test)
{
    // A test without hosts ran on the local host, unless it started a launcher itself.
    LR_FOREACH (LrTable, table, test->tables)
        if (!test->hosts && table->hosts->len > 1)
            return;
    const LrNodeInventory *first = inventory->nodes->pdata[0];
    const char *local_host[] = {inventory->nodes->len == 1 ? first->name : nullptr, nullptr};
    json_t *slowest = nullptr;
    for (const char *const *host = test->hosts ? (const char *const *)test->hosts : local_host;
         *host; host++) {
        const LrNodeInventory *node = lr_inventory_find_node(inventory, *host);
        json_t *hardware = node ? node->hardware_class->hardware : nullptr;
        if (!hardware || (hardware != slowest && restricts_hardware(test, node)))
            return;
        if (slowest && g_strcmp0(json_string_value(json_object_get(slowest, "gpu")),
                                 json_string_value(json_object_get(hardware, "gpu"))) != 0)
            return;
        if (!slowest || compute_node_rate(hardware) < compute_node_rate(slowest))
            slowest = hardware;
    }
    json_decref(test->derived_hardware);
    test->derived_hardware = json_incref(slowest);
}

static bool only_lowers_speed(const LrFinding *finding)
{
    return lr_finding_is(finding, LR_FINDING(port_rate_low)) ||
           lr_finding_is(finding, LR_FINDING(pcie_width_low)) ||
           lr_finding_is(finding, LR_FINDING(pcie_speed_low)) ||
           lr_finding_is(finding, LR_FINDING(gpu_links_inactive));
}

static bool is_testable(const LrNodeInventory *node)
{
    LR_FOREACH_VALUE (const LrDefect, defect, node->defects)
        if (!defect->stage && defect->finding->severity == LR_SEVERITY_FAILURE &&
            !only_lowers_speed(defect->finding))
            return false;
    return true;
}

GPtrArray *lr_inventory_list_testable_nodes(const LrInventory *inventory, const GPtrArray *names)
{
    GPtrArray *testable = g_ptr_array_new();
    LR_FOREACH (char, name, names) {
        const LrNodeInventory *node = lr_inventory_find_node(inventory, name);
        if (!inventory || !inventory->classes->len || (node && is_testable(node)))
            g_ptr_array_add(testable, name);
    }
    return testable;
}
