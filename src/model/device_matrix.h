// Measurements between the devices of one node. Each cell of a matrix is a series of its table,
// with the dimensions source_device and destination_device: "gpu3", "cpu0" or "all".
#pragma once

#include "model/test.h"

// Multi-node nvbandwidth numbers the GPUs of a whole NVLink domain.
constexpr guint LR_MAX_GPUS = 256;

// The cells of a matrix that are steady enough on healthy hardware to be evaluated.
typedef enum : guint {
    LR_PATH_NONE = 0,
    LR_PATH_PEER = 1 << 0, // between two GPUs
    LR_PATH_FROM_HOST = 1 << 1,
    LR_PATH_TO_HOST = 1 << 2,
    LR_PATH_LOCAL = 1 << 3, // within one GPU's memory
    // One copy ran at a time, in one direction, so that a link's rate is the target.
    LR_PATH_UNSHARED = 1 << 4,
} LrCopyPaths;

// Strings are interned, and null where the log does not give them.
typedef struct {
    const char *model, *address, *serial, *host;
} LrLoggedGpu;

// Creates table->devices on first use. null for an index from LR_MAX_GPUS on.
LrLoggedGpu *lr_table_get_or_add_gpu(LrTable *table, guint64 index);
// All members are null for a GPU that the log does not describe.
LrLoggedGpu lr_table_get_gpu(const LrTable *table, guint index);
void lr_table_set_evaluated_paths(LrTable *table, const char *operation, LrCopyPaths paths);
// Extends the matrix of the interned `operation` to a cell, even if that has no value.
void lr_table_add_printed_cell(LrTable *table, const char *operation, const char *source,
                               const char *destination);

typedef struct {
    const LrTable *table;
    const char *operation;
    LrMetric metric;
    LrCopyPaths paths;
    guint gpu_count;  // the highest index in its cells, plus 1
    GPtrArray *cells; // LrSeries, in printed order
} LrDeviceMatrix;

// LrDeviceMatrix: one per operation, in printed order.
GPtrArray *lr_table_list_matrices(const LrTable *table);

// The index in the cell's source or destination; -1 if that is not a GPU.
int lr_matrix_cell_get_gpu_index(const LrSeries *cell, LrDim dim);
// One flag, or LR_PATH_NONE for a cell such as CPU to CPU.
LrCopyPaths lr_matrix_cell_get_path(const LrSeries *cell);
// The median of its repeats.
double lr_matrix_cell_get_value(const LrSeries *cell);

// The node that `table` is about, interned: the one that the test ran on, the one that the log
// names, or else the test's name. `table` may be null.
const char *lr_test_get_device_host(const LrTest *test, const LrTable *table);
