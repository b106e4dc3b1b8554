// Parses rows according to the columns of a heading, and stores their values.
#pragma once

#include "parse/benchmark_parser.h"

typedef enum {
    LR_ROW_PARSED,
    LR_ROW_PARTIAL, // the start of a row
    LR_ROW_INVALID,
} LrRowParseResult;

// `known` ends with a null name, and has each name before any that is a prefix of it. Other text in
// the heading is a column of kind LR_COLUMN_UNKNOWN.
void lr_columns_from_heading(LrInvocationState *invocation, const char *heading,
                             const LrColumn *known);
void lr_columns_add(LrInvocationState *invocation, LrColumn column);
// Sets a dimension of the following rows to an interned value.
void lr_rows_set_dim(LrInvocationState *invocation, LrDim dim, const char *value);
// The same from a cell, where "none", -1 and a blank are absent.
void lr_rows_set_dim_to_cell(LrInvocationState *invocation, LrDim dim, const LrCell *cell);
// Call when the following rows belong to other series than the previous one.
void lr_rows_reset_series(LrInvocationState *invocation);

// Has no effect unless the row is parsed. `is_final` means that no continuation will arrive.
LrRowParseResult lr_row_parse(LrInvocationState *invocation, const LrLine *line, bool is_final);
// Reports a line that could not be parsed, if it resembles a row.
void lr_row_reject(LrInvocationState *invocation, const LrLine *line);

// For parsers whose rows are not in columns.
void lr_row_increment_count(LrInvocationState *invocation);
void lr_row_store(LrInvocationState *invocation, LrColumn *column, guint64 size, const LrCell *cell,
                  const LrLine *line);
