#include "workflow/suite_runner.h"

#include "execute/progress.h"
#include "execute/test_scheduler.h"
#include "util/format.h"
#include "util/log.h"
#include "util/main_loop.h"

#include <stdio.h>

// The limits of --jobs auto, which protect the login node and a shared queue.
constexpr int MAX_JOBS_ON_HOSTS = 128;
constexpr int MAX_JOBS_IN_QUEUE = 16;

typedef struct {
    LrRunner *runner;
    const LrRunnerOptions *runner_options;
    const LrSuiteOptions *options;
    LrSchedulingRequest *requests; // by test
    LrTestScheduler *scheduler;
    LrProgress *progress;
    GHashTable *stopped_suites;
    guint *node_indexes; // a buffer with room for every host
    guint running_count;
} SuiteRunner;

typedef struct {
    SuiteRunner *suites;
    guint index;
    char *title; // null for a test that is only read back
} RunningTest;

static LrFormatBuffer format_key(guint index)
{
    LrFormatBuffer key;
    g_snprintf(key.text, sizeof key.text, "%u", index + 1);
    return key;
}

static LrSchedulingRequest *build_scheduling_requests(LrRunner *runner, guint jobs)
{
    GPtrArray *tests = lr_runner_get_options(runner)->plan->tests;
    LrSchedulingRequest *requests = g_new0(LrSchedulingRequest, tests->len);
    LR_FOREACH (LrPlannedTest, test, tests) {
        LrTestRequirements requirements = lr_runner_get_requirements(runner, test);
        // The local host is one node, and is shared only with an explicit --jobs N.
        bool needs_local_host =
            requirements.is_local && (!requirements.is_lightweight || jobs == LR_JOBS_AUTO);
        requests[test_index] =
            (LrSchedulingRequest){requirements.host_count, test->serial_only || needs_local_host,
                                  test->timeout ? test->timeout : G_MAXUINT};
    }
    return requests;
}

static void on_test_done(LrTest *test, gpointer data)
{
    RunningTest *running = data;
    SuiteRunner *suites = running->suites;
    const LrPlannedTest *planned = suites->runner_options->plan->tests->pdata[running->index];
    if (test && suites->options->stop_on_rerun_failure && lr_test_result_is_failure(test->result) &&
        lr_runner_should_rerun(suites->runner, planned, test))
        g_hash_table_add(suites->stopped_suites, planned->suite);
    if (running->title)
        lr_progress_end(suites->progress, running->title, test);
    lr_test_scheduler_release(suites->scheduler, running->index);
    suites->running_count--;
    g_clear_pointer(&test, lr_test_free);
    g_free(running->title);
    g_free(running);
}

static void start_test(SuiteRunner *suites, guint index, const guint *nodes)
{
    const LrPlannedTest *test = suites->runner_options->plan->tests->pdata[index];
    guint count = suites->requests[index].node_count;
    g_autofree const char **hosts = count ? g_new0(const char *, count + 1) : nullptr;
    for (guint i = 0; i < count; i++)
        hosts[i] = suites->runner_options->hosts[nodes[i]];
    LrFormatBuffer key = format_key(index);
    LrTestRequest request = {.key = key.text, .position = index + 1, .test = test, .hosts = hosts};
    if (g_hash_table_contains(suites->stopped_suites, test->suite))
        request.skip_reason = "An earlier test of its suite failed its rerun.";

    RunningTest *running = g_new(RunningTest, 1);
    *running = (RunningTest){suites, index, nullptr};
    if (!lr_runner_has_entry(suites->runner, key.text)) {
        running->title = lr_runner_format_title(suites->runner, test);
        g_autofree char *details = suites->runner_options->options->verbose
                                       ? lr_runner_describe(suites->runner, &request)
                                       : nullptr;
        lr_progress_begin(suites->progress, running->title, details);
    }
    suites->running_count++;
    lr_runner_start(suites->runner, &request, on_test_done, running);
}

