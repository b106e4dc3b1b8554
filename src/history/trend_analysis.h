// Finds the changes in a history, and merges those that have one cause. No I/O.
#pragma once

#include "model/history/history.h"

// Fills `changes`, `charts` and `failing_hosts`, and makes the trends of hosts relative.
void lr_history_analyze(LrHistory *history);

// The trends with one key are searched together, and share a verdict: those of one test, those of
// all tests of validations, or those of one host.
const char *lr_trend_get_group(const LrTrend *trend);
