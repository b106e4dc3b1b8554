#include "workflow/stage_runner.h"

#include "isolation/name_list.h"
#include "isolation/stage.h"
#include "util/format.h"
#include "workflow/fabric/fabric_stage.h"
#include "workflow/gpu_stage.h"
#include "workflow/inventory/inventory_stage.h"
#include "workflow/search_stage.h"

#include <stdio.h>

static const LrStageType *const stage_types[LR_SCOPE_COUNT] = {
    [LR_SCOPE_REACHABILITY] = &lr_search_stage_type,
    [LR_SCOPE_INVENTORY] = &lr_inventory_stage_type,
    [LR_SCOPE_NODE] = &lr_search_stage_type,
    [LR_SCOPE_PAIR] = &lr_search_stage_type,
    [LR_SCOPE_RAIL] = &lr_search_stage_type,
    [LR_SCOPE_GROUP] = &lr_search_stage_type,
    [LR_SCOPE_FABRIC] = &lr_fabric_stage_type,
};

static const LrStageType *select_stage(LrStageRun *run, guint index, const GPtrArray *nodes)
{
    g_assert(run->plan->stages->len == run->validation->stages->len);
    run->stage_plan = run->plan->stages->pdata[index];
    run->spec = run->validation->stages->pdata[index];
    run->nodes = nodes;
    return run->spec->uses_gpus ? &lr_gpu_stage_type : stage_types[run->spec->scope];
}

void lr_stages_run(LrStageRun run)
{
    g_autoptr(GPtrArray) nodes = g_ptr_array_ref(run.validation->nodes);
    for (guint i = 0; i < run.plan->stages->len; i++) {
        if (nodes->len == 0 || lr_runner_is_stopped(run.runner))
            return;
        g_autoptr(GPtrArray) entering = nodes;
        nodes = select_stage(&run, i, entering)->run(&run);
        if (run.spec->scope != LR_SCOPE_INVENTORY)
            lr_inventory_recorder_end_stage(run.recorder, run.spec, entering);
    }
}

static void describe_nodes(const LrValidationSpec *validation)
{
    g_autoptr(LrStage) stage =
        lr_stage_new(nullptr, &(LrFaultSearchOptions){}, validation->nodes, validation->switches);
    guint node_count = stage->nodes->len;
    printf("%u node%s\n", node_count, lr_get_plural_suffix(node_count));
    for (guint index = 0, node = 0; index < stage->switches->len; index++) {
        g_autoptr(GPtrArray) names = g_ptr_array_new();
        for (; node < node_count && stage->switch_indexes[node] == index; node++)
            g_ptr_array_add(names, stage->nodes->pdata[node]);
        g_autofree char *hostlist = lr_names_format(names);
        g_autofree char *switch_name = lr_sanitize_text(stage->switches->pdata[index]);
        if (g_hash_table_size(validation->switches))
            printf("  %s on switch %s\n", hostlist, switch_name);
        else
            printf("  %s\n", hostlist);
    }
}

void lr_stages_describe(LrStageRun run)
{
    describe_nodes(run.validation);
    for (guint i = 0; i < run.plan->stages->len; i++)
        select_stage(&run, i, run.validation->nodes)->describe(&run);
    printf("\nLater rounds depend on the results. A node that fails a stage skips the rest.\n");
}
