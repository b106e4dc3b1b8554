// The bandwidth that the hardware allows. docs/targets.md has the formulas.
#pragma once

#include "evaluate/layout.h"

// Why there is no ceiling.
typedef enum {
    LR_GAP_NONE,
    LR_GAP_GPU_RATE,
    LR_GAP_NIC_RATE,
    LR_GAP_NIC_COUNT,
    LR_GAP_POINT_TO_POINT_RATE,
    LR_GAP_NODE_COUNT,
    LR_GAP_RANK_COUNT,
    // `hardware` need not describe these two.
    LR_GAP_HOST_MEMORY,
    LR_GAP_STORAGE_BACKEND,
} LrCeilingGap;

typedef enum {
    LR_TERM_HOST_MEMORY,
    LR_TERM_GPU_LINK,
    LR_TERM_MESH_LINKS,
    LR_TERM_FOUR_GPU_BOARD,
    LR_TERM_SOCKET_LINK,
    LR_TERM_NVLS,
    LR_TERM_NICS,
    LR_TERM_DOMAIN_NICS,
    LR_TERM_COMMUNICATORS,
    LR_TERM_TWO_NODE_TREE,
    LR_TERM_SHARP,
    LR_TERM_LOCAL_LINKS,
    LR_TERM_ONE_RANK,
    LR_TERM_OFF_NODE_BYTES,
    LR_TERM_HYPERCUBE,
    LR_TERM_POINT_TO_POINT,
    LR_TERM_BOTH_DIRECTIONS,
} LrCeilingTermKind;

// One step of the calculation: result_gbs = input_gbs x numerator / denominator.
typedef struct {
    LrCeilingTermKind kind;
    double input_gbs, numerator, denominator, result_gbs;
} LrCeilingTerm;

// What can make a healthy result exceed the ceiling.
typedef enum {
    LR_EXCESS_LINE_RATE,
    LR_EXCESS_MORE_LINKS,
    LR_EXCESS_NVLS,
    LR_EXCESS_TWO_NODE_TREE,
    LR_EXCESS_SHARP,
    LR_EXCESS_MORE_NICS,
} LrExcessCause;

constexpr int LR_MAX_CEILING_TERMS = 6;

typedef struct {
    double rate_gbs; // for large messages: the result of the last term; NAN with a gap
    LrCeilingGap gap;
    LrCeilingTerm terms[LR_MAX_CEILING_TERMS];
    guint term_count;
    bool uses_network;
    double max_rate_gbs; // with the fastest valid algorithm or path; at least `rate_gbs`
    LrExcessCause excess_cause;
    double efficiency; // the fraction of `rate_gbs` that the slowest valid algorithm reaches
    double bus_factor; // bytes on the busiest link for each byte of a message
} LrCeiling;

LrCeiling lr_ceiling_compute(const LrLayout *layout);
