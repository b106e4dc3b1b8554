// Finds the GPUs and links that explain the low cells of a matrix. docs/gpu-links.md has the rules.
#pragma once

#include "util/base.h"

// `gpu_count` rows of senders. A cell that was not measured is NAN. Host and local copies have one
// value for each GPU, which is on the diagonal.
typedef struct {
    guint gpu_count;
    double *values;
} LrGpuGrid;

typedef enum {
    LR_SLOW_GPU, // its row or column, or its cell on the diagonal
    LR_SLOW_LINK,
    LR_SLOW_NODE, // every GPU
} LrSlowPartKind;

typedef struct {
    LrSlowPartKind kind;
    guint gpu, peer;
    guint cell_index; // of its lowest cell
    double expected;  // there
} LrSlowPart;

// The fraction of its reference below which a cell is low, given the relative spread of healthy
// ones.
double lr_compute_low_fraction(double spread);

// The upper quartile, which slow parts do not move, and the fraction of it below which a cell is
// low. `reference` is NAN without cells.
typedef struct {
    double reference, low_fraction;
    bool is_uniform; // at least half of the cells are near the reference
} LrGridLevel;
LrGridLevel lr_grid_compute_level(const LrGpuGrid *grid);

// LrSlowPart for the cells below `low_fraction` of `expected`, which has an entry for each cell.
GArray *lr_grid_find_slow_parts(const LrGpuGrid *grid, const double *expected, double low_fraction);

// The same for GPUs whose peers differ by design, as across sockets or beside NVLink bridges. Each
// GPU is expected to have the rates that most others have. `irregular_count` receives the number
// of GPUs that differ in a way that no single part explains.
GArray *lr_grid_find_slow_parts_in_tiers(const LrGpuGrid *grid, guint *irregular_count);
