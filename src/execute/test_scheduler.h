// Selects which tests run concurrently, each on its own nodes. No I/O.
#pragma once

#include <glib.h>

typedef struct {
    guint node_count;    // at most the scheduler's; may be 0
    bool is_exclusive;   // no other test runs at the same time
    guint duration_hint; // 0 when there is none
} LrSchedulingRequest;

typedef struct LrTestScheduler LrTestScheduler;

// With a `max_running` of 1, the requests run in the given order. `requests` is borrowed.
LrTestScheduler *lr_test_scheduler_new(const LrSchedulingRequest *requests, guint count,
                                       guint node_count, guint max_running);
void lr_test_scheduler_free(LrTestScheduler *scheduler);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LrTestScheduler, lr_test_scheduler_free)

// Selects the next request that can start now, and writes the indexes of its nodes to `nodes`,
// which has room for all nodes. Returns false if none can start.
bool lr_test_scheduler_acquire_next(LrTestScheduler *scheduler, guint *index, guint *nodes);
void lr_test_scheduler_release(LrTestScheduler *scheduler, guint index);
