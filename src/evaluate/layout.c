#include "evaluate/layout.h"

#include <math.h>

constexpr guint DEFAULT_GPUS_PER_NODE = 8;

static bool is_on_gpu(const LrDims *dims)
{
    return lr_benchmark_from_dims(dims)->uses_gpus ||
           (lr_dims_has_value(dims, LR_DIM_SOURCE_MEMORY, "vram") &&
            !lr_dims_has_value(dims, LR_DIM_TARGET_MEMORY, "dram"));
}

bool lr_dims_is_gpu_collective(const LrDims *dims)
{
    return lr_benchmark_from_dims(dims)->is_collective && is_on_gpu(dims);
}

const char *lr_test_find_variable(const LrTest *test, const char *name)
{
    return g_environ_getenv(test->environment, name) ?: g_environ_getenv(test->parameters, name);
}

const char *lr_table_find_variable(const LrTable *table, const LrTest *test, const char *name)
{
    const char *value = table->nccl ? g_environ_getenv(table->nccl->variables, name) : nullptr;
    return value ?: lr_test_find_variable(test, name);
}

guint lr_layout_get_gpus_per_node(const LrLayout *layout)
{
    const LrHardware *hardware = &layout->hardware;
    if (hardware->gpus_per_node)
        return hardware->gpus_per_node;
    return hardware->gpu ? hardware->gpu->gpus_per_node : DEFAULT_GPUS_PER_NODE;
}

// NCCL_ALGO counts only if it names a single algorithm.
static LrAlgorithm find_algorithm(const LrHardware *hardware, const LrTest *test,
                                  const LrTable *table)
{
    return lr_algorithm_from_string(table->algorithm)
               ?: lr_algorithm_from_string(lr_table_find_variable(table, test, "NCCL_ALGO"))
                  ?: hardware->algorithm;
}

// The log's model replaces a configured one that it contradicts: another model is not a fault.
static void resolve_gpu(LrLayout *layout)
{
    LrHardware *hardware = &layout->hardware;
    const LrGpuSpec *logged = lr_gpu_spec_find(layout->dims->value[LR_DIM_GPU]);
    if (!logged || logged == hardware->gpu)
        return;
    hardware->gpu = logged;
    layout->is_gpu_from_log = hardware->gpu_rate_gbs <= 0;
}

static guint count_hcas_with_rate(const LrNcclHost *host, double rate_gbps)
{
    guint count = 0;
    for (guint i = 0; i < host->hcas->len; i++)
        if (g_array_index(host->hcas, LrNcclHca, i).rate_gbps == rate_gbps)
            count++;
    return count;
}

// Selects the set of equally fast NICs with the highest total on any host: a host with fewer or
// slower ones is the fault. NCCL also lists storage NICs, so a count is rounded down to a power of
// two, and the total is limited to what the GPUs can saturate.
static void resolve_nics(LrLayout *layout, const LrNcclInfo *info)
{
    LrHardware *hardware = &layout->hardware;
    if (!info || !layout->is_on_gpu || !hardware->gpu || hardware->nic_rate_gbs > 0)
        return;
    double max_total_gbs = lr_layout_get_gpus_per_node(layout) * hardware->gpu->nic_rate_gbs;
    guint configured_count = hardware->nic_count;
    LR_FOREACH (const LrNcclHost, host, info->hosts) {
        for (guint i = 0; i < host->hcas->len; i++) {
            double rate_gbps = g_array_index(host->hcas, LrNcclHca, i).rate_gbps;
            guint count =
                configured_count ?: 1u << g_bit_nth_msf(count_hcas_with_rate(host, rate_gbps), -1);
            double rate_gbs =
                fmin(fmin(rate_gbps / 8, hardware->gpu->nic_rate_gbs), max_total_gbs / count);
            if (count * rate_gbs <= hardware->nic_count * hardware->nic_rate_gbs)
                continue;
            hardware->nic_count = count;
            hardware->nic_rate_gbs = rate_gbs;
            layout->are_nics_from_log = true;
        }
    }
}

// busbw / algbw gives the rank count, where the printed digits distinguish n from n + 1; else 0.
static double infer_rank_count(const LrLayout *layout, const LrTable *table)
{
    double busbw = lr_table_compute_best(table, LR_METRIC_BANDWIDTH);
    double algbw = lr_table_compute_best(table, LR_METRIC_ALGORITHM_BANDWIDTH);
    double count = 1 / (1 - busbw / algbw / layout->collective->pass_count);
    bool is_exact = count > 1.5 && count * count * 0.01 / algbw < 0.5;
    return is_exact && layout->collective->name ? round(count) : 0;
}

// For a log that lists no nodes; 0 when the hardware does not give it either.
static double infer_ranks_per_node(const LrLayout *layout)
{
    const LrHardware *hardware = &layout->hardware;
    if (hardware->gpus_per_node || !hardware->gpu)
        return hardware->gpus_per_node;
    // A node with half the usual NICs is assumed to have half the usual GPUs.
    guint usual_count = hardware->gpu->gpus_per_node;
    bool is_half_node = layout->rank_count <= usual_count && hardware->nic_count == usual_count / 2;
    return is_half_node ? hardware->nic_count : usual_count;
}

