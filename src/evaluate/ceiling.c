#include "evaluate/ceiling.h"

#include <math.h>

constexpr int FOUR_GPU_BOARD = 4;
// The all_reduce of 20 NVL72 racks in coreweave/nccl-tests' README reaches 405 of 732 GB/s.
constexpr double MULTI_DOMAIN_TREE_EFFICIENCY = 0.55;

// The ranks of one communicator, divided among nodes or NVLink domains.
typedef struct {
    const LrLayout *layout;
    const LrHardware *hardware;
    double n;           // ranks
    double g;           // ranks in one node or domain
    double group_count; // nodes or domains
    LrCeiling ceiling;
} Calculation;

static LrCeilingTerm make_term(LrCeilingTermKind kind, double input_gbs, double numerator,
                               double denominator)
{
    return (LrCeilingTerm){kind, input_gbs, numerator, denominator,
                           input_gbs * numerator / denominator};
}

static double add_term(Calculation *calculation, LrCeilingTerm term)
{
    LrCeiling *ceiling = &calculation->ceiling;
    g_assert(ceiling->term_count < LR_MAX_CEILING_TERMS);
    ceiling->terms[ceiling->term_count++] = term;
    return ceiling->rate_gbs = term.result_gbs;
}

static void allow_excess(Calculation *calculation, double rate_gbs, LrExcessCause cause)
{
    LrCeiling *ceiling = &calculation->ceiling;
    if (rate_gbs > fmax(ceiling->rate_gbs, ceiling->max_rate_gbs)) {
        ceiling->max_rate_gbs = rate_gbs;
        ceiling->excess_cause = cause;
    }
}

static bool is_all_reduce(const LrLayout *layout)
{
    return layout->collective->pass_count == 2;
}

static bool can_be_four_gpu_board(const Calculation *calculation)
{
    const LrHardware *hardware = calculation->hardware;
    if (hardware->gpu->topology != LR_GPU_SWITCHED_OR_MESH || hardware->gpu_rate_gbs > 0 ||
        fmax(calculation->g, calculation->layout->total_ranks_per_node) > FOUR_GPU_BOARD)
        return false;
    return (hardware->gpus_per_node ?: hardware->nic_count) <= FOUR_GPU_BOARD;
}

// What one GPU can send to the others of its node or domain; 0 GB/s when that is unknown.
static LrCeilingTerm compute_gpu_term(const Calculation *calculation)
{
    const LrGpuSpec *gpu = calculation->hardware->gpu;
    const LrCollective *collective = calculation->layout->collective;
    double configured_gbs = calculation->hardware->gpu_rate_gbs, g = calculation->g;
    if (!calculation->layout->is_on_gpu || !gpu)
        return make_term(LR_TERM_GPU_LINK, calculation->layout->is_on_gpu ? configured_gbs : 0, 1,
                         1);

    double rate_gbs = configured_gbs > 0 ? configured_gbs : gpu->usable_rate_gbs;
    double max_peers = gpu->gpus_per_node - 1;
    double peers = collective->has_single_peer ? 1 : CLAMP(floor(g - 1), 1, max_peers);
    bool is_ring = collective->pattern == LR_TRAFFIC_RING;
    if (gpu->topology == LR_GPU_MESH) {
        bool uses_mean_rate = configured_gbs > 0 || peers == max_peers;
        return make_term(LR_TERM_MESH_LINKS,
                         uses_mean_rate ? rate_gbs / max_peers : gpu->peer_rate_gbs, peers, 1);
    }
    if (gpu->topology == LR_GPU_PARTIAL_MESH && configured_gbs <= 0 &&
        !(is_ring && peers == max_peers))
        return make_term(LR_TERM_MESH_LINKS, gpu->peer_rate_gbs, 1, 1);
    if (can_be_four_gpu_board(calculation) && peers < FOUR_GPU_BOARD - 1)
        return make_term(LR_TERM_FOUR_GPU_BOARD, gpu->peer_rate_gbs, peers, 1);
    if (gpu->topology == LR_GPU_PCIE && configured_gbs <= 0) {
        // A ring crosses between the sockets once. Otherwise half the GPUs do, all at once.
        bool crosses_once = is_ring || collective->pattern == LR_TRAFFIC_NEIGHBOR || g <= 2;
        return make_term(LR_TERM_SOCKET_LINK, rate_gbs, 1, crosses_once ? 1 : g / 2);
    }
    return make_term(LR_TERM_GPU_LINK, rate_gbs, 1, 1);
}

