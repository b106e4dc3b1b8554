// Findings of the inventory and of the error counters.
#pragma once

#include "model/finding.h"

// About one node or one of its devices. `text` is also the cause of a fault of that device.
#define LR_DEFINE_DEFECT(name, severity, text, next_step)                                          \
    LR_DEFINE_FINDING(name, severity, FLEET, "{host}[ {device}]: " text ".", .cause = text,        \
                      .action = next_step)

// Collection
LR_DEFINE_DEFECT(inventory_missing, INCONCLUSIVE,
                 "no inventory was collected[; the last output was: {last_line}]",
                 "check that the launcher can run bash on the node");
LR_DEFINE_DEFECT(counters_missing, INCONCLUSIVE,
                 "the error counters could not be read after {stage}[; the last output was: "
                 "{last_line}]",
                 "check that the node is still running");
LR_DEFINE_FINDING(inventory_unavailable, NOT_EVALUATED, FLEET,
                  "No node returned an inventory, so hardware and error counters were not "
                  "checked[; the last output of {host} was: {last_line}].");
LR_DEFINE_FINDING(
    stated_hardware_invalid, INCONCLUSIVE, FLEET,
    "The run's inventory/hardware.json has an unknown key or an invalid value, so the "
    "stated hardware could not be checked.");
LR_DEFINE_FINDING(inventory_not_collected, INCONCLUSIVE, FLEET,
                  "The run directory has no output of the inventory stage.");
LR_DEFINE_FINDING(
    snapshot_missing, INCONCLUSIVE, FLEET,
    "No verdict for {hosts}: the run directory lacks their error counters from before "
    "the tests or from after stage {stage}.");
LR_DEFINE_FINDING(counters_interrupted, NOT_EVALUATED, FLEET,
                  "The run was resumed, so the error counters of {hosts} do not cover the "
                  "interrupted stage's earlier tests.");
LR_DEFINE_FINDING(tool_timed_out, NOT_EVALUATED, FLEET,
                  "{tool} timed out on {hosts}, so its output was not checked.");
LR_DEFINE_FINDING(no_devices, NOT_EVALUATED, FLEET,
                  "No GPU and no RDMA port was found on {hosts}.");

// RDMA ports
LR_DEFINE_DEFECT(port_down, FAILURE,
                 "the port is {state}[ ({physical_state})][, and active on {peers}]",
                 "check the cable, both transceivers and the switch port");
LR_DEFINE_DEFECT(port_not_configured, FAILURE, "the link is up but the port is {state}, not ACTIVE",
                 "check that a subnet manager runs and reaches this port");
LR_DEFINE_DEFECT(port_rate_low, FAILURE, "link rate {measured}, peers {expected}",
                 "reseat or replace the cable, and check the switch port's speed");
LR_DEFINE_DEFECT(
    port_rate_inconsistent, INCONCLUSIVE,
    "link rate {measured}, but {expected} on its other rails and on some like nodes",
    "check the cable and the switch port's speed; if the rate is intended, state nic_gbps");
LR_DEFINE_FINDING(
    port_rate_below_rails, WARNING, FLEET,
    "On {hosts}, {port} has {measured} and the other rails {expected}. Most like nodes "
    "are no faster, so this may be the design; state nic_gbps in hardware to require a rate.");
LR_DEFINE_DEFECT(nic_missing, FAILURE, "the NIC is missing, and present on {peers}",
                 "check lspci and the kernel log; reseat or replace the card");
LR_DEFINE_DEFECT(no_active_rail, INCONCLUSIVE,
                 "none of its {count} compute NICs has an active port",
                 "check the switches and the cables; if the NICs are unused, state rdma=false");
LR_DEFINE_FINDING(ports_unused, NOT_EVALUATED, FLEET,
                  "{device} is down on {hosts} and on most like nodes, so it counts as unused; "
                  "state nics in hardware to require it.");

