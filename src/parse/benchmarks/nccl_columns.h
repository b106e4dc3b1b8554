// The columns of a table of nccl-tests, in every layout since 2017.
#pragma once

#include "parse/benchmarks/collective.h"

// Sets the invocation's columns. `starts_in_place` is true if the caption names that placement
// first. Returns false if a placement lacks its busbw column.
bool lr_nccl_columns_parse(LrInvocationState *invocation, const char *heading,
                           bool starts_in_place);
// Returns the cell of the `algo` column; or null.
const LrCell *lr_nccl_columns_find_algorithm(const LrInvocationState *invocation,
                                             const LrCell *cells);
// Sets the members of `signature` that describe the layout of a row.
void lr_nccl_columns_get_signature(const LrInvocationState *invocation, const LrCell *cells,
                                   LrRowSignature *signature);
// Passes each placement of the row to the callback `nccl_row` of the parse hints.
void lr_nccl_columns_emit_row(const LrInvocationState *invocation, const LrCell *cells);
