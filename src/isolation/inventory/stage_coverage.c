#include "isolation/inventory/stage_coverage.h"

#include "isolation/fault_report.h"
#include "isolation/gpu_node_sets.h"
#include "model/findings/gpu_stage.h"
#include "model/findings/inventory.h"

// Returns the finding that revokes the pass of node `name` in `stage`, or null.
typedef const LrFindingType *(*FindGapFunc)(const LrInventory *inventory, const LrStageSpec *stage,
                                            const char *name);

static bool is_test_stage(const LrStageSpec *stage)
{
    return stage->scope != LR_SCOPE_REACHABILITY && stage->scope != LR_SCOPE_INVENTORY;
}

// Only a stage between nodes can substitute for another such stage.
static bool has_substitute(const LrValidationSpec *validation, const LrStageSpec *skipped,
                           const LrNodeInventory *node)
{
    LR_FOREACH (LrStageSpec, stage, validation->stages)
        if (is_test_stage(stage) && (!stage->uses_gpus || lr_gpu_stage_applies(stage, node)) &&
            (stage->scope != LR_SCOPE_NODE || skipped->scope == LR_SCOPE_NODE))
            return true;
    return false;
}

static bool states_gpus(json_t *hardware)
{
    return json_object_get(hardware, "gpu") ||
           json_number_value(json_object_get(hardware, "gpus_per_node")) > 0;
}

static const LrFindingType *find_skipped_stage(const LrInventory *inventory,
                                               const LrStageSpec *stage, const char *name)
{
    const LrNodeInventory *node = lr_inventory_find_node(inventory, name);
    if (!stage->uses_gpus || lr_gpu_stage_applies(stage, node))
        return nullptr;
    if (!node)
        return LR_FINDING(gpu_stage_without_inventory);
    if (!node->gpus->len && states_gpus(inventory->stated_hardware))
        return LR_FINDING(stated_gpus_not_found);
    return has_substitute(inventory->validation, stage, node)
               ? nullptr
               : LR_FINDING(gpu_stage_not_applicable);
}

bool lr_stage_needs_snapshot(const LrStageSpec *stage, const LrNodeInventory *node)
{
    if (stage->uses_gpus)
        return lr_gpu_stage_applies(stage, node);
    return node && (node->counters->len || node->gpus->len || node->ports->len);
}

// Null for none.
static const LrStageSpec *find_last_snapshot_stage(const LrInventory *inventory, const char *name)
{
    const LrNodeInventory *node = lr_inventory_find_node(inventory, name);
    const LrStageSpec *last = nullptr;
    LR_FOREACH (LrStageSpec, stage, inventory->validation->stages)
        if (lr_stage_needs_snapshot(stage, node))
            last = stage;
    return last;
}

// Counters accumulate, so the first snapshot and the last stage's cover the stages in between.
static const LrFindingType *find_missing_snapshot(const LrInventory *inventory,
                                                  const LrStageSpec *stage, const char *name)
{
    if (stage != find_last_snapshot_stage(inventory, name))
        return nullptr;
    const LrSnapshot *first = inventory->snapshots->pdata[0];
    LR_FOREACH (LrSnapshot, snapshot, inventory->snapshots)
        if (!first->stage && snapshot->stage == stage->name &&
            g_hash_table_contains(snapshot->logs, name))
            return nullptr;
    return LR_FINDING(snapshot_missing);
}

static void revoke_passes(LrReport *report, const LrInventory *inventory, const LrStageSpec *stage,
                          FindGapFunc find_gap)
{
    g_autoptr(GPtrArray) types = g_ptr_array_new();
    g_autoptr(GHashTable) nodes_by_type =
        g_hash_table_new_full(nullptr, nullptr, nullptr, (GDestroyNotify)g_ptr_array_unref);
    LR_FOREACH (char, name, inventory->validation->nodes) {
        LrNode *node = lr_fleet_get_or_add_node(report->fleet, name);
        gpointer type =
            node->verdict == LR_NODE_PASSED ? (gpointer)find_gap(inventory, stage, name) : nullptr;
        if (!type)
            continue;
        if (!g_hash_table_contains(nodes_by_type, type)) {
            g_hash_table_insert(nodes_by_type, type, g_ptr_array_new());
            g_ptr_array_add(types, type);
        }
        g_ptr_array_add(g_hash_table_lookup(nodes_by_type, type), node);
        lr_node_add_stage_verdict(node, stage->name, LR_NODE_UNDECIDED);
    }
    LR_FOREACH (const LrFindingType, type, types)
        lr_fault_report_add_undecided(report, g_hash_table_lookup(nodes_by_type, type), type,
                                      stage->name);
}

void lr_stage_coverage_enforce(LrReport *report, const LrInventory *inventory)
{
    LR_FOREACH (LrStageSpec, stage, inventory->validation->stages) {
        if (!is_test_stage(stage))
            continue;
        revoke_passes(report, inventory, stage, find_skipped_stage);
        revoke_passes(report, inventory, stage, find_missing_snapshot);
    }
}
