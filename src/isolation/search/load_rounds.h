// The first rounds of a pair search, which test all nodes at once whatever the results.
#pragma once

#include "isolation/search/pair_scheduler.h"
#include "isolation/search/search_state.h"

guint lr_load_rounds_count(const LrFaultSearchOptions *options);
// Adds load round `search->round_count + 1` to an empty `scheduler`.
void lr_load_rounds_add_next(const LrFaultSearch *search, LrPairScheduler *scheduler);
// After the load rounds: pairs passed nodes that still have too few partners, as in an odd fleet.
void lr_load_rounds_add_missing_partners(const LrFaultSearch *search, LrPairScheduler *scheduler);
