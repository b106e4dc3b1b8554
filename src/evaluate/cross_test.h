// The checks that involve more than one test. `criteria` has the LrCriteria of each test, in order.
#pragma once

#include "model/report.h"

void lr_compare_with_baseline(LrReport *report, const LrReport *baseline,
                              const GPtrArray *criteria);
void lr_check_outliers(LrReport *report, const GPtrArray *criteria);
// Makes the report inconclusive if a target or gate was applied to no measurement at all.
void lr_check_requests_applied(LrReport *report, const GPtrArray *criteria);
