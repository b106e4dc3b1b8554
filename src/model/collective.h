// The collectives of nccl-tests and rccl-tests: names, traffic patterns and bus factors.
#pragma once

#include <glib.h>

typedef enum {
    LR_TRAFFIC_UNKNOWN,
    LR_TRAFFIC_RING,      // one hop in each node leaves it, over all NICs at once
    LR_TRAFFIC_ALL_PAIRS, // every rank sends to every other
    LR_TRAFFIC_DOUBLING,  // each step exchanges twice the data with one peer
    LR_TRAFFIC_ROOTED,    // one rank exchanges with every other
    LR_TRAFFIC_NEIGHBOR,  // every rank sends to the next
    LR_TRAFFIC_HALVES,    // every rank sends to one in the other half
} LrTrafficPattern;

// The content of the `redop` column in a row of nccl-tests.
typedef enum {
    LR_REDOP_CELL_NONE, // "none"
    LR_REDOP_CELL_OPERATOR,
    LR_REDOP_CELL_BLANK,
    LR_REDOP_CELL_NO_COLUMN,
} LrRedopCell;

typedef struct {
    const char *name;
    LrTrafficPattern pattern;
    guint pass_count;     // the bus factor is pass_count x (n-1)/n; 0 makes it 1
    bool has_single_peer; // at a time, so that a mesh offers a single link

    // These identify the collective in a log that does not name it.
    bool is_always_named; // its rows look like another's, so it is never inferred from them
    bool divides_buffer;  // `count` is one rank's part of `size`
    bool has_root;
    bool scales_algbw; // the bus factor is in algbw already, so busbw equals algbw
    bool skips_in_place_check;
    LrRedopCell redop;     // since 2022-08
    LrRedopCell old_redop; // before that
} LrCollective;

// Ends with a null name. A name comes before any other that is a prefix of it.
extern const LrCollective lr_collectives[];

// Case, '_' and '-' are ignored. Returns null if `name` is null or unknown.
const LrCollective *lr_collective_find(const char *name);
// Returns the rest of `text` if it starts with any spelling of the collective's name; else null.
const char *lr_collective_skip_name(const LrCollective *collective, const char *text);
// busbw / (size / time).
double lr_collective_compute_bus_factor(const LrCollective *collective, double rank_count);
