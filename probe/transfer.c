#include "transfer.h"

#include "memory.h"

#include <math.h>
#include <mpi.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    TAG_CONTROL,
    TAG_LATENCY,
    TAG_STREAM
};

constexpr int WINDOW = 16;
constexpr int MIN_MESSAGE_BYTES = 32 << 10;
constexpr int MAX_MESSAGE_BYTES = 1 << 20;
// Messages grow to this fraction of the bytes sent, so that a fast link gets large ones and a slow
// link never has more in flight than it can deliver within the round.
constexpr int SENT_BYTES_PER_MESSAGE_BYTE = 256;

// Connection setup, slow start and a shaper's initial burst fall into this part of the time.
constexpr double WARMUP_FRACTION = 0.25;
// One core cannot compare 50 GB/s, so only a slow link has every message checked.
constexpr double MAX_CHECK_FRACTION = 0.1;
// A completion has an accurate timestamp only if the message was still pending this shortly before.
constexpr double MAX_TIMESTAMP_ERROR_SECONDS = 0.002;
// Where ranks outnumber CPUs, one that spins delays those that have work.
constexpr double SPIN_SECONDS = 100e-6;
constexpr int SLEEP_MICROSECONDS = 500;

constexpr int MAX_ROUND_TRIPS = 100;
constexpr int MIN_ROUND_TRIPS = 3;
constexpr double LATENCY_SECONDS = 0.003;

typedef struct {
    double time;
    long long bytes; // received until then
} Arrival;

typedef struct {
    double start_time, warmup_end_time, last_time, check_seconds;
    Arrival first, last; // those with an accurate timestamp, after the warm-up
    ReceiveResult result;
} Receiver;

TransferBuffers transfer_buffers_new()
{
    TransferBuffers buffers = {allocate_or_abort(MAX_MESSAGE_BYTES),
                               allocate_or_abort((size_t)WINDOW * MAX_MESSAGE_BYTES)};
    uint32_t state = 1;
    for (int i = 0; i < MAX_MESSAGE_BYTES; i++) {
        state = state * 1664525 + 1013904223;
        buffers.pattern[i] = (char)(state >> 24);
    }
    return buffers;
}

void transfer_buffers_clear(TransferBuffers *buffers)
{
    free(buffers->pattern);
    free(buffers->receive_buffers);
}

static bool is_complete(MPI_Request *request, MPI_Status *status)
{
    int flag;
    MPI_Test(request, &flag, status);
    return flag;
}

// Returns the time of the last poll that found `request` pending, or -INFINITY. A fast link is
// polled without sleeping.
static double wait_for_message(MPI_Request *request, MPI_Status *status, int message_bytes)
{
    double start_time = MPI_Wtime(), pending_time = -INFINITY;
    for (double poll_time = start_time; !is_complete(request, status); poll_time = MPI_Wtime()) {
        pending_time = poll_time;
        if (message_bytes <= MIN_MESSAGE_BYTES && poll_time - start_time > SPIN_SECONDS)
            usleep(SLEEP_MICROSECONDS);
    }
    return pending_time;
}

void transfer_send(int peer, const void *data, int size_bytes)
{
    MPI_Request request;
    MPI_Isend(data, size_bytes, MPI_BYTE, peer, TAG_CONTROL, MPI_COMM_WORLD, &request);
    wait_for_message(&request, MPI_STATUS_IGNORE, size_bytes);
}

void transfer_receive(int peer, void *data, int size_bytes)
{
    MPI_Request request;
    MPI_Irecv(data, size_bytes, MPI_BYTE, peer, TAG_CONTROL, MPI_COMM_WORLD, &request);
    wait_for_message(&request, MPI_STATUS_IGNORE, size_bytes);
}

