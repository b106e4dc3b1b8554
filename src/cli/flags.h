// Flags that several commands share, each group with the options that it fills.
#pragma once

#include "compat/rccl/rccl.h"
#include "execute/runner.h"
#include "workflow/pipeline.h"

// -o, --sol, --hardware, --baseline, --group-by, --attach and related flags.
extern const GOptionEntry lr_report_flags[];
extern LrPipelineOptions lr_pipeline_options;

#define LR_HISTORY_FLAG                                                                            \
    {"history",                                                                                    \
     0,                                                                                            \
     0,                                                                                            \
     G_OPTION_ARG_FILENAME,                                                                        \
     &lr_pipeline_options.history_path,                                                            \
     "Add the result to this file of 'linerate history'",                                          \
     "FILE"}

// -c, --hosts, --launcher, --resume, --dry-run and related flags.
extern const GOptionEntry lr_run_flags[];
extern LrRunOptions lr_run_options;

// The RCCL test runner's flags for builds, coverage and emitted results.
extern const GOptionEntry lr_rccl_flags[];
extern LrRcclOptions lr_rccl_options;
