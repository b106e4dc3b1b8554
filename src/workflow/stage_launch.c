#include "workflow/stage_launch.h"

#include "evaluate/evaluate.h"
#include "execute/progress.h"
#include "util/hostlist.h"
#include "util/log.h"
#include "util/main_loop.h"

typedef struct {
    const LrStageRun *run;
    LrProgress *progress;
    guint running_count, max_running_count;
} Batch;

typedef struct {
    Batch *batch;
    LrStageLaunch *launch;
} RunningLaunch;

// The added parameters label the test in reports. Code reads LrStageContext instead.
static GStrv build_parameters(GStrv own, const char *hostlist, const LrStageContext *context)
{
    g_autofree char *hosts = g_strconcat("hosts=", hostlist, nullptr);
    g_autofree char *rail = g_strconcat("rail=", context->rail, nullptr);
    g_autofree char *round = g_strdup_printf("round=%u", context->round);
    g_autoptr(GStrvBuilder) parameters = g_strv_builder_new();
    g_strv_builder_addv(parameters, (const char **)own);
    g_strv_builder_add(parameters, hosts);
    if (context->rail)
        g_strv_builder_add(parameters, rail);
    g_strv_builder_add(parameters, round);
    return g_strv_builder_end(parameters);
}

LrStageLaunch *lr_stage_launch_new(const LrStageRun *run, LrStageContext context,
                                   const char **hosts)
{
    context.scope = run->spec->scope;
    context.stage = run->spec->name;
    LrStageLaunch *launch = g_new0(LrStageLaunch, 1);
    launch->hosts = hosts;
    launch->hostlist = lr_hostlist_compress(hosts);
    launch->key = lr_stage_context_format_key(&context, launch->hostlist);
    launch->is_replay = lr_runner_has_entry(run->runner, launch->key);
    launch->planned = *(LrPlannedTest *)run->stage_plan->tests->pdata[context.test_index];
    launch->planned.suite = (char *)context.stage;
    launch->planned.args = g_strdupv(launch->planned.args);
    launch->planned.parameters =
        build_parameters(launch->planned.parameters, launch->hostlist, &context);
    launch->request = (LrTestRequest){
        .key = launch->key, .test = &launch->planned, .hosts = hosts, .stage = context};
    return launch;
}

void lr_stage_launch_free(LrStageLaunch *launch)
{
    g_strfreev(launch->planned.parameters);
    g_strfreev(launch->planned.args);
    g_free(launch->key);
    g_free(launch->hostlist);
    g_free(launch->hosts);
    g_clear_pointer(&launch->test, lr_test_free);
    g_free(launch);
}

static guint count_replays(const GPtrArray *launches, guint first)
{
    guint count = 0;
    for (guint i = first; i < launches->len; i++)
        if (((const LrStageLaunch *)launches->pdata[i])->is_replay)
            count++;
    return count;
}

bool lr_stage_launches_need_start(const GPtrArray *launches, guint first)
{
    return count_replays(launches, first) < launches->len - first;
}

static void on_test_done(LrTest *test, gpointer data)
{
    g_autofree RunningLaunch *running = data;
    running->launch->test = test;
    running->batch->running_count--;
    if (!running->launch->is_replay)
        lr_progress_end(running->batch->progress, running->launch->hostlist, test);
}

static bool is_below_limit(gpointer data)
{
    const Batch *batch = data;
    return batch->running_count < batch->max_running_count;
}

static bool is_verbose(const LrStageRun *run)
{
    return lr_runner_get_options(run->runner)->options->verbose;
}

static void start_launch(Batch *batch, LrStageLaunch *launch)
{
    LrRunner *runner = batch->run->runner;
    if (!launch->is_replay) {
        g_autofree char *details =
            is_verbose(batch->run) ? lr_runner_describe(runner, &launch->request) : nullptr;
        lr_progress_begin(batch->progress, launch->hostlist, details);
    }
    batch->running_count++;
    RunningLaunch *running = g_new(RunningLaunch, 1);
    *running = (RunningLaunch){batch, launch};
    lr_runner_start(runner, &launch->request, on_test_done, running);
}

// As the report will, so that the search follows up a regression like any other failure.
static void compare_with_baseline(const LrReport *baseline, const GPtrArray *launches, guint first)
{
    g_autoptr(LrReport) report = lr_report_new();
    g_ptr_array_set_free_func(report->tests, nullptr);
    for (guint i = first; i < launches->len; i++) {
        const LrStageLaunch *launch = launches->pdata[i];
        if (launch->test)
            g_ptr_array_add(report->tests, launch->test);
    }
    lr_evaluate_report(report, baseline);
}

void lr_stage_launches_run(const LrStageRun *run, const GPtrArray *launches, guint first)
{
    g_autoptr(LrProgress) progress =
        lr_progress_new(launches->len - first, count_replays(launches, first));
    if (!is_verbose(run))
        lr_progress_set_terse(progress);
    Batch batch = {run, progress, .max_running_count = run->max_jobs};
    for (guint i = first; i < launches->len; i++) {
        lr_wait_until(is_below_limit, &batch);
        if (!lr_runner_is_stopped(run->runner))
            start_launch(&batch, launches->pdata[i]);
    }
    batch.max_running_count = 1;
    lr_wait_until(is_below_limit, &batch);
    if (run->baseline)
        compare_with_baseline(run->baseline, launches, first);
}

typedef struct {
    const LrRunner *runner;
    guint source_id; // 0 once it has elapsed
} Delay;

static gboolean on_delay_elapsed(gpointer delay)
{
    ((Delay *)delay)->source_id = 0;
    return G_SOURCE_REMOVE;
}

static bool has_delay_ended(gpointer data)
{
    const Delay *delay = data;
    return !delay->source_id || lr_runner_is_stopped(delay->runner);
}

void lr_stage_delay_retry(const LrStageRun *run)
{
    guint seconds = run->plan->retry_delay_seconds;
    if (seconds == 0)
        return;
    lr_log_message("Retrying after a setup error in %u s", seconds);
    Delay delay = {.runner = run->runner};
    delay.source_id = g_timeout_add(1000 * seconds, on_delay_elapsed, &delay);
    lr_wait_until(has_delay_ended, &delay);
    g_clear_handle_id(&delay.source_id, g_source_remove);
}
