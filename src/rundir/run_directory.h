// File names in a run directory, and path lookups that never leave it.
#pragma once

#include "model/test.h"
#include "secrets/secrets.h"

constexpr int LR_RUN_FORMAT = 1;
#define LR_RUN_FILE "run.json"
#define LR_JOURNAL_FILE "journal.jsonl"
#define LR_LOGS "logs"
#define LR_CONFIG "config"
#define LR_INVENTORY "inventory"
#define LR_ARTIFACTS "artifacts"

// Returns the path of `relative` if it has `type` (S_IFREG or S_IFDIR) and contains no symbolic
// link or ".."; else null.
char *lr_run_directory_find(const char *directory, const char *relative, guint type);
// Appends an LrFile for each regular file below `relative`, sorted by name. `excluded_paths` may be
// null.
void lr_run_directory_list(const char *directory, const char *relative, LrFileRole role,
                           GHashTable *excluded_paths, GPtrArray *files);
// Loads run.json or the journal.
GBytes *lr_run_directory_load(const char *directory, const char *name, GError **error);
// Loads a JSON object of at most `max_mib`, with at most 65,536 values for each MiB of that limit.
json_t *lr_run_directory_load_object(const char *directory, const char *name, int max_mib,
                                     GError **error);
// Masks the content and the names of the files below `relative`.
bool lr_run_directory_mask_artifacts(const char *directory, const char *relative,
                                     const LrSecrets *secrets, GError **error);
