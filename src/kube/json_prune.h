// Parsing dominates the cost of a list, and most fields of a listed object are unused.
#pragma once

#include <glib.h>

// Empties each object and array in the JSON `text` that is the value of one of `keys`, at any
// depth. Truncated text remains invalid.
void lr_json_prune(GString *text, const char *const *keys);
