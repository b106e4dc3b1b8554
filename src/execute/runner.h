// Runs planned tests and records them. `run` and `validate` only select what runs where.
#pragma once

#include "execute/test_execution.h"

// What a test occupies while it runs.
typedef struct {
    guint host_count; // of the runner's hosts, which its request must name
    bool is_local;
    bool is_lightweight; // one process that needs no GPU and measures nothing
} LrTestRequirements;

typedef struct LrRunner LrRunner;

// Opens the launchers, and creates or resumes the run directory unless --dry-run is set. From then
// on SIGINT, SIGTERM and SIGHUP interrupt the run instead of terminating the process. What
// `options` points to must outlive the runner.
LrRunner *lr_runner_new(const LrRunnerOptions *options, GError **error);
void lr_runner_free(LrRunner *runner);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LrRunner, lr_runner_free)

const LrRunnerOptions *lr_runner_get_options(const LrRunner *runner);
// For jobs that are not tests, such as the inventory's collector.
LrExecutionContext *lr_runner_get_context(LrRunner *runner);
const char *lr_runner_get_output_directory(const LrRunner *runner);
// On the hosts, if they were counted; else on the local host.
guint lr_runner_get_gpus_per_node(const LrRunner *runner);
// "suite / name parameters #repeat", with secrets masked.
char *lr_runner_format_title(const LrRunner *runner, const LrPlannedTest *test);
// Whether the result of `test` calls for a rerun.
bool lr_runner_should_rerun(const LrRunner *runner, const LrPlannedTest *planned,
                            const LrTest *test);
LrTestRequirements lr_runner_get_requirements(const LrRunner *runner, const LrPlannedTest *test);
// Whether the journal contains `key`, in which case starting the test only reads it back.
bool lr_runner_has_entry(const LrRunner *runner, const char *key);
// The exact command and environment, for --dry-run: indented lines, each with its newline.
char *lr_runner_describe(LrRunner *runner, const LrTestRequest *request);
// The caller must run the default main context, as lr_wait_until() does, until `done` is called.
// Blocks while the test's container image is imported; other tests may finish meanwhile.
void lr_runner_start(LrRunner *runner, const LrTestRequest *request, LrTestDoneFunc done,
                     gpointer data);

// True after a signal, a write error in the run directory or the end of the Slurm allocation. No
// further test starts.
bool lr_runner_is_stopped(const LrRunner *runner);
// The signal that interrupted the run; else 0.
int lr_runner_get_signal(const LrRunner *runner);
// Records the run as finished, or as stopped. Fails if anything but a signal stopped it.
bool lr_runner_finish(LrRunner *runner, GError **error);
