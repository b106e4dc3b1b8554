// An absent value has no key. An unreadable one is the string "unreadable".
#include "report/formats/inventory_files.h"
#include "report/view/report_view.h"
#include "util/format.h"
#include "util/json.h"

#include <math.h>

constexpr int FORMAT = 1;

// The devices are formatted without jansson, which took longer than parsing and checking them.
static void append_key(GString *out, const char *key)
{
    if (!strchr("{[", out->str[out->len - 1]))
        g_string_append_c(out, ',');
    if (!key)
        return;
    g_string_append_c(out, '"');
    g_string_append(out, key);
    g_string_append(out, "\":");
}

// `key` is null within an array. A reading has no control character, and is valid UTF-8.
static void append_string(GString *out, const char *key, const char *reading)
{
    if (!reading)
        return;
    append_key(out, key);
    if (strpbrk(reading, "\"\\")) {
        lr_json_append(json_string(reading), out);
        return;
    }
    g_string_append_c(out, '"');
    g_string_append(out, reading);
    g_string_append_c(out, '"');
}

static void append_integer(GString *out, const char *key, int reading)
{
    if (reading == LR_READING_UNREADABLE) {
        append_string(out, key, lr_unreadable);
    } else if (reading >= 0) {
        append_key(out, key);
        lr_append_integer(out, reading);
    }
}

// `text` is a JSON literal, or the bracket that opens an object or an array.
static void append_literal(GString *out, const char *key, const char *text)
{
    append_key(out, key);
    g_string_append(out, text);
}

static void append_link(GString *out, LrPcieLink link)
{
    append_literal(out, "pcie", "{");
    append_integer(out, "generation", link.generation);
    append_integer(out, "max_generation", link.max_generation);
    append_integer(out, "width", link.width);
    append_integer(out, "max_width", link.max_width);
    g_string_append_c(out, '}');
}

static void append_bridges(GString *out, const LrPciDevice *bridge)
{
    if (!bridge)
        return;
    append_bridges(out, bridge->parent);
    append_string(out, nullptr, bridge->address);
}

static void append_pci_path(GString *out, const LrPciDevice *device)
{
    append_literal(out, "pcie_path", "[");
    append_bridges(out, device->parent);
    g_string_append_c(out, ']');
    append_integer(out, "numa_node", device->numa_node);
}

static void append_gpu(GString *out, gconstpointer device)
{
    const LrInventoryGpu *gpu = device;
    append_integer(out, "index", gpu->index);
    append_string(out, "address", gpu->address);
    append_string(out, "model", gpu->model);
    append_string(out, "serial", gpu->serial);
    append_string(out, "uuid", gpu->uuid);
    append_string(out, "vbios", gpu->vbios);
    append_literal(out, "visible", gpu->is_visible ? "true" : "false");
    append_integer(out, "active_links", gpu->active_link_count);
    append_integer(out, "uncorrectable_errors", gpu->uncorrectable_error_count);
    append_link(out, gpu->pcie);
    if (gpu->pci)
        append_pci_path(out, gpu->pci);
}

static void append_port(GString *out, gconstpointer device)
{
    const LrInventoryPort *port = device;
    append_string(out, "device", port->device);
    append_integer(out, "port", port->number);
    append_string(out, "role", lr_port_role_get_name(port->role));
    append_string(out, "state", port->state);
    append_string(out, "link_layer", port->link_layer);
    if (!isnan(port->rate_gbit)) {
        append_key(out, "rate_gbps");
        lr_append_number(out, port->rate_gbit, 6);
    }
    append_string(out, "board_id", port->board_id);
    append_string(out, "firmware", port->firmware);
    append_string(out, "guid", port->guid);
    append_string(out, "netdev", port->netdev);
    append_integer(out, "mtu", port->mtu);
    if (port->gpu)
        append_integer(out, "gpu", port->gpu->index);
    if (port->pci) {
        append_string(out, "address", port->pci->address);
        append_link(out, port->pci->link);
        append_pci_path(out, port->pci);
    }
}

