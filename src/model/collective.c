#include "model/collective.h"

#define REDOP(current, old) .redop = LR_REDOP_CELL_##current, .old_redop = LR_REDOP_CELL_##old

const LrCollective lr_collectives[] = {
    {"all_reduce_bias", LR_TRAFFIC_RING, 2, .is_always_named = true, REDOP(OPERATOR, OPERATOR)},
    {"all_reduce", LR_TRAFFIC_RING, 2, REDOP(OPERATOR, OPERATOR)},
    {"reduce_scatter", LR_TRAFFIC_RING, 1, .divides_buffer = true, REDOP(OPERATOR, OPERATOR)},
    {"all_gather", LR_TRAFFIC_RING, 1, .divides_buffer = true, REDOP(NONE, NO_COLUMN)},
    {"alltoallv", LR_TRAFFIC_ALL_PAIRS, 1, .divides_buffer = true, .skips_in_place_check = true,
     REDOP(BLANK, NONE)},
    {"alltoall", LR_TRAFFIC_ALL_PAIRS, 1, .divides_buffer = true, .skips_in_place_check = true,
     REDOP(NONE, BLANK)},
    {"gather", LR_TRAFFIC_ROOTED, 1, .divides_buffer = true, .has_root = true,
     REDOP(NONE, NO_COLUMN)},
    {"scatter", LR_TRAFFIC_ROOTED, 1, .divides_buffer = true, .has_root = true,
     REDOP(NONE, NO_COLUMN)},
    {"broadcast", LR_TRAFFIC_RING, 0, .has_root = true, REDOP(NONE, NO_COLUMN)},
    {"reduce", LR_TRAFFIC_RING, 0, .has_root = true, REDOP(OPERATOR, OPERATOR)},
    {"sendrecv", LR_TRAFFIC_NEIGHBOR, 0, .has_single_peer = true, .skips_in_place_check = true,
     REDOP(OPERATOR, NO_COLUMN)},
    {"hypercube", LR_TRAFFIC_DOUBLING, 1, .has_single_peer = true, .divides_buffer = true,
     .scales_algbw = true, REDOP(BLANK, NO_COLUMN)},
    {"bisection", LR_TRAFFIC_HALVES, 0, .has_single_peer = true, .is_always_named = true,
     .skips_in_place_check = true, REDOP(OPERATOR, NO_COLUMN)},
    {},
};

const char *lr_collective_skip_name(const LrCollective *collective, const char *text)
{
    for (const char *name = collective->name; *name; name++) {
        if (*name == '_')
            continue;
        if (g_ascii_tolower(*text++) != *name)
            return nullptr;
        if (name[1] && (*text == '_' || *text == '-'))
            text++;
    }
    return text;
}

const LrCollective *lr_collective_find(const char *name)
{
    for (const LrCollective *collective = lr_collectives; name && collective->name; collective++) {
        const char *rest = lr_collective_skip_name(collective, name);
        if (rest && !*rest)
            return collective;
    }
    return nullptr;
}

double lr_collective_compute_bus_factor(const LrCollective *collective, double rank_count)
{
    return collective->pass_count ? collective->pass_count * (rank_count - 1) / rank_count : 1;
}
