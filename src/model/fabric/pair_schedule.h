// Which nodes the probe pairs in each round. It uses no GLib, since the probe links it too.
#pragma once

constexpr int LR_NO_PARTNER = -1;
// Up to this many nodes, every schedule has all pairs.
constexpr int LR_MAX_ALL_PAIRS_NODES = 64;
// The number of distinct partners that each node of a larger fleet has, at least.
constexpr int LR_MIN_SCHEDULED_PARTNERS = 16;

typedef struct {
    int node_count;
    bool all_pairs;
} LrPairSchedule;

int lr_pair_schedule_count_rounds(const LrPairSchedule *schedule);
// The pairs of a round are disjoint. Returns LR_NO_PARTNER if `node` is idle in `round` (from 0).
int lr_pair_schedule_get_partner(const LrPairSchedule *schedule, int round, int node);
