// Parses the lines that collect.sh keeps of nvidia-smi, ethtool and dmesg. It keeps single XML
// elements and not a document, which is why no XML library reads them.
#include "inventory/parser_private.h"

#include <math.h>
#include <stdio.h>

// nvidia-smi prints "00000000:1B:00.0" where sysfs has "0000:1b:00.0". Xid lines omit the function.
static const char *intern_pci_address(const char *text)
{
    guint domain, bus, device, function = 0;
    // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): the widths prevent overflow
    if (sscanf(text, "%8x:%2x:%2x.%1x", &domain, &bus, &device, &function) < 3)
        return nullptr;
    g_autofree char *address = g_strdup_printf("%04x:%02x:%02x.%x", domain, bus, device, function);
    return lr_intern_string(address);
}

static void begin_gpu_element(LrSnapshotParser *parser, const char *id)
{
    const char *address = intern_pci_address(id);
    parser->gpu = nullptr;
    parser->is_in_volatile = parser->is_in_fabric = false;
    if (!address)
        return;
    int visible_count = 0;
    LR_FOREACH (LrInventoryGpu, gpu, parser->node->gpus)
        if (gpu->index != INT_MAX)
            visible_count++;
    lr_parser_select_gpu(parser, address);
    parser->gpu->index = visible_count;
    parser->gpu->is_visible = true;
}

static void parse_volatile_element(LrSnapshotParser *parser, const char *name, const char *value)
{
    // Before Turing, the counts are in <single_bit> and <double_bit>, each with a <total>.
    if (g_str_has_suffix(name, "_bit"))
        parser->ecc_section = *name == 'd' ? LR_XML_DOUBLE_BIT : LR_XML_SINGLE_BIT;
    bool is_total = lr_is_key(name, "total");
    int count = lr_parse_reading(value);
    if (count < 0 || (!is_total && !strstr(name, "correctable")))
        return;
    if (is_total ? parser->ecc_section != LR_XML_DOUBLE_BIT : !strstr(name, "uncorrectable")) {
        lr_parser_add_count(parser, "ecc_corrected", value);
        return;
    }
    lr_parser_add_count(parser, "ecc_uncorrectable", value);
    gint64 total = (gint64)MAX(parser->gpu->uncorrectable_error_count, 0) + count;
    parser->gpu->uncorrectable_error_count = (int)MIN(total, INT_MAX);
}

static const char **find_string_member(LrSnapshotParser *parser, const char *name)
{
    LrInventoryGpu *gpu = parser->gpu;
    if (parser->is_in_fabric) {
        return lr_is_key(name, "state")    ? &gpu->fabric_state
               : lr_is_key(name, "status") ? &gpu->fabric_status
                                           : nullptr;
    }
    const struct {
        const char *name, **member;
    } members[] = {
        {"product_name", &gpu->model},
        {"serial", &gpu->serial},
        {"uuid", &gpu->uuid},
        {"vbios_version", &gpu->vbios},
        {"board_part_number", &gpu->part_number},
        {"current_ecc", &gpu->ecc_mode},
        {"current_mig", &gpu->mig_mode},
        {"performance_state", &gpu->performance_state},
    };
    for (guint i = 0; i < G_N_ELEMENTS(members); i++)
        if (lr_is_key(name, members[i].name))
            return members[i].member;
    // The module's limit follows the GPU's, under the same name.
    return lr_is_key(name, "current_power_limit") && !gpu->power_limit ? &gpu->power_limit
                                                                       : nullptr;
}

static void parse_link_element(LrPcieLink *link, const char *name, const char *value)
{
    int number = lr_parse_reading(value);
    if (number < 1)
        return;
    if (lr_is_key(name, "max_link_gen"))
        link->max_generation = number;
    else if (lr_is_key(name, "current_link_gen"))
        link->generation = number;
    else if (lr_is_key(name, "max_link_width"))
        link->max_width = number;
    else if (lr_is_key(name, "current_link_width"))
        link->width = number;
}

static void parse_flag_element(LrInventoryGpu *gpu, const char *name)
{
    gpu->has_remap_failure |= lr_is_key(name, "remapped_row_failure");
    gpu->has_pending_remap |=
        lr_is_key(name, "remapped_row_pending") || lr_is_key(name, "pending_retirement");
    gpu->exceeds_sram_threshold |= lr_is_key(name, "sram_threshold_exceeded");
    gpu->has_hardware_slowdown |= strstr(name, "_reason_hw_") != nullptr;
}

static void parse_gpu_element(LrSnapshotParser *parser, const char *name, char *value)
{
    LrInventoryGpu *gpu = parser->gpu;
    const char **member;
    if (lr_is_key(name + (*name == '/'), "volatile")) {
        parser->is_in_volatile = *name != '/';
    } else if (lr_is_key(name + (*name == '/'), "fabric")) {
        parser->is_in_fabric = *name != '/';
    } else if (parser->is_in_volatile) {
        parse_volatile_element(parser, name, value);
    } else if (lr_is_key(value, "Yes") || lr_is_key(value, "Active")) {
        parse_flag_element(gpu, name);
    } else if ((member = find_string_member(parser, name))) {
        *member = lr_intern_reading(value) ?: *member;
    } else if (strstr(name, "_link_")) {
        parse_link_element(&gpu->pcie, name, value);
    } else if (lr_is_key(name, "replay_counter")) {
        lr_parser_add_count(parser, "pcie_replay_count", value);
    } else if (lr_is_key(name, "pci_device_id")) {
        guint32 ids = (guint32)strtoul(value, nullptr, 16);
        gpu->device_id = (int)(ids >> 16);
        gpu->vendor_id = (int)(ids & 0xffff);
    } else if (lr_is_key(name, "virtualization_mode")) {
        parser->node->is_virtual_machine |=
            lr_is_key(value, "Pass-Through") || lr_is_key(value, "VGPU");
    }
}

