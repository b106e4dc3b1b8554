// One launch of a stage's test on chosen nodes, and the running of several at once.
#pragma once

#include "workflow/stage_run.h"

typedef struct {
    LrTestRequest request;
    LrPlannedTest planned; // a shallow copy that owns only `parameters` and `args`
    char *key;
    char *hostlist;
    const char **hosts;
    bool is_replay; // the journal has its result
    LrTest *test;   // null until it has ended, and if it was interrupted
} LrStageLaunch;

// Takes ownership of the array `hosts`. `context` needs no scope and stage.
LrStageLaunch *lr_stage_launch_new(const LrStageRun *run, LrStageContext context,
                                   const char **hosts);
void lr_stage_launch_free(LrStageLaunch *launch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LrStageLaunch, lr_stage_launch_free)

// True unless the journal has the results of all `launches` from index `first` on.
bool lr_stage_launches_need_start(const GPtrArray *launches, guint first);
// Runs them concurrently, and compares their tests with the run's baseline.
void lr_stage_launches_run(const LrStageRun *run, const GPtrArray *launches, guint first);
// Waits before the retry of a setup error, so that not all attempts fall within one outage.
void lr_stage_delay_retry(const LrStageRun *run);
