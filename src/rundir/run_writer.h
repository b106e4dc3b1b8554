// Writes a run directory such that it can be read and resumed after a kill at any moment.
#pragma once

#include "rundir/journal_entry.h"

typedef struct {
    json_t *header; // run.json's members, but for `format` and `config_sha256`
    json_t *config;
    const char *config_path;
    bool config_is_file; // else it is built in
    const LrSecrets *secrets;
} LrRunMetadata;

typedef struct LrRunWriter LrRunWriter;

// Both lock the directory until the writer is freed. Creating fails if it contains a run; resuming
// fails if the config or the RCCL build differs from the recorded one.
LrRunWriter *lr_run_writer_create(const char *directory, const LrRunMetadata *metadata,
                                  GError **error);
LrRunWriter *lr_run_writer_resume(const char *directory, const LrRunMetadata *metadata,
                                  GError **error);
void lr_run_writer_free(LrRunWriter *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LrRunWriter, lr_run_writer_free)

// The entry for `key` from before the run was resumed; or null.
const LrJournalEntry *lr_run_writer_find_entry(const LrRunWriter *writer, const char *key);
// With `sync`, the entry and its log are flushed to disk.
bool lr_run_writer_add_entry(LrRunWriter *writer, const LrJournalEntry *entry, bool sync,
                             GError **error);
// Fails if the file system or the quota is full.
bool lr_run_writer_check_free_space(const LrRunWriter *writer, GError **error);
bool lr_run_writer_finish(LrRunWriter *writer, GError **error);
// For a run that ends early, once every file of its tests is masked.
bool lr_run_writer_stop(LrRunWriter *writer, GError **error);

// The current time in UTC, in ISO 8601.
char *lr_format_current_time();
