// Findings about a history.
#pragma once

#include "model/finding.h"

#define LR_CHANGE_TEXT                                                                             \
    "[{host}: ]{metric}[ at {size_bytes}] {verb} by {change}[, from {expected} to {measured}][ "   \
    "{reference}], "                                                                               \
    "{since} {time} ({run}).[ Sizes from {min_size_bytes} to {max_size_bytes} changed.]"           \
    "[ {test_count:test} changed.][ What else changed: {context}.]"

LR_DEFINE_FINDING(level_regressed, FAILURE, BASELINE, LR_CHANGE_TEXT);
LR_DEFINE_FINDING(level_changed, NOTE, BASELINE, LR_CHANGE_TEXT "[ {state}]");
LR_DEFINE_FINDING(
    latest_result_low, WARNING, BASELINE,
    "The latest {metric} is {measured}, against {expected} before ({run}). One run may "
    "be an outlier; a second confirms it.");
LR_DEFINE_FINDING(latest_run_failed, FAILURE, LOG,
                  "The latest run did not pass ({run}): {failure}");
LR_DEFINE_FINDING(latest_result_missing, WARNING, BASELINE,
                  "The latest run has no result of this test; its last one is from {time}.");
LR_DEFINE_FINDING(host_fails_repeatedly, WARNING, FLEET,
                  "{host} failed in {failure_count:run}, last at {time} ({run}).");
LR_DEFINE_FINDING(too_few_runs, NOT_EVALUATED, BASELINE,
                  "With {run_count:run} there is no level yet; {expected} are needed.");
