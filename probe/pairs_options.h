// The flags of `linerate-probe pairs`, and the pairs and NICs that they select.
#pragma once

#include "model/fabric/pair_schedule.h"
#include "options.h"

#include <limits.h>

// A node is identified by its index in the job: its ranks are node * rail_count + rail.
typedef struct {
    int node_count, rail_count, round_count;
    double round_seconds, timeout_seconds;
    const char **nic_lists; // by node: "mlx5_0:1,mlx5_1:1"; null lets MPI choose

    const char **listed_rounds; // from --pairs: the text of each round; else null
    LrPairSchedule schedule;    // over the nodes of the job and those of --absent
    int first_round;
    int *schedule_indexes; // by node
    int *scheduled_nodes;  // by index in the schedule; LR_NO_PARTNER if absent
} PairsOptions;

// Needs no MPI. `options` borrows from `argv`.
OptionsParseResult pairs_options_parse(int argc, char **argv, bool should_print,
                                       PairsOptions *options);
void pairs_options_clear(PairsOptions *options);

// Returns LR_NO_PARTNER if `node` is idle in `round`, which counts from 0 in every job.
int pairs_options_get_partner(const PairsOptions *options, int round, int node);
// Returns false if `node` lacks `rail`. `name` is empty if MPI chooses the NIC.
bool pairs_options_get_nic(const PairsOptions *options, int node, int rail, char name[NAME_MAX]);
