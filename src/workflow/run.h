// The `run` command from start to end: plan, build, run the suites, evaluate and report.
#pragma once

#include "compat/rccl/rccl.h"
#include "workflow/pipeline.h"
#include "workflow/suite_runner.h"

typedef struct {
    const LrRunOptions *run;
    const LrPipelineOptions *pipeline;
    const LrRcclOptions *rccl;
    LrSuiteOptions suites;
    const char *suite_filter, *test_filter, *directory_suffix; // each may be null
    bool smoke_only;
    bool skip_tests;
    bool skip_inventory;
    bool rerun_failed;
} LrRunCommandOptions;

typedef struct {
    bool passed;
    int signal; // that interrupted the run; else 0
} LrRunResult;

bool lr_run_suites(const LrRunCommandOptions *options, LrRunResult *result, GError **error);
