// Converts the `cmd_args` of CloudAI's workloads to a binary, its arguments and a rank layout.
#pragma once

#include "compat/import/importer.h"

// One [[Tests]] entry during its import.
typedef struct {
    LrImporter *importer;
    const char *id;
    json_t *definition;        // the entry merged over its test file
    json_t *arguments;         // the `cmd_args` that have not been consumed
    json_t *test;              // the output
    json_t *mounts;            // of the test's container
    json_int_t ranks_per_node; // 0 for one rank per GPU
    json_int_t min_rank_count;
    bool is_single_process;
} LrCloudaiTest;

typedef struct {
    const char *template_name;
    const char
        *flag_separator; // joins a key of `extra_cmd_args` and its value; null if unsupported
    void (*import)(LrCloudaiTest *test);
} LrCloudaiWorkload;

// Returns null for a workload that linerate cannot evaluate.
const LrCloudaiWorkload *lr_cloudai_find_workload(const char *template_name);
// Returns the axes at matrix.`kind`, creating the object if it is absent.
json_t *lr_cloudai_get_axes(LrCloudaiTest *test, const char *kind);
// Appends `text` to the test's `command_args`, which bash expands as it does under CloudAI.
void lr_cloudai_append_shell_text(LrCloudaiTest *test, const char *text);
