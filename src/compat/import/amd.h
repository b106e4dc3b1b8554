// Shared by the importers of AMD's ConfigMap. Its scripts are parsed for settings and never
// executed.
#pragma once

#include "compat/import/importer.h"

#define LR_AMD_TESTS_DIRECTORY "/root/rccl-tests/build"

typedef struct {
    json_t *data;        // the ConfigMap's, with the variables that its launcher script exports
    json_t *unused_keys; // the keys of `data` that have not been read
    json_t *config;      // this ConfigMap's part
    LrImporter *importer;
} LrAmdImporter;

// `default_value` is AMD's default; without one, the key is required.
const char *lr_amd_get_string(LrAmdImporter *amd, const char *key, const char *default_value);
int lr_amd_get_integer(LrAmdImporter *amd, const char *key, const char *default_value);
double lr_amd_get_real(LrAmdImporter *amd, const char *key, const char *default_value);
bool lr_amd_get_boolean(LrAmdImporter *amd, const char *key, const char *default_value);
json_t *lr_amd_get_json(LrAmdImporter *amd, const char *key);
// Returns the lines that are neither empty nor comments.
GStrv lr_amd_get_lines(LrAmdImporter *amd, const char *key);

// Returns the name and value of a plain assignment whose references are all known; else null.
GStrv lr_amd_parse_assignment(LrAmdImporter *amd, const char *line);
void lr_amd_skip_line(LrAmdImporter *amd, const char *key, const char *line);
// A secret's value is replaced by a reference to linerate's environment.
void lr_amd_export_variable(LrAmdImporter *amd, json_t *environment, const char *name,
                            const char *value);

// An rccl-tests program whose average bus bandwidth must be above `threshold`.
json_t *lr_amd_build_rccl_test(const char *name, double threshold);
// Takes ownership of `configuration`. `name` names both it and the stage. Returns the stage,
// borrowed.
json_t *lr_amd_add_stage(LrAmdImporter *amd, const char *name, const char *scope, bool enabled,
                         json_t *configuration);
// Takes ownership of `passed` and `failed`.
void lr_amd_label_stage(LrAmdImporter *amd, const char *name, json_t *passed, json_t *failed);
// Labels the stage with the label key at `key` in the ConfigMap, and the values "passed" and
// "failed".
void lr_amd_label_phase(LrAmdImporter *amd, const char *name, const char *key,
                        const char *default_value);

// Imports those of phases 2 to 4 that a multi-phase ConfigMap defines.
void lr_amd_import_phases(LrAmdImporter *amd);
