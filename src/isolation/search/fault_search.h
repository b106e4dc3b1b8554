// Derives the verdicts and the next round from a search's observations. One update computes both,
// so the search ends exactly when its verdicts are final.
#pragma once

#include "isolation/search/search_state.h"

// The result does not depend on the order of `search->observations`.
void lr_fault_search_update(LrFaultSearch *search);
