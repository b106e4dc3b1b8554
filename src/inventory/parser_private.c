#include "inventory/parser_private.h"

#include "util/format.h"

int lr_parse_reading(const char *text)
{
    if (text == lr_unreadable)
        return LR_READING_UNREADABLE;
    if (!g_ascii_isdigit(*text))
        return LR_READING_ABSENT;
    unsigned long value = strtoul(text, nullptr, text[1] == 'x' ? 16 : 10);
    return (int)MIN(value, INT_MAX);
}

const char *lr_intern_reading(char *text)
{
    if (text == lr_unreadable)
        return text;
    if (!*g_strstrip(text) || lr_is_key(text, "N/A"))
        return nullptr;
    text[strnlen(text, LR_MAX_READING_LENGTH)] = '\0';
    const char *end = text;
    while (*end >= ' ' && *end <= '~')
        end++;
    g_autofree char *sanitized = *end ? lr_sanitize_text(text) : nullptr;
    return lr_intern_string(sanitized ?: text);
}

char *lr_skip_label(char *value, char separator)
{
    char *found = strchr(value, separator);
    return found ? found + 1 + strspn(found + 1, " \t") : value;
}

void lr_parser_add_count(LrSnapshotParser *parser, const char *name, const char *text)
{
    const LrCounterType *type = g_ascii_isdigit(*text) ? lr_counter_type_find(name) : nullptr;
    if (!type || !parser->owner)
        return;
    LrCounter counter = {type, parser->owner, strtoull(text, nullptr, 10)};
    if (counter.value == G_MAXUINT64) // ionic's mark of an invalid counter
        return;
    GArray *counters = parser->node->counters;
    for (guint i = parser->first_counter; i < counters->len; i++) {
        LrCounter *earlier = &g_array_index(counters, LrCounter, i);
        if (earlier->type == type) {
            earlier->value += counter.value;
            return;
        }
    }
    g_array_append_val(counters, counter);
}

void lr_parser_set_owner(LrSnapshotParser *parser, const char *owner)
{
    parser->owner = owner;
    parser->first_counter = parser->node->counters->len;
}

const LrPciDevice *lr_node_find_pci_device(const LrNodeInventory *node, const char *address)
{
    for (guint i = node->pci_devices->len; i > 0; i--) {
        const LrPciDevice *device = node->pci_devices->pdata[i - 1];
        if (device->address == address)
            return device;
    }
    return nullptr;
}

gpointer lr_parser_add_device(LrSnapshotParser *parser, GPtrArray *devices, gconstpointer initial,
                              gsize size)
{
    g_ptr_array_add(devices, g_memdup2(initial, size));
    parser->exceeds_limit |= devices->len > LR_MAX_DEVICES;
    return devices->pdata[devices->len - 1];
}

void lr_parser_select_gpu(LrSnapshotParser *parser, const char *address)
{
    lr_parser_set_owner(parser, address);
    if ((parser->gpu = lr_node_inventory_find_gpu(parser->node, address)))
        return;
    const LrPciDevice *pci = lr_node_find_pci_device(parser->node, address);
    const LrInventoryGpu gpu = {
        .index = INT_MAX,
        .address = address,
        .pci = pci,
        .vendor_id = pci ? pci->vendor_id : LR_READING_ABSENT,
        .device_id = pci ? pci->device_id : LR_READING_ABSENT,
        .pcie = pci ? pci->link : LR_UNKNOWN_LINK,
        .active_link_count = LR_READING_ABSENT,
        .uncorrectable_error_count = LR_READING_ABSENT,
    };
    parser->gpu = lr_parser_add_device(parser, parser->node->gpus, &gpu, sizeof gpu);
}
