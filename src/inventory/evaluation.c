#include "inventory/evaluation.h"

#include "inventory/checks/checks.h"
#include "inventory/hardware_class.h"
#include "inventory/port_roles.h"
#include "inventory/snapshot_parser.h"
#include "model/inventory/targets.h"

#include <sys/stat.h>

// A log that cannot be read leaves only its own node without an inventory.
static LrNodeInventory *load_node(const char *name, const LrFile *log)
{
    struct stat status;
    g_autofree char *text = nullptr;
    gsize length;
    bool is_oversized =
        stat(log->path, &status) == 0 && (gsize)status.st_size > LR_MAX_SNAPSHOT_BYTES;
    bool is_loaded = !is_oversized && g_file_get_contents(log->path, &text, &length, nullptr);
    LrNodeInventory *node =
        is_loaded ? lr_snapshot_parse(name, text, length) : lr_node_inventory_new(name);
    if (!is_loaded)
        node->last_line = is_oversized ? "(more than 4 MiB of output)" : "(an unreadable log)";
    node->log = log;
    return node;
}

static int compare_names(gconstpointer a, gconstpointer b)
{
    return strverscmp(a, b);
}

static void load_nodes(LrInventory *inventory)
{
    const LrSnapshot *first = inventory->snapshots->pdata[0];
    g_autoptr(GList) names = g_list_sort(g_hash_table_get_keys(first->logs), compare_names);
    for (const GList *name = names; name; name = name->next) {
        LrNodeInventory *node = load_node(name->data, g_hash_table_lookup(first->logs, name->data));
        g_ptr_array_add(inventory->nodes, node);
        g_hash_table_insert(inventory->by_name, (gpointer)node->name, node);
    }
}

static void check_classes(const LrInventory *inventory, LrSharedFindings *shared)
{
    LrCheckContext context = {.shared = shared,
                              .is_only_check = lr_inventory_is_last_stage(inventory)};
    // Where no node shows a device, the tests may run elsewhere, as under a script's own launcher.
    bool has_devices = false;
    LR_FOREACH (LrNodeInventory, node, inventory->nodes)
        has_devices |= node->gpus->len || node->ports->len;
    if (has_devices || context.is_only_check)
        context.stated_hardware = inventory->stated_hardware;
    LR_FOREACH (LrHardwareClass, class, inventory->classes) {
        context.class = class;
        lr_check_class(&context);
    }
}

// One node at a time, so that only two of its later snapshots are in memory.
static void check_snapshots(const LrInventory *inventory, LrNodeInventory *node,
                            LrSharedFindings *shared)
{
    g_autoptr(LrNodeInventory) previous = nullptr, incomplete = nullptr;
    const char *unchecked_stage = nullptr;
    for (guint i = 1; i < inventory->snapshots->len; i++) {
        const LrSnapshot *snapshot = inventory->snapshots->pdata[i];
        const LrFile *log = g_hash_table_lookup(snapshot->logs, node->name);
        if (!log)
            continue;
        LrNodeInventory *current = load_node(node->name, log);
        LrNodeInventory **slot = current->is_complete ? &previous : &incomplete;
        if (current->is_complete && snapshot->stage)
            lr_check_counters(node, previous ?: node, current, snapshot->stage, shared);
        // The next complete snapshot covers the interval of an incomplete one too.
        if (!snapshot->stage)
            lr_shared_findings_add(shared, node, LR_FINDING(counters_interrupted), nullptr);
        else
            unchecked_stage = current->is_complete ? nullptr : snapshot->stage;
        g_clear_pointer(slot, lr_node_inventory_free);
        *slot = current;
    }
    if (unchecked_stage)
        lr_node_add_defect(node, LR_COMPONENT_NODE, nullptr, LR_FINDING(counters_missing),
                           LR_VALUES(LR_TEXT("stage", unchecked_stage),
                                     LR_TEXT("last_line", incomplete->last_line)));
}

void lr_inventory_evaluate(LrInventory *inventory)
{
    g_assert(inventory->snapshots->len && !inventory->nodes->len);
    load_nodes(inventory);
    lr_ports_assign_roles(inventory->nodes);
    lr_inventory_assign_classes(inventory);

    g_autoptr(LrSharedFindings) shared = lr_shared_findings_new();
    check_classes(inventory, shared);
    LR_FOREACH (LrNodeInventory, node, inventory->nodes) {
        if (node->is_complete)
            check_snapshots(inventory, node, shared);
        else
            lr_node_add_defect(node, LR_COMPONENT_NODE, nullptr, LR_FINDING(inventory_missing),
                               LR_VALUES(LR_TEXT("last_line", node->last_line)));
    }
    LR_FOREACH (LrTest, test, inventory->tests)
        lr_inventory_derive_test_hardware(inventory, test);
    lr_check_fabric_flaps(inventory);
    lr_shared_findings_append(shared, inventory->findings);
}
