// Distributes a test's ranks over nodes and GPUs. No I/O.
#pragma once

#include "config/plan.h"

// What a run has to place tests on.
typedef struct {
    guint host_count;
    bool is_scheduled;    // there are no hosts, and a scheduler selects the nodes
    guint max_node_count; // for one test
    guint local_gpu_count;
    guint host_gpu_count; // on each host; 0 when unknown
    bool is_validation;
    bool bypasses_launcher;  // a test whose only host is the local host may start directly
    bool single_ranks_local; // see LrRunnerOptions
    bool lacks_mpi;          // see LrTestDefaults
} LrCapacity;

typedef enum {
    LR_SHORTAGE_NONE,
    LR_SHORTAGE_GPUS,
    LR_SHORTAGE_NODES,
} LrShortageKind;

typedef struct {
    bool uses_launcher; // the cluster's; else it is one process, started directly
    bool is_local;      // it runs on the local host only
    guint node_count;
    guint rank_count;
    guint ranks_per_node;
    guint gpus_per_node;
    struct {
        LrShortageKind kind;
        guint required, available;
    } shortage; // why the test cannot run
} LrRankLayout;

// GPUs per node for `num_ranks: auto` where they cannot be counted.
constexpr int LR_DEFAULT_GPU_COUNT = 8;

// `hosts` may be null.
LrRankLayout lr_rank_layout_compute(const LrCapacity *capacity, const LrPlannedTest *test,
                                    const char *const *hosts);

// True if `num_gpus` > 0, or is `auto` for an nccl-tests or rccl-tests binary. False for the probe.
bool lr_planned_test_requires_gpus(const LrPlannedTest *test);
// True for a gtest with `num_gpus: auto`, such as RCCL's unit tests, which use what GPUs they find.
bool lr_planned_test_may_use_gpus(const LrPlannedTest *test);