// In-switch reduction is faster only with more than four GPUs.
static double get_nvls_rate(const Calculation *calculation)
{
    const LrGpuSpec *gpu = calculation->hardware->gpu;
    bool applies = gpu && calculation->layout->is_on_gpu && is_all_reduce(calculation->layout);
    return applies && calculation->g > FOUR_GPU_BOARD ? gpu->nvls_rate_gbs : 0;
}

// Within one node or NVLink domain.
static LrCeilingGap compute_scale_up(Calculation *calculation)
{
    const LrHardware *hardware = calculation->hardware;
    calculation->g = calculation->n;
    if (!calculation->layout->is_on_gpu) {
        add_term(calculation, make_term(LR_TERM_HOST_MEMORY, hardware->host_rate_gbs, 1, 1));
        return hardware->host_rate_gbs > 0 ? LR_GAP_NONE : LR_GAP_HOST_MEMORY;
    }
    LrCeilingTerm links = compute_gpu_term(calculation);
    if (add_term(calculation, links) <= 0)
        return LR_GAP_GPU_RATE;
    double nvls_gbs = get_nvls_rate(calculation);
    if (nvls_gbs > 0 && hardware->algorithm == LR_ALGORITHM_NVLS)
        add_term(calculation, make_term(LR_TERM_NVLS, nvls_gbs, 1, 1));

    const LrGpuSpec *gpu = hardware->gpu;
    if (gpu && (gpu->topology == LR_GPU_MESH || links.kind == LR_TERM_GPU_LINK))
        allow_excess(calculation,
                     calculation->ceiling.rate_gbs * gpu->line_rate_gbs / gpu->usable_rate_gbs,
                     LR_EXCESS_LINE_RATE);
    else if (gpu)
        allow_excess(calculation, gpu->line_rate_gbs, LR_EXCESS_MORE_LINKS);
    if (hardware->algorithm == LR_ALGORITHM_UNKNOWN)
        allow_excess(calculation, nvls_gbs, LR_EXCESS_NVLS);
    return LR_GAP_NONE;
}

// The rate at which one communicator leaves a node or domain. A rank drives only its nearest NICs.
static double add_nic_terms(Calculation *calculation)
{
    const LrLayout *layout = calculation->layout;
    const LrHardware *hardware = calculation->hardware;
    double installed_count = MAX(hardware->nic_count, 1);
    double gpu_count = lr_layout_get_gpus_per_node(layout);
    // A user who configures four NICs and runs four ranks a node means nodes of four GPUs.
    if (!hardware->gpus_per_node && !layout->are_nics_from_log)
        gpu_count = fmin(gpu_count, installed_count);
    double count = layout->is_one_rail
                       ? 1
                       : ceil(installed_count * fmin(1, layout->total_ranks_per_node / gpu_count));
    double rate_gbs =
        add_term(calculation, make_term(LR_TERM_NICS, hardware->nic_rate_gbs, count, 1));
    if (layout->domain_count)
        rate_gbs = add_term(calculation,
                            make_term(LR_TERM_DOMAIN_NICS, rate_gbs, layout->nodes_per_domain, 1));
    double communicator_count = layout->total_ranks_per_node / layout->ranks_per_node;
    if (communicator_count > 1)
        rate_gbs = add_term(calculation,
                            make_term(LR_TERM_COMMUNICATORS, rate_gbs, 1, communicator_count));
    return rate_gbs;
}

// Lowers the ceiling to the rate of one GPU's links, times `numerator` / `denominator`.
static void limit_to_local_links(Calculation *calculation, double numerator, double denominator)
{
    double local_gbs = compute_gpu_term(calculation).result_gbs;
    if (calculation->g <= 1 || local_gbs <= 0)
        return;
    LrCeilingTerm term = make_term(LR_TERM_LOCAL_LINKS, local_gbs, numerator, denominator);
    double network_gbs = calculation->ceiling.rate_gbs;
    if (term.result_gbs >= network_gbs)
        return;
    add_term(calculation, term);
    const LrGpuSpec *gpu = calculation->hardware->gpu;
    if (gpu && gpu->topology != LR_GPU_SWITCHED)
        allow_excess(calculation, network_gbs, LR_EXCESS_MORE_LINKS);
}

