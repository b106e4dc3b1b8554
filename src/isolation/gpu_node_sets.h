// Divides the nodes of a GPU stage into sets that can run one command line, by their inventory.
#pragma once

#include "model/inventory.h"

// The round of the launch that locates the benchmark. A search starts with round 1.
constexpr guint LR_BENCHMARK_LOOKUP_ROUND = 0;
// The `binary` of the test that runs the vendors' link benchmarks.
#define LR_GPU_LINKS_BINARY "linerate-gpu-links"

// Nodes of one hardware class whose rails have the same names and nearest GPUs.
typedef struct {
    GPtrArray *nodes; // interned names
    guint gpu_count;
    bool has_amd_gpus;
    GPtrArray *ports; // LrInventoryPort of the first node, by rail; empty unless the scope is rail
    LrStageSpec spec; // the stage's, with this set's rails
} LrGpuNodeSet;

// False for a null `node`, and for one without a GPU, with one GPU for scope node, or without a
// rail for scope rail.
bool lr_gpu_stage_applies(const LrStageSpec *spec, const LrNodeInventory *node);
// Returns LrGpuNodeSet elements. `inventory` may be null. The nodes that the stage does not apply
// to go to `skipped_nodes`.
GPtrArray *lr_gpu_node_sets_build(const LrInventory *inventory, const LrStageSpec *spec,
                                  const GPtrArray *nodes, GPtrArray *skipped_nodes);
