// Tracks the status of each table of a log, and the failures that belong to no table.
#pragma once

#include "parse/benchmark_parser.h"

typedef struct {
    const LrParseHints *hints;
    LrParsedLog *log;
    guint64 server_side_count; // invocations that were server-side output only
    LrPatternMatch outside;
    LrPatternMatch starting; // a startup line or error, which matters only if the log has no table
    const char *tool;        // of a pattern that matched before any table
} LrLogStatusTracker;

void lr_log_status_init(LrLogStatusTracker *tracker, const LrParseHints *hints);
// `invocation` is the one that the line refers to; or null.
void lr_log_status_add_match(LrLogStatusTracker *tracker, LrInvocationState *invocation,
                             const LrLogPattern *pattern, const LrLine *line);
// Standard error often precedes the output of the only invocation, to which it then refers.
void lr_log_status_attribute_to_only_run(LrLogStatusTracker *tracker,
                                         LrInvocationState *invocation);
// Computes the status of the invocation's tables, and takes ownership of them.
void lr_log_status_add_invocation(LrLogStatusTracker *tracker, LrInvocationState *invocation);
LrParsedLog *lr_log_status_finish(LrLogStatusTracker *tracker);
