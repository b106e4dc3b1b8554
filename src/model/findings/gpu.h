// Findings about the GPUs of one node. `gpu` and `peer_gpu` are the benchmark's indexes.
#pragma once

#include "model/finding.h"

#define LR_GPU_NAME "GPU {gpu}[ ({address})]"
#define LR_GPU_MEASUREMENT "{measured} in {operation}; expected {expected} ({reference})."

// From a benchmark's own results.
LR_DEFINE_FINDING(gpu_check_failed, FAILURE, LOG,
                  "Check '{check}' failed[ on GPU {gpu}][ to GPU {peer_gpu}][: {detail}].",
                  .cause = "the vendor's check '{check}' failed[: {detail}]",
                  .action = "run the check again; if it fails, send this log to the vendor");
LR_DEFINE_FINDING(gpu_check_error, FAILURE, LOG,
                  "Check[ '{check}'] ended with an error[: {detail}].");
LR_DEFINE_FINDING(gpu_check_skipped, INCONCLUSIVE, LOG,
                  "Check '{check}' did not run[: {detail}]. Fix the cause, or leave it out of the "
                  "benchmark's arguments.");
LR_DEFINE_FINDING(gpu_check_unsupported, NOT_EVALUATED, LOG,
                  "Check '{check}' was waived, as this hardware does not support it[: {detail}].");
LR_DEFINE_FINDING(
    gpu_check_passed_with_error, INCONCLUSIVE, LOG,
    "Check '{check}' is marked as passed[ on GPU {gpu}], but reports an error: {detail}.");
LR_DEFINE_FINDING(gpu_check_warning, WARNING, LOG,
                  "Check '{check}' warns[ on GPU {gpu}][: {detail}].");
LR_DEFINE_FINDING(
    gpu_summary_missing, INCONCLUSIVE, LOG,
    "Log has no summary of all its actions, so it may be truncated. Supply the complete "
    "output of an RVS version that prints one.");
LR_DEFINE_FINDING(matrix_incomplete, FAILURE, LOG,
                  "Matrix of {operation} has {measured:row}; expected {expected}.");
LR_DEFINE_FINDING(matrix_row_invalid, FAILURE, LOG, "A row of {operation} could not be parsed.");
LR_DEFINE_FINDING(
    matrix_sum_mismatch, FAILURE, LOG,
    "Cells of {operation} are missing or altered: their sum is {measured}, but the log "
    "has {expected}.");

// From the evaluation of a matrix.
LR_DEFINE_FINDING(
    gpu_slow, FAILURE, PERFORMANCE, LR_GPU_NAME " is slow with its peers: " LR_GPU_MEASUREMENT,
    .cause = "its row or column is low as a whole, which points to the GPU or its links",
    .action = "check its link states and error counters with `linerate inventory`; "
              "reset the GPU, and replace it if it stays slow");
LR_DEFINE_FINDING(
    gpu_link_slow, FAILURE, PERFORMANCE,
    "The link between " LR_GPU_NAME
    " and GPU {peer_gpu}[ ({peer_address})] is slow: " LR_GPU_MEASUREMENT,
    .cause = "only this pair is low, which points to the link between the two GPUs",
    .action = "check the link's state and error counters; reseat the bridge or the modules");
LR_DEFINE_FINDING(
    gpu_host_link_slow, FAILURE, PERFORMANCE,
    "The host link of " LR_GPU_NAME " is slow: " LR_GPU_MEASUREMENT,
    .cause = "its copies to or from host memory are low, which points to its PCIe slot",
    .action = "compare LnkSta with LnkCap in `lspci -vv` along its path; reseat the card");
LR_DEFINE_FINDING(gpu_memory_slow, FAILURE, PERFORMANCE,
                  "The memory of " LR_GPU_NAME " is slow: " LR_GPU_MEASUREMENT,
                  .cause = "its local copies are low, which points to its memory or clocks",
                  .action = "check its clocks, throttle reasons and ECC counters");
LR_DEFINE_FINDING(all_gpus_slow, FAILURE, PERFORMANCE, "Most GPUs are slow: " LR_GPU_MEASUREMENT,
                  .cause = "most cells of the matrix are low, which points to the node as a whole",
                  .action = "check the PCIe generation, ACS, the IOMMU and Fabric Manager with "
                            "`linerate inventory`");
LR_DEFINE_FINDING(
    gpu_matrix_irregular, WARNING, PERFORMANCE,
    "In {operation}, {gpu_count:GPU} have slower peers than the others. This may be the "
    "PCIe topology: compare with `nvidia-smi topo -m`, or with like nodes.");
LR_DEFINE_FINDING(gpu_count_below_stated, INCONCLUSIVE, PERFORMANCE,
                  "The matrices cover {measured:GPU}, but gpus_per_node is {expected}. Check for a "
                  "missing or hidden GPU with `linerate inventory`.");
LR_DEFINE_FINDING(gpu_not_measured, INCONCLUSIVE, PERFORMANCE,
                  "GPU {gpu} has no result in {operation}: the action leaves it out, or it has no "
                  "peer access. Run the action on all GPUs.");
LR_DEFINE_FINDING(gpu_matrix_without_target, INCONCLUSIVE, PERFORMANCE,
                  "No link rate applies to these copies, so cells were compared only with each "
                  "other. For an absolute check, give the GPU model with --hardware gpu=MODEL and "
                  "run unidirectional copies, or set a target.");

LR_DEFINE_FINDING(gpu_fault, FAILURE, FLEET,
                  "On {host}, {device}[ and {peer_device}]: [{measured} of {expected}; "
                  "]{probable_cause}.");
