// --suite-name and --test-name: globs between colons, of which a leading '-' excludes.
#pragma once

#include "util/base.h"

typedef struct LrFilter LrFilter;

// The keys of `names` are all selectable names, so that a name with colons or brackets is matched
// literally. A value of false marks a disabled name. `text` may be null.
LrFilter *lr_filter_new(const char *kind, const char *text, json_t *names);
void lr_filter_free(LrFilter *filter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LrFilter, lr_filter_free)

// Matches `name`, and `title` unless it is null. A disabled item is selected only by a pattern that
// matches no enabled item.
bool lr_filter_selects(const LrFilter *filter, const char *name, const char *title, bool enabled);
