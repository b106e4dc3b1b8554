// The state and helpers that the importers of all tools share.
#pragma once

#include "secrets/secrets.h"

typedef struct {
    const char *path;           // the file being imported, which prefixes each message
    json_t *config;             // the output
    GPtrArray *notes;           // char: settings that were omitted or behave differently
    guint lost_threshold_count; // thresholds that `config` does not enforce
    gsize host_count;           // of all expanded host lists
    LrSecrets *secrets;         // those of our environment
    GError *error;              // the first invalid input
} LrImporter;

typedef struct {
    const char *path;
    json_t *document;
} LrImportSource;

void lr_importer_add_note(LrImporter *importer, const char *format, ...) G_GNUC_PRINTF(2, 3);
// Reports a pass criterion of the source tool that the config does not enforce.
void lr_importer_add_lost_threshold(LrImporter *importer, const char *format, ...)
    G_GNUC_PRINTF(2, 3);
// Reports an unsupported `key`, as a lost threshold if its name denotes one. The value is never
// printed, because it may be a password.
void lr_importer_omit_key(LrImporter *importer, const char *key, const char *reason);
// Sets `importer->error` unless it is set. Importing may continue with default values.
void lr_importer_fail(LrImporter *importer, const char *format, ...) G_GNUC_PRINTF(2, 3);

// Returns true, and adds a note, if `name` or `value` denotes a secret that must not be copied.
bool lr_importer_omit_secret(LrImporter *importer, const char *name, const char *value);
// Sets `name` in `variables`. A secret becomes a reference to linerate's own environment.
void lr_importer_set_variable(LrImporter *importer, json_t *variables, const char *name,
                              const char *value);
// Merges `part` into the config. Suites and stages are appended; of other conflicting values, the
// earlier one is kept.
void lr_importer_merge_config(LrImporter *importer, json_t *part);

// Return `parent`[`key`], inserting an empty object or array if it is absent.
json_t *lr_json_get_or_add_object(json_t *parent, const char *key);
json_t *lr_json_get_or_add_array(json_t *parent, const char *key);
// Formats a string, number or boolean without quotes; null for other types.
char *lr_json_format_scalar(json_t *value);
