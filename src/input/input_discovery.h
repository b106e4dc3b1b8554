// Finds the files and result directories below the command's operands, and extracts archives.
#pragma once

#include "input/input.h"

typedef struct {
    const char *temp_directory;     // for the members of archives; created on first use
    const char *excluded_directory; // is searched only if it is an operand or a run; or null
    // For `parse`: result directories are searched like any other, and pipes are not copied.
    bool only_logs;
} LrInputDiscoveryOptions;

typedef struct {
    GPtrArray *inputs;   // LrInput, in natural order within each operand
    GPtrArray *findings; // LrFinding: skipped files that might have been logs
    guint skipped_file_count;
    GPtrArray *stats; // LrDecompressionStats, which the inputs borrow
} LrInputList;

LrInputList *lr_input_list_discover(const char *const *paths,
                                    const LrInputDiscoveryOptions *options, GError **error);
void lr_input_list_free(LrInputList *list);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LrInputList, lr_input_list_free)

// Calls `visit` with each input and `data`, on all cores. The calls start in order.
void lr_input_list_visit(LrInputList *list, GFunc visit, gpointer data);
// Records that lr_input_parse() found `input` not to be a log.
void lr_input_list_count_skipped(LrInputList *list, const LrInput *input);
