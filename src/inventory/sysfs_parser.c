// Parses the sections in which collect.sh prints files as "key=value".
#include "inventory/parser_private.h"

#include <math.h>

constexpr int KFD_LINK_XGMI = 11;
constexpr int PORT_STATE_ACTIVE = 4;

typedef struct {
    const char *key;
    gsize offset;
} StringField;

// Splits "key=value" or "key!" and returns the value; null for another line.
static char *split_value(char *line)
{
    char *separator = strchr(line, '=') ?: strchr(line, '!');
    if (!separator)
        return nullptr;
    char *value = *separator == '!' ? (char *)lr_unreadable : separator + 1;
    *separator = '\0';
    return value;
}

static bool set_string_field(gpointer object, const StringField *fields, const char *key,
                             char *value)
{
    for (; fields->key; fields++) {
        if (lr_is_key(key, fields->key)) {
            G_STRUCT_MEMBER(const char *, object, fields->offset) = lr_intern_reading(value);
            return true;
        }
    }
    return false;
}

static void parse_host_line(LrSnapshotParser *parser, char *key)
{
#define FIELD(key, member)                                                                         \
    {                                                                                              \
        key, offsetof(LrNodeInventory, member)                                                     \
    }
    static const StringField fields[] = {
        FIELD("hostname", hostname),
        FIELD("boot_id", boot_id),
        FIELD("osrelease", kernel),
        FIELD("product_name", product),
        FIELD("product_serial", serial),
        FIELD("bios_version", bios),
        FIELD("nvidia", gpu_driver),
        FIELD("amdgpu", gpu_driver),
        FIELD("mlx5_core", nic_driver),
        FIELD("bnxt_re", nic_driver),
        FIELD("ionic", nic_driver),
        FIELD("efa", nic_driver),
        FIELD("peer_memory", peer_memory),
        FIELD("scaling_governor", cpu_governor),
        FIELD("memlock", memlock),
        FIELD("numa_balancing", numa_balancing),
        {},
    };
#undef FIELD
    char *value = split_value(key);
    if (value && !set_string_field(parser->node, fields, key, value))
        parser->node->is_virtual_machine |= lr_is_key(key, "hypervisor");
}

static int parse_generation(const char *speed)
{
    int transfer_rate = lr_parse_reading(speed); // 2.5, 5, 8, 16, 32 or 64 GT/s
    if (transfer_rate < 2)
        return MIN(transfer_rate, LR_READING_ABSENT);
    return transfer_rate == 5 ? 2 : transfer_rate == 2 ? 1 : (int)g_bit_storage(transfer_rate) - 1;
}

// A link that has not trained reads 0, 63 or 255.
static int parse_width(const char *text)
{
    int width = lr_parse_reading(text);
    return width == 0 || width > 32 ? LR_READING_ABSENT : width;
}

static void parse_pci_line(LrSnapshotParser *parser, char *key)
{
    LrPciDevice *device = parser->pci;
    char *value = split_value(key);
    if (!value)
        return;
    if (g_str_has_prefix(key, "aer_")) {
        lr_parser_add_count(parser, key, lr_skip_label(value, ' '));
    } else if (lr_is_key(key, "current_link_speed")) {
        device->link.generation = parse_generation(value);
    } else if (lr_is_key(key, "max_link_speed")) {
        device->link.max_generation = parse_generation(value);
    } else if (lr_is_key(key, "current_link_width")) {
        device->link.width = parse_width(value);
    } else if (lr_is_key(key, "max_link_width")) {
        device->link.max_width = parse_width(value);
    } else if (lr_is_key(key, "parent")) {
        const char *parent = lr_intern_reading(value);
        device->parent =
            parent == device->address ? nullptr : lr_node_find_pci_device(parser->node, parent);
        device->root = device->parent ? device->parent->root : parent;
    } else if (lr_is_key(key, "vendor")) {
        device->vendor_id = lr_parse_reading(value);
    } else if (lr_is_key(key, "device")) {
        device->device_id = lr_parse_reading(value);
    } else if (lr_is_key(key, "numa_node")) {
        device->numa_node = lr_parse_reading(value);
    } else if (lr_is_key(key, "acs_control")) {
        device->parent_acs_control = lr_parse_reading(value);
    } else if (lr_is_key(key, "iommu")) {
        device->iommu = lr_intern_reading(value);
    }
}

