// Findings of fault isolation. `label` names the stage, with its test and rail where necessary.
#pragma once

#include "model/finding.h"

// Faults. `explanation` is the message of one of the types in the next section, and `detail` that
// of the most severe test's finding.
#define LR_FAULT_EVIDENCE                                                                          \
    "[ {explanation}][ Measured {measured}; other nodes reach {expected}.][ {detail}]"

LR_DEFINE_FINDING(
    node_fault, FAILURE, FLEET,
    "{host} failed {label} {failure_count:time}[ with {partners}]." LR_FAULT_EVIDENCE);
LR_DEFINE_FINDING(nic_fault, FAILURE, FLEET,
                  "NIC {rail} of {host} failed {label} {failure_count:time}[ with "
                  "{partners}]." LR_FAULT_EVIDENCE);
LR_DEFINE_FINDING(
    link_fault, FAILURE, FLEET,
    "The link between {hosts} failed {label} {failure_count:time}." LR_FAULT_EVIDENCE);
LR_DEFINE_FINDING(pair_fault, FAILURE, FLEET,
                  "{hosts} failed {label} {failure_count:time} and were paired with no other "
                  "node." LR_FAULT_EVIDENCE);
LR_DEFINE_FINDING(group_fault, FAILURE, FLEET,
                  "Group {hosts}[, across switches {switches},] failed {label} "
                  "{failure_count:time}." LR_FAULT_EVIDENCE);
LR_DEFINE_FINDING(switch_fault, FAILURE, FLEET,
                  "No node on switch {switches} passed {label} ({failure_count:failed "
                  "test})." LR_FAULT_EVIDENCE);
LR_DEFINE_FINDING(uplink_fault, FAILURE, FLEET,
                  "The uplink of switch {switches} failed {label} "
                  "{failure_count:time}." LR_FAULT_EVIDENCE);
LR_DEFINE_FINDING(inter_switch_fault, FAILURE, FLEET,
                  "The uplinks between switches {switches} failed {label} "
                  "{failure_count:time}." LR_FAULT_EVIDENCE);
LR_DEFINE_FINDING(setup_fault, FAILURE, FLEET,
                  "Setup fault: no node passed {label} ({failure_count:failed test}). No node is "
                  "marked as failed." LR_FAULT_EVIDENCE);
LR_DEFINE_FINDING(rail_fault, FAILURE, FLEET,
                  "Rail {rail} or its setup is faulty: no node passed {label} on it "
                  "({failure_count:failed test}). No node is marked as failed." LR_FAULT_EVIDENCE);
LR_DEFINE_FINDING(setup_degraded, FAILURE, FLEET,
                  "Setup fault[ on rail {rail}]: from round {round} on, nodes that had passed "
                  "{label} no longer passed it. No node is marked as failed." LR_FAULT_EVIDENCE);
LR_DEFINE_FINDING(test_not_started, FAILURE, FLEET,
                  "Setup fault: no test of {label} started[ on {name}][ for rail {rail}]. No node "
                  "is marked as failed." LR_FAULT_EVIDENCE);

// The structure of a pair matrix.
LR_DEFINE_FINDING(
    fabric_split, FAILURE, FLEET,
    "The fabric is split into {partition_count} sets of nodes that pass {label} within "
    "each set and fail it across: {partitions}.[ Switches: {switches}.]" LR_FAULT_EVIDENCE,
    .cause = "the links or routes between these sets are down or slow",
    .action = "check the uplinks and routing between the switches of these sets");
#define LR_CONTENTION_MEASUREMENT                                                                  \
    "Pairs in {label} reach {measured} when they cross uplinks concurrently and {expected} "       \
    "otherwise: {ratio}:1 oversubscription[ at {switches}][ around {hosts}]"
LR_DEFINE_FINDING(oversubscription_measured, WARNING, FLEET,
                  LR_CONTENTION_MEASUREMENT ". Set validation.oversubscription to check it.");
LR_DEFINE_FINDING(oversubscription_within_limit, NOTE, FLEET,
                  LR_CONTENTION_MEASUREMENT ", consistent with the configured {threshold}:1.");
LR_DEFINE_FINDING(
    oversubscription_exceeded, FAILURE, FLEET,
    LR_CONTENTION_MEASUREMENT ", above the configured {threshold}:1.",
    .cause = "uplinks have less capacity than designed",
    .action = "check the uplink ports of these switches for links that are down or slow");
LR_DEFINE_FINDING(
    node_degraded, INCONCLUSIVE, FLEET,
    "{host} is degraded in {label}: {measured} over {test_count:test}, {loss} below the "
    "{expected} of like nodes.",
    .action = "compare its PCIe links, firmware and error counters with another node's");
LR_DEFINE_FINDING(
    node_latency_outlier, INCONCLUSIVE, FLEET,
    "{host} is degraded in {label}: a latency of {measured} over {test_count:test}, where "
    "like nodes have {expected}.",
    .action = "compare its CPU power settings, firmware and error counters with another node's");

