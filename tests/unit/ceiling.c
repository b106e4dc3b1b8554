// Ceilings and their terms, computed from a layout with no log.
#include "evaluate/ceiling.h"

#include <math.h>

typedef struct {
    const char *name;
    const char *hardware; // JSON, with ' for "
    const char *tool, *operation;
    guint rank_count, node_count;
    double expected_gbs;
    LrCeilingTermKind last_term;
    LrStageScope scope;
    guint nvlink_domain_count;
} Case;

#define H100 "'gpu': 'h100', 'nics': 8, 'nic_gbps': 400"
#define NVL72 "'gpu': 'gb200', 'nics': 4, 'nic_gbps': 400, 'domain_gpus': 72"
#define NCCL(operation, ranks, nodes, gbs, term)                                                   \
    LR_TOOL_NCCL, #operation, ranks, nodes, gbs, .last_term = LR_TERM_##term

static const Case cases[] = {
    {"switched", H100, NCCL(all_reduce, 8, 1, 370, GPU_LINK)},
    {"nvls", H100 ", 'algorithm': 'nvls'", NCCL(all_reduce, 8, 1, 480, NVLS)},
    {"four-gpu-board", "'gpu': 'a100'", NCCL(all_reduce, 2, 1, 80, FOUR_GPU_BOARD)},
    {"eight-gpu-board", "'gpu': 'a100', 'gpus_per_node': 8", NCCL(all_reduce, 2, 1, 240, GPU_LINK)},
    {"full-mesh", "'gpu': 'mi355x'", NCCL(all_reduce, 8, 1, 403.2, MESH_LINKS)},
    {"part-of-mesh", "'gpu': 'mi355x'", NCCL(all_reduce, 4, 1, 144, MESH_LINKS)},
    {"mi300a", "'gpu': 'mi300a'", NCCL(all_reduce, 4, 1, 255, MESH_LINKS)},
    {"mi250x-ring", "'gpu': 'mi250x'", NCCL(all_reduce, 8, 1, 138, GPU_LINK)},
    {"mi250x-alltoall", "'gpu': 'mi250x'", NCCL(alltoall, 8, 1, 36, MESH_LINKS)},
    {"pcie-ring", "'gpu': 'l40s'", NCCL(all_reduce, 8, 1, 10, SOCKET_LINK)},
    {"pcie-alltoall", "'gpu': 'h100-nvl'", NCCL(alltoall, 8, 1, 4, SOCKET_LINK)},
    {"ring-between-nodes", H100, NCCL(all_reduce, 32, 4, 400, NICS)},
    {"ring-bound-by-nvlink", "'gpu': 'h800', 'nics': 8, 'nic_gbps': 400",
     NCCL(all_gather, 16, 2, 164.8 * 8 / 7, LOCAL_LINKS)},
    {"two-node-tree", "'gpu': 'h100', 'nics': 8, 'nic_gbps': 100, 'algorithm': 'tree'",
     NCCL(all_reduce, 16, 2, 187.5, TWO_NODE_TREE)},
    {"alltoall", H100, NCCL(alltoall, 16, 2, 93.75, OFF_NODE_BYTES)},
    {"sendrecv", H100, NCCL(sendrecv, 16, 2, 50, ONE_RANK)},
    {"hypercube", H100, NCCL(hypercube, 16, 2, 15 / (8 / 50.0 + 7 / 370.0), HYPERCUBE)},
    {"one-domain", NVL72, NCCL(all_reduce, 72, 18, 722, GPU_LINK)},
    {"two-domains", NVL72, NCCL(all_reduce, 144, 36, 722.0 * 72 / 71, LOCAL_LINKS)},
    {"smallest-domain-binds", NVL72, NCCL(all_gather, 80, 20, 400, DOMAIN_NICS)},
    {"alltoall-between-domains", NVL72, NCCL(alltoall, 144, 36, 50.0 * 143 / 72, OFF_NODE_BYTES)},
    {"rail-ignores-domain", NVL72, NCCL(all_reduce, 2, 2, 50, NICS), .scope = LR_SCOPE_RAIL},
    {"topology-splits-domain", NVL72, NCCL(all_reduce, 8, 2, 200, NICS), .nvlink_domain_count = 2},
    {"nixl-network", H100, LR_TOOL_NIXL, "write", 0, 0, 50, .last_term = LR_TERM_POINT_TO_POINT},
    {"nixl-one-node", "'gpu': 'b300'", LR_TOOL_NIXL, "write", 0, 0, 722,
     .last_term = LR_TERM_GPU_LINK},
    {"nixl-one-domain", NVL72, LR_TOOL_NIXL, "write", 0, 2, 722, .last_term = LR_TERM_GPU_LINK},
};

