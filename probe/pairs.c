// Rails need not be connected to each other, so a rank exchanges messages only with its own rail
// and its own node, and uses no collective. Each rank prints its own results, which reach the log
// through the launcher and not through the network under test.
#include "pairs.h"

#include "nic.h"
#include "pairs_options.h"
#include "transfer.h"
#include "watchdog.h"

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

constexpr int BARRIER_FANOUT = 8;
// MPI_Init() gets this multiple of --timeout.
constexpr int INIT_TIMEOUT_FACTOR = 12;
constexpr long long CONFIRMATION_BYTES = 256 << 10;
// Some drivers refresh an interface's counters only once a second.
constexpr double COUNTER_DELAY_SECONDS = 1.2;
constexpr int COUNTER_POLL_MICROSECONDS = 10000;
// The deadlines of two ranks differ by up to a round, and each must print before the first exits.
constexpr double STALL_GRACE_SECONDS = 1;

typedef struct {
    const PairsOptions *options;
    int node, rail, round;
    char nic[NAME_MAX]; // empty if MPI chooses
    TransferBuffers buffers;
    long long pending_mismatch_count; // of the confirmation, reported with the round
    bool has_mismatch;
} Rank;

// MPI_Comm_rank() is not available yet when the NIC must be chosen.
static int get_launcher_rank()
{
    static const char *const names[] = {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK",
                                        "SLURM_PROCID"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        const char *value = getenv(names[i]);
        if (value)
            return (int)strtol(value, nullptr, 10);
    }
    return 0;
}

// Returns the MPI rank of (`node`, `rail`), and records it as the one that this rank waits for.
static int select_peer(const Rank *self, int node, int rail)
{
    watchdog_set_message("@stall %d %d %d %d %d;\n", self->node, self->rail, self->round, node,
                         rail);
    return node * self->options->rail_count + rail;
}

static void send_signal(const Rank *self, int node, int rail)
{
    transfer_send(select_peer(self, node, rail), nullptr, 0);
}

static void wait_for_signal(const Rank *self, int node, int rail)
{
    transfer_receive(select_peer(self, node, rail), nullptr, 0);
}

// A tree over the ranks of rail 0.
static void synchronize_nodes(const Rank *self)
{
    int first_child = self->node * BARRIER_FANOUT + 1, end = first_child + BARRIER_FANOUT;
    if (end > self->options->node_count)
        end = self->options->node_count;
    for (int child = first_child; child < end; child++)
        wait_for_signal(self, child, 0);
    if (self->node > 0) {
        send_signal(self, (self->node - 1) / BARRIER_FANOUT, 0);
        wait_for_signal(self, (self->node - 1) / BARRIER_FANOUT, 0);
    }
    for (int child = first_child; child < end; child++)
        send_signal(self, child, 0);
}

// A barrier for the ranks of this node, and with `is_global` for those of all nodes.
static void synchronize(const Rank *self, bool is_global)
{
    if (self->rail > 0) {
        send_signal(self, self->node, 0);
        wait_for_signal(self, self->node, 0);
        return;
    }
    for (int rail = 1; rail < self->options->rail_count; rail++)
        wait_for_signal(self, self->node, rail);
    if (is_global)
        synchronize_nodes(self);
    for (int rail = 1; rail < self->options->rail_count; rail++)
        send_signal(self, self->node, rail);
}

static bool share_rail(const PairsOptions *options, int node, int partner, int rail)
{
    char name[NAME_MAX];
    return partner != LR_NO_PARTNER && pairs_options_get_nic(options, node, rail, name) &&
           pairs_options_get_nic(options, partner, rail, name);
}

// Whether the current round is the first in which `node` uses its named NIC on `rail`.
static bool needs_confirmation(const Rank *self, int node, int rail)
{
    const PairsOptions *options = self->options;
    if (!options->nic_lists[node])
        return false;
    for (int round = 0; round < self->round; round++)
        if (share_rail(options, node, pairs_options_get_partner(options, round, node), rail))
            return false;
    return true;
}

// One direction after the other. With both at once, TCP's acknowledgements queue behind the data of
// the opposite direction, and one direction of a healthy link can lose half its bandwidth.
static ReceiveResult exchange_streams(Rank *self, int partner, double seconds, long long max_bytes)
{
    int peer = select_peer(self, partner, self->rail);
    if (self->node < partner)
        transfer_send_stream(&self->buffers, peer, seconds, max_bytes);
    ReceiveResult result = transfer_receive_stream(&self->buffers, peer, seconds);
    if (self->node > partner)
        transfer_send_stream(&self->buffers, peer, seconds, max_bytes);
    return result;
}

static void confirm_nic(Rank *self, int partner)
{
    long long before = nic_read_received_bytes(self->nic);
    // The peer's data must not arrive before the counter has been read.
    send_signal(self, partner, self->rail);
    wait_for_signal(self, partner, self->rail);
    ReceiveResult result =
        exchange_streams(self, partner, self->options->round_seconds, CONFIRMATION_BYTES);
    self->pending_mismatch_count += result.mismatch_count;
    if (!needs_confirmation(self, self->node, self->rail))
        return;
    long long counted_bytes = 0;
    double end_time = MPI_Wtime() + COUNTER_DELAY_SECONDS;
    while (before != NIC_COUNTER_UNREADABLE &&
           (counted_bytes = nic_read_received_bytes(self->nic) - before) < result.bytes &&
           MPI_Wtime() < end_time)
        usleep(COUNTER_POLL_MICROSECONDS);
    printf("@nic %d %d %lld %lld;\n", self->node, self->rail, result.bytes,
           counted_bytes > 0 ? counted_bytes : 0);
    fflush(stdout);
}

