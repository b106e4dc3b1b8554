// Detects NCCL's debug lines: "host:pid:tid [device] NCCL INFO message". They are most of a large
// log, so the speed of skipping them bounds the parser's throughput.
#pragma once

#include <glib.h>

constexpr int LR_DEBUG_LEVEL_LENGTH = 10; // of "NCCL INFO "
constexpr int LR_DEBUG_PREFIX_COUNT = 4;

// The text before a message, with any digit in place of a digit. Byte i of a matching line is
// between minimum[i] and minimum[i] + range[i].
typedef struct {
    guchar minimum[160], range[160];
    gsize length;
} LrDebugPrefix;

// Those of recent lines, which the next line probably repeats.
typedef struct {
    LrDebugPrefix prefixes[LR_DEBUG_PREFIX_COUNT];
    guint latest;
} LrDebugPrefixCache;

// Returns the start of "NCCL INFO " or another level; or null.
const char *lr_debug_find_level(const char *line, const char *end);
// Returns the end of the host name; or null.
const char *lr_debug_find_host_end(const char *line, const char *level);
// Whether it is a warning, or may describe the run. The line ends at a NUL or a terminator.
bool lr_debug_is_relevant(const char *level);
// Whether the line is an irrelevant debug line with no other text before it. `*end` is its
// terminator.
bool lr_debug_can_skip(LrDebugPrefixCache *prefixes, const char *line, const char *end);
// Returns the start of the first line that is not an irrelevant debug line with a cached prefix,
// and adds the lines before it to `line_count`. There must be no CR between `bytes` and `end`.
const char *lr_debug_skip_lines(LrDebugPrefixCache *prefixes, const char *bytes, const char *end,
                                guint64 *line_count);
// `line` must be a debug line with no other text before it.
void lr_debug_cache_prefix(LrDebugPrefixCache *prefixes, const char *line, const char *level);