// PCIe
LR_DEFINE_DEFECT(pcie_width_low, FAILURE,
                 "PCIe link[ of switch {bridge}] x{measured}, {reference} x{expected}",
                 "reseat the card, or its riser or cable");
LR_DEFINE_DEFECT(pcie_speed_low, FAILURE,
                 "PCIe link[ of switch {bridge}] at generation {measured}, {reference} {expected}",
                 "check the slot's speed in the BIOS, and reseat the card");
LR_DEFINE_FINDING(pcie_below_capability, WARNING, FLEET,
                  "On {hosts}, a {component}'s PCIe {property} is {measured} where {expected} is "
                  "possible. Its peers are no better, so this may be the design.");

// GPUs
LR_DEFINE_DEFECT(gpu_missing, FAILURE,
                 "{measured} of {expected} GPUs are present[; missing: {addresses}]",
                 "power-cycle the node; if the GPU stays missing, replace it");
LR_DEFINE_DEFECT(gpu_not_visible, FAILURE,
                 "the GPU at {address} is on the PCI bus, but its driver does not list it",
                 "look for driver errors in the kernel log, and power-cycle the node");
LR_DEFINE_DEFECT(gpu_tool_timed_out, FAILURE, "nvidia-smi did not finish before its timeout",
                 "look for Xid errors in the kernel log, and reboot the node");
LR_DEFINE_DEFECT(gpu_tool_failed, FAILURE, "nvidia-smi failed (status {status})[: {message}]",
                 "reload the driver or reboot the node");
LR_DEFINE_FINDING(gpu_health_unknown, NOT_EVALUATED, FLEET,
                  "On {hosts}, {count} of {total:GPU} could not be queried, so ECC and link state "
                  "were not checked. The job needs access to the GPUs and to nvidia-smi.");
LR_DEFINE_DEFECT(gpus_not_queried, INCONCLUSIVE,
                 "nvidia-smi cannot be run, as it can on like nodes, so no GPU was checked",
                 "install the driver and nvidia-smi");
LR_DEFINE_DEFECT(no_active_gpu_link, INCONCLUSIVE, "no GPU of the baseboard has an active link",
                 "check the driver's options and the fabric manager");
LR_DEFINE_DEFECT(gpu_links_inactive, FAILURE, "{measured} active {fabric} links, peers {expected}",
                 "reset the GPU and check the fabric manager; if it recurs, replace the board");
LR_DEFINE_DEFECT(gpu_ecc_uncorrectable, FAILURE,
                 "{count:uncorrectable ECC error} since the driver was loaded",
                 "reset the GPU; if it recurs, replace it");
LR_DEFINE_DEFECT(gpu_remap_failed, FAILURE, "the GPU failed to remap or retire faulty memory",
                 "replace the GPU");
LR_DEFINE_DEFECT(gpu_sram_threshold_exceeded, FAILURE,
                 "uncorrectable SRAM errors have passed the vendor's threshold", "replace the GPU");
LR_DEFINE_DEFECT(gpu_fabric_not_ready, FAILURE,
                 "NVLink fabric state is '{state}'[, status '{status}']",
                 "start or restart the fabric manager");
LR_DEFINE_DEFECT(gpu_remap_pending, WARNING, "a memory remapping is pending", "reset the GPU");
LR_DEFINE_DEFECT(gpu_slowdown, WARNING, "hardware slowdown is active",
                 "check the cooling and the power supply");
LR_DEFINE_DEFECT(gpu_xid, FAILURE, "Xid {xid} in the kernel log[ during {stage}]",
                 "reset the GPU or reboot the node; if it recurs, replace the GPU");

// Stated hardware
LR_DEFINE_DEFECT(hardware_below_stated, FAILURE,
                 "{key} is {measured}, but hardware states {expected}",
                 "repair the node, or correct hardware");
LR_DEFINE_DEFECT(hardware_differs, INCONCLUSIVE, "{key} is {found}, but hardware states {stated}",
                 "correct hardware, or test these nodes separately");
