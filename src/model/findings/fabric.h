// Findings of the fabric stage. Its faults have the types of model/findings/fleet.h.
#pragma once

#include "model/finding.h"

// Details of a fault. Their code is the fault's `detail_code`.
LR_DEFINE_FINDING(pair_below_threshold, NOTE, FLEET, "The threshold is {threshold}.",
                  .action = "check the NIC's cable, switch port, PCIe link and error counters");
LR_DEFINE_FINDING(direction_below_threshold, NOTE, FLEET,
                  "Only the {direction} direction is below the threshold of {threshold}.",
                  .action = "check the NIC's transceiver and cable, and the rate limits and pause "
                            "counters of its switch port");
LR_DEFINE_FINDING(pair_data_mismatch, NOTE, FLEET, "Received data differed from the data sent.",
                  .cause = "data is corrupted in the NIC, its PCIe path or host memory");
LR_DEFINE_FINDING(pair_without_result, NOTE, FLEET, "The probe hung or crashed.");
LR_DEFINE_FINDING(nic_down, NOTE, FLEET, "The NIC is absent or its link is down.",
                  .action = "check the NIC's cable and switch port");
LR_DEFINE_FINDING(
    ranks_stalled, NOTE, FLEET, "The probe timed out waiting for its messages.",
    .action = "check that the node is up, and that its links and routes carry traffic");
LR_DEFINE_FINDING(ranks_misplaced, NOTE, FLEET,
                  "The ranks did not start in block order on distinct hosts.",
                  .action = "check that no two names in the host list are one host");

LR_DEFINE_FINDING(nic_unconfirmed, INCONCLUSIVE, SETUP,
                  "Stage {stage} leaves {hosts} undecided: the counters of {devices} did not rise "
                  "by the bytes that the probe received, so MPI used another path.",
                  .action = "use an MPI with UCX or libfabric support for these NICs");
LR_DEFINE_FINDING(fabric_gate_failed, FAILURE, FLEET,
                  "The median over all pairs failed {label}. {detail}");
LR_DEFINE_FINDING(
    fabric_gate_undecided, NOTE, FLEET,
    "Stage {stage} leaves {hosts} undecided: a gate failed for the fleet as a whole.");
LR_DEFINE_FINDING(
    further_link_faults, FAILURE, FLEET,
    "Stage {stage} has {link_count:further link} that did not pass; see the pair matrix.");
LR_DEFINE_FINDING(fabric_failure_not_reproduced, WARNING, FLEET,
                  "A test of {hosts} in stage {stage} failed, and passed when it was repeated.");
LR_DEFINE_FINDING(pair_log_not_analyzed, INCONCLUSIVE, FLEET,
                  "Only the median of the pairs in {log} was evaluated. Run linerate validate to "
                  "evaluate each NIC.");
