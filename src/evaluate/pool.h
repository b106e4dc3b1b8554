// Groups series whose values count as repeats of one another.
#pragma once

#include "model/sweep.h"
#include "model/test.h"

typedef struct {
    LrTest *test;
    const LrTable *table;
    LrSeries *series;
} LrPoolMember;

typedef struct LrPoolSet LrPoolSet;

typedef struct {
    LrMetric metric;
    LrDims dims;
    const char *hosts; // lr_table_get_host_key(), in a set that separates hosts
    GArray *members;   // LrPoolMember
    double tolerance;
    bool is_compared;
    // Built on demand.
    LrSweep *sweep, *median_sweep;
    LrPoolSet *by_hosts;
} LrPool;

struct LrPoolSet {
    GPtrArray *pools; // LrPool, in order of appearance
    GHashTable *index;
    bool separates_hosts;
};

LrPoolSet *lr_pool_set_new(bool separates_hosts);
void lr_pool_set_free(LrPoolSet *set);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LrPoolSet, lr_pool_set_free)
void lr_pool_set_add_test(LrPoolSet *set, LrTest *test, double tolerance);

// All points of the pool. The pool owns the result.
const LrSweep *lr_pool_get_sweep(LrPool *pool);
// The same without the repeats that are far slower than the others, which would hide a regression.
// A pool is used either with this function or with lr_pool_get_sweep().
const LrSweep *lr_pool_get_baseline_sweep(LrPool *pool);
// The baseline for a run on `hosts`: the runs on the same hosts, or else the median of the others.
// The spread between different hosts is not noise, so that median has no repeats.
const LrSweep *lr_pool_get_baseline_for_hosts(LrPool *pool, const char *hosts);
