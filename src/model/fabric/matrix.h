// The results of a fabric stage on one rail. All pairs of 1,024 nodes take 14 MiB.
#pragma once

#include <glib.h>
#include <math.h>

typedef enum : guint8 {
    LR_MEASUREMENT_PASSED,
    LR_MEASUREMENT_SLOW,
    LR_MEASUREMENT_CONTENDED, // slow because other pairs shared its uplink, which is not a fault
    LR_MEASUREMENT_DATA_MISMATCH,
    LR_MEASUREMENT_NO_RESULT, // the pair hung or crashed
} LrMeasurementOutcome;

typedef struct {
    guint32 nodes[2];  // indexes into the matrix's `nodes`
    float sent_gbs[2]; // from nodes[i] to the other; NAN with LR_MEASUREMENT_NO_RESULT
    float latency_us;
    guint32 launch; // index into the matrix's `tests`
    guint16 round;  // from 1; the cells of one round were measured at the same time
    LrMeasurementOutcome outcome;
} LrFabricCell;

typedef struct {
    const char *stage; // interned
    const char *rail;  // interned; null if MPI chose the NIC
    GPtrArray *nodes;  // interned names
    GPtrArray *tests;  // LrTest, borrowed
    GArray *cells;     // LrFabricCell, by round; a retested pair recurs
} LrFabricMatrix;

// Takes references to `nodes` and `tests`.
LrFabricMatrix *lr_fabric_matrix_new(const char *stage, const char *rail, GPtrArray *nodes,
                                     GPtrArray *tests);
// A second owner of the same arrays.
LrFabricMatrix *lr_fabric_matrix_share(const LrFabricMatrix *matrix);
void lr_fabric_matrix_free(LrFabricMatrix *matrix);

// To the probe's unit, kB/s, which a float does not represent exactly.
static inline double lr_fabric_round_gbs(double gbs)
{
    return round(gbs * 1e6) / 1e6;
}

// The slower direction; or NAN.
static inline float lr_fabric_cell_get_bandwidth(const LrFabricCell *cell)
{
    return MIN(cell->sent_gbs[0], cell->sent_gbs[1]);
}
