#include "execute/test_scheduler.h"

#include <math.h>

constexpr int NODE_COUNT = 8;
constexpr int MAX_TESTS = 200;

typedef struct {
    LrSchedulingRequest requests[MAX_TESTS];
    double seconds[MAX_TESTS];
    guint count;
    guint started[MAX_TESTS]; // indexes, in the order of starting
} Workload;

static void check_start(const Workload *workload, const double *ends, guint index, guint jobs)
{
    guint running = 0;
    for (guint i = 0; i < workload->count; i++) {
        if (isinf(ends[i]))
            continue;
        running++;
        g_assert_false(workload->requests[i].is_exclusive ||
                       workload->requests[index].is_exclusive);
    }
    g_assert_cmpuint(running, <, jobs);
}

// Simulates the workload, checking every selection, and returns its makespan.
static double simulate(Workload *workload, guint jobs)
{
    g_autoptr(LrTestScheduler) scheduler =
        lr_test_scheduler_new(workload->requests, workload->count, NODE_COUNT, jobs);
    double now = 0, ends[MAX_TESTS], busy_until[NODE_COUNT] = {};
    for (guint i = 0; i < MAX_TESTS; i++)
        ends[i] = INFINITY;
    for (guint finished = 0, started = 0; finished < workload->count; finished++) {
        for (guint index, nodes[NODE_COUNT];
             lr_test_scheduler_acquire_next(scheduler, &index, nodes);) {
            check_start(workload, ends, index, jobs);
            ends[index] = now + workload->seconds[index];
            workload->started[started++] = index;
            for (guint i = 0; i < workload->requests[index].node_count; i++) {
                g_assert_cmpfloat(busy_until[nodes[i]], <=, now);
                busy_until[nodes[i]] = ends[index];
            }
        }
        guint next = 0;
        for (guint i = 0; i < workload->count; i++)
            next = ends[i] < ends[next] ? i : next;
        now = ends[next];
        g_assert_true(isfinite(now));
        ends[next] = INFINITY;
        lr_test_scheduler_release(scheduler, next);
    }
    return now;
}

static double compute_lower_bound(const Workload *workload)
{
    double work = 0, longest = 0;
    for (guint i = 0; i < workload->count; i++) {
        work += workload->seconds[i] * workload->requests[i].node_count;
        longest = MAX(longest, workload->seconds[i]);
    }
    return MAX(work / NODE_COUNT, longest);
}

// Durations differ threefold, and the scheduler has no hints.
static void test_makespan()
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (guint trial = 0; trial < 500; trial++) {
        Workload workload = {.count = g_rand_int_range(random, 30, 100)};
        for (guint i = 0; i < workload.count; i++) {
            workload.requests[i].node_count = 1 << i % 3;
            workload.seconds[i] = g_rand_double_range(random, 1, 3);
        }
        g_assert_cmpfloat(simulate(&workload, MAX_TESTS), <=, 1.2 * compute_lower_bound(&workload));
    }
}

// A few tests take ten times as long as most, and their timeouts roughly reflect that.
static void test_duration_hints()
{
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    for (guint trial = 0; trial < 500; trial++) {
        Workload workload = {.count = g_rand_int_range(random, 30, 100)};
        for (guint i = 0; i < workload.count; i++) {
            bool is_long = g_rand_int_range(random, 0, 8) == 0;
            workload.requests[i] = (LrSchedulingRequest){.node_count = 1 << i % 3,
                                                         .duration_hint = is_long ? 600 : 60};
            workload.seconds[i] = is_long ? 10 : g_rand_double_range(random, 1, 2);
        }
        g_assert_cmpfloat(simulate(&workload, MAX_TESTS), <=, 1.2 * compute_lower_bound(&workload));
    }
}

static void test_random_workloads()
{
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    for (guint trial = 0; trial < 500; trial++) {
        Workload workload = {.count = g_rand_int_range(random, 0, 40)};
        for (guint i = 0; i < workload.count; i++) {
            workload.requests[i] = (LrSchedulingRequest){
                g_rand_int_range(random, 0, NODE_COUNT + 1), g_rand_int_range(random, 0, 6) == 0,
                g_rand_int_range(random, 0, 3)};
            workload.seconds[i] = g_rand_double_range(random, 0.1, 10);
        }
        simulate(&workload, g_rand_int_range(random, 2, 10));
        simulate(&workload, 1);
        for (guint i = 0; i < workload.count; i++)
            g_assert_cmpuint(workload.started[i], ==, i);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, nullptr);
    g_test_add_func("/test-scheduler/ends-within-a-fifth-of-the-lower-bound", test_makespan);
    g_test_add_func("/test-scheduler/starts-the-longest-first", test_duration_hints);
    g_test_add_func("/test-scheduler/keeps-nodes-apart-and-one-job-in-order",
                    test_random_workloads);
    return g_test_run();
}
