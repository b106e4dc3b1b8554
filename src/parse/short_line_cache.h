// Skips short lines that are known to have no effect on the parser. Parsing has a fixed cost per
// line, which would otherwise dominate on a log of progress counters or blank lines.
#pragma once

#include <glib.h>

constexpr int LR_SHORT_LINE_BYTES = 16; // including the terminator
constexpr int LR_SHORT_LINE_SLOTS = 256;

typedef struct {
    guint64 words[2];
} LrShortLineKey;

// Zero-initialized, it is empty.
typedef struct {
    struct {
        LrShortLineKey key;
        guint64 generation;
    } slots[LR_SHORT_LINE_SLOTS];
    guint64 generation; // slots of an older one are empty
    bool has_entries;
} LrShortLineCache;

// Adds the line if it is short. With `ignores_digits`, the entry also matches lines that differ
// from it only in the values of their digits.
void lr_short_line_cache_add(LrShortLineCache *cache, const char *line, gsize length,
                             bool ignores_digits);
void lr_short_line_cache_clear(LrShortLineCache *cache);
// Returns the start of the first line in `bytes` that is not in the cache, or is near `end`, and
// adds the number of skipped lines to `line_count`. `after_return` is whether the previous byte was
// CR, and is updated: a terminator that follows CR belongs to the same line.
const char *lr_short_line_cache_skip(const LrShortLineCache *cache, const char *bytes,
                                     const char *end, guint64 *line_count, bool *after_return);
