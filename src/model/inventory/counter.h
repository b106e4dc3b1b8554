// Error and congestion counters: what each one means, and its change between two readings.
#pragma once

#include <glib.h>

// In order of severity.
typedef enum {
    LR_COUNTER_CONGESTION,
    LR_COUNTER_RETRANSMISSION, // loss or timeouts, which a distant fault also causes
    LR_COUNTER_CORRECTED,      // ECC or PCIe errors that the hardware repaired
    LR_COUNTER_PHYSICAL,       // signal errors on the link itself
    LR_COUNTER_LINK_FLAP,
    LR_COUNTER_UNCORRECTABLE,
} LrCounterClass;

typedef struct {
    const char *name;
    LrCounterClass class;
    guint8 bit_count;
    bool saturates; // at its maximum; else it wraps
} LrCounterType;

typedef struct {
    const LrCounterType *type;
    const char *owner; // interned: a port's name, a netdev, or a PCI address
    guint64 value;
} LrCounter;

typedef enum {
    LR_DELTA_EXACT,
    LR_DELTA_LOWER_BOUND, // the counter was reset, or reached its maximum
    LR_DELTA_UNKNOWN,     // it was at its maximum already
} LrDeltaPrecision;

typedef struct {
    const LrCounterType *type;
    const char *component; // interned: "mlx5_3", "GPU 2"
    const char *stage;     // interned
    guint64 before, after, increase;
    LrDeltaPrecision precision;
} LrCounterDelta;

// Null for a counter that indicates neither errors nor congestion.
const LrCounterType *lr_counter_type_find(const char *name);
const char *lr_counter_class_get_name(LrCounterClass class);
bool lr_counter_is_saturated(const LrCounterType *type, guint64 value);
// Leaves `component` and `stage` null.
LrCounterDelta lr_counter_compute_delta(const LrCounterType *type, guint64 before, guint64 after);