// One hop in g leaves the node, which relieves the local links. On part of a mesh RCCL does not
// gain from that.
static void limit_ring_to_local_links(Calculation *calculation)
{
    const LrGpuSpec *gpu = calculation->hardware->gpu;
    double g = calculation->g;
    if (gpu && gpu->topology == LR_GPU_MESH && g < gpu->gpus_per_node)
        limit_to_local_links(calculation, 1, 1);
    else
        limit_to_local_links(calculation, g, g - 1);
}

// A two-node tree and SHARP send the buffer out of a node once; a ring sends it nearly twice.
static void compute_all_reduce(Calculation *calculation, double node_gbs)
{
    LrAlgorithm algorithm = calculation->hardware->algorithm;
    bool is_tree = algorithm == LR_ALGORITHM_TREE || algorithm == LR_ALGORITHM_NVLS;
    bool is_pair = calculation->group_count == 2;
    double n = calculation->n, nvls_gbs = get_nvls_rate(calculation);
    LrCeilingTerm single_transfer =
        make_term(algorithm == LR_ALGORITHM_SHARP ? LR_TERM_SHARP : LR_TERM_TWO_NODE_TREE, node_gbs,
                  2 * (n - 1), n);
    if (algorithm == LR_ALGORITHM_SHARP || (is_tree && is_pair)) {
        add_term(calculation, single_transfer);
        if (algorithm == LR_ALGORITHM_NVLS && nvls_gbs > 0 && nvls_gbs < single_transfer.result_gbs)
            add_term(calculation, make_term(LR_TERM_NVLS, nvls_gbs, 1, 1));
        else
            limit_to_local_links(calculation, 1, 1);
    } else {
        limit_ring_to_local_links(calculation);
    }
    if (algorithm == LR_ALGORITHM_RING)
        return;
    double local_gbs = calculation->g > 1 ? compute_gpu_term(calculation).result_gbs : 0;
    allow_excess(
        calculation,
        fmin(single_transfer.result_gbs, local_gbs > 0 ? fmax(local_gbs, nvls_gbs) : INFINITY),
        is_pair ? LR_EXCESS_TWO_NODE_TREE : LR_EXCESS_SHARP);
    if (calculation->layout->domain_count > 2)
        calculation->ceiling.efficiency = MULTI_DOMAIN_TREE_EFFICIENCY;
}

// The steps within a node precede those between nodes, so their times add.
static void compute_hypercube(Calculation *calculation, double node_gbs)
{
    double n = calculation->n, g = calculation->g, rank_gbs = node_gbs / g;
    double local_gbs = compute_gpu_term(calculation).result_gbs;
    double local_blocks = local_gbs > 0 ? (g - 1) * rank_gbs / local_gbs : 0;
    add_term(calculation, make_term(LR_TERM_HYPERCUBE, rank_gbs, n - 1, n - g + local_blocks));
}

static LrCeilingGap compute_scale_out(Calculation *calculation)
{
    const LrLayout *layout = calculation->layout;
    const LrHardware *hardware = calculation->hardware;
    if (hardware->nic_rate_gbs <= 0)
        return LR_GAP_NIC_RATE;
    // Most GPUs have a NIC each, so the target of a single NIC would pass a degraded node.
    if (layout->is_on_gpu && layout->total_ranks_per_node > 1 && !hardware->nic_count)
        return LR_GAP_NIC_COUNT;
    calculation->ceiling.uses_network = true;
    double n = calculation->n, g = calculation->g, node_gbs = add_nic_terms(calculation);
    LrTrafficPattern pattern = layout->collective->pattern;
    // Where only one rank of a node sends out of it, that rank has a whole NIC.
    bool has_one_sender = pattern == LR_TRAFFIC_NEIGHBOR || pattern == LR_TRAFFIC_ROOTED;
    double rank_gbs =
        fmax(node_gbs / g, has_one_sender ? fmin(node_gbs, hardware->nic_rate_gbs) : 0);
    if (is_all_reduce(layout)) {
        compute_all_reduce(calculation, node_gbs);
    } else if (pattern == LR_TRAFFIC_RING || g <= 1) {
        limit_ring_to_local_links(calculation);
    } else if (pattern == LR_TRAFFIC_NEIGHBOR || pattern == LR_TRAFFIC_HALVES) {
        add_term(calculation, make_term(LR_TERM_ONE_RANK, rank_gbs, 1, 1));
        if (pattern == LR_TRAFFIC_NEIGHBOR)
            limit_to_local_links(calculation, 1, 1);
    } else if (pattern == LR_TRAFFIC_DOUBLING) {
        compute_hypercube(calculation, node_gbs);
    } else {
        add_term(calculation, make_term(LR_TERM_OFF_NODE_BYTES, rank_gbs, n - 1, n - g));
        limit_to_local_links(calculation, n - 1, g - 1);
        if (pattern != LR_TRAFFIC_ALL_PAIRS)
            allow_excess(calculation, node_gbs * (n - 1) / (n - g), LR_EXCESS_MORE_NICS);
    }
    // MPI may build a collective from trees that resend the whole buffer: its reduce_scatter on two
    // nodes runs at a third of a healthy link's rate.
    if (!layout->is_on_gpu && !layout->collective->has_single_peer)
        calculation->ceiling.efficiency = 1 / (3 * log2(layout->node_count));
    return LR_GAP_NONE;
}

