// Where the ranks of one series ran and on what hardware: all the inputs of its ceiling.
#pragma once

#include "model/benchmark.h"
#include "model/collective.h"
#include "model/criteria_parse.h"
#include "model/test.h"

typedef struct {
    LrHardware hardware; // with the GPU model, NICs and algorithm of the log filled in
    const LrDims *dims;
    const LrBenchmark *benchmark;
    const LrCollective *collective; // never null; its name is null for an unknown operation
    bool is_on_gpu;
    bool is_gpu_from_log, are_nics_from_log;
    bool is_one_rail;
    bool is_node_count_assumed; // the log lists no nodes, so the ranks are assumed to fill them

    // Of one communicator; 0 when unknown. An uneven distribution gives fractions.
    double rank_count, node_count, ranks_per_node;
    double total_ranks_per_node; // of all communicators

    guint domain_count;      // NVLink domains of several nodes; 0 when each node is its own
    double nodes_per_domain; // of the smallest domain
    bool is_domain_assumed;  // only `domain_gpus` suggests that the nodes share a domain
} LrLayout;

LrLayout lr_layout_compute(const LrHardware *hardware, const LrTest *test, const LrTable *table,
                           const LrDims *dims);
// The configured count, or the model's usual one.
guint lr_layout_get_gpus_per_node(const LrLayout *layout);
// The lowest plateau of a healthy short sweep, as a fraction of the bandwidth required of it.
double lr_layout_get_min_plateau_fraction(const LrLayout *layout);

// nccl-tests, rccl-tests, or UCC in GPU memory.
bool lr_dims_is_gpu_collective(const LrDims *dims);
// The value of a variable that the test's config sets; or null.
const char *lr_test_find_variable(const LrTest *test, const char *name);
// The value that NCCL's debug output shows, or else lr_test_find_variable().
const char *lr_table_find_variable(const LrTable *table, const LrTest *test, const char *name);
