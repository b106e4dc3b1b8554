// Skips short lines that contain no keyword of any parser, pattern or signature, and too few
// numbers for a row of nccl-tests. That takes one pass over the bytes, where parsing costs
// thousands of instructions a line.
#pragma once

#include "parse/literal_index.h"

// Returns the start of the first line in `bytes` that must be parsed, or is near `end`, and adds
// the number of skipped lines to `line_count`. `after_return` is as in lr_short_line_cache_skip().
const char *lr_keyword_filter_skip(const LrLiteralIndex *keywords, const char *bytes,
                                   const char *end, guint64 *line_count, bool *after_return);