// Explanations of a fault's verdict. Their code is the fault's `explanation_code`.
LR_DEFINE_FINDING(partners_pass, NOTE, FLEET, "These partners pass with other nodes.");
LR_DEFINE_FINDING(other_nodes_pass, NOTE, FLEET, "Other nodes pass.");
LR_DEFINE_FINDING(link_ends_pass, NOTE, FLEET, "Both nodes pass with other nodes.");
LR_DEFINE_FINDING(subgroups_pass, NOTE, FLEET, "Its subgroups pass.");
LR_DEFINE_FINDING(nodes_pass_within_switch, NOTE, FLEET, "The nodes pass within their switches.");
LR_DEFINE_FINDING(crossing_fails_alone, NOTE, FLEET,
                  "A crossing pair also fails when it runs alone.");
LR_DEFINE_FINDING(too_few_nodes_to_isolate, NOTE, FLEET,
                  "With so few nodes, faulty nodes would give the same results.");
LR_DEFINE_FINDING(passed_on_retry, NOTE, FLEET, "The test passed when it was repeated.");
LR_DEFINE_FINDING(intermittent, NOTE, FLEET, "It passed at other times, so it is flaky.");
LR_DEFINE_FINDING(error_names_host, NOTE, FLEET, "The error messages name this node.");
LR_DEFINE_FINDING(hardware_error, NOTE, FLEET,
                  "It reported a hardware error, which is never attributed to chance.");
LR_DEFINE_FINDING(reference_disputed, NOTE, FLEET,
                  "Only a few results are faster, so only a target can decide.");
LR_DEFINE_FINDING(alone_on_switch, NOTE, FLEET,
                  "It is alone on its switch, whose uplink may be the cause.");
LR_DEFINE_FINDING(insufficient_evidence, NOTE, FLEET, "The evidence is insufficient to decide.");

// Details of an observation.
LR_DEFINE_FINDING(logged_cause, NOTE, FLEET, "The log indicates that {clause}.");
LR_DEFINE_FINDING(too_few_hosts, NOTE, FLEET, "Ranks ran on {measured:host}; expected {expected}.");
LR_DEFINE_FINDING(ranks_on_other_node, NOTE, FLEET,
                  "Ranks ran on {other_host}, which the launch did not name; check that each host "
                  "name resolves to its own node.");
LR_DEFINE_FINDING(bandwidth_missing, NOTE, FLEET,
                  "The test printed no bandwidth; other nodes reach {expected}.");

// Nodes without a verdict.
LR_DEFINE_FINDING(
    nodes_not_tested, INCONCLUSIVE, FLEET,
    "Stage {stage} leaves {hosts} undecided: the tests that would decide were not run.");
LR_DEFINE_FINDING(no_partner, INCONCLUSIVE, FLEET,
                  "Stage {stage} leaves {hosts} undecided: no other node is left to test with.");
LR_DEFINE_FINDING(
    stage_check_not_applied, INCONCLUSIVE, FLEET,
    "Stage {stage} leaves {hosts} undecided: a requested check could not be applied.");
LR_DEFINE_FINDING(
    no_absolute_reference, INCONCLUSIVE, FLEET,
    "No absolute reference for {hosts}: a uniformly slow fleet would give the same results. Give "
    "--hardware, --sol or --baseline, or accept the comparison between nodes with --relative.");
LR_DEFINE_FINDING(validation_unfinished, INCONCLUSIVE, FLEET,
                  "No verdict for {hosts}: the validation is unfinished.");
LR_DEFINE_FINDING(node_excluded, INCONCLUSIVE, FLEET, "{host} was not tested[: {reason}].");
LR_DEFINE_FINDING(validation_corrupt, FAILURE, FLEET,
                  "The validation plan in run.json is corrupt, so no node passes.");

// Limits of a verdict.
LR_DEFINE_FINDING(topology_ignored, WARNING, FLEET,
                  "--topology is ignored: a validation keeps the topology that it ran with.");
LR_DEFINE_FINDING(noisy_results, NOT_EVALUATED, FLEET,
                  "Results of {label} are so dispersed that only those below {threshold_fraction} "
                  "of {expected} count as slow.");
LR_DEFINE_FINDING(fleet_without_target, NOT_EVALUATED, FLEET,
                  "No target applies to {label}, so nodes were compared only with each other: a "
                  "uniformly slow fleet would pass.");
LR_DEFINE_FINDING(fleet_without_comparison, NOT_EVALUATED, FLEET,
                  "No target applies to {label}, and it gave no two bandwidths to compare: a slow "
                  "node would pass.");
LR_DEFINE_FINDING(uplink_capacity_not_tested, NOT_EVALUATED, FLEET,
                  "One pair at a time crossed each uplink, so an uplink with reduced capacity "
                  "would pass. --partners 3 tests that.");
LR_DEFINE_FINDING(only_neighbors_tested, NOT_EVALUATED, FLEET,
                  "Nodes were paired only with their neighbors in the host list, so a fault "
                  "between switches could pass. --partners 3 tests that.");
