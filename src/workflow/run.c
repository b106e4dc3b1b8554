#include "workflow/run.h"

#include "compat/rccl/conventions.h"
#include "util/log.h"
#include "workflow/host_selection.h"
#include "workflow/inventory/inventory_stage.h"

typedef struct {
    const LrRunCommandOptions *options;
    LrConfig *config;
    LrPlan *plan;
    LrHostSelection hosts;
    LrRcclBuild *rccl;
    LrTestDefaults defaults;
    LrPipeline *pipeline;
    LrRunner *runner;
} Run;

static void run_clear(Run *run)
{
    g_clear_pointer(&run->runner, lr_runner_free);
    g_clear_pointer(&run->pipeline, lr_pipeline_free);
    lr_rccl_defaults_clear(&run->defaults);
    g_clear_pointer(&run->rccl, lr_rccl_free);
    lr_host_selection_clear(&run->hosts);
    g_clear_pointer(&run->plan, lr_plan_free);
    g_clear_pointer(&run->config, lr_config_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Run, run_clear)

static LrPlan *plan_tests(const LrRunCommandOptions *options, const LrConfig *config,
                          GError **error)
{
    const LrPlanOptions plan_options = {
        .suite_filter = options->suite_filter,
        .test_filter = options->test_filter,
        .system = options->run->system,
        .smoke_only = options->smoke_only,
        .base_directory = options->run->base_directory,
        .container_image = options->run->container,
    };
    LrPlan *plan = lr_plan_new(config, &plan_options, error);
    if (!plan)
        return nullptr;
    guint selected_count = plan->tests->len;
    for (guint i = selected_count; i-- > 0;) {
        const LrPlannedTest *test = plan->tests->pdata[i];
        bool needs_mpi = test->kind != LR_KIND_PYTEST && test->ranks != 1;
        if (options->skip_tests || (options->rccl->skip_mpi_check && needs_mpi))
            g_ptr_array_remove_index(plan->tests, i);
    }
    if (selected_count == 0 && options->smoke_only)
        lr_log_message("--scope smoke selects no test: it runs only suites with \"smoke\": true.");
    else if (plan->tests->len < selected_count && !options->skip_tests)
        lr_log_message("--skip-mpi-check excludes %u of %u tests, which need MPI.",
                       selected_count - plan->tests->len, selected_count);
    return plan;
}

// False after a mistyped filter, which must not cost a build.
static bool has_work(const Run *run)
{
    return run->plan->tests->len > 0 || run->options->skip_tests;
}

// The built-in config depends on the hosts, and the hosts may depend on a user's config.
static bool load_plan(Run *run, GError **error)
{
    const LrRunOptions *flags = run->options->run;
    if (flags->config)
        run->config = lr_config_load(flags->config, error);
    else if (lr_host_selection_resolve(flags, nullptr, nullptr, &run->hosts, error))
        run->config = lr_host_selection_build_probe_config(&run->hosts, error);
    if (!run->config || !(run->plan = plan_tests(run->options, run->config, error)) ||
        !(run->rccl = lr_rccl_new(run->options->rccl, run->config, run->plan, error)))
        return false;
    return !flags->config ||
           lr_host_selection_resolve(flags, run->config, run->plan, &run->hosts, error);
}

static bool open_runner(Run *run, GError **error)
{
    const LrRunCommandOptions *options = run->options;
    // Checked before the run directory exists, because a second attempt could not reuse it.
    bool is_new_run = !options->run->dry_run && !options->run->resume;
    if (is_new_run && has_work(run) && !lr_rccl_check_builds(run->rccl, error))
        return false;
    if (!lr_rccl_defaults_init(&run->defaults, run->rccl, run->plan, error) ||
        !(run->pipeline = lr_pipeline_new(options->pipeline, error)))
        return false;
    lr_pipeline_add_secrets(run->pipeline, run->config->root);
    run->rccl->secrets = lr_pipeline_get_secrets(run->pipeline);
    const LrRunnerOptions runner_options = {
        .command = "run",
        .options = options->run,
        .output = options->pipeline->output,
        .suffix = options->directory_suffix,
        .config = run->config,
        .plan = run->plan,
        .overrides = lr_pipeline_get_overrides(run->pipeline),
        .secrets = lr_pipeline_get_secrets(run->pipeline),
        .hosts = (const char *const *)run->hosts.hosts,
        .single_ranks_local = run->hosts.are_discovered && options->suites.jobs == 1,
        .defaults = run->defaults,
        .rerun_failed = options->rerun_failed,
    };
    return (run->runner = lr_runner_new(&runner_options, error)) != nullptr;
}

// A resumed run keeps the build that its first tests used. `directory` is null in a dry run.
static bool build_rccl(const Run *run, const char *directory, GError **error)
{
    guint finished_count = lr_suites_count_finished(run->runner);
    if (finished_count == 0)
        return !has_work(run) || lr_rccl_build(run->rccl, directory, error);
    return !directory || finished_count == run->plan->tests->len ||
           lr_rccl_check_built(run->rccl, error);
}

static bool run_and_report(const Run *run, LrRunResult *result, GError **error)
{
    LrRunner *runner = run->runner;
    const char *directory = lr_runner_get_output_directory(runner);
    if (!lr_runner_get_signal(runner) && !build_rccl(run, directory, error)) {
        if (!lr_runner_get_signal(runner))
            return false;
        g_clear_error(error);
    }
    g_autoptr(LrInventoryRecorder) recorder =
        run->options->skip_inventory ? nullptr : lr_run_inventory_begin(runner);
    lr_suites_run(runner, &run->options->suites);
    lr_run_inventory_end(recorder, runner);

    // The report is written even if coverage fails or the run had to stop.
    g_autoptr(GError) coverage_error = nullptr;
    if (!lr_runner_is_stopped(runner))
        lr_rccl_write_coverage(run->rccl, directory, &coverage_error);
    bool was_stopped = lr_runner_is_stopped(runner);
    bool is_recorded = lr_runner_finish(runner, error);
    g_autoptr(LrReport) report =
        lr_pipeline_report_run(run->pipeline, directory, is_recorded ? error : nullptr);
    if (!is_recorded || !report)
        return false;
    if (was_stopped)
        lr_log_message("Interrupted. To finish: linerate run --resume %s", directory);
    else if (!lr_rccl_emit_results(run->rccl, directory, report,
                                   lr_runner_get_gpus_per_node(runner), error) ||
             !lr_pipeline_add_to_history(run->pipeline, report, directory, error))
        return false;
    *result = (LrRunResult){lr_report_has_passed(report), lr_runner_get_signal(runner)};
    if (was_stopped || !coverage_error)
        return true;
    g_propagate_error(error, g_steal_pointer(&coverage_error));
    return false;
}

bool lr_run_suites(const LrRunCommandOptions *options, LrRunResult *result, GError **error)
{
    g_auto(Run) run = {.options = options};
    if (!load_plan(&run, error) || !open_runner(&run, error))
        return false;
    if (!options->run->dry_run)
        return run_and_report(&run, result, error);
    if (!build_rccl(&run, nullptr, error))
        return false;
    lr_suites_describe(run.runner);
    *result = (LrRunResult){.passed = has_work(&run)};
    return true;
}
