// State and helpers shared by the parsers of sysfs values and of vendor tools' output.
#pragma once

#include "model/inventory.h"

// Bounds the searches by address. Devices past it make the snapshot incomplete.
constexpr guint LR_MAX_DEVICES = 1024;
constexpr int LR_MAX_READING_LENGTH = 200;
constexpr LrPcieLink LR_UNKNOWN_LINK = {LR_READING_ABSENT, LR_READING_ABSENT, LR_READING_ABSENT,
                                        LR_READING_ABSENT};

typedef struct LrSnapshotParser LrSnapshotParser;
typedef void (*LrLineFunc)(LrSnapshotParser *parser, char *line);

typedef enum {
    LR_XML_OTHER,
    LR_XML_SINGLE_BIT,
    LR_XML_DOUBLE_BIT
} LrEccSection;

struct LrSnapshotParser {
    LrNodeInventory *node;
    LrLineFunc parse_line; // for the current section; null skips it
    const char *owner;     // of the counters in the current section
    guint first_counter;   // index of the first one that belongs to `owner`
    LrPciDevice *pci;
    LrInventoryGpu *gpu;
    LrInventoryPort *port;
    LrInventoryNetdev *netdev;
    LrToolResult tool;
    int kfd_location;
    bool is_in_volatile, is_in_fabric;
    LrEccSection ecc_section;
    bool exceeds_limit;
};

// Most comparisons fail at the first character, and a fleet's logs have millions of lines.
static inline bool lr_is_key(const char *text, const char *key)
{
    return *text == *key && strcmp(text, key) == 0;
}

// A number at the start of `text`, capped at INT_MAX; LR_READING_ABSENT if there is none.
int lr_parse_reading(const char *text);
// Null for an empty value or "N/A". Invalid UTF-8 and control characters are replaced.
const char *lr_intern_reading(char *text);
// The text after the first `separator` and any blanks; else all of `value`.
char *lr_skip_label(char *value, char separator);
const LrPciDevice *lr_node_find_pci_device(const LrNodeInventory *node, const char *address);

// Adds a copy of `initial` to `devices`, and returns it.
gpointer lr_parser_add_device(LrSnapshotParser *parser, GPtrArray *devices, gconstpointer initial,
                              gsize size);
void lr_parser_set_owner(LrSnapshotParser *parser, const char *owner);
// Adds the number in `text`, if it is one, to the current owner's counter `name`.
void lr_parser_add_count(LrSnapshotParser *parser, const char *name, const char *text);
// Makes the GPU at `address` current, and adds it if it is new.
void lr_parser_select_gpu(LrSnapshotParser *parser, const char *address);

// Starts the section of the line "@KIND ARGUMENT". Returns its line parser, or null to skip it.
LrLineFunc lr_parser_begin_section(LrSnapshotParser *parser, char *line);
// The line parser for the output of tool `name`; null for an unknown tool.
LrLineFunc lr_parser_begin_tool(LrSnapshotParser *parser, const char *name);
