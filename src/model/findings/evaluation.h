// Findings on targets, gates, hardware and their coverage. docs/targets.md lists the codes.
#pragma once

#include "model/finding.h"

// Failures.
LR_DEFINE_FINDING(criteria_invalid, FAILURE, SETUP, "Invalid criteria: {error}.");
LR_DEFINE_FINDING(below_target, FAILURE, PERFORMANCE,
                  "{series}[ at {size_bytes}] is {measured}, {attainment} of the target of "
                  "{expected} (required: {threshold})[; {size_count} sizes fail].");
LR_DEFINE_FINDING(plateau_below_target, FAILURE, PERFORMANCE,
                  "{series} reaches a plateau of {measured} at {size_bytes}, {attainment} of the "
                  "target of {expected} (required at this size: {threshold}).");
LR_DEFINE_FINDING(below_size_floor, FAILURE, PERFORMANCE,
                  "{series} at {size_bytes} is {measured}, {attainment} of the target of "
                  "{expected} (required at this size: {threshold}).");
#define LR_DROP_MESSAGE                                                                            \
    "{series} at {size_bytes} is {measured}, {fraction} of the {expected} at "                     \
    "{reference_size_bytes}[ (required: {threshold})][; {size_count} sizes are low]."
LR_DEFINE_FINDING(bandwidth_dip, FAILURE, PERFORMANCE, "Dip: " LR_DROP_MESSAGE);
LR_DEFINE_FINDING(bandwidth_collapse, FAILURE, PERFORMANCE, "Collapse: " LR_DROP_MESSAGE);
LR_DEFINE_FINDING(dip_gate_failed, FAILURE, PERFORMANCE, LR_DROP_MESSAGE);
// The values are also passed as text with seven digits: a limit can be missed by less than 0.1%.
LR_DEFINE_FINDING(limit_missed, FAILURE, PERFORMANCE,
                  "{series}[ at {size_bytes}] is {measured_text} (required: {bound} "
                  "{threshold_text})[; {size_count} sizes fail].");
LR_DEFINE_FINDING(average_limit_missed, FAILURE, PERFORMANCE,
                  "The printed average bandwidth[ of {operation}] is {measured_text} (required: "
                  "{bound} {threshold_text}).");
LR_DEFINE_FINDING(socket_transport, FAILURE, PERFORMANCE,
                  "The run on {node_count} nodes used TCP sockets; expected RDMA at {nic_gbps}.");
LR_DEFINE_FINDING(
    gpu_count_below_configured, FAILURE, EXIT,
    "Found {measured:GPU}[ on {node_count} nodes]; hardware.gpus_per_node requires {expected}.",
    .action = "Count the GPUs of each node with nvidia-smi or rocm-smi.");

// Gaps in coverage. Where the check is only derived, or does not cover the result, these have the
// severity NOT_EVALUATED.
LR_DEFINE_FINDING(sweep_too_short, INCONCLUSIVE, PERFORMANCE,
                  "The sweep ends at {size_bytes}, below the target and before a conclusive "
                  "plateau: sweep to {large_message_bytes} or more.");
LR_DEFINE_FINDING(sweep_starts_too_large, INCONCLUSIVE, PERFORMANCE,
                  "The {metric} target is for small messages, and the sweep starts at "
                  "{size_bytes}: start it at {small_message_bytes} or less.");
LR_DEFINE_FINDING(zero_measurement, INCONCLUSIVE, PERFORMANCE,
                  "A {metric} of 0 has no attainment: check the benchmark's timer.");
LR_DEFINE_FINDING(ceiling_unavailable, INCONCLUSIVE, PERFORMANCE,
                  "The hardware gives no target for {situation}: set {missing}.");
LR_DEFINE_FINDING(operation_unknown, INCONCLUSIVE, PERFORMANCE,
                  "The log does not name its operation, so the {criterion} was not applied: "
                  "pass --operation.");
LR_DEFINE_FINDING(size_not_measured, INCONCLUSIVE, LOG,
                  "The {criterion} was not applied to {series}: measure {missing}.");