// "ue: 2" or "ce: 5" from one of amdgpu's RAS blocks.
static void parse_ras_count(LrSnapshotParser *parser, const char *block, char *value)
{
    bool is_uncorrectable = g_str_has_prefix(value, "ue:");
    const char *count = lr_skip_label(value, ':');
    if (strstr(block, "xgmi")) {
        lr_parser_add_count(parser, is_uncorrectable ? "xgmi_uncorrectable" : "xgmi_corrected",
                            count);
        return;
    }
    lr_parser_add_count(parser, is_uncorrectable ? "ecc_uncorrectable" : "ecc_corrected", count);
    if (is_uncorrectable || value == lr_unreadable)
        parser->gpu->uncorrectable_error_count = lr_parse_reading(count);
}

static void parse_gpu_line(LrSnapshotParser *parser, char *key)
{
#define FIELD(key, member)                                                                         \
    {                                                                                              \
        key, offsetof(LrInventoryGpu, member)                                                      \
    }
    static const StringField fields[] = {
        FIELD("product_name", model),
        FIELD("serial_number", serial),
        FIELD("unique_id", uuid),
        FIELD("vbios_version", vbios),
        FIELD("current_compute_partition", compute_partition),
        FIELD("current_memory_partition", memory_partition),
        {},
    };
    static const StringField information_fields[] = {
        FIELD("Model", model), FIELD("GPU UUID", uuid), FIELD("Video BIOS", vbios), {}};
#undef FIELD
    LrInventoryGpu *gpu = parser->gpu;
    char *value = split_value(key);
    if (!value)
        return;
    if (set_string_field(gpu, fields, key, value)) {
        gpu->is_visible = true; // amdgpu creates these files
    } else if (lr_is_key(key, "information") && strchr(value, ':')) {
        char *text = lr_skip_label(value, ':');
        *strchr(value, ':') = '\0';
        // The driver prints question marks until it has initialized the GPU.
        if (!strchr(text, '?') && !g_str_equal(text, "Unknown"))
            set_string_field(gpu, information_fields, value, text);
    } else if (lr_is_key(key, "bad_page")) {
        gpu->has_remap_failure |= g_str_has_suffix(value, "F");
        gpu->has_pending_remap |= g_str_has_suffix(value, "P");
    } else if (lr_is_key(key, "pcie_replay_count")) {
        lr_parser_add_count(parser, key, value);
    } else if (strstr(key, "umc") || strstr(key, "xgmi")) {
        parse_ras_count(parser, key, value);
    }
}

// The location comes first, then the domain, then the links.
static void parse_kfd_line(LrSnapshotParser *parser, char *key)
{
    char *value = split_value(key);
    if (!value)
        return;
    int number = lr_parse_reading(lr_skip_label(value, ' ')), location = parser->kfd_location;
    if (g_str_has_prefix(value, "location_id ")) {
        parser->kfd_location = number;
    } else if (g_str_has_prefix(value, "domain ") && location > 0) {
        g_autofree char *address = g_strdup_printf("%04x:%02x:%02x.%x", number, location >> 8,
                                                   location >> 3 & 0x1f, location & 7);
        parser->gpu = lr_node_inventory_find_gpu(parser->node, lr_intern_string(address));
        if (parser->gpu)
            parser->gpu->active_link_count = 0;
    } else if (parser->gpu && lr_is_key(key, "link")) {
        if (number == LR_READING_UNREADABLE)
            parser->gpu->active_link_count = LR_READING_UNREADABLE;
        else if (number == KFD_LINK_XGMI && parser->gpu->active_link_count >= 0)
            parser->gpu->active_link_count++;
    }
}

static void set_port_address(const LrNodeInventory *node, LrInventoryPort *port, char *value)
{
    if (!lr_is_readable(port->address = lr_intern_reading(value)))
        return;
    port->pci = lr_node_find_pci_device(node, port->address);
    g_autofree char *card = g_strndup(port->address, strcspn(port->address, "."));
    port->card = lr_intern_string(card);
}

