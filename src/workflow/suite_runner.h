// Runs every test of a plan: one at a time, or concurrently on disjoint nodes.
#pragma once

#include "execute/runner.h"

constexpr int LR_JOBS_AUTO = 0;

typedef struct {
    guint jobs; // the maximum number of concurrent tests, or LR_JOBS_AUTO
    bool stop_on_rerun_failure;
} LrSuiteOptions;

// The number of tests that had finished before the run was resumed.
guint lr_suites_count_finished(const LrRunner *runner);
// Returns when all tests have finished or the runner has stopped.
void lr_suites_run(LrRunner *runner, const LrSuiteOptions *options);
// Prints each test's command and environment on standard output.
void lr_suites_describe(LrRunner *runner);