// One rail at a time: with all of them loaded, a NIC's counter would also rise if the ranks had
// exchanged or shared their NICs.
static void confirm_nics(Rank *self, int partner)
{
    for (int rail = 0; rail < self->options->rail_count; rail++) {
        if (!share_rail(self->options, self->node, partner, rail) ||
            !(needs_confirmation(self, self->node, rail) ||
              needs_confirmation(self, partner, rail)))
            continue;
        synchronize(self, false);
        if (rail == self->rail)
            confirm_nic(self, partner);
    }
}

static void measure_bandwidth(Rank *self, int partner, double latency_us)
{
    int peer = select_peer(self, partner, self->rail);
    ReceiveResult received =
        exchange_streams(self, partner, self->options->round_seconds / 2, LLONG_MAX);
    received.mismatch_count += self->pending_mismatch_count;
    self->pending_mismatch_count = 0;
    self->has_mismatch |= received.mismatch_count > 0;
    if (partner < self->node) {
        transfer_send(peer, &received, sizeof received);
        return;
    }
    ReceiveResult sent;
    transfer_receive(peer, &sent, sizeof sent);
    printf("@pair %d %d %d %d %.0f %.0f %.0f %lld %lld;\n", self->node, self->rail, self->round,
           partner, sent.bandwidth_gbs * 1e6, received.bandwidth_gbs * 1e6, latency_us * 1e3,
           sent.mismatch_count, received.mismatch_count);
    fflush(stdout);
}

static void restart_watchdog(const PairsOptions *options)
{
    double counter_seconds =
        options->nic_lists[0] ? options->rail_count * COUNTER_DELAY_SECONDS : 0;
    watchdog_set_timeout(options->round_seconds + options->timeout_seconds + counter_seconds);
}

static void run_round(Rank *self)
{
    int partner = pairs_options_get_partner(self->options, self->round, self->node);
    bool is_active = share_rail(self->options, self->node, partner, self->rail);
    double latency_us = is_active ? transfer_measure_latency(select_peer(self, partner, self->rail),
                                                             self->node < partner)
                                  : 0;
    confirm_nics(self, partner);
    synchronize(self, true);
    restart_watchdog(self->options);
    if (is_active)
        measure_bandwidth(self, partner, latency_us);
}

static int run_rounds(Rank *self)
{
    const PairsOptions *options = self->options;
    self->buffers = transfer_buffers_new();
    restart_watchdog(options);
    for (self->round = 0; self->round < options->round_count; self->round++)
        run_round(self);
    self->round--;
    synchronize(self, true);
    watchdog_set_timeout(0);
    transfer_buffers_clear(&self->buffers);
    if (self->node == 0 && self->rail == 0)
        printf("@end;\n");
    fflush(stdout);
    return self->has_mismatch ? 1 : 0;
}

static void print_job(const PairsOptions *options)
{
    printf("# Pairs of nodes, MPI on host memory (probe %s)\n", LR_VERSION);
    if (!options->listed_rounds)
        printf("@schedule %d;\n", options->first_round);
}

// Before MPI_Init(), which blocks until every rank has started.
static bool start_rank(Rank *self)
{
    char host[HOST_NAME_MAX + 1] = {};
    gethostname(host, sizeof host - 1);
    bool has_rail = pairs_options_get_nic(self->options, self->node, self->rail, self->nic);
    bool is_usable = !*self->nic || nic_select(self->nic);
    const char *unnamed = has_rail ? "*" : "-";
    printf("@rank %d %d %s %s;\n", self->node, self->rail, host, *self->nic ? self->nic : unnamed);
    if (self->node == 0 && self->rail == 0)
        print_job(self->options);
    if (!is_usable)
        printf("@down %d %d;\n", self->node, self->rail);
    fflush(stdout);
    return is_usable;
}

static int run_job(const PairsOptions *options, int launcher_rank)
{
    int expected_count = options->node_count * options->rail_count;
    Rank self = {.options = options,
                 .node = launcher_rank / options->rail_count,
                 .rail = launcher_rank % options->rail_count};
    if (launcher_rank < expected_count && !start_rank(&self))
        return 1;
    watchdog_install(options->round_seconds + STALL_GRACE_SECONDS);
    select_peer(&self, self.node, self.rail);
    watchdog_set_timeout(INIT_TIMEOUT_FACTOR * options->timeout_seconds);
    MPI_Init(nullptr, nullptr);
    int rank, rank_count;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &rank_count);
    if (rank_count == expected_count && rank == launcher_rank)
        return run_rounds(&self);
    if (rank == 0)
        fprintf(stderr, "linerate-probe: MPI has %d ranks, but --nodes times --rails is %d\n",
                rank_count, expected_count);
    return 2;
}

int pairs_run(int argc, char **argv)
{
    int launcher_rank = get_launcher_rank();
    PairsOptions options;
    OptionsParseResult result = pairs_options_parse(argc, argv, launcher_rank == 0, &options);
    int status = result == OPTIONS_HELP ? 0 : 2;
    if (result == OPTIONS_RUN)
        status = run_job(&options, launcher_rank);
    pairs_options_clear(&options);
    return status;
}
