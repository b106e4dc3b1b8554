// The properties of each benchmark that linerate reads. The rows are in benchmark_table.h.
#pragma once

#include "model/dimension.h"

constexpr int LR_MAX_BINARY_PATTERNS = 8;

typedef struct {
    const char *name;                                    // the value of LR_DIM_TOOL
    const char *binary_patterns[LR_MAX_BINARY_PATTERNS]; // globs for the base name
    bool has_collective_binaries; // one per collective: <name>_perf or <name>_perf_mpi
    bool is_collective;           // it prints bus bandwidth
    bool uses_gpus;               // its buffers are in GPU memory, whatever the log prints
    bool measures_mpi;            // MPI carries the measured traffic, not only the bootstrap
    bool always_uses_nic;         // even between two processes of one node
    bool allows_single_rank;      // one process alone gives a valid measurement
    guint64 large_message_bytes;  // the size from which it saturates a link; 0 for the default
} LrBenchmark;

// Never null: a missing or unknown tool yields a descriptor whose properties are all false.
const LrBenchmark *lr_benchmark_from_dims(const LrDims *dims);
// Matches the base name of `path`; null if that is not a benchmark's. nccl-tests and rccl-tests
// name their binaries alike, and both yield nccl-tests.
const LrBenchmark *lr_benchmark_find_by_binary(const char *path);
// Whether any token of the shell command is the binary of a benchmark with `measures_mpi`.
bool lr_benchmark_command_measures_mpi(const char *command);
