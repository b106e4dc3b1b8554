// Sweeps: the `matrix` keys of several levels as one numbered set of points.
#pragma once

#include "document/diagnostics.h"

// Maximum number of tests in a plan, and therefore of points in a matrix.
constexpr int LR_MAX_TESTS = 250000;

typedef struct {
    const char *name;
    json_t *declared; // its list in the config
    GStrv values;
    bool is_variable;
    guint leader; // index of the first axis of its zip group; its own index if it is not zipped
    gsize stride;
} LrAxis;

typedef struct {
    GPtrArray *axes; // LrAxis
    json_t *exclusions;
    gsize size; // counting excluded points
} LrMatrix;

// `levels` are objects with an optional schema-valid `matrix`, in ascending precedence. Returns
// null on error.
LrMatrix *lr_matrix_new(json_t *levels, LrDiagnostics *diagnostics);
void lr_matrix_free(LrMatrix *matrix);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LrMatrix, lr_matrix_free)

// The axes' values by name, as strings; null for a point that is excluded.
json_t *lr_matrix_build_point(const LrMatrix *matrix, gsize index);
// `text` with each {name} replaced by that value of `point`. Such names are added to `used`.
char *lr_matrix_substitute(json_t *point, const char *text, json_t *used);
