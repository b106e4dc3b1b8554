// Predicates on the failures of a test.
#pragma once

#include "model/test.h"

bool lr_test_has_failure_of(const LrTest *test, LrFindingCategory category);
// true if it failed other than by its measurements: it did not start, crashed, hung or left an
// incomplete log.
bool lr_test_has_crashed(const LrTest *test);
