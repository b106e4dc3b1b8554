#include "compat/rccl/rccl_private.h"
#include "launch/launcher.h"
#include "util/main_loop.h"
#include "util/signals.h"

#include <string.h>

constexpr int MAX_TAIL_LINES = 10;
constexpr int MAX_TAIL_BYTES = 2000;

typedef struct {
    bool ended;
    char *failure; // or null
} StepResult;

void lr_build_step_clear(LrBuildStep *step)
{
    g_clear_pointer(&step->argv, g_ptr_array_unref);
    g_clear_pointer(&step->environment, g_ptr_array_unref);
    g_free(step->directory);
}

static void on_done(const LrJobOutcome *outcome, gpointer data)
{
    StepResult *result = data;
    result->ended = true;
    if (outcome->reason)
        result->failure = g_strconcat("failed: ", outcome->reason, nullptr);
    else if (outcome->termination == LR_JOB_CANCELLED)
        result->failure = g_strdup("was interrupted");
    else if (outcome->termination == LR_JOB_SIGNALLED)
        result->failure = g_strdup_printf("was terminated by signal %d", outcome->status);
    else if (outcome->status != 0)
        result->failure = g_strdup_printf("exited with status %d", outcome->status);
}

static char *run_to_completion(const LrJob *job)
{
    g_autoptr(GCancellable) cancel = g_cancellable_new();
    g_autoptr(LrSignalWatch) signal_watch = lr_signal_watch_new(cancel);
    StepResult result = {};
    lr_launcher_local.start(nullptr, job, cancel, on_done, &result);
    lr_wait_for_flag(&result.ended);
    return result.failure;
}

static char *format_log_tail(const char *path)
{
    g_autoptr(GMappedFile) log = g_mapped_file_new(path, false, nullptr);
    gsize length = log ? g_mapped_file_get_length(log) : 0;
    if (length == 0)
        return g_strdup("");
    const char *text = g_mapped_file_get_contents(log);
    gsize start = length - 1;
    for (guint lines = 0; start > 0 && length - start < MAX_TAIL_BYTES; start--)
        if (text[start - 1] == '\n' && ++lines == MAX_TAIL_LINES)
            break;
    return g_strdup_printf("; %s ends:\n%.*s", path, (int)(length - start), text + start);
}

bool lr_build_step_run(const LrBuildStep *step, LrSecrets *secrets, const char *log_path,
                       GError **error)
{
    g_autofree char *directory = g_path_get_dirname(log_path);
    if (g_mkdir_with_parents(directory, 0777) != 0)
        return lr_fail_errno(error, "cannot create %s", directory);
    const LrJob job = {
        .name = step->title,
        .argv = lr_argv_get_strv(step->argv),
        .environment = step->environment ? lr_argv_get_strv(step->environment) : nullptr,
        .directory = step->directory,
        .log_path = log_path,
        .secrets = secrets,
    };
    lr_secrets_add(secrets, job.environment);
    g_autofree char *failure = run_to_completion(&job);
    if (!failure)
        return true;
    g_autofree char *end = format_log_tail(log_path);
    return lr_fail(error, "%s %s%s", step->title, failure, end);
}
