// An error message that names its host is evidence against that host alone.
#pragma once

#include "isolation/search/search_state.h"

// Runs after a strategy. Makes the verdict of a named node worse if its errors justify that, and
// replaces the candidates that those errors explain.
void lr_fault_search_apply_host_errors(LrFaultSearch *search);