// The result is valid on the initiator, whose `is_last` replaces that of its peer.
static double time_round_trip(int peer, bool is_initiator, bool *is_last)
{
    double start_time = MPI_Wtime();
    if (is_initiator)
        MPI_Send(is_last, 1, MPI_C_BOOL, peer, TAG_LATENCY, MPI_COMM_WORLD);
    MPI_Recv(is_last, 1, MPI_C_BOOL, peer, TAG_LATENCY, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (!is_initiator)
        MPI_Send(is_last, 1, MPI_C_BOOL, peer, TAG_LATENCY, MPI_COMM_WORLD);
    return MPI_Wtime() - start_time;
}

double transfer_measure_latency(int peer, bool is_initiator)
{
    // Opens the connection, and waits for a peer that is still in its previous round.
    if (is_initiator)
        transfer_send(peer, nullptr, 0);
    transfer_receive(peer, nullptr, 0);
    if (!is_initiator)
        transfer_send(peer, nullptr, 0);

    double min_seconds = INFINITY, end_time = MPI_Wtime() + LATENCY_SECONDS;
    bool is_last = false;
    for (int count = 1; !is_last; count++) {
        is_last = count == MAX_ROUND_TRIPS || (count >= MIN_ROUND_TRIPS && MPI_Wtime() > end_time);
        min_seconds = fmin(min_seconds, time_round_trip(peer, is_initiator, &is_last));
    }
    return min_seconds / 2 * 1e6;
}

// Until the messages in flight have arrived too, at the rate so far. That rate is known only after
// a full window, and until then they are ignored.
static double estimate_total_seconds(double elapsed_seconds, long long sent_bytes,
                                     int message_bytes)
{
    long long window_bytes = (long long)WINDOW * message_bytes;
    if (sent_bytes < 2 * window_bytes)
        return elapsed_seconds;
    return elapsed_seconds * (double)sent_bytes / (double)(sent_bytes - window_bytes);
}

void transfer_send_stream(const TransferBuffers *buffers, int peer, double seconds,
                          long long max_bytes)
{
    MPI_Request requests[WINDOW];
    for (int slot = 0; slot < WINDOW; slot++)
        requests[slot] = MPI_REQUEST_NULL;
    double start_time = MPI_Wtime();
    int message_bytes = MIN_MESSAGE_BYTES, slot = 0;
    long long sent_bytes = 0;
    do {
        // Synchronous, or a socket would buffer megabytes and overrun the round.
        MPI_Issend(buffers->pattern, message_bytes, MPI_BYTE, peer, TAG_STREAM, MPI_COMM_WORLD,
                   &requests[slot]);
        sent_bytes += message_bytes;
        if (message_bytes < MAX_MESSAGE_BYTES &&
            sent_bytes / SENT_BYTES_PER_MESSAGE_BYTE >= 2 * message_bytes)
            message_bytes *= 2;
        slot = (slot + 1) % WINDOW;
        wait_for_message(&requests[slot], MPI_STATUS_IGNORE, message_bytes);
    } while (sent_bytes < max_bytes &&
             estimate_total_seconds(MPI_Wtime() - start_time, sent_bytes, message_bytes) < seconds);
    for (slot = 0; slot < WINDOW; slot++)
        wait_for_message(&requests[slot], MPI_STATUS_IGNORE, message_bytes);
    // One empty message for each receive that the peer has posted.
    for (slot = 0; slot < WINDOW; slot++)
        MPI_Send(nullptr, 0, MPI_BYTE, peer, TAG_STREAM, MPI_COMM_WORLD);
}

static void record_arrival(Receiver *receiver, int size_bytes, double pending_time)
{
    double now = receiver->last_time = MPI_Wtime();
    receiver->result.bytes += size_bytes;
    if (now < receiver->warmup_end_time || now - pending_time > MAX_TIMESTAMP_ERROR_SECONDS)
        return;
    receiver->last = (Arrival){now, receiver->result.bytes};
    if (receiver->first.bytes == 0)
        receiver->first = receiver->last;
}

static void check_message(Receiver *receiver, char *buffer, const char *pattern, int size_bytes)
{
    if (receiver->check_seconds > MAX_CHECK_FRACTION * (receiver->last_time - receiver->start_time))
        return;
    if (memcmp(buffer, pattern, size_bytes) != 0)
        receiver->result.mismatch_count++;
    // Otherwise this payload would hide a later message that is never written.
    memset(buffer, 0, size_bytes);
    receiver->check_seconds += MPI_Wtime() - receiver->last_time;
}

// Between the first and last accurate timestamps, unless those span too little of the transfer.
static double compute_bandwidth_gbs(const Receiver *receiver)
{
    double total_seconds = receiver->last_time - receiver->start_time;
    double timed_seconds = receiver->last.time - receiver->first.time;
    if (timed_seconds < total_seconds / 2)
        return (double)receiver->result.bytes / total_seconds / 1e9;
    return (double)(receiver->last.bytes - receiver->first.bytes) / timed_seconds / 1e9;
}

static char *get_receive_buffer(const TransferBuffers *buffers, int slot)
{
    return buffers->receive_buffers + (size_t)slot * MAX_MESSAGE_BYTES;
}

static void post_receive(const TransferBuffers *buffers, int peer, int slot, MPI_Request *requests)
{
    MPI_Irecv(get_receive_buffer(buffers, slot), MAX_MESSAGE_BYTES, MPI_BYTE, peer, TAG_STREAM,
              MPI_COMM_WORLD, &requests[slot]);
}

ReceiveResult transfer_receive_stream(const TransferBuffers *buffers, int peer, double seconds)
{
    Receiver receiver = {.start_time = MPI_Wtime()};
    receiver.warmup_end_time = receiver.start_time + WARMUP_FRACTION * seconds;
    MPI_Request requests[WINDOW];
    for (int slot = 0; slot < WINDOW; slot++)
        post_receive(buffers, peer, slot, requests);
    for (int slot = 0, size_bytes = 0, empty_count = 0; empty_count < WINDOW;
         slot = (slot + 1) % WINDOW) {
        MPI_Status status;
        double pending_time = wait_for_message(&requests[slot], &status, size_bytes);
        MPI_Get_count(&status, MPI_BYTE, &size_bytes);
        if (size_bytes == 0) {
            empty_count++;
            continue;
        }
        record_arrival(&receiver, size_bytes, pending_time);
        check_message(&receiver, get_receive_buffer(buffers, slot), buffers->pattern, size_bytes);
        post_receive(buffers, peer, slot, requests);
    }
    receiver.result.bandwidth_gbs = compute_bandwidth_gbs(&receiver);
    return receiver.result;
}
