// Locates and classifies a test's program.
#pragma once

#include "execute/runner_options.h"

typedef enum {
    LR_PROGRAM_OTHER,
    LR_PROGRAM_PROBE,
    LR_PROGRAM_BENCHMARK,
    LR_PROGRAM_GPU_BENCHMARK, // nccl-tests and rccl-tests
} LrProgramKind;

// Classifies by the program's name.
LrProgramKind lr_executable_classify(const LrPlannedTest *test);

// Returns the path of the test's program. If there is none, sets `found` to false and returns the
// expected path, or the bare name.
char *lr_executable_find(const LrPlannedTest *test, const LrRunnerOptions *options, bool *found);
