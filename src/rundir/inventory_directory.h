// The inventory in a run directory:
//   inventory/hardware.json          the stated `hardware`; {} if there is none
//   inventory/000/NODE.log           the collector's output before the first test
//   inventory/001-STAGE/NODE.log     the same after STAGE; without "-STAGE", after a resume
// Names are percent-encoded.
#pragma once

#include "model/inventory.h"

// Sets `result` to null if `directory` has no snapshot. Appends to `files` the LrFile that `result`
// borrows. Fails if there are snapshots and the stated hardware is missing or corrupt.
bool lr_run_read_inventory(const char *directory, GPtrArray *files, LrInventory **result,
                           GError **error);

// Creates the empty directory that a snapshot is collected in, and returns its path.
char *lr_run_begin_snapshot(const char *directory, GError **error);
char *lr_snapshot_build_log_path(const char *snapshot_path, const char *node);
// Gives the snapshot its name, so that a reader sees it complete or not at all.
bool lr_run_commit_snapshot(const char *directory, guint index, const char *stage, GError **error);
// `hardware` may be null.
bool lr_run_write_stated_hardware(const char *directory, json_t *hardware, GError **error);
