#include "workflow/run.h"
#include "cli/command.h"
#include "cli/flags.h"
#include "cli/resume.h"

constexpr int MAX_JOBS = 4096;

static struct {
    char *suite_name;
    char *test_name;
    char *scope;
    char *jobs;
    char *report_suffix;
    gboolean skip_tests;
    gboolean skip_inventory;
    gboolean rerun_failed;
    gboolean stop_on_rerun_failure;
} flags;

static const GOptionEntry test_flags[] = {
    {"suite-name", 0, 0, G_OPTION_ARG_FILENAME, &flags.suite_name,
     "Run these suites: patterns joined by ':', where a leading '-' excludes", "FILTER"},
    {"test-name", 0, 0, G_OPTION_ARG_FILENAME, &flags.test_name, "Run these tests, likewise",
     "FILTER"},
    {"scope", 0, 0, G_OPTION_ARG_FILENAME, &flags.scope,
     "'smoke' runs only the suites marked so; 'nightly' runs all", "SCOPE"},
    {"jobs", 'j', 0, G_OPTION_ARG_FILENAME, &flags.jobs,
     "Run up to N tests at once on disjoint nodes, or as many as fit (default 1)", "N|auto"},
    {"rerun-failed", 0, 0, LR_SWITCH(flags.rerun_failed),
     "Rerun a failed test once, if it has rerun_env_variables; a pass is then flaky", nullptr},
    {"stop-on-rerun-failure", 0, 0, LR_SWITCH(flags.stop_on_rerun_failure),
     "Skip the rest of a suite when a rerun fails too", nullptr},
    {"skip-tests", 0, 0, LR_SWITCH(flags.skip_tests),
     "Only build; with nothing tested, the exit status is 1", nullptr},
    {"skip-inventory", 0, 0, LR_SWITCH(flags.skip_inventory),
     "Do not read the nodes' hardware and error counters", nullptr},
    LR_HISTORY_FLAG,
    {"report-suffix", 0, 0, G_OPTION_ARG_FILENAME, &flags.report_suffix,
     "Add this to the name of the default output directory", "TEXT"},
    {},
};

static bool parse_flags(LrSuiteOptions *options, GError **error)
{
    guint64 jobs = 1;
    if (g_strcmp0(flags.jobs, "auto") == 0)
        jobs = LR_JOBS_AUTO;
    else if (flags.jobs && !g_ascii_string_to_unsigned(flags.jobs, 10, 1, MAX_JOBS, &jobs, nullptr))
        return lr_fail(error, "--jobs is '%s', not 'auto' or a number from 1 to %d", flags.jobs,
                       MAX_JOBS);
    if (flags.scope && !g_str_equal(flags.scope, "smoke") && !g_str_equal(flags.scope, "nightly"))
        return lr_fail(error, "--scope is '%s', not 'smoke' or 'nightly'", flags.scope);
    if (flags.stop_on_rerun_failure && !flags.rerun_failed)
        return lr_fail(error, "--stop-on-rerun-failure needs --rerun-failed");
    *options = (LrSuiteOptions){(guint)jobs, flags.stop_on_rerun_failure};
    return true;
}

static int execute_run([[maybe_unused]] const char *const *operands, GError **error)
{
    LrSuiteOptions suite_options = {};
    if (!lr_flags_resolve(&lr_command_run, nullptr, error) || !parse_flags(&suite_options, error))
        return LR_EXIT_ERROR;
    const LrRunCommandOptions options = {
        .run = &lr_run_options,
        .pipeline = &lr_pipeline_options,
        .rccl = &lr_rccl_options,
        .suites = suite_options,
        .suite_filter = flags.suite_name,
        .test_filter = flags.test_name,
        .directory_suffix = flags.report_suffix,
        .smoke_only = g_strcmp0(flags.scope, "smoke") == 0,
        .skip_tests = flags.skip_tests,
        .skip_inventory = flags.skip_inventory,
        .rerun_failed = flags.rerun_failed,
    };
    LrRunResult result;
    if (!lr_run_suites(&options, &result, error))
        return LR_EXIT_ERROR;
    if (result.signal)
        return LR_EXIT_SIGNAL + result.signal;
    return result.passed ? LR_EXIT_PASS : LR_EXIT_FAIL;
}

const LrCommand lr_command_run = {
    .name = "run",
    .summary = "Run test suites, evaluate them and write a report",
    .description =
        "Runs the suites of a config, which may be one for the RCCL test runner. Without "
        "a config it runs an MPI probe on host memory: locally, on --hosts or in the "
        "current Slurm allocation. Results go to a new directory with a timestamp in its name, "
        "unless "
        "--output names one.",
    .flags = {{"What runs where", lr_run_flags},
              {"Tests", test_flags},
              {"Evaluation and reporting", lr_report_flags},
              {"RCCL's builds, coverage and result files", lr_rccl_flags}},
    .examples = {{"Measure MPI on the local host", "linerate run"},
                 {"See what a config would run", "linerate run -c suites.yaml --dry-run"},
                 {"Run it on eight hosts, as many tests at once as fit",
                  "linerate run -c suites.yaml --hosts 'node[1-8]' --jobs auto -o results"},
                 {"Finish a run that was interrupted", "linerate run --resume results"}},
    .run = execute_run,
};