LR_DEFINE_DEFECT(hardware_unconfirmed, INCONCLUSIVE,
                 "hardware states {key}, which could not be read",
                 "check the device's driver and tools, or remove the key from hardware");
LR_DEFINE_FINDING(hardware_contradicted, FAILURE, SETUP,
                  "The stated {key}={stated} does not describe {hosts}.");
LR_DEFINE_FINDING(hardware_above_stated, WARNING, FLEET,
                  "On {hosts}, {key} is {measured}, but hardware states {expected}.");

// Versions and settings
LR_DEFINE_FINDING(
    setting_drift, WARNING, FLEET,
    "{setting}[ of {device}] is {measured} on {hosts}, and {expected} on like nodes.");
// Only as the cause of a measured fault.
LR_DEFINE_DEFECT(drift_suspected, NOTE, "{setting} is {measured}, and {expected} on like nodes",
                 "give it the value of the other nodes, and test again");
LR_DEFINE_FINDING(memlock_limited, WARNING, FLEET,
                  "The memlock limit is {measured} KiB on {hosts}, so RDMA memory registration can "
                  "fail.",
                  .cause = "the memlock limit is {measured} KiB", .action = "set it to unlimited");
LR_DEFINE_FINDING(acs_enabled, WARNING, FLEET,
                  "PCIe ACS redirects peer-to-peer traffic through the CPU on {hosts}.",
                  .cause = "PCIe ACS is enabled", .action = "disable ACS on the PCIe switches");
LR_DEFINE_FINDING(iommu_translating, WARNING, FLEET,
                  "The IOMMU translates the GPUs' addresses on {hosts}, which can break or slow "
                  "peer-to-peer traffic.",
                  .cause = "the IOMMU is not in passthrough mode", .action = "boot with iommu=pt");

// Counters
#define LR_COUNTER_TEXT "{counter} rose by [{bound} ]{increase} during {stage}"
LR_DEFINE_DEFECT(link_flap, FAILURE, "the link went down: " LR_COUNTER_TEXT,
                 "reseat or replace the cable and the transceivers");
LR_DEFINE_DEFECT(link_lost, FAILURE, "the link went down during {stage}, and is {state}",
                 "check the cable, both transceivers and the switch port");
LR_DEFINE_DEFECT(uncorrectable_errors, FAILURE, "uncorrectable errors: " LR_COUNTER_TEXT,
                 "reset the device; if it recurs, replace it");
LR_DEFINE_DEFECT(link_errors, WARNING, "signal errors: " LR_COUNTER_TEXT,
                 "clean, reseat or replace the link's cable or connector");
LR_DEFINE_DEFECT(corrected_errors, WARNING, "corrected errors: " LR_COUNTER_TEXT,
                 "reseat the device if the count keeps rising");
LR_DEFINE_DEFECT(gpu_lost, FAILURE, "the GPU disappeared during {stage}",
                 "power-cycle the node; if it recurs, replace the GPU");
LR_DEFINE_DEFECT(node_rebooted, FAILURE, "the node rebooted during {stage}",
                 "read the BMC's event log and the previous boot's kernel log");
LR_DEFINE_FINDING(congestion_counted, NOTE, FLEET,
                  "{counter}, a {class} counter, rose on {hosts} during {stage}.");
// Only as the cause of a measured fault.
LR_DEFINE_DEFECT(congestion_suspected, NOTE, "{class}: {counter} rose by {increase} during {stage}",
                 "check the switches' counters, the routing and the congestion control");
LR_DEFINE_FINDING(counter_saturated, NOT_EVALUATED, FLEET,
                  "{counter} of {device} is saturated at {value} on {hosts}, so it cannot show new "
                  "errors until it is reset.");
LR_DEFINE_FINDING(fabric_flap, FAILURE, FLEET,
                  "Links went down on {count} of {total} nodes during {stage}, which points to a "
                  "switch or the subnet manager. No node is marked as failed for it.");
