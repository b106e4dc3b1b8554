#include "execute/rank_layout.h"

#include "execute/executable.h"
#include "launch/host_file.h"

static guint divide_rounding_up(guint dividend, guint divisor)
{
    return (dividend + divisor - 1) / divisor;
}

bool lr_planned_test_requires_gpus(const LrPlannedTest *test)
{
    LrProgramKind kind = lr_executable_classify(test);
    return kind != LR_PROGRAM_PROBE &&
           (test->gpus > 0 || (test->gpus == LR_AUTO && kind == LR_PROGRAM_GPU_BENCHMARK));
}

bool lr_planned_test_may_use_gpus(const LrPlannedTest *test)
{
    return test->kind == LR_KIND_GTEST && test->gpus == LR_AUTO;
}

static bool uses_no_gpu(const LrPlannedTest *test)
{
    return test->gpus == 0 || lr_executable_classify(test) == LR_PROGRAM_PROBE;
}

static guint compute_auto_ranks_per_node(const LrPlannedTest *test, guint gpu_count, bool is_local)
{
    if (gpu_count > 0)
        return gpu_count;
    if (test->gpus > 0)
        return test->gpus;
    return is_local || uses_no_gpu(test) ? 1 : LR_DEFAULT_GPU_COUNT;
}

static void distribute_ranks(const LrPlannedTest *test, guint gpu_count, LrRankLayout *layout)
{
    guint planned_nodes = test->nodes;
    guint planned_ranks =
        test->ranks == LR_AUTO
            ? compute_auto_ranks_per_node(test, gpu_count, layout->is_local) * planned_nodes
            : MAX((guint)test->ranks, planned_nodes);
    layout->ranks_per_node = divide_rounding_up(planned_ranks, planned_nodes);
    // `num_gpus` ranks per node, unless that would leave a node empty.
    if (planned_nodes > 1 && test->gpus > 0 &&
        divide_rounding_up(planned_ranks, test->gpus) == planned_nodes)
        layout->ranks_per_node = test->gpus;
    layout->rank_count = layout->node_count == planned_nodes
                             ? planned_ranks
                             : layout->ranks_per_node * layout->node_count;
}

static guint compute_gpus_per_node(const LrPlannedTest *test, guint gpu_count,
                                   const LrRankLayout *layout)
{
    if (uses_no_gpu(test))
        return 0;
    if (test->gpus > 0)
        return test->gpus;
    if (gpu_count > 0)
        return gpu_count;
    bool needs_gpu_per_rank = lr_planned_test_requires_gpus(test) || test->ranks == LR_AUTO;
    return !layout->is_local && needs_gpu_per_rank ? layout->ranks_per_node : 0;
}

static void check_gpu_count(const LrPlannedTest *test, guint gpu_count, LrRankLayout *layout)
{
    bool is_count_known = gpu_count > 0 || (layout->is_local && test->gpus > 0);
    guint required =
        layout->node_count > 1 && test->gpus > 0 ? (guint)test->gpus : layout->ranks_per_node;
    if (!uses_no_gpu(test) && is_count_known && required > gpu_count)
        layout->shortage = (typeof(layout->shortage)){LR_SHORTAGE_GPUS, required, gpu_count};
}

static bool lacks_local_gpus(const LrCapacity *capacity, const LrPlannedTest *test)
{
    return capacity->local_gpu_count == 0 &&
           (lr_planned_test_requires_gpus(test) ||
            (lr_planned_test_may_use_gpus(test) && capacity->host_gpu_count > 0));
}

// For a test that has not been given hosts.
static bool stays_local(const LrCapacity *capacity, const LrPlannedTest *test)
{
    if (capacity->host_count == 0 && !capacity->is_scheduled)
        return true;
    bool is_single_rank = test->ranks == 1 && test->nodes == 1;
    return is_single_rank && capacity->single_ranks_local &&
           (capacity->lacks_mpi || !lacks_local_gpus(capacity, test));
}

LrRankLayout lr_rank_layout_compute(const LrCapacity *capacity, const LrPlannedTest *test,
                                    const char *const *hosts)
{
    if (test->kind == LR_KIND_PYTEST)
        return (LrRankLayout){
            .is_local = true, .node_count = 1, .rank_count = 1, .ranks_per_node = 1};
    LrRankLayout layout = {
        .node_count = hosts ? g_strv_length((GStrv)hosts) : (guint)test->nodes,
        .is_local = !hosts && stays_local(capacity, test),
    };
    guint gpu_count = layout.is_local ? capacity->local_gpu_count : capacity->host_gpu_count;
    distribute_ranks(test, gpu_count, &layout);
    layout.gpus_per_node = compute_gpus_per_node(test, gpu_count, &layout);
    // A node under validation that lacks a GPU must fail the test, not skip it.
    if (!capacity->is_validation)
        check_gpu_count(test, gpu_count, &layout);
    if (!hosts && layout.node_count > capacity->max_node_count)
        layout.shortage = (typeof(layout.shortage)){LR_SHORTAGE_NODES, layout.node_count,
                                                    capacity->max_node_count};

    if (hosts && layout.node_count == 1 && capacity->bypasses_launcher &&
        lr_host_is_local(hosts[0]))
        layout.is_local = true;
    layout.uses_launcher = !layout.is_local || layout.rank_count > 1;
    return layout;
}
