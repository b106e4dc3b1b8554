#include "workflow/inventory/inventory_stage.h"

#include "model/inventory/targets.h"
#include "util/format.h"
#include "util/log.h"

#include <stdio.h>

constexpr guint MAX_RUN_JOBS = 128;
static const LrStageSpec suites_stage = {.name = "the tests"};

static GPtrArray *run_stage(const LrStageRun *run)
{
    guint index = 0;
    g_ptr_array_find(run->validation->stages, run->spec, &index);
    guint later_stage_count = run->validation->stages->len - index - 1;
    lr_log_message("Stage %s: %u node%s", run->spec->name, run->nodes->len,
                   lr_get_plural_suffix(run->nodes->len));
    const LrInventory *inventory = lr_inventory_recorder_start(
        run->recorder, run->nodes,
        (const LrStageSpec *const *)run->validation->stages->pdata + index + 1, later_stage_count);
    return lr_inventory_list_testable_nodes(inventory, run->nodes);
}

static void describe_stage(const LrStageRun *run)
{
    printf("\nStage %s: a bash script reads the hardware and the error counters of each node.\n",
           run->spec->name);
}

const LrStageType lr_inventory_stage_type = {.run = run_stage, .describe = describe_stage};

// The hosts on which a test that is not a unit test may run.
static GPtrArray *list_run_nodes(LrRunner *runner)
{
    const LrRunResources *resources = lr_runner_get_context(runner)->resources;
    const LrRunnerOptions *options = resources->options;
    bool uses_local_host = false, uses_hosts = false;
    LR_FOREACH (LrPlannedTest, test, options->plan->tests) {
        if (test->kind == LR_KIND_GTEST || test->kind == LR_KIND_PYTEST)
            continue;
        LrTestRequirements requirements = lr_runner_get_requirements(runner, test);
        uses_local_host |= requirements.is_local;
        uses_hosts |= requirements.host_count > 0;
    }
    GPtrArray *nodes = g_ptr_array_new();
    if (uses_hosts && resources->cluster_launcher)
        for (const char *const *host = options->hosts; *host; host++)
            g_ptr_array_add(nodes, (gpointer)lr_intern_string(*host));
    else if (uses_local_host && !options->hosts)
        g_ptr_array_add(nodes, (gpointer)lr_intern_string(g_get_host_name()));
    return nodes;
}

LrInventoryRecorder *lr_run_inventory_begin(LrRunner *runner)
{
    g_autoptr(GPtrArray) nodes = list_run_nodes(runner);
    if (!nodes->len)
        return nullptr;
    LrInventoryRecorder *recorder = lr_inventory_recorder_new(runner, nullptr, MAX_RUN_JOBS);
    lr_inventory_recorder_start(recorder, nodes, (const LrStageSpec *[]){&suites_stage}, 1);
    return recorder;
}

void lr_run_inventory_end(LrInventoryRecorder *recorder, LrRunner *runner)
{
    g_autoptr(GPtrArray) nodes = list_run_nodes(runner);
    if (recorder)
        lr_inventory_recorder_end_stage(recorder, &suites_stage, nodes);
}
