// The interconnect of each known GPU model. Rates are GB/s in one direction.
#pragma once

#include <glib.h>

typedef enum {
    LR_GPU_SWITCHED,         // any peer is reached at the full rate
    LR_GPU_SWITCHED_OR_MESH, // switched on eight-GPU boards, a mesh on four-GPU boards
    LR_GPU_MESH,             // each pair has links of its own, so fewer GPUs have fewer links
    LR_GPU_PARTIAL_MESH,     // only a ring over the whole node is known to use several links
    LR_GPU_PCIE,             // a card; its name does not show bridges or PCIe switches
} LrGpuTopology;

typedef struct {
    const char *name; // as `hardware.gpu` spells it
    const char *link_name;
    LrGpuTopology topology;
    guint gpus_per_node;
    double line_rate_gbs;   // of one GPU with all its links
    double usable_rate_gbs; // the part of it that a collective reaches
    double peer_rate_gbs;   // usable between two GPUs of a mesh; else 0
    double nvls_rate_gbs;   // published all_reduce busbw with in-switch reduction; or 0
    double nic_rate_gbs;    // the fastest NIC that one GPU can saturate
} LrGpuSpec;

// The row for "h100" or "NVIDIA H100 80GB HBM3". null for an unknown model or a MIG instance.
const LrGpuSpec *lr_gpu_spec_find(const char *name);
// "a100, h100, ..."
char *lr_gpu_spec_format_names();
