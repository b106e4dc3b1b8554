// Maps a job's termination, and the report of gtest or pytest, to a test result.
#pragma once

#include "execute/command_plan.h"

// Sets the result of `test` and adds its findings.
void lr_job_result_apply(LrTest *test, const LrCommandPlan *plan, const LrJobOutcome *outcome,
                         const char *log_path);
