// Versions and settings: drift from the majority of like nodes, and values known to cost speed.
#include "inventory/checks/checks.h"
#include "inventory/port_roles.h"

// P2P request redirect and completion redirect.
constexpr int ACS_REDIRECT_BITS = 0x4 | 0x8;

// `name` must be a literal that is passed in one place, since settings are tallied by its address.
static void add_setting(GArray *settings, const char *name, const char *qualifier,
                        const char *component, const char *value)
{
    if (lr_is_readable(value))
        g_array_append_val(settings, ((LrSetting){name, qualifier, component, value}));
}

// Null unless the register of some switch port above a GPU was readable.
static const char *get_acs_state(const LrNodeInventory *node)
{
    const char *state = nullptr;
    LR_FOREACH (LrPciDevice, device, node->pci_devices) {
        if (device->parent_acs_control > 0 && device->parent_acs_control & ACS_REDIRECT_BITS)
            return "enabled";
        if (device->parent_acs_control >= 0)
            state = "disabled";
    }
    return lr_intern_string(state);
}

static const char *get_iommu_mode(const LrNodeInventory *node)
{
    const LrInventoryGpu *gpu = node->gpus->len ? node->gpus->pdata[0] : nullptr;
    return gpu && gpu->pci ? gpu->pci->iommu ?: lr_intern_string("off") : nullptr;
}

static void add_host_settings(GArray *settings, const LrNodeInventory *node)
{
    const char *peer_memory = node->peer_memory;
    if (!peer_memory && node->gpus->len && node->ports->len)
        peer_memory = lr_intern_string("not loaded");
    const struct {
        const char *name, *value;
    } values[] = {
        {"Kernel", node->kernel},
        {"BIOS", node->bios},
        {"GPU driver", node->gpu_driver},
        {"CUDA", node->cuda_version},
        {"NIC driver", node->nic_driver},
        {"Peer memory", peer_memory},
        {"IOMMU", get_iommu_mode(node)},
        {"PCIe ACS", lr_intern_string(get_acs_state(node))},
        {"memlock", node->memlock},
        {"CPU governor", node->cpu_governor},
        {"NUMA balancing", node->numa_balancing},
    };
    for (guint i = 0; i < G_N_ELEMENTS(values); i++)
        add_setting(settings, values[i].name, nullptr, nullptr, values[i].value);
}

static GArray *list_settings(const LrNodeInventory *node)
{
    GArray *settings = g_array_new(false, false, sizeof(LrSetting));
    add_host_settings(settings, node);
    LR_FOREACH (LrInventoryGpu, gpu, node->gpus) {
        add_setting(settings, "VBIOS", gpu->part_number, gpu->name, gpu->vbios);
        add_setting(settings, "ECC mode", nullptr, gpu->name, gpu->ecc_mode);
        add_setting(settings, "MIG mode", nullptr, gpu->name, gpu->mig_mode);
        add_setting(settings, "Power limit", nullptr, gpu->name, gpu->power_limit);
        add_setting(settings, "Compute partition", nullptr, gpu->name, gpu->compute_partition);
        add_setting(settings, "Memory partition", nullptr, gpu->name, gpu->memory_partition);
    }
    LR_FOREACH (LrInventoryPort, port, node->ports) {
        if (port->role != LR_PORT_VIRTUAL)
            add_setting(settings, "NIC firmware", lr_port_get_model(port), port->name,
                        port->firmware);
        if (port->role == LR_PORT_COMPUTE && port->is_active && port->mtu > 0) {
            g_autofree char *mtu = g_strdup_printf("%d", port->mtu);
            add_setting(settings, "MTU", nullptr, port->name, lr_intern_string(mtu));
        }
    }
    return settings;
}

static LrTallyKey get_key(const LrSetting *setting)
{
    return (LrTallyKey){setting->name, setting->qualifier};
}

static bool is_same_value(const LrSetting *a, const LrSetting *b)
{
    return a->name == b->name && a->qualifier == b->qualifier && a->value == b->value;
}

// Whether all devices of the node that have this setting have the same value.
static bool is_uniform(const GArray *settings, const LrSetting *setting)
{
    LR_FOREACH_VALUE (const LrSetting, other, settings)
        if (other->name == setting->name && other->qualifier == setting->qualifier &&
            other->value != setting->value)
            return false;
    return true;
}

static void add_difference(const LrCheckContext *context, LrNodeInventory *node, LrSetting setting,
                           const char *expected)
{
    LR_FOREACH_VALUE (const LrSetting, earlier, node->differences)
        if (!setting.component && is_same_value(earlier, &setting))
            return;
    g_array_append_val(node->differences, setting);
    lr_shared_findings_add(
        context->shared, node, LR_FINDING(setting_drift),
        LR_VALUES(LR_TEXT("setting", setting.name), LR_TEXT("device", setting.component),
                  LR_TEXT("measured", setting.value), LR_TEXT("expected", expected)));
}

static void check_known_values(const LrCheckContext *context, const LrNodeInventory *node)
{
    g_autoptr(GPtrArray) rails = lr_node_inventory_list_rails(node);
    if (rails->len && lr_is_readable(node->memlock) && !g_str_equal(node->memlock, "unlimited"))
        lr_shared_findings_add(context->shared, node, LR_FINDING(memlock_limited),
                               LR_VALUES(LR_TEXT("measured", node->memlock)));
    // A virtual machine needs both ACS and the IOMMU, and a single device has no peer.
    if (node->is_virtual_machine || !node->gpus->len || node->gpus->len + rails->len < 2)
        return;
    if (g_strcmp0(get_acs_state(node), "enabled") == 0)
        lr_shared_findings_add(context->shared, node, LR_FINDING(acs_enabled), nullptr);
    if (g_str_has_prefix(get_iommu_mode(node) ?: "", "DMA"))
        lr_shared_findings_add(context->shared, node, LR_FINDING(iommu_translating), nullptr);
}

void lr_check_settings(const LrCheckContext *context)
{
    const LrHardwareClass *class = context->class;
    g_autoptr(LrTally) tally = lr_tally_new();
    LR_FOREACH (LrNodeInventory, node, class->nodes) {
        g_autoptr(GArray) settings = list_settings(node);
        LR_FOREACH_VALUE (const LrSetting, setting, settings) {
            if (!lr_tally_get_mode(tally, get_key(setting)).total)
                add_setting(class->settings, setting->name, setting->qualifier, nullptr,
                            setting->value);
            lr_tally_add_string(tally, get_key(setting), setting->value);
        }
    }
    LR_FOREACH_VALUE (LrSetting, setting, class->settings)
        setting->value = lr_tally_get_string_mode(tally, get_key(setting));

    LR_FOREACH (LrNodeInventory, node, class->nodes) {
        g_autoptr(GArray) settings = list_settings(node);
        LR_FOREACH_VALUE (const LrSetting, setting, settings) {
            const char *expected = lr_tally_get_string_mode(tally, get_key(setting));
            if (setting->value == expected)
                continue;
            LrSetting difference = *setting;
            if (is_uniform(settings, setting))
                difference.component = nullptr;
            add_difference(context, node, difference, expected);
        }
        check_known_values(context, node);
        if (!node->gpus->len && !node->ports->len)
            lr_shared_findings_add(context->shared, node, LR_FINDING(no_devices), nullptr);
    }
}
