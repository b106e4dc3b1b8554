// Point-to-point measurements between this rank and one peer.
#pragma once

typedef struct {
    char *pattern;         // the payload of every message
    char *receive_buffers; // one for each message of the window
} TransferBuffers;

typedef struct {
    double bandwidth_gbs;
    long long bytes;
    long long mismatch_count; // messages
} ReceiveResult;

TransferBuffers transfer_buffers_new();
void transfer_buffers_clear(TransferBuffers *buffers);

// Blocking, but without occupying a CPU.
void transfer_send(int peer, const void *data, int size_bytes);
void transfer_receive(int peer, void *data, int size_bytes);

// Half of the shortest round trip of one byte, in microseconds. Valid on the initiator.
double transfer_measure_latency(int peer, bool is_initiator);

// A window of non-blocking messages, for `seconds` or until `max_bytes` have been sent.
void transfer_send_stream(const TransferBuffers *buffers, int peer, double seconds,
                          long long max_bytes);
ReceiveResult transfer_receive_stream(const TransferBuffers *buffers, int peer, double seconds);
