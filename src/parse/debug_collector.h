// Assigns NCCL's debug lines to tables, and keeps those that precede their table.
#pragma once

#include "parse/benchmark_parser.h"

// Zero-initialized, it is empty.
typedef struct {
    LrTable *next_table; // receives the lines that precede it; or null
    char *next_origin;   // the host label of those lines
    // What the debug lines mean if the log has no table: a launch that failed or hung, or the log
    // of a rank that prints no table.
    LrPatternMatch state;
} LrDebugCollector;

void lr_debug_collector_clear(LrDebugCollector *collector);
// `invocation` is the one that the line refers to; or null.
void lr_debug_collector_add_line(LrDebugCollector *collector, LrInvocationState *invocation,
                                 const LrDebugLine *line);
// Returns a new table, with the data of any debug lines that precede it.
LrTable *lr_debug_collector_start_table(LrDebugCollector *collector, const LrLineSource *source);
