// What the names of input files imply: the names of their tests, and which should have been logs.
#pragma once

#include "input/input.h"

// Sets the name of each LrInput to the shortest suffix of its source that is distinct.
void lr_inputs_assign_names(GPtrArray *inputs);

// The naming patterns of the inputs that contain a table.
typedef struct LrLogNames LrLogNames;

// `inputs` are LrInput, and must outlive the result.
LrLogNames *lr_log_names_new(const GPtrArray *inputs);
void lr_log_names_free(LrLogNames *names);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LrLogNames, lr_log_names_free)

// Returns the source of a log that `input` is named like; or null.
const char *lr_log_names_find_sibling(const LrLogNames *names, const LrInput *input);
// Whether the file name has a part such as ".log" or "stdout".
bool lr_input_has_log_name(const LrInput *input);