static void parse_port_line(LrSnapshotParser *parser, char *key)
{
#define FIELD(key, member)                                                                         \
    {                                                                                              \
        key, offsetof(LrInventoryPort, member)                                                     \
    }
    static const StringField fields[] = {
        FIELD("fw_ver", firmware),
        FIELD("board_id", board_id),
        FIELD("hca_type", chip),
        FIELD("node_guid", guid),
        FIELD("netdev", netdev),
        FIELD("link_layer", link_layer),
        {},
    };
#undef FIELD
    LrInventoryPort *port = parser->port;
    char *value = split_value(key);
    if (!value || set_string_field(port, fields, key, value))
        return;
    if (lr_is_key(key, "state")) {
        port->is_active = lr_parse_reading(value) == PORT_STATE_ACTIVE;
        port->state = lr_intern_reading(lr_skip_label(value, ':'));
    } else if (lr_is_key(key, "phys_state")) {
        port->physical_state = lr_intern_reading(lr_skip_label(value, ':'));
    } else if (lr_is_key(key, "rate")) {
        double rate = g_ascii_strtod(value, nullptr);
        // `parent` and `physfn` precede `rate`.
        port->rate_gbit = rate > 0 && rate < 1e6 && !port->is_virtual ? rate : NAN;
    } else if (lr_is_key(key, "pci")) {
        set_port_address(parser->node, port, value);
    } else if (lr_is_key(key, "physfn") || lr_is_key(key, "parent")) {
        // A virtual function, or a software device such as rxe.
        port->is_virtual = true;
    } else {
        lr_parser_add_count(parser, key, value);
    }
}

static void parse_netdev_line(LrSnapshotParser *parser, char *key)
{
    char *value = split_value(key);
    if (!value)
        return;
    if (lr_is_key(key, "mtu"))
        parser->netdev->mtu = lr_parse_reading(value);
    else if (lr_is_key(key, "speed"))
        parser->netdev->speed_mbit = lr_parse_reading(value);
    else if (lr_is_key(key, "pci"))
        parser->netdev->pci = lr_node_find_pci_device(parser->node, lr_intern_reading(value));
    else if (lr_is_key(key, "operstate"))
        parser->netdev->state = lr_intern_reading(value);
    else
        lr_parser_add_count(parser, key, value);
}

static void begin_pci(LrSnapshotParser *parser, const char *address)
{
    const LrPciDevice device = {
        .address = address,
        .vendor_id = LR_READING_ABSENT,
        .device_id = LR_READING_ABSENT,
        .numa_node = LR_READING_ABSENT,
        .link = LR_UNKNOWN_LINK,
        .parent_acs_control = LR_READING_ABSENT,
    };
    parser->pci = lr_parser_add_device(parser, parser->node->pci_devices, &device, sizeof device);
    lr_parser_set_owner(parser, address);
}

// `argument` is "DEVICE NUMBER".
static void begin_port(LrSnapshotParser *parser, const char *argument)
{
    g_autofree char *device = g_strndup(argument, strcspn(argument, " "));
    int number = lr_parse_reading(lr_skip_label((char *)argument, ' '));
    g_autofree char *name = number > 1 ? g_strdup_printf("%s:%d", device, number) : nullptr;
    LrInventoryPort port = {
        .device = lr_intern_string(device),
        .number = number,
        .rate_gbit = NAN,
        .mtu = LR_READING_ABSENT,
    };
    port.card = port.device;
    port.name = name ? lr_intern_string(name) : port.device;
    parser->port = lr_parser_add_device(parser, parser->node->ports, &port, sizeof port);
    lr_parser_set_owner(parser, port.name);
}

LrLineFunc lr_parser_begin_section(LrSnapshotParser *parser, char *line)
{
    const char *argument = lr_intern_reading(lr_skip_label(line, ' '));
    lr_parser_set_owner(parser, nullptr);
    parser->gpu = nullptr;
    if (g_str_equal(line, "@host"))
        return parse_host_line;
    if (!argument)
        return nullptr;
    if (g_str_has_prefix(line, "@pci ")) {
        begin_pci(parser, argument);
        return parse_pci_line;
    }
    if (g_str_has_prefix(line, "@gpu ")) {
        lr_parser_select_gpu(parser, argument);
        return parse_gpu_line;
    }
    if (g_str_has_prefix(line, "@kfd ")) {
        parser->kfd_location = 0;
        return parse_kfd_line;
    }
    if (g_str_has_prefix(line, "@port ")) {
        begin_port(parser, argument);
        return parse_port_line;
    }
    if (g_str_has_prefix(line, "@netdev ")) {
        const LrInventoryNetdev netdev = {
            .name = argument, .mtu = LR_READING_ABSENT, .speed_mbit = LR_READING_ABSENT};
        parser->netdev =
            lr_parser_add_device(parser, parser->node->netdevs, &netdev, sizeof netdev);
        lr_parser_set_owner(parser, argument);
        return parse_netdev_line;
    }
    return g_str_has_prefix(line, "@tool ") ? lr_parser_begin_tool(parser, argument) : nullptr;
}
