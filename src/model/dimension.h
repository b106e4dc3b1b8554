// What distinguishes one series of measurements from another. Message size is the axis along a
// series.
#pragma once

#include <glib.h>

typedef enum {
    LR_DIM_TOOL,      // one of LR_TOOL_*
    LR_DIM_OPERATION, // nccl-tests' spelling for every tool: all_reduce, alltoall, sendrecv
    LR_DIM_PLACEMENT, // in_place, out_of_place
    LR_DIM_BATCH_SIZE,
    LR_DIM_BANDWIDTH_BASIS, // bus or payload, on LR_METRIC_BANDWIDTH only
    LR_DIM_BACKEND,
    LR_DIM_SOURCE_MEMORY, // dram, vram
    LR_DIM_TARGET_MEMORY,
    LR_DIM_DATATYPE,
    LR_DIM_REDOP,
    LR_DIM_ROOT,
    LR_DIM_RANKS, // of one communicator
    LR_DIM_NODES,
    LR_DIM_GPU,
    LR_DIM_SOURCE_DEVICE, // of a cell of a matrix: gpu3, cpu0
    LR_DIM_DESTINATION_DEVICE,
    LR_DIM_COUNT,
} LrDim;

#define LR_TOOL_NCCL "nccl-tests"
#define LR_TOOL_RCCL "rccl-tests"
#define LR_TOOL_PROBE "linerate-probe"
#define LR_PROBE_ADVICE "run linerate-build-probe to compile it"
#define LR_TOOL_OSU "osu"
#define LR_TOOL_NIXL "nixlbench"
#define LR_TOOL_UCC "ucc_perftest"
#define LR_TOOL_UCX "ucx_perftest"
#define LR_TOOL_PERFTEST "perftest"
#define LR_TOOL_NVBANDWIDTH "nvbandwidth"
#define LR_TOOL_TRANSFERBENCH "transferbench"
#define LR_TOOL_RVS "rvs"
#define LR_TOOL_DCGM "dcgm"

typedef struct {
    const char *name;
    bool is_integer;
} LrDimInfo;

extern const LrDimInfo lr_dimensions[LR_DIM_COUNT];

// Values are interned text, integers in decimal, so equal values are equal pointers. null is
// absent.
typedef struct {
    const char *value[LR_DIM_COUNT];
} LrDims;

bool lr_dim_from_name(const char *name, LrDim *dim);

void lr_dims_set(LrDims *dims, LrDim dim, const char *value);
void lr_dims_set_integer(LrDims *dims, LrDim dim, gint64 value);
// 0 when absent.
gint64 lr_dims_get_integer(const LrDims *dims, LrDim dim);
bool lr_dims_has_value(const LrDims *dims, LrDim dim, const char *value);

// For a GHashTable keyed by LrDims.
guint lr_dims_hash(gconstpointer dims);
gboolean lr_dims_equal(gconstpointer a, gconstpointer b);
