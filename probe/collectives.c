#include "collectives.h"

#include <mpi.h>
#include <string.h>

// Inputs are small integers, so that their sum over 100,000 ranks is exact in a float. The periods
// are prime, so that a block at the wrong offset is a mismatch.
constexpr int RANK_PERIOD = 61;
constexpr int INDEX_PERIOD = 101;

static float compute_input_value(int rank, size_t index)
{
    return (float)(1 + rank % RANK_PERIOD + index % INDEX_PERIOD);
}

static float compute_input_sum(int rank_count, size_t index)
{
    int remainder = rank_count % RANK_PERIOD;
    int rank_sum = rank_count / RANK_PERIOD * (RANK_PERIOD * (RANK_PERIOD - 1) / 2) +
                   remainder * (remainder - 1) / 2;
    return (float)(rank_sum + rank_count * (1 + index % INDEX_PERIOD));
}

static const void *get_send_buffer(const CollectiveArgs *args)
{
    return args->in_place ? MPI_IN_PLACE : args->send_buffer;
}

static int get_previous_rank(const CollectiveArgs *args)
{
    return (args->rank + args->rank_count - 1) % args->rank_count;
}

static void run_all_reduce(const CollectiveArgs *args)
{
    MPI_Allreduce(get_send_buffer(args), args->receive_buffer, args->element_count, MPI_FLOAT,
                  MPI_SUM, MPI_COMM_WORLD);
}

static float compute_expected_all_reduce(const CollectiveArgs *args, size_t index)
{
    return compute_input_sum(args->rank_count, index);
}

static void run_all_gather(const CollectiveArgs *args)
{
    MPI_Allgather(get_send_buffer(args), args->element_count, MPI_FLOAT, args->receive_buffer,
                  args->element_count, MPI_FLOAT, MPI_COMM_WORLD);
}

static float compute_expected_all_gather(const CollectiveArgs *args, size_t index)
{
    return compute_input_value((int)(index / args->element_count), index % args->element_count);
}

static void run_reduce_scatter(const CollectiveArgs *args)
{
    MPI_Reduce_scatter_block(get_send_buffer(args), args->receive_buffer, args->element_count,
                             MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
}

static float compute_expected_reduce_scatter(const CollectiveArgs *args, size_t index)
{
    return compute_input_sum(args->rank_count, (size_t)args->rank * args->element_count + index);
}

static void run_alltoall(const CollectiveArgs *args)
{
    MPI_Alltoall(args->send_buffer, args->element_count, MPI_FLOAT, args->receive_buffer,
                 args->element_count, MPI_FLOAT, MPI_COMM_WORLD);
}

static float compute_expected_alltoall(const CollectiveArgs *args, size_t index)
{
    return compute_input_value((int)(index / args->element_count),
                               (size_t)args->rank * args->element_count +
                                   index % args->element_count);
}

static void run_broadcast(const CollectiveArgs *args)
{
    if (!args->in_place && args->rank == 0)
        memcpy(args->receive_buffer, args->send_buffer, args->element_count * sizeof(float));
    MPI_Bcast(args->receive_buffer, args->element_count, MPI_FLOAT, 0, MPI_COMM_WORLD);
}

static float compute_expected_broadcast([[maybe_unused]] const CollectiveArgs *args, size_t index)
{
    return compute_input_value(0, index);
}

static void run_sendrecv(const CollectiveArgs *args)
{
    // Not MPI_Sendrecv, which posts the receive first: over TCP that serializes the two directions
    // and halves the measured bandwidth.
    MPI_Request send_request;
    MPI_Isend(args->send_buffer, args->element_count, MPI_FLOAT,
              (args->rank + 1) % args->rank_count, 0, MPI_COMM_WORLD, &send_request);
    MPI_Recv(args->receive_buffer, args->element_count, MPI_FLOAT, get_previous_rank(args), 0,
             MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&send_request, MPI_STATUS_IGNORE);
}

static float compute_expected_sendrecv(const CollectiveArgs *args, size_t index)
{
    return compute_input_value(get_previous_rank(args), index);
}

static double compute_unit_factor([[maybe_unused]] int rank_count)
{
    return 1;
}

static double compute_remote_fraction(int rank_count)
{
    return (rank_count - 1.0) / rank_count;
}

static double compute_all_reduce_factor(int rank_count)
{
    return 2 * compute_remote_fraction(rank_count);
}

static const Collective collectives[] = {
    {"all_reduce", "sum", -1, false, false, true, compute_all_reduce_factor, run_all_reduce,
     compute_expected_all_reduce},
    {"all_gather", "none", -1, false, true, true, compute_remote_fraction, run_all_gather,
     compute_expected_all_gather},
    {"reduce_scatter", "sum", -1, true, false, true, compute_remote_fraction, run_reduce_scatter,
     compute_expected_reduce_scatter},
    {"alltoall", "none", -1, true, true, false, compute_remote_fraction, run_alltoall,
     compute_expected_alltoall},
    {"broadcast", "none", 0, false, false, true, compute_unit_factor, run_broadcast,
     compute_expected_broadcast},
    {"sendrecv", "sum", -1, false, false, false, compute_unit_factor, run_sendrecv,
     compute_expected_sendrecv},
};

const Collective *collective_find(const char *name)
{
    for (size_t i = 0; i < sizeof collectives / sizeof *collectives; i++)
        if (strcmp(name, collectives[i].name) == 0)
            return &collectives[i];
    return nullptr;
}

int collective_count_blocks(const Collective *collective, int rank_count)
{
    return collective->sends_all_blocks || collective->receives_all_blocks ? rank_count : 1;
}

static size_t count_elements(const CollectiveArgs *args, bool all_blocks)
{
    return (size_t)args->element_count * (all_blocks ? args->rank_count : 1);
}

void collective_fill_buffers(const Collective *collective, const CollectiveArgs *args)
{
    memset(args->receive_buffer, 0,
           count_elements(args, collective->receives_all_blocks) * sizeof(float));
    float *input = args->in_place ? args->receive_buffer : args->send_buffer;
    if (args->in_place && collective->receives_all_blocks)
        input += (size_t)args->rank * args->element_count;
    for (size_t i = 0, n = count_elements(args, collective->sends_all_blocks); i < n; i++)
        input[i] = compute_input_value(args->rank, i);
}

long collective_count_mismatches(const Collective *collective, const CollectiveArgs *args)
{
    long mismatch_count = 0;
    for (size_t i = 0, n = count_elements(args, collective->receives_all_blocks); i < n; i++)
        mismatch_count += args->receive_buffer[i] != collective->compute_expected(args, i);
    return mismatch_count;
}
