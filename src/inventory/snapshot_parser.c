#include "inventory/snapshot_parser.h"

#include "inventory/parser_private.h"

#define HEADER "linerate-inventory 1"

static void parse_line(LrSnapshotParser *parser, char *line)
{
    if (*line != '@') {
        if (parser->parse_line)
            parser->parse_line(parser, line);
    } else if (g_str_equal(line, "@end")) {
        parser->node->is_complete = true;
    } else if (!g_str_has_prefix(line, "@status ")) {
        parser->parse_line = lr_parser_begin_section(parser, line);
    } else if (parser->tool.name) {
        parser->tool.status = lr_parse_reading(lr_skip_label(line, ' '));
        g_array_append_val(parser->node->tools, parser->tool);
        parser->tool = (LrToolResult){};
    }
}

static int compare_gpus_by_index(gconstpointer left, gconstpointer right)
{
    const LrInventoryGpu *a = *(LrInventoryGpu *const *)left, *b = *(LrInventoryGpu *const *)right;
    return a->index != b->index ? (a->index < b->index ? -1 : 1) : strcmp(a->address, b->address);
}

static int compare_ports_by_name(gconstpointer left, gconstpointer right)
{
    return strverscmp((*(LrInventoryPort *const *)left)->name,
                      (*(LrInventoryPort *const *)right)->name);
}

static void finalize_node(LrNodeInventory *node)
{
    g_ptr_array_sort(node->gpus, compare_gpus_by_index);
    LR_FOREACH (LrInventoryGpu, gpu, node->gpus) {
        gpu->index = (int)gpu_index;
        g_autofree char *name = g_strdup_printf("GPU %d", gpu->index);
        gpu->name = lr_intern_string(name);
    }
    g_ptr_array_sort(node->ports, compare_ports_by_name);
    LR_FOREACH (LrInventoryPort, port, node->ports) {
        LR_FOREACH (LrInventoryNetdev, netdev, node->netdevs) {
            if (netdev->name != port->netdev)
                continue;
            port->mtu = netdev->mtu;
            port->pci = port->pci ?: netdev->pci;
        }
    }
}

// Open MPI frames its messages with lines of dashes.
static char *copy_last_line(const char *text, gsize length)
{
    while (length && strchr("- \t\r\n", text[length - 1]))
        length--;
    const char *newline = memrchr(text, '\n', length), *start = newline ? newline + 1 : text;
    return g_strndup(start, MIN(text + length - start, LR_MAX_READING_LENGTH));
}

static void parse_lines(LrSnapshotParser *parser, char *text, char *header, char *end)
{
    // A launcher may put the rank before each line, as it did before the header.
    char *line = header;
    while (line > text && line[-1] != '\n')
        line--;
    gsize prefix_length = header - line;
    g_autofree char *prefix = g_memdup2(line, prefix_length);
    for (char *next; line < end && !parser->node->is_complete && !parser->exceeds_limit;
         line = next) {
        char *line_end = memchr(line, '\n', end - line) ?: end;
        next = line_end + 1;
        if (line_end > line && line_end[-1] == '\r')
            line_end--;
        *line_end = '\0';
        if (prefix_length && (gsize)(line_end - line) >= prefix_length &&
            memcmp(line, prefix, prefix_length) == 0)
            line += prefix_length;
        parse_line(parser, line);
    }
}

LrNodeInventory *lr_snapshot_parse(const char *name, char *text, gsize length)
{
    g_autoptr(LrNodeInventory) node = lr_node_inventory_new(name);
    g_autofree char *last_line = copy_last_line(text, length);
    LrSnapshotParser parser = {.node = node};
    char *header = memmem(text, length, HEADER, strlen(HEADER));
    if (header)
        parse_lines(&parser, text, header, text + length);
    if (node->is_complete) {
        finalize_node(node);
        return g_steal_pointer(&node);
    }
    LrNodeInventory *incomplete = lr_node_inventory_new(name);
    incomplete->last_line = parser.exceeds_limit ? "(more than 1024 devices of one kind)"
                                                 : lr_intern_reading(last_line);
    return incomplete;
}
