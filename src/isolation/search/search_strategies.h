// One strategy for each scope. Each sets the verdicts, the candidates and the next round.
#pragma once

#include "isolation/search/search_state.h"

void lr_fault_search_update_nodes(LrFaultSearch *search);
void lr_fault_search_update_pairs(LrFaultSearch *search);
void lr_fault_search_update_groups(LrFaultSearch *search);
