// The probe's flags: nccl-tests' own, plus the collective and a time limit.
#pragma once

#include <stddef.h>

typedef struct {
    const char *collective;
    size_t min_bytes, max_bytes;
    size_t step_bytes, step_factor;                // step_factor takes precedence if above 1
    int iteration_count, operations_per_iteration; // their product is timed
    int warmup_count, check_count, cycle_count;
    double max_seconds; // per size; 0 means no limit
} ProbeOptions;

typedef enum {
    OPTIONS_RUN,
    OPTIONS_HELP,
    OPTIONS_INVALID,
} OptionsParseResult;

// Prints help and errors only if `should_print` is set, so that a job prints them once.
OptionsParseResult options_parse(int argc, char **argv, bool should_print, ProbeOptions *options);
// Prints a usage error, with the argument `text` unless that is null. Returns OPTIONS_INVALID.
OptionsParseResult options_reject(bool should_print, const char *message, const char *text);