// "<name>value", or an error message.
static void parse_xml_line(LrSnapshotParser *parser, char *line)
{
    char *tag_end = strchr(line, '>');
    if (*line != '<' || !tag_end) {
        parser->tool.has_lost_device |=
            g_str_has_prefix(line, "Unable to determine the device handle");
        parser->tool.message = parser->tool.message ?: lr_intern_reading(line);
        return;
    }
    *tag_end = '\0';
    char *name = line + 1, *value = tag_end + 1;
    if (g_str_has_prefix(name, "gpu id=\""))
        begin_gpu_element(parser, name + strlen("gpu id=\""));
    else if (parser->gpu)
        parse_gpu_element(parser, name, value);
    else if (lr_is_key(name, "driver_version"))
        parser->node->gpu_driver = lr_intern_reading(value);
    else if (lr_is_key(name, "cuda_version"))
        parser->node->cuda_version = lr_intern_reading(value);
}

// "GPU 0: NAME (UUID: GPU-...)". Indexes shift when a GPU is lost, so the UUID comes first.
static void select_nvlink_gpu(LrSnapshotParser *parser, const char *line)
{
    const LrInventoryGpu *found = nullptr;
    int index = lr_parse_reading(line + strlen("GPU ")), best_score = 0;
    LR_FOREACH (LrInventoryGpu, gpu, parser->node->gpus) {
        int score = (gpu->uuid && strstr(line, gpu->uuid) ? 2 : 0) + (gpu->index == index ? 1 : 0);
        if (score > best_score) {
            best_score = score;
            found = gpu;
        }
    }
    parser->gpu = nullptr;
    if (found)
        lr_parser_select_gpu(parser, found->address);
}

// "Link 0: 26.562 GB/s" or "Link 0: <inactive>".
static void parse_nvlink_status_line(LrSnapshotParser *parser, char *line)
{
    if (g_str_has_prefix(line, "GPU ")) {
        select_nvlink_gpu(parser, line);
        if (parser->gpu)
            parser->gpu->active_link_count = 0;
    } else if (parser->gpu && g_str_has_suffix(line, "GB/s") && !strstr(line, ": 0 ")) {
        parser->gpu->active_link_count++;
    }
}

// "Link 0: CRC Errors: 3".
static void parse_nvlink_error_line(LrSnapshotParser *parser, char *line)
{
    static const struct {
        const char *label, *counter;
    } labels[] = {
        {"Replay Errors", "nvlink_replays"},
        {"CRC Errors", "nvlink_errors"},
        {"Recovery Errors", "nvlink_failed_recoveries"},
        {"Link recovery failed", "nvlink_failed_recoveries"},
        {"Link recovery successful", "nvlink_recoveries"},
        {"Rx Errors", "nvlink_errors"},
        {"Effective Errors", "nvlink_errors"},
        {"Symbol Errors", "nvlink_errors"},
        {"Local link integrity", "nvlink_errors"},
    };
    if (g_str_has_prefix(line, "GPU ")) {
        select_nvlink_gpu(parser, line);
        return;
    }
    const char *first = strchr(line, ':'), *last = strrchr(line, ':');
    if (!parser->gpu || first == last || last[1] != ' ')
        return;
    for (guint i = 0; i < G_N_ELEMENTS(labels); i++) {
        if (first[2] == *labels[i].label && g_str_has_prefix(first + 2, labels[i].label)) {
            lr_parser_add_count(parser, labels[i].counter, last + 2);
            return;
        }
    }
}

// "rx_crc_errors_phy: 0".
static void parse_ethtool_line(LrSnapshotParser *parser, char *line)
{
    char *separator = strstr(line, ": ");
    if (separator) {
        *separator = '\0';
        lr_parser_add_count(parser, line, separator + 2);
    }
}

// "[ 1234.5678] NVRM: Xid (PCI:0000:9b:00): 119, pid=...".
static void parse_xid_line(LrSnapshotParser *parser, char *line)
{
    const char *address = strstr(line, "Xid ("), *code = address ? strstr(address, "): ") : nullptr;
    if (!code)
        return;
    address += strlen(g_str_has_prefix(address, "Xid (PCI:") ? "Xid (PCI:" : "Xid (");
    double seconds = *line == '[' ? g_ascii_strtod(line + 1, nullptr) : 0;
    const LrXid xid = {seconds > 0 ? seconds : NAN, lr_parse_reading(code + strlen("): ")),
                       intern_pci_address(address)};
    if (xid.address && xid.code > 0)
        g_array_append_val(parser->node->xids, xid);
}

LrLineFunc lr_parser_begin_tool(LrSnapshotParser *parser, const char *name)
{
    parser->tool = (LrToolResult){.name = name};
    if (lr_is_key(name, LR_TOOL_NVIDIA_SMI))
        return parse_xml_line;
    if (lr_is_key(name, "nvlink-status.txt"))
        return parse_nvlink_status_line;
    if (lr_is_key(name, "nvlink-errors.txt"))
        return parse_nvlink_error_line;
    if (lr_is_key(name, "dmesg.txt"))
        return parse_xid_line;
    if (!g_str_has_prefix(name, "ethtool-") || !g_str_has_suffix(name, ".txt"))
        return nullptr;
    g_autofree char *netdev =
        g_strndup(name + strlen("ethtool-"), strlen(name) - strlen("ethtool-.txt"));
    parser->owner = lr_intern_string(netdev);
    return parse_ethtool_line;
}