LR_DEFINE_FINDING(gate_without_measurement, INCONCLUSIVE, LOG,
                  "The {criterion} matches no measurement of this test: correct its match, or set "
                  "required: false.");
LR_DEFINE_FINDING(criterion_unmatched, INCONCLUSIVE, PERFORMANCE,
                  "The {criterion} was applied to no measurement: add a run that it matches, or "
                  "correct its match (`linerate parse` prints the values of a log).");
LR_DEFINE_FINDING(
    test_criteria_unmatched, INCONCLUSIVE, PERFORMANCE,
    "The targets for the test '{test}' were not applied: add its results, or correct its id.");
LR_DEFINE_FINDING(target_never_applied, INCONCLUSIVE, PERFORMANCE,
                  "No result could be evaluated against {request}: add a bandwidth sweep of "
                  "several ranks with large messages.");
LR_DEFINE_FINDING(attainment_without_target, INCONCLUSIVE, PERFORMANCE,
                  "A minimum attainment is required, but there is no target: pass --sol or "
                  "--hardware.");
LR_DEFINE_FINDING(benchmark_skipped, INCONCLUSIVE, PERFORMANCE,
                  "The benchmark was skipped, and a target or limit covers it: provide what it "
                  "needs, or exclude it from the run.");
LR_DEFINE_FINDING(single_rank, INCONCLUSIVE, PERFORMANCE,
                  "A collective of one rank measures no interconnect: run it on two or more.");
LR_DEFINE_FINDING(gpu_model_mismatch, INCONCLUSIVE, OTHER,
                  "hardware.gpu is {expected}, but the log names {measured}: correct hardware.gpu, "
                  "or check the nodes.");
LR_DEFINE_FINDING(gpu_count_unusual, INCONCLUSIVE, OTHER,
                  "{measured:GPU} in use[ on {node_count} nodes], where {expected} are usual: "
                  "check for a missing GPU, or set hardware.gpus_per_node.");
LR_DEFINE_FINDING(nvlink_domain_unconfirmed, INCONCLUSIVE, PERFORMANCE,
                  "{series} is {measured}, below the {expected} of one NVLink domain and normal "
                  "between domains: rerun with NCCL_DEBUG=INFO, which shows the domains.");
LR_DEFINE_FINDING(check_not_applied, INCONCLUSIVE, PERFORMANCE,
                  "A requested check was not applied to {series}.");

// These do not affect the verdict.
LR_DEFINE_FINDING(bandwidth_drop, WARNING, PERFORMANCE, LR_DROP_MESSAGE);
LR_DEFINE_FINDING(slow_cycles, WARNING, PERFORMANCE,
                  "{series}[ at {size_bytes}] is below {threshold} of the target in {slow_count} "
                  "of {cycle_count} cycles; its median is not.");
LR_DEFINE_FINDING(above_hardware_limit, WARNING, PERFORMANCE,
                  "Bandwidth exceeds the hardware's limit of {expected}: `hardware` is incorrect, "
                  "or the traffic took another path.");
LR_DEFINE_FINDING(network_not_used, WARNING, PERFORMANCE,
                  "NICs are configured, but no result used the network: each run was on one node.",
                  .cause = "A benchmark built without MPI runs on each node separately.");
LR_DEFINE_FINDING(above_target, NOTE, PERFORMANCE,
                  "Bandwidth exceeds the target of {expected}; up to {limit} is possible with "
                  "{explanation}.");
LR_DEFINE_FINDING(target_needs_hardware, NOTE, PERFORMANCE,
                  "To check the speed of {situation}, state {missing}, as in --hardware "
                  "gpu=h100,nics=8,nic_gbps=400.");
LR_DEFINE_FINDING(no_target, NOT_EVALUATED, PERFORMANCE, "No target applies[ to {series}].");
LR_DEFINE_FINDING(no_table_for_gates, NOT_EVALUATED, PERFORMANCE,
                  "No benchmark table was printed, so no gate applies.");
LR_DEFINE_FINDING(target_shown_only, NOT_EVALUATED, PERFORMANCE,
                  "The target is shown but not enforced ({reason}).");
