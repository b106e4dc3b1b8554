// A fault is confirmed only if some test passed in the round of its last failure or later.
// Otherwise a control test is scheduled: a repeat of a test that passed.
#pragma once

#include "isolation/search/search_state.h"

// Runs after a strategy. May suspend its candidates, and extend or cancel its next round.
void lr_fault_search_apply_control_test(LrFaultSearch *search);
