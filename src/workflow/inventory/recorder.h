// Takes the snapshots of a run: one before its first test, and one after each stage.
#pragma once

#include "execute/runner.h"
#include "model/inventory.h"

typedef struct {
    GStrv sysroots;             // captured trees, one for each node; or null
    guint tool_timeout_seconds; // 0 for the default
} LrInventoryOptions;

typedef struct LrInventoryRecorder LrInventoryRecorder;

// `runner` and `options` must outlive the recorder. `options` may be null.
LrInventoryRecorder *lr_inventory_recorder_new(LrRunner *runner, const LrInventoryOptions *options,
                                               guint max_jobs);
void lr_inventory_recorder_free(LrInventoryRecorder *recorder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LrInventoryRecorder, lr_inventory_recorder_free)

// Collects the inventory of `nodes` (interned names), or reads that of a resumed run, and has the
// runner derive targets from it. `stages` will follow. Null if the run has stopped.
const LrInventory *lr_inventory_recorder_start(LrInventoryRecorder *recorder,
                                               const GPtrArray *nodes,
                                               const LrStageSpec *const *stages, guint stage_count);
// Null before lr_inventory_recorder_start().
const LrInventory *lr_inventory_recorder_get_inventory(const LrInventoryRecorder *recorder);
// Reads the counters of `nodes` after `stage`, unless the resumed run has done so, or the
// stage can have changed none.
void lr_inventory_recorder_end_stage(LrInventoryRecorder *recorder, const LrStageSpec *stage,
                                     const GPtrArray *nodes);
