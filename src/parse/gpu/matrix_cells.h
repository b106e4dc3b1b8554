// What the parsers of GPU benchmarks share.
#pragma once

#include "model/device_matrix.h"
#include "model/findings/gpu.h"
#include "parse/benchmark_parser.h"

// Of one invocation: matrix cells, RVS results or JSON values. A rack of 72 GPUs has 5,184 cells in
// a matrix.
constexpr gsize LR_MAX_GPU_VALUES = 1 << 20;

typedef struct {
    GString *text; // null before the first line
    gsize value_count;
} LrJsonDocument;

// "gpu3" or "cpu0", interned.
const char *lr_intern_device_name(const char *kind, guint64 index);

// Stores a cell in the matrix of the invocation's current operation. N/A and 0 mean that the pair
// was not measured. false if the cell is not a measurement at all.
bool lr_store_matrix_cell(LrInvocationState *invocation, LrMetric metric, const char *source,
                          const char *destination, const LrCell *cell, double scale);

// Appends a line to `document`. The first may be a member of the root object. false, and nothing is
// appended, for other text.
bool lr_json_document_add_line(LrJsonDocument *document, const LrInvocationState *invocation,
                               const LrLine *line);
// Clears `document`. If it is incomplete, marks the table as truncated and returns null.
json_t *lr_json_document_finish(LrJsonDocument *document, LrInvocationState *invocation);