static LrCeilingGap compute_collective(Calculation *calculation)
{
    const LrLayout *layout = calculation->layout;
    if (layout->ranks_per_node <= 0)
        return layout->rank_count > 0 && layout->is_on_gpu ? LR_GAP_NODE_COUNT : LR_GAP_RANK_COUNT;
    calculation->ceiling.bus_factor =
        lr_collective_compute_bus_factor(layout->collective, layout->rank_count);
    return calculation->group_count == 1 ? compute_scale_up(calculation)
                                         : compute_scale_out(calculation);
}

static bool is_point_to_point_local(const LrLayout *layout)
{
    if (layout->benchmark->always_uses_nic)
        return false;
    // nixlbench prints no hosts, so hardware without NICs is how a user declares a run in one node.
    bool is_declared_local = layout->node_count < 1 && layout->is_on_gpu &&
                             lr_dims_has_value(layout->dims, LR_DIM_TOOL, LR_TOOL_NIXL) &&
                             layout->hardware.nic_rate_gbs <= 0;
    return layout->node_count == 1 || layout->domain_count == 1 || is_declared_local;
}

static LrCeilingGap compute_point_to_point(Calculation *calculation)
{
    const LrLayout *layout = calculation->layout;
    const LrHardware *hardware = calculation->hardware;
    const char *backend = layout->dims->value[LR_DIM_BACKEND];
    if (lr_dims_has_value(layout->dims, LR_DIM_TOOL, LR_TOOL_NIXL) && backend &&
        !g_strv_contains(LR_STRV("ucx", "ucx_mo", "libfabric", "mooncake", "uccl"), backend))
        return LR_GAP_STORAGE_BACKEND;

    if (is_point_to_point_local(layout)) {
        calculation->n = 2;
        LrCeilingGap gap = compute_scale_up(calculation);
        if (gap != LR_GAP_NONE)
            return gap;
    } else if (hardware->nic_rate_gbs > 0) {
        calculation->ceiling.uses_network = true;
        add_term(calculation, make_term(LR_TERM_POINT_TO_POINT, hardware->nic_rate_gbs, 1, 1));
        allow_excess(calculation, hardware->nic_rate_gbs * hardware->nic_count,
                     LR_EXCESS_MORE_NICS);
    } else {
        return LR_GAP_POINT_TO_POINT_RATE;
    }
    const char *operation = layout->dims->value[LR_DIM_OPERATION];
    if (operation && strstr(operation, "bibw")) {
        add_term(calculation,
                 make_term(LR_TERM_BOTH_DIRECTIONS, calculation->ceiling.rate_gbs, 2, 1));
        calculation->ceiling.max_rate_gbs *= 2;
    }
    return LR_GAP_NONE;
}

LrCeiling lr_ceiling_compute(const LrLayout *layout)
{
    Calculation calculation = {
        .layout = layout,
        .hardware = &layout->hardware,
        .n = layout->rank_count,
        .g = layout->ranks_per_node * (layout->domain_count ? layout->nodes_per_domain : 1),
        .group_count = layout->domain_count ?: layout->node_count,
        .ceiling = {.efficiency = 1, .bus_factor = 1},
    };
    LrCeilingGap gap = layout->benchmark->is_collective ? compute_collective(&calculation)
                                                        : compute_point_to_point(&calculation);
    if (gap != LR_GAP_NONE)
        return (LrCeiling){.rate_gbs = NAN, .gap = gap, .efficiency = 1};
    LrCeiling *ceiling = &calculation.ceiling;
    ceiling->max_rate_gbs = fmax(ceiling->max_rate_gbs, ceiling->rate_gbs);
    return *ceiling;
}
