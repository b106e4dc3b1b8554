// Compares `hardware` with the GPU model, GPU count and transport that a log shows.
#include "evaluate/coverage.h"
#include "evaluate/layout.h"
#include "model/findings/evaluation.h"
#include "model/findings/execution.h"

#include <math.h>

static void check_gpu_model(LrTest *test, const LrTable *table, const LrHardware *hardware)
{
    const char *name = table->dims.value[LR_DIM_GPU];
    const LrGpuSpec *logged = lr_gpu_spec_find(name), *configured = hardware->gpu;
    // A name that contains the model's and has no row is a variant of it, such as a MIG instance.
    if (!name || !configured || logged == configured ||
        !(logged || strcasestr(name, configured->name)))
        return;
    LrFindingType type = *LR_FINDING(gpu_model_mismatch);
    bool has_same_links = logged && logged->topology == configured->topology &&
                          logged->usable_rate_gbs == configured->usable_rate_gbs;
    // In these cases the requested ceiling applies all the same.
    if (has_same_links || hardware->gpu_rate_gbs > 0 || !hardware->is_configured)
        type.severity = LR_SEVERITY_WARNING;
    lr_test_add_finding(
        test, &type, LR_VALUES(LR_TEXT("expected", configured->name), LR_TEXT("measured", name)));
}

// One, two or four GPUs of each node are a deliberate subset. Seven of eight are not.
static void check_gpu_count(LrTest *test, const LrTable *table, const LrHardware *hardware)
{
    guint node_count = table->hosts->len, gpu_count = table->total_ranks;
    const LrGpuSpec *gpu = lr_gpu_spec_find(table->dims.value[LR_DIM_GPU]) ?: hardware->gpu;
    guint per_node = hardware->gpus_per_node ?: gpu ? gpu->gpus_per_node : 0;
    bool is_count_configured = hardware->is_configured && hardware->gpus_per_node;
    if (!node_count || !gpu_count || !lr_dims_is_gpu_collective(&table->dims))
        return;
    bool is_even = gpu_count % node_count == 0;
    guint max_used = (gpu_count + node_count - 1) / node_count;
    bool is_subset = is_count_configured ? per_node % max_used == 0 : max_used + 1 != per_node;
    if (is_even && (is_subset || max_used >= per_node))
        return;
    const LrValue *values =
        LR_VALUES(LR_INTEGER("measured", gpu_count),
                  LR_INTEGER("expected", node_count * (is_even ? per_node : max_used)),
                  LR_NUMBER("node_count", node_count > 1 ? node_count : NAN, nullptr));
    LrFindingType type = *LR_FINDING(gpu_count_unusual);
    if (is_count_configured && (is_even || max_used == per_node))
        type = *LR_FINDING(gpu_count_below_configured);
    else if (is_count_configured || !hardware->is_configured)
        type.severity = LR_SEVERITY_WARNING;
    lr_test_add_finding(test, &type, values);
}

static void check_transport(LrTest *test, const LrTable *table, const LrHardware *hardware)
{
    if (g_strcmp0(table->transport, "Socket") != 0 || !hardware->has_rdma ||
        hardware->nic_rate_gbs <= 0)
        return;
    // NCCL names a network even where all its traffic stays on NVLink.
    LrLayout layout = lr_layout_compute(hardware, test, table, &table->dims);
    if (layout.node_count > 1 && layout.domain_count != 1)
        lr_test_add_finding(test, LR_FINDING(socket_transport),
                            LR_VALUES(LR_INTEGER("node_count", layout.node_count),
                                      LR_NUMBER("nic_gbps", hardware->nic_rate_gbs * 8, "Gb/s")));
}

void lr_check_skip_for_missing_gpus(LrTest *test, const LrHardware *hardware)
{
    const LrFinding *skip = lr_findings_find(test->findings, LR_FINDING(too_few_gpus));
    double found_count = skip ? lr_finding_get_number(skip, "measured") : NAN;
    if (hardware->is_configured && found_count < hardware->gpus_per_node)
        lr_test_add_finding(test, LR_FINDING(gpu_count_below_configured),
                            LR_VALUES(LR_INTEGER("measured", found_count),
                                      LR_INTEGER("expected", hardware->gpus_per_node)));
}

void lr_check_hardware(LrTest *test, const LrTable *table, const LrHardware *hardware)
{
    check_gpu_model(test, table, hardware);
    if (table->status == LR_STATUS_OK)
        check_gpu_count(test, table, hardware);
    check_transport(test, table, hardware);
}
