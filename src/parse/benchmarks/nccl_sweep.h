// Detects missing or altered rows in a table of nccl-tests, from its parameters and its trailer.
#pragma once

#include "model/table.h"

// Zero-initialized, it has no parameters and no rows.
typedef struct {
    guint64 min_bytes, max_bytes;
    guint64 step_factor; // 0 for an additive or unknown step
    guint64 first_size, last_size;
    guint64 missing_size; // the first size that the rows skip; or 0
    double busbw_sum;
    guint64 busbw_count;
} LrNcclSweep;

// Parses "nThread 1 nGpus 1 minBytes 8 maxBytes 8589934592 step: 2(factor) ...".
void lr_nccl_sweep_parse_parameters(LrNcclSweep *sweep, const char *text);
void lr_nccl_sweep_add_size(LrNcclSweep *sweep, guint64 size);
// Adds a finding if the table has a trailer, and its rows disagree with that or the parameters.
void lr_nccl_sweep_check(const LrNcclSweep *sweep, LrTable *table);
