// Causes that follow from a run as a whole. Those of single log lines are in log/signature_table.c.
#pragma once

#include "model/finding.h"

// The message is composed from the two clauses; see evaluate/root_cause.c.
#define LR_DEFINE_CAUSE(name, cause_text, action_text)                                             \
    LR_DEFINE_FINDING(name, WARNING, PERFORMANCE, nullptr, .cause = (cause_text),                  \
                      .action = (action_text))

LR_DEFINE_CAUSE(fewer_nics_in_use,
                "NCCL uses {measured:NIC} on {host} ({device}), and {expected} on {peer}",
                "check ibstat on {host} for a port that is down, and NCCL_IB_HCA");
LR_DEFINE_CAUSE(nic_rate_below_peers,
                "{host} {device} runs at {measured}, and the same port of {peer} at {expected}",
                "check ibstat, the cable and the switch port");
LR_DEFINE_CAUSE(nccl_versions_differ, "{host} runs NCCL {version}, and {peer} runs {peer_version}",
                "compare `ldd` of the benchmark on every host, and export LD_LIBRARY_PATH");

LR_DEFINE_FINDING(no_first_row, NOTE, LOG,
                  "The first collective did not complete. Within a node, confirm with "
                  "NCCL_P2P_DISABLE=1 and check PCIe ACS and the IOMMU; between nodes, run again "
                  "with NCCL_DEBUG=INFO.");
LR_DEFINE_FINDING(error_needs_debug_log, NOTE, LOG,
                  "The log shows no cause for the error. Run again with NCCL_DEBUG=INFO, and read "
                  "the first warning.");
LR_DEFINE_FINDING(
    cause_needs_debug_log, NOTE, PERFORMANCE,
    "The log shows no cause for the low performance. Run again with NCCL_DEBUG=INFO "
    "NCCL_DEBUG_SUBSYS=INIT,ENV,NET,GRAPH to see the transport, the NICs and GPUDirect.");
LR_DEFINE_FINDING(
    cause_needs_inventory, NOTE, PERFORMANCE,
    "The log shows no cause for the low performance. Run `linerate inventory[ --hosts "
    "'{hosts}']` to check link rates, PCIe widths and error counters.");
