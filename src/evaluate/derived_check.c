#include "evaluate/derived_check.h"

#include "evaluate/coverage.h"

// Variables that slow the library on purpose.
static const struct {
    const char *name;
    const char *neutral_values[3];
    bool selects_transport; // found in a log, it is a fault of the node's setup, not an experiment
} tuning_variables[] = {
    {"NCCL_ALGO", {"ring", "nvls"}, false}, {"NCCL_PROTO", {"simple"}, false},
    {"NCCL_MAX_NCHANNELS", {}, false},      {"NCCL_MAX_P2P_NCHANNELS", {}, false},
    {"NCCL_MAX_CTAS", {}, false},           {"NCCL_NTHREADS", {}, false},
    {"NCCL_P2P_DISABLE", {"0"}, true},      {"NCCL_P2P_LEVEL", {"nvl", "sys"}, true},
};

static const char *find_tuning_variable(const LrSeriesContext *context)
{
    for (guint i = 0; i < G_N_ELEMENTS(tuning_variables); i++) {
        const char *name = tuning_variables[i].name;
        const char *value = tuning_variables[i].selects_transport
                                ? lr_test_find_variable(context->test, name)
                                : lr_table_find_variable(context->table, context->test, name);
        g_autofree char *lower = value ? g_ascii_strdown(value, -1) : nullptr;
        if (lower && !g_strv_contains(tuning_variables[i].neutral_values, lower)) {
            g_autofree char *reason = g_strdup_printf("the run sets %s", name);
            return lr_intern_string(reason);
        }
    }
    return nullptr;
}

static bool is_8_bit_reduction(const LrDims *dims)
{
    const char *datatype = dims->value[LR_DIM_DATATYPE];
    return datatype && strchr(datatype, '8') && dims->value[LR_DIM_REDOP] &&
           !lr_dims_has_value(dims, LR_DIM_REDOP, "none");
}

const char *lr_find_ceiling_exemption(const LrSeriesContext *context, const LrLayout *layout)
{
    const LrDims *dims = context->series->dims;
    if (lr_dims_has_value(dims, LR_DIM_OPERATION, "alltoallv"))
        return "alltoallv exchanges uneven sizes";
    const LrGpuSpec *gpu = layout->hardware.gpu;
    if (!layout->is_on_gpu || context->test->stage.scope != LR_SCOPE_NONE ||
        lr_criteria_requests_general_target(context->criteria))
        return nullptr;
    // Nobody requested this check, so the run may have another purpose than to reach the ceiling.
    if (layout->node_count > 1 &&
        layout->total_ranks_per_node < lr_layout_get_gpus_per_node(layout) &&
        layout->collective->pattern == LR_TRAFFIC_ALL_PAIRS)
        return "an alltoall on part of each node uses few channels";
    if (gpu && layout->total_ranks_per_node > gpu->gpus_per_node && gpu->topology != LR_GPU_PCIE)
        return "the node has more ranks than GPUs";
    if (is_8_bit_reduction(dims))
        return "an 8-bit reduction can be limited by compute";
    return find_tuning_variable(context);
}