static void resolve_ranks(LrLayout *layout, const LrTest *test, const LrTable *table)
{
    const LrDims *dims = layout->dims;
    double host_count = table->hosts->len ?: test->hosts ? g_strv_length(test->hosts) : 0;
    layout->rank_count = (double)lr_dims_get_integer(dims, LR_DIM_RANKS);
    layout->node_count =
        dims->value[LR_DIM_NODES] ? (double)lr_dims_get_integer(dims, LR_DIM_NODES) : host_count;
    if (layout->rank_count < 1 && layout->hardware.is_known)
        layout->rank_count = infer_rank_count(layout, table);
    layout->is_node_count_assumed = layout->node_count < 1 && layout->benchmark->is_collective;
    if (layout->is_node_count_assumed && layout->is_on_gpu && infer_ranks_per_node(layout) > 0)
        layout->node_count = ceil(layout->rank_count / infer_ranks_per_node(layout));
    if (layout->rank_count < 1)
        layout->rank_count = layout->node_count * layout->hardware.gpus_per_node;
    if (layout->rank_count < 1 || layout->node_count < 1)
        return;
    layout->node_count = fmin(layout->node_count, layout->rank_count);
    layout->total_ranks_per_node = layout->ranks_per_node = layout->rank_count / layout->node_count;
    if (table->communicator_count > 1 && host_count > 0)
        layout->total_ranks_per_node =
            fmax(layout->ranks_per_node, table->total_ranks / host_count);
}

static bool is_multi_node_nvlink_off(const LrLayout *layout, const LrTest *test,
                                     const LrTable *table)
{
    return !layout->is_on_gpu || layout->is_one_rail ||
           (table->nccl && table->nccl->mnnvl == LR_MNNVL_OFF) ||
           g_strcmp0(lr_table_find_variable(table, test, "NCCL_MNNVL_ENABLE"), "0") == 0 ||
           g_strcmp0(lr_table_find_variable(table, test, "NCCL_P2P_DISABLE"), "1") == 0;
}

// In order of precedence: NCCL's debug output, the topology, and the fewest domains that suffice.
static void resolve_domains(LrLayout *layout, const LrTest *test, const LrTable *table)
{
    if (is_multi_node_nvlink_off(layout, test, table))
        return;
    const LrNcclInfo *info =
        table->nccl && table->nccl->mnnvl == LR_MNNVL_ON ? table->nccl : nullptr;
    double node_count = fmax(layout->node_count, 1);
    double capacity =
        floor((double)layout->hardware.domain_gpus / lr_layout_get_gpus_per_node(layout));
    if (info && info->domain_count) {
        layout->domain_count = info->domain_count;
    } else if (capacity >= 1) {
        layout->domain_count =
            test->launch.nvlink_domain_count ?: (guint)ceil(node_count / capacity);
        layout->is_domain_assumed = !test->launch.nvlink_domain_count;
    } else {
        return;
    }
    if (info && info->clique_size && layout->total_ranks_per_node > 0)
        layout->nodes_per_domain = fmin(info->clique_size / layout->total_ranks_per_node,
                                        node_count / layout->domain_count);
    else if (capacity >= 1)
        layout->nodes_per_domain = node_count - (layout->domain_count - 1) * capacity;
    layout->nodes_per_domain = fmax(layout->nodes_per_domain, 1);
    if (layout->domain_count > 1 && layout->domain_count >= node_count)
        layout->domain_count = 0;
}

LrLayout lr_layout_compute(const LrHardware *hardware, const LrTest *test, const LrTable *table,
                           const LrDims *dims)
{
    static const LrCollective unknown_collective = {.pass_count = 1};
    LrLayout layout = {
        .hardware = *hardware,
        .dims = dims,
        .benchmark = lr_benchmark_from_dims(dims),
        .is_on_gpu = is_on_gpu(dims),
        .is_one_rail = test->stage.scope == LR_SCOPE_RAIL || table->pair_log,
    };
    const char *operation =
        layout.benchmark->is_collective ? dims->value[LR_DIM_OPERATION] : "sendrecv";
    layout.collective = lr_collective_find(operation) ?: &unknown_collective;
    layout.hardware.algorithm =
        layout.is_on_gpu ? find_algorithm(hardware, test, table) : LR_ALGORITHM_UNKNOWN;
    resolve_gpu(&layout);
    resolve_nics(&layout, table->nccl);
    resolve_ranks(&layout, test, table);
    resolve_domains(&layout, test, table);
    return layout;
}

// The public logs have intermediate plateaus at these fractions: before a switch of protocol, of
// channel count for sends and receives, and from tree to ring.
double lr_layout_get_min_plateau_fraction(const LrLayout *layout)
{
    bool can_use_tree = layout->collective->pass_count == 2 && layout->node_count > 2 &&
                        layout->hardware.algorithm != LR_ALGORITHM_RING;
    if (can_use_tree)
        return 0.5;
    return layout->collective->pattern == LR_TRAFFIC_RING ? 0.9 : 0.7;
}
