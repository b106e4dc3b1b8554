// Records which checks cover each series and which were applied to it. A test with a covering check
// that was not applied cannot pass, whichever check omits to say why.
#pragma once

#include "evaluate/evaluate_private.h"

void lr_coverage_require(LrTest *test, LrSeries *series, LrChecks check);
void lr_coverage_mark_applied(LrTest *test, LrSeries *series, LrChecks check);

// Adds the reason why a check was not applied. `type` has the severity INCONCLUSIVE, which becomes
// NOT_EVALUATED unless `is_required`.
void lr_coverage_add_gap(LrTest *test, bool is_required, const LrFindingType *type,
                         const LrValue *values);

// Makes the test inconclusive if a check that covers one of its series was not applied.
void lr_coverage_enforce(LrTest *test);

// Whether the criteria request a bandwidth target for every series that has no explicit one.
bool lr_criteria_requests_general_target(const LrCriteria *criteria);
bool lr_series_has_selected_size(const LrSeries *series, const LrSelector *selector);
// Whether the criterion matches a series of the test that measures an interconnect.
bool lr_criterion_matches_test(const LrCriterion *criterion, const LrTest *test);
// Makes a skipped benchmark inconclusive if a target or limit covers it.
void lr_check_skipped_test(LrTest *test, const LrCriteria *criteria);
