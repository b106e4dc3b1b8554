#include "workflow/fabric/fabric_stage.h"

#include "isolation/fabric/verdicts.h"
#include "isolation/name_list.h"
#include "util/format.h"
#include "util/log.h"
#include "workflow/fabric/probe_arguments.h"
#include "workflow/stage_launch.h"

#include <stdio.h>

// Added to the test's timeout. The probe ends a hung round itself, so this only bounds a launcher
// that hangs.
constexpr guint TIMEOUT_SECONDS_PER_ROUND = 2;
constexpr guint NODES_PER_TIMEOUT_SECOND = 10;
// Starts the line that a rank prints when its round times out. mpirun hangs if a host is cut off.
#define STALL_MARKER "@stall "

static LrStageLaunch *create_launch(const LrStageRun *run, const LrFabricSearch *search,
                                    const LrLaunchPlan *plan)
{
    LrStageLaunch *launch = lr_stage_launch_new(
        run, (LrStageContext){.round = search->step + 1},
        lr_names_select(search->layout->nodes, (const guint *)plan->nodes->data, plan->nodes->len));
    LrPlannedTest *planned = &launch->planned;
    g_auto(GStrv) own = lr_probe_arguments_build(search, plan), configured = planned->args;
    g_autoptr(GStrvBuilder) arguments = g_strv_builder_new();
    g_strv_builder_addv(arguments, (const char **)own);
    if (configured)
        g_strv_builder_addv(arguments, (const char **)configured);
    planned->args = g_strv_builder_end(arguments);
    planned->nodes = (int)plan->nodes->len;
    planned->ranks = (int)(plan->nodes->len * search->layout->rail_count);
    planned->gpus = 0;
    if (planned->timeout)
        planned->timeout += TIMEOUT_SECONDS_PER_ROUND * lr_probe_count_rounds(search, plan) +
                            plan->nodes->len / NODES_PER_TIMEOUT_SECOND;
    launch->request.copies_program = true;
    launch->request.abort_marker = STALL_MARKER;
    return launch;
}

static char *format_step(const LrFabricSearch *search, const GPtrArray *plans)
{
    const LrLaunchPlan *first = plans->pdata[0];
    guint round_count = lr_probe_count_rounds(search, first),
          rail_count = search->layout->rail_count;
    if (plans->len > 1)
        return g_strdup_printf("Step %u of stage %s: retests of %u pairs, one launch each",
                               search->step + 1, search->stage, plans->len);
    return g_strdup_printf("Step %u of stage %s: %u %sround%s on %u nodes and %u rail%s",
                           search->step + 1, search->stage, round_count,
                           first->rounds ? "retest " : "", lr_get_plural_suffix(round_count),
                           first->nodes->len, rail_count, lr_get_plural_suffix(rail_count));
}

// Returns false if there was nothing to run, or if the run was interrupted.
static bool run_step(const LrStageRun *run, LrFabricSearch *search, GPtrArray *launches)
{
    g_autoptr(GPtrArray) plans = lr_fabric_search_plan_step(search);
    guint first = launches->len;
    LR_FOREACH (LrLaunchPlan, plan, plans)
        g_ptr_array_add(launches, create_launch(run, search, plan));
    if (plans->len == 0)
        return false;
    if (lr_stage_launches_need_start(launches, first)) {
        if (search->step > 0 && search->last_setup_failure_step == search->step)
            lr_stage_delay_retry(run);
        g_autofree char *step = format_step(search, plans);
        lr_log_message("%s", step);
    }
    lr_stage_launches_run(run, launches, first);
    for (guint i = first; i < launches->len; i++) {
        const LrStageLaunch *launch = launches->pdata[i];
        if (launch->test)
            lr_fabric_search_add_test(search, launch->test);
    }
    return !lr_runner_is_stopped(run->runner);
}

static LrFabricSearch *create_search(const LrStageRun *run)
{
    return lr_fabric_search_new(run->validation, run->spec,
                                lr_inventory_recorder_get_inventory(run->recorder), run->nodes);
}

static GPtrArray *run_stage(const LrStageRun *run)
{
    g_autoptr(GPtrArray) launches =
        g_ptr_array_new_with_free_func((GDestroyNotify)lr_stage_launch_free);
    g_autoptr(LrFabricSearch) search = create_search(run);
    while (run_step(run, search, launches))
        continue;
    g_autoptr(LrReport) report = lr_report_new();
    report->fleet = lr_fleet_new();
    return lr_fabric_verdicts_add(report, search);
}

static void describe_stage(const LrStageRun *run)
{
    g_autoptr(LrFabricSearch) search = create_search(run);
    g_autoptr(GPtrArray) plans = lr_fabric_search_plan_step(search);
    if (plans->len == 0)
        return;
    g_autoptr(LrStageLaunch) launch = create_launch(run, search, plans->pdata[0]);
    g_autofree char *step = format_step(search, plans);
    g_autofree char *details = lr_runner_describe(run->runner, &launch->request);
    printf("\n%s%s\n%s", step, run->spec->rails->len ? "" : ", or on the rails of the inventory",
           details);
}

const LrStageType lr_fabric_stage_type = {.run = run_stage, .describe = describe_stage};
