// The checks of an inventory, and the two ways in which they report. No I/O.
#pragma once

#include "inventory/tally.h"
#include "model/findings/inventory.h"
#include "model/inventory.h"

// Equal findings of different nodes, which become one finding with a host list.
typedef struct LrSharedFindings LrSharedFindings;

LrSharedFindings *lr_shared_findings_new();
void lr_shared_findings_free(LrSharedFindings *shared);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LrSharedFindings, lr_shared_findings_free)

// The value "hosts" is supplied. `values` may be null.
void lr_shared_findings_add(LrSharedFindings *shared, const LrNodeInventory *node,
                            const LrFindingType *type, const LrValue *values);
void lr_shared_findings_append(const LrSharedFindings *shared, GPtrArray *findings);

// The values "host" and "device" are supplied; `component` and `values` may be null. The value
// "stage" sets the defect's stage. Returns the finding, whose severity the caller may lower.
LrFinding *lr_node_add_defect(LrNodeInventory *node, LrComponentKind kind, const char *component,
                              const LrFindingType *type, const LrValue *values);

typedef struct {
    const LrHardwareClass *class;
    json_t *stated_hardware; // or null
    LrSharedFindings *shared;
    bool is_only_check; // no test follows that would reveal missing hardware
} LrCheckContext;

void lr_check_ports(const LrCheckContext *context);
void lr_check_pcie_links(const LrCheckContext *context);
void lr_check_gpus(const LrCheckContext *context);
void lr_check_stated_hardware(const LrCheckContext *context);
// Also fills in the class's `settings` and each node's `differences`.
void lr_check_settings(const LrCheckContext *context);

static inline void lr_check_class(const LrCheckContext *context)
{
    lr_check_ports(context);
    lr_check_pcie_links(context);
    lr_check_gpus(context);
    lr_check_stated_hardware(context);
    lr_check_settings(context);
}

// Adds a defect for each Xid of `reading` from index `first` on that indicates a hardware fault.
// With a null `stage` they are warnings, since the GPU may have been reset since.
void lr_check_xids(LrNodeInventory *node, const LrNodeInventory *reading, guint first,
                   const char *stage);
guint lr_node_count_visible_gpus(const LrNodeInventory *node);
// Null unless `tool` was run.
const LrToolResult *lr_node_find_tool(const LrNodeInventory *node, const char *tool);
bool lr_tool_has_timed_out(const LrToolResult *result);

// Adds to `node` what changed between two of its snapshots.
void lr_check_counters(LrNodeInventory *node, const LrNodeInventory *before,
                       const LrNodeInventory *after, const char *stage, LrSharedFindings *shared);
// Withdraws the link flaps of a stage in which most nodes had one.
void lr_check_fabric_flaps(LrInventory *inventory);
