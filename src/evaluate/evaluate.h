// Derives results from tables and criteria. No I/O.
#pragma once

#include "model/report.h"

// Evaluates a test by itself: the status of its tables, its targets and its gates. Never improves a
// result, and does nothing to a test that is already evaluated.
void lr_evaluate_test(LrTest *test);

// Evaluates every test, then runs the checks that involve several: `baseline` (or null), outliers,
// and criteria that were applied to nothing.
void lr_evaluate_report(LrReport *report, const LrReport *baseline);
