#include "model/fabric/pair_schedule.h"

// Nodes that are adjacent in name order usually share a leaf switch.
constexpr int BLOCK_SIZE = 8;
constexpr int NEAR_ROUND_COUNT = BLOCK_SIZE - 1;
// Leaves a margin for idle rounds, and for far partners that fall into the node's own block.
constexpr int FAR_ROUND_COUNT = 13;

static bool has_all_pairs(const LrPairSchedule *schedule)
{
    return schedule->all_pairs || schedule->node_count <= LR_MAX_ALL_PAIRS_NODES;
}

static int count_round_robin_rounds(int node_count)
{
    return node_count % 2 ? node_count : node_count - 1;
}

// The circle method: the indexes of a pair sum to `round`, modulo the odd number of rounds. The
// node that would be its own partner gets the last node, if the count is even.
static int get_round_robin_partner(int node_count, int round, int node)
{
    int modulus = count_round_robin_rounds(node_count);
    if (node == modulus)
        return (round % 2 ? round + modulus : round) / 2;
    int partner = (round - node + modulus) % modulus;
    if (partner != node)
        return partner;
    return modulus < node_count ? modulus : LR_NO_PARTNER;
}

// A round robin within each block. The last block also takes the remainder.
static int get_near_partner(int node_count, int round, int node)
{
    int last_start = (node_count / BLOCK_SIZE - 1) * BLOCK_SIZE;
    int start = node < last_start ? node - node % BLOCK_SIZE : last_start;
    int size = node < last_start ? BLOCK_SIZE : node_count - last_start;
    int partner = get_round_robin_partner(size, round, node - start);
    return partner == LR_NO_PARTNER ? partner : start + partner;
}

// The indexes of a pair sum to a constant, which spreads a node's partners evenly over the fleet.
// Without the jitter, the pairs would divide the fleet into disconnected sets.
static int get_far_partner(int node_count, int round, int node)
{
    int spacing = node_count / FAR_ROUND_COUNT;
    int jitter = (int)(round * round * round * 7919L % (spacing / 2));
    int partner = (round * spacing + jitter - node + node_count) % node_count;
    return partner == node ? LR_NO_PARTNER : partner;
}

int lr_pair_schedule_count_rounds(const LrPairSchedule *schedule)
{
    if (schedule->node_count < 2)
        return 0;
    return has_all_pairs(schedule) ? count_round_robin_rounds(schedule->node_count)
                                   : NEAR_ROUND_COUNT + FAR_ROUND_COUNT;
}

int lr_pair_schedule_get_partner(const LrPairSchedule *schedule, int round, int node)
{
    if (has_all_pairs(schedule))
        return get_round_robin_partner(schedule->node_count, round, node);
    return round < NEAR_ROUND_COUNT
               ? get_near_partner(schedule->node_count, round, node)
               : get_far_partner(schedule->node_count, round - NEAR_ROUND_COUNT, node);
}