static LrCeiling compute_ceiling(const Case *spec)
{
    g_autofree char *text =
        g_strdelimit(g_strdup_printf("{'hardware': {%s}}", spec->hardware), "'", '"');
    g_autoptr(json_t) json = json_loads(text, 0, nullptr);
    g_autoptr(LrCriteria) criteria = lr_criteria_parse(json, nullptr, nullptr, nullptr);
    g_assert_null(criteria->error_message);
    g_autoptr(LrTest) test = lr_test_new(nullptr, "test");
    test->stage.scope = spec->scope;
    test->launch.nvlink_domain_count = spec->nvlink_domain_count;
    g_autoptr(LrTable) table = lr_table_new();
    lr_table_set_dim(table, LR_DIM_TOOL, spec->tool);
    lr_table_set_dim(table, LR_DIM_OPERATION, spec->operation);
    lr_table_set_dim(table, LR_DIM_SOURCE_MEMORY, "vram");
    lr_table_set_integer(table, LR_DIM_RANKS, spec->rank_count);
    lr_table_set_integer(table, LR_DIM_NODES, spec->node_count);
    LrLayout layout = lr_layout_compute(&criteria->hardware, test, table, &table->dims);
    return lr_ceiling_compute(&layout);
}

static void test_rate_and_last_term(gconstpointer data)
{
    const Case *spec = data;
    LrCeiling ceiling = compute_ceiling(spec);
    g_assert_cmpint(ceiling.gap, ==, LR_GAP_NONE);
    g_assert_cmpfloat_with_epsilon(ceiling.rate_gbs, spec->expected_gbs, 1e-6);
    g_assert_cmpint(ceiling.terms[ceiling.term_count - 1].kind, ==, spec->last_term);
}

static void test_every_layout_has_finite_ceiling()
{
    g_autofree char *names = lr_gpu_spec_format_names();
    g_auto(GStrv) models = g_strsplit(names, ", ", -1);
    for (char **model = models; *model; model++) {
        g_assert_cmpstr(lr_gpu_spec_find(*model)->name, ==, *model);
        g_autofree char *hardware =
            g_strdup_printf("'gpu': '%s', 'nics': 4, 'nic_gbps': 400", *model);
        for (const LrCollective *collective = lr_collectives; collective->name; collective++) {
            for (guint i = 0; i < 12; i++) {
                guint node_count = 1u << i / 4, gpus_per_node = 1u << i % 4;
                LrCeiling ceiling = compute_ceiling(&(Case){.hardware = hardware,
                                                            LR_TOOL_NCCL,
                                                            collective->name,
                                                            MAX(2, node_count * gpus_per_node),
                                                            node_count});
                g_assert_true(isfinite(ceiling.max_rate_gbs));
                g_assert_cmpfloat(ceiling.rate_gbs, >, 0);
                g_assert_cmpfloat(ceiling.rate_gbs, <=, ceiling.max_rate_gbs);
            }
        }
    }
}

static void test_gap_names_missing_input()
{
    g_assert_cmpint(compute_ceiling(&(Case){"", "'nics': 8", NCCL(all_reduce, 8, 1, 0, NICS)}).gap,
                    ==, LR_GAP_GPU_RATE);
    g_assert_cmpint(
        compute_ceiling(&(Case){"", "'gpu': 'h100'", NCCL(all_reduce, 16, 2, 0, NICS)}).gap, ==,
        LR_GAP_NIC_RATE);
    g_assert_cmpint(
        compute_ceiling(&(Case){"", "'nic_gbps': 400", NCCL(all_reduce, 16, 2, 0, NICS)}).gap, ==,
        LR_GAP_NIC_COUNT);
}

static void test_gpu_names_select_model()
{
    static const char *const names[][2] = {
        {"NVIDIA H100 80GB HBM3", "h100"},
        {"NVIDIA H100 PCIe", "h100-pcie"},
        {"NVIDIA H100 NVL", "h100-nvl"},
        {"NVIDIA A100-PCIE-40GB", "a100-pcie"},
        {"NVIDIA A100 80GB PCIe", "a100-pcie"},
        {"NVIDIA H20", "h20"},
        {"NVIDIA H200", "h200"},
        {"NVIDIA GH200 120GB", "gh200"},
        {"NVIDIA B300 SXM6 AC", "b300"},
        {"NVIDIA GB300", "gb300"},
        {"AMD Instinct MI250X/MI250", "mi250x"},
        {"AMD Instinct MI308X", "mi308x"},
        {"NVIDIA H800 NVL", nullptr},
        {"NVIDIA A100-SXM4-40GB MIG 1g.5gb", nullptr},
        {"NVIDIA L40", nullptr},
    };
    for (guint i = 0; i < G_N_ELEMENTS(names); i++) {
        const LrGpuSpec *spec = lr_gpu_spec_find(names[i][0]);
        g_assert_cmpstr(spec ? spec->name : nullptr, ==, names[i][1]);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, nullptr);
    g_test_set_nonfatal_assertions();
    for (guint i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *path = g_strconcat("/ceiling/rate/", cases[i].name, nullptr);
        g_test_add_data_func(path, &cases[i], test_rate_and_last_term);
    }
    g_test_add_func("/ceiling/every-layout-is-finite", test_every_layout_has_finite_ceiling);
    g_test_add_func("/ceiling/gap-names-missing-input", test_gap_names_missing_input);
    g_test_add_func("/ceiling/gpu-names-select-model", test_gpu_names_select_model);
    return g_test_run();
}
