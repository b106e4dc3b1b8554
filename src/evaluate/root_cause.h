// Explains why a test failed or was slow, from the signatures in its log. No I/O.
#pragma once

#include "model/test.h"

// Call after the test's own checks. Fails the test for a hardware defect in its log, puts the root
// cause first among its failures, and warns of slow paths and settings.
void lr_add_root_causes(LrTest *test);

// Call after all checks. Gives a slow or hung test without a cause the command that would show it.
void lr_add_next_step(LrTest *test);
