#pragma once

#include <stddef.h>

// Returns zeroed memory. On failure, prints an error and aborts the MPI job.
void *allocate_or_abort(size_t bytes);