static void append_netdev(GString *out, gconstpointer device)
{
    const LrInventoryNetdev *netdev = device;
    append_string(out, "name", netdev->name);
    append_string(out, "state", netdev->state);
    append_integer(out, "mtu", netdev->mtu);
    append_integer(out, "speed_mbps", netdev->speed_mbit);
}

static void append_devices(GString *out, const char *key, const GPtrArray *devices,
                           void (*append_members)(GString *, gconstpointer))
{
    append_literal(out, key, "[");
    for (guint i = 0; i < devices->len; i++) {
        append_literal(out, nullptr, "{");
        append_members(out, devices->pdata[i]);
        g_string_append_c(out, '}');
    }
    g_string_append_c(out, ']');
}

static json_t *build_settings(const GArray *settings)
{
    json_t *array = json_array();
    LR_FOREACH_VALUE (const LrSetting, setting, settings)
        json_array_append_new(array, json_pack("{s:s, s:s*, s:s*, s:s}", "name", setting->name,
                                               "board", setting->qualifier, "device",
                                               setting->component, "value", setting->value));
    return array;
}

static json_t *build_deltas(const GArray *deltas)
{
    json_t *array = json_array();
    LR_FOREACH_VALUE (const LrCounterDelta, delta, deltas)
        json_array_append_new(array,
                              json_pack("{s:s, s:s, s:s, s:s, s:I, s:b}", "stage", delta->stage,
                                        "device", delta->component, "counter", delta->type->name,
                                        "class", lr_counter_class_get_name(delta->type->class),
                                        "increase", (json_int_t)MIN(delta->increase, G_MAXINT64),
                                        "exact", delta->precision == LR_DELTA_EXACT));
    return array;
}

static void append_node(GString *out, const LrInventory *inventory, const LrNodeInventory *node)
{
    append_key(out, "name");
    lr_json_append(json_string(node->name), out);
    append_literal(out, "collected", node->is_complete ? "true" : "false");
    guint class_index;
    if (!g_ptr_array_find(inventory->classes, node->hardware_class, &class_index))
        return;
    append_integer(out, "class", (int)class_index);
    append_string(out, "hostname", node->hostname);
    append_string(out, "product", node->product);
    append_string(out, "serial", node->serial);
    append_string(out, "kernel", node->kernel);
    append_string(out, "bios", node->bios);
    append_string(out, "gpu_driver", node->gpu_driver);
    append_devices(out, "gpus", node->gpus, append_gpu);
    append_devices(out, "ports", node->ports, append_port);
    append_devices(out, "netdevs", node->netdevs, append_netdev);
    append_key(out, "differences");
    lr_json_append(build_settings(node->differences), out);
    append_key(out, "counter_deltas");
    lr_json_append(build_deltas(node->deltas), out);
}

bool lr_inventory_write_json(LrSink *sink, gconstpointer view, GError **error)
{
    const LrInventory *inventory =
        lr_report_get_last_inventory(((const LrReportView *)view)->report);
    json_t *classes = json_array();
    LR_FOREACH (LrHardwareClass, class, inventory->classes)
        json_array_append_new(classes,
                              json_pack("{s:s, s:i, s:O*, s:o}", "name", class->name, "node_count",
                                        class->nodes->len, "hardware", class->hardware, "settings",
                                        build_settings(class->settings)));
    g_autoptr(GString) text = g_string_new(nullptr);
    g_string_printf(text, "{\"format\": %d,\n\"classes\": ", FORMAT);
    lr_json_append(classes, text);
    g_string_append(text, ",\n\"nodes\": [");
    LR_FOREACH (LrNodeInventory, node, inventory->nodes) {
        g_string_append(text, node_index ? ",\n{" : "\n{");
        append_node(text, inventory, node);
        g_string_append_c(text, '}');
        if (!lr_sink_drain(sink, text, error))
            return false;
    }
    g_string_append(text, "\n]}\n");
    return lr_sink_drain(sink, text, error);
}
