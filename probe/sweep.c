#include "sweep.h"

#include "memory.h"

#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct {
    double seconds;      // of one iteration
    long mismatch_count; // elements, over all ranks
} Measurement;

typedef struct {
    long failed_check_count;
    double busbw_sum;
    int busbw_count;
} Totals;

static int count_placements(const Collective *collective)
{
    return collective->has_in_place ? 2 : 1;
}

// The slowest rank's time for one iteration: a sender may return before its data has arrived.
static double time_iterations(const Collective *collective, const CollectiveArgs *args,
                              int iteration_count)
{
    MPI_Barrier(MPI_COMM_WORLD);
    double start = MPI_Wtime();
    for (int i = 0; i < iteration_count; i++)
        collective->run(args);
    double seconds = MPI_Wtime() - start;
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return seconds / iteration_count;
}

static int limit_iterations(int requested_count, double budget_seconds, double iteration_seconds)
{
    return budget_seconds > 0 ? (int)fmin(requested_count, budget_seconds / iteration_seconds)
                              : requested_count;
}

static Measurement measure_collective(const Collective *collective, const CollectiveArgs *args,
                                      const ProbeOptions *options)
{
    // The checked runs also estimate the time of an iteration, for --max-time.
    Measurement result = {};
    double iteration_seconds;
    int run_count = 0;
    do {
        collective_fill_buffers(collective, args);
        iteration_seconds = time_iterations(collective, args, 1);
        result.mismatch_count +=
            options->check_count ? collective_count_mismatches(collective, args) : 0;
    } while (++run_count < options->check_count);
    MPI_Allreduce(MPI_IN_PLACE, &result.mismatch_count, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);

    double budget_seconds = options->max_seconds / count_placements(collective);
    int warmup_count =
        limit_iterations(options->warmup_count, 0.2 * budget_seconds, iteration_seconds);
    if (warmup_count > 0)
        iteration_seconds = time_iterations(collective, args, warmup_count);
    int iteration_count =
        limit_iterations(options->iteration_count * options->operations_per_iteration,
                         0.8 * budget_seconds, iteration_seconds);
    result.seconds = time_iterations(collective, args, iteration_count > 0 ? iteration_count : 1);
    return result;
}

static void print_ranks(const CollectiveArgs *args)
{
    struct Process {
        char host[256];
        int pid;
    } self = {.pid = getpid()};
    gethostname(self.host, sizeof self.host - 1);
    struct Process *processes =
        allocate_or_abort(args->rank == 0 ? args->rank_count * sizeof self : 0);
    MPI_Gather(&self, sizeof self, MPI_BYTE, processes, sizeof self, MPI_BYTE, 0, MPI_COMM_WORLD);
    for (int rank = 0; args->rank == 0 && rank < args->rank_count; rank++)
        printf("#  Rank %2d Group  0 Pid %6d on %10s device  0 [host]\n", rank, processes[rank].pid,
               processes[rank].host);
    free(processes);
}

static void print_parameters(const Collective *collective, const ProbeOptions *options)
{
    bool has_factor = options->step_factor > 1;
    printf("# linerate-probe version %s (MPI on host memory, not GPUs)\n", LR_VERSION);
    printf("# Collective test starting: %s_perf\n", collective->name);
    printf("# nThread 1 nGpus 1 minBytes %zu maxBytes %zu step: %zu(%s) warmup iters: %d iters: %d "
           "agg iters: %d validation: %d graph: 0\n#\n# Using devices\n",
           options->min_bytes, options->max_bytes,
           has_factor ? options->step_factor : options->step_bytes, has_factor ? "factor" : "bytes",
           options->warmup_count, options->iteration_count, options->operations_per_iteration,
           options->check_count);
}

static void print_columns(int placement_count)
{
    printf("#\n#%51s%32s%12s", "", "out-of-place", "");
    if (placement_count == 2)
        printf("%30s", "in-place");
    printf("\n#%11s  %12s  %8s  %6s  %6s", "size", "count", "type", "redop", "root");
    for (int i = 0; i < placement_count; i++)
        printf("  %10s  %10s  %10s  %6s", "time", "algbw", "busbw", "#wrong");
    printf("\n#%11s  %12s%26s", "(B)", "(elements)", "");
    for (int i = 0; i < placement_count; i++)
        printf("  %10s  %10s  %10s  %6s", "(us)", "(GB/s)", "(GB/s)", "");
    printf("\n");
}

static void run_size(const Collective *collective, CollectiveArgs *args,
                     const ProbeOptions *options, size_t requested_bytes, Totals *totals)
{
    int block_count = collective_count_blocks(collective, args->rank_count);
    args->element_count = (int)(requested_bytes / sizeof(float) / block_count);
    size_t bytes = args->element_count * sizeof(float) * block_count;

    Measurement measurements[2];
    int placement_count = count_placements(collective);
    for (int i = 0; i < placement_count; i++) {
        args->in_place = i == 1;
        measurements[i] = measure_collective(collective, args, options);
        if (measurements[i].mismatch_count > 0)
            totals->failed_check_count++;
    }
    if (args->rank != 0)
        return;

    printf("%12zu  %12d  %8s  %6s  %6d", bytes, args->element_count, "float", collective->redop,
           collective->root);
    for (int i = 0; i < placement_count; i++) {
        double algbw = bytes ? (double)bytes / measurements[i].seconds / 1e9 : 0;
        double busbw = algbw * collective->compute_bus_factor(args->rank_count);
        totals->busbw_sum += busbw;
        totals->busbw_count++;
        // More decimals than nccl-tests, since host links can be a thousand times slower.
        printf("  %10.2f  %10.6f  %10.6f", measurements[i].seconds * 1e6, algbw, busbw);
        if (options->check_count)
            printf("  %6ld", measurements[i].mismatch_count);
        else
            printf("  %6s", "N/A");
    }
    printf("\n");
    fflush(stdout);
}

static size_t get_next_size(size_t size, const ProbeOptions *options)
{
    if (options->step_factor <= 1)
        return size + options->step_bytes;
    return size ? size * options->step_factor : 1;
}

int sweep_run(const Collective *collective, CollectiveArgs *args, const ProbeOptions *options)
{
    if (args->rank == 0)
        print_parameters(collective, options);
    fflush(stdout);
    print_ranks(args);
    if (args->rank == 0)
        print_columns(count_placements(collective));
    fflush(stdout);

    args->send_buffer = allocate_or_abort(options->max_bytes);
    args->receive_buffer = allocate_or_abort(options->max_bytes);
    Totals totals = {};
    for (int cycle = 0; cycle < options->cycle_count; cycle++)
        for (size_t size = options->min_bytes; size <= options->max_bytes;
             size = get_next_size(size, options))
            run_size(collective, args, options, size, &totals);
    free(args->send_buffer);
    free(args->receive_buffer);

    if (args->rank == 0)
        printf("# Out of bounds values : %ld %s\n# Avg bus bandwidth    : %g\n"
               "# Collective test concluded: %s_perf\n",
               totals.failed_check_count, totals.failed_check_count ? "FAILED" : "OK",
               totals.busbw_sum / totals.busbw_count, collective->name);
    fflush(stdout);
    return totals.failed_check_count ? 1 : 0;
}
