// Scans JSON as benchmarks write it: unterminated, with a bare inf, or without its start. No JSON
// library accepts that as a stream.
#pragma once

#include "parse/benchmark_parser.h"

constexpr int LR_JSON_DEPTH = 8;

typedef struct {
    char key[32]; // of the next value; empty in a list
    char parents[LR_JSON_DEPTH][32];
    guint depth;
} LrJsonScanner;

typedef enum {
    LR_JSON_VALUE, // under `key`. A string has no quotes, so it may parse as a number
    LR_JSON_OPEN,
    LR_JSON_OBJECT_END, // of the one under `key`
    LR_JSON_LIST_END,
    LR_JSON_COMMA,
} LrJsonEvent;

typedef void (*LrJsonVisitFunc)(LrInvocationState *invocation, const LrLine *line,
                                LrJsonEvent event, const LrCell *value);

// Returns false, without a callback, if the line is not JSON. A truncated last value is omitted.
bool lr_json_scan(LrJsonScanner *json, LrInvocationState *invocation, const LrLine *line,
                  LrJsonVisitFunc visit);
// The key of the container of the current value, or of the container `up` levels above that.
const char *lr_json_scanner_get_parent(const LrJsonScanner *json, guint up);