guint lr_suites_count_finished(const LrRunner *runner)
{
    guint finished_count = 0;
    for (guint i = 0; i < lr_runner_get_options(runner)->plan->tests->len; i++)
        finished_count += lr_runner_has_entry(runner, format_key(i).text);
    return finished_count;
}

static LrProgress *start_progress(LrRunner *runner)
{
    const LrRunnerOptions *runner_options = lr_runner_get_options(runner);
    guint total = runner_options->plan->tests->len,
          finished_count = lr_suites_count_finished(runner);
    if (runner_options->options->resume)
        lr_log_message("Resuming %s: %u of %u tests have finished.",
                       lr_runner_get_output_directory(runner), finished_count, total);
    else
        lr_log_message("Running %u test%s into %s", total, lr_get_plural_suffix(total),
                       lr_runner_get_output_directory(runner));
    guint rerunnable_count = 0;
    LR_FOREACH (LrPlannedTest, test, runner_options->plan->tests)
        rerunnable_count += test->rerun_environment && *test->rerun_environment;
    if (runner_options->rerun_failed && rerunnable_count < total)
        lr_log_message("Only tests with rerun_env_variables are rerun: %u of %u.", rerunnable_count,
                       total);
    return lr_progress_new(total, finished_count);
}

static bool start_tests_and_check_done(gpointer data)
{
    SuiteRunner *suites = data;
    guint index;
    while (!lr_runner_is_stopped(suites->runner) &&
           lr_test_scheduler_acquire_next(suites->scheduler, &index, suites->node_indexes))
        start_test(suites, index, suites->node_indexes);
    return suites->running_count == 0;
}

void lr_suites_run(LrRunner *runner, const LrSuiteOptions *options)
{
    const LrRunnerOptions *runner_options = lr_runner_get_options(runner);
    guint host_count = runner_options->hosts ? g_strv_length((GStrv)runner_options->hosts) : 0;
    guint jobs = options->jobs;
    if (jobs == LR_JOBS_AUTO)
        jobs = host_count ? MAX_JOBS_ON_HOSTS : MAX_JOBS_IN_QUEUE;
    g_autofree LrSchedulingRequest *requests = build_scheduling_requests(runner, options->jobs);
    g_autoptr(LrTestScheduler) scheduler =
        lr_test_scheduler_new(requests, runner_options->plan->tests->len, host_count, jobs);
    g_autoptr(LrProgress) progress = start_progress(runner);
    g_autoptr(GHashTable) stopped = g_hash_table_new(g_str_hash, g_str_equal);
    g_autofree guint *node_indexes = g_new(guint, host_count + 1);
    SuiteRunner suites = {
        .runner = runner,
        .runner_options = runner_options,
        .options = options,
        .requests = requests,
        .scheduler = scheduler,
        .progress = progress,
        .stopped_suites = stopped,
        .node_indexes = node_indexes,
    };
    lr_wait_until(start_tests_and_check_done, &suites);
}

static void print_lines(const char *text)
{
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (char **line = lines; *line; line++) {
        g_autofree char *printable = lr_sanitize_text(*line);
        puts(printable);
    }
}

void lr_suites_describe(LrRunner *runner)
{
    const LrRunnerOptions *runner_options = lr_runner_get_options(runner);
    LR_FOREACH (LrPlannedTest, test, runner_options->plan->tests) {
        if (lr_runner_has_entry(runner, format_key(test_index).text))
            continue;
        guint count = lr_runner_get_requirements(runner, test).host_count;
        g_autofree const char **hosts = count ? g_new0(const char *, count + 1) : nullptr;
        for (guint i = 0; i < count; i++)
            hosts[i] = runner_options->hosts[i];
        g_autofree char *title = lr_runner_format_title(runner, test);
        g_autofree char *details = lr_runner_describe(
            runner, &(LrTestRequest){.position = test_index + 1, .test = test, .hosts = hosts});
        print_lines(title);
        print_lines(details);
    }
}
