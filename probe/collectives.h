// The collectives, each with its bus factor and its expected output.
#pragma once

#include <stddef.h>

typedef struct {
    int rank, rank_count;
    int element_count; // in one rank's block
    bool in_place;
    float *send_buffer, *receive_buffer;
} CollectiveArgs;

typedef struct {
    const char *name;
    const char *redop;
    int root;
    bool sends_all_blocks;    // the send buffer contains one block per rank
    bool receives_all_blocks; // the receive buffer does
    bool has_in_place;
    double (*compute_bus_factor)(int rank_count);
    void (*run)(const CollectiveArgs *args);
    float (*compute_expected)(const CollectiveArgs *args, size_t index);
} Collective;

const Collective *collective_find(const char *name);

// The number of blocks in the larger buffer, whose size the table reports.
int collective_count_blocks(const Collective *collective, int rank_count);
void collective_fill_buffers(const Collective *collective, const CollectiveArgs *args);
// Counts the received elements that differ from the expected output, after one run on filled
// buffers.
long collective_count_mismatches(const Collective *collective, const CollectiveArgs *args);
