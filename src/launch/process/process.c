#include "launch/process/process.h"

#include "launch/container.h"
#include "launch/nccl_bootstrap.h"
#include "launch/process/job_log.h"
#include "launch/process/process_tree.h"
#include "model/log/launcher_patterns.h"
#include "slurm/queue.h"
#include "util/log.h"

#include <fcntl.h>
#include <glib-unix.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

constexpr int MAX_STARTUP_BYTES = 65536; // of output that is searched for startup errors
constexpr int DEFAULT_QUEUE_TIMEOUT_SECONDS = 24 * 3600;
constexpr int POLL_MILLISECONDS = 20;
// Time for a process that outlives the root, such as a tee, to exit by itself.
constexpr double LINGER_SECONDS = 0.25;
// After LrJob.abort_marker: time for the other ranks to print, and for the launcher to exit.
constexpr int ABORT_TIMEOUT_SECONDS = 4;
constexpr int KILL_TIMEOUT_SECONDS = 5;
constexpr int SSH_FAILURE_STATUS = 255;

typedef struct {
    LrProcessSpec *spec;
    LrProcessTree *tree;
    char *name;
    double timeout_seconds;
    const char *abort_marker; // null once it has been seen
    LrJobDoneFunc done;
    gpointer data;
    GCancellable *cancel;
    gulong cancel_handler;

    LrJobLog log;
    int output_fd;
    GString *partial_line;
    char *startup_error; // the first line that would explain a failure
    LrStartupEvent startup_error_event;
    bool is_port_in_use;

    guint output_watch, exit_watch, timer;
    gint64 start_time;
    bool is_queued;
    guint queue_timeout_seconds;
    guint container_timeout_seconds; // while no rank has started in its container; else 0
    LrQueueWatch *queue;

    bool has_outcome; // the first cause of termination is the one reported
    LrJobOutcome outcome;
    gint64 sigterm_time;
    bool has_sent_sigterm;
    bool is_cleanup_running; // before SIGTERM
} Process;

static gint64 compute_deadline(double seconds_from_now)
{
    return g_get_monotonic_time() + (gint64)(seconds_from_now * G_USEC_PER_SEC);
}

static void report_and_free(gpointer data)
{
    Process *process = data;
    g_cancellable_disconnect(process->cancel, process->cancel_handler);
    g_clear_object(&process->cancel);
    lr_process_spec_free(process->spec);
    process->done(&process->outcome, process->data);
    g_free((char *)process->outcome.reason);
    g_string_free(process->partial_line, true);
    g_free(process->startup_error);
    g_free(process->name);
    g_free(process);
}

static void on_early_cleanup_done(gpointer process)
{
    ((Process *)process)->is_cleanup_running = false;
}

static gboolean poll_termination(gpointer data);

// Records the outcome and starts to terminate the process tree.
static void set_outcome(Process *process, LrJobTermination termination, int status,
                        const char *reason)
{
    if (process->has_outcome)
        return;
    process->has_outcome = true;
    process->outcome = (LrJobOutcome){
        .termination = termination,
        .status = status,
        .reason = g_strdup(reason),
        .seconds = (double)(g_get_monotonic_time() - process->start_time) / G_USEC_PER_SEC,
    };
    g_clear_handle_id(&process->timer, g_source_remove);
    g_clear_pointer(&process->queue, lr_queue_watch_free);
    // srun forwards SIGTERM as SIGKILL, so the cleanup sends the ranks their SIGTERM first.
    LrProcessSpec *spec = process->spec;
    if (process->exit_watch && spec->uses_slurm && spec->cleanup.start) {
        process->sigterm_time = compute_deadline(LR_GRACE_SECONDS);
        process->is_cleanup_running = true;
        spec->cleanup.start(spec, on_early_cleanup_done, process);
    }
    g_timeout_add(0, poll_termination, process);
}

static gboolean on_timeout(gpointer data)
{
    Process *process = data;
    process->timer = 0;
    g_autofree char *queue_reason =
        g_strdup_printf("Slurm allocated no nodes within %u s", process->queue_timeout_seconds);
    if (process->is_queued)
        set_outcome(process, LR_JOB_NOT_STARTED, 0, queue_reason);
    else if (process->container_timeout_seconds)
        set_outcome(process, LR_JOB_NOT_STARTED, 0,
                    "the container did not start within container.start_timeout");
    else
        set_outcome(process, LR_JOB_TIMED_OUT, 0, nullptr);
    return G_SOURCE_REMOVE;
}

static void restart_timer(Process *process)
{
    double seconds = process->timeout_seconds;
    if (process->is_queued)
        seconds = process->queue_timeout_seconds;
    else if (process->container_timeout_seconds)
        seconds = process->container_timeout_seconds;
    process->start_time = g_get_monotonic_time();
    g_clear_handle_id(&process->timer, g_source_remove);
    if (seconds > 0 && !process->has_outcome)
        process->timer = g_timeout_add((guint)MIN(seconds * 1000, G_MAXUINT), on_timeout, process);
}

static void on_queue_state(LrQueueState state, const char *reason, gpointer data)
{
    Process *process = data;
    if (state == LR_QUEUE_BLOCKED) {
        g_autofree char *text =
            g_strdup_printf("the Slurm job would stay pending (reason=%s)", reason);
        set_outcome(process, LR_JOB_NOT_STARTED, 0, text);
        return;
    }
    bool is_queued = state == LR_QUEUE_PENDING;
    if (reason || (is_queued && !process->is_queued))
        lr_log_message("%s is pending in Slurm's queue%s%s", process->name, reason ? ": " : "",
                       reason ?: "");
    if (is_queued != process->is_queued) {
        process->is_queued = is_queued;
        restart_timer(process);
    }
}

// Discards a query in flight, whose response may predate srun's latest message.
static void restart_queue_watch(Process *process)
{
    g_clear_pointer(&process->queue, lr_queue_watch_free);
    process->queue = lr_queue_watch_new(process->spec->slurm_job_name, on_queue_state, process);
}

static void record_startup_error(Process *process, LrStartupEvent event, const char *prefix,
                                 const char *line)
{
    if (process->startup_error)
        return;
    // Apptainer colors its errors even in a pipe.
    if (g_str_has_prefix(line, "\033[") && strchr(line, 'm'))
        line = strchr(line, 'm') + 1;
    int length = (int)strlen(line);
    if (g_str_has_suffix(line, "."))
        length--;
    process->startup_error = g_strdup_printf("%s%.*s", prefix, MIN(length, 400), line);
    process->startup_error_event = event;
}

#define ENROOT_LOG_PREFIX "error: pyxis:     "

static void handle_startup_line(Process *process, const char *line)
{
    const LrProcessSpec *spec = process->spec;
    if (process->container_timeout_seconds && strstr(line, LR_CONTAINER_STARTED_LINE)) {
        process->container_timeout_seconds = 0;
        process->is_queued = false;
        restart_timer(process);
    }
    LrStartupEvent event = lr_startup_classify_line(line);
    switch (event) {
    case LR_STARTUP_NONE:
        break;
    case LR_STARTUP_SETUP:
        if (g_str_has_suffix(line, LR_PORT_IN_USE_SUFFIX))
            process->is_port_in_use = true;
        // Pyxis reports an exit status first, and then enroot's log, whose last line has the cause.
        if (strstr(line, ENROOT_LOG_PREFIX)) {
            g_clear_pointer(&process->startup_error, g_free);
            record_startup_error(process, event, "pyxis: ",
                                 strstr(line, ENROOT_LOG_PREFIX) + strlen(ENROOT_LOG_PREFIX));
        }
        record_startup_error(process, event, "", line);
        break;
    case LR_STARTUP_SSH_LOGIN_FAILED:
    case LR_STARTUP_UNREACHABLE:
        if (spec->uses_ssh)
            record_startup_error(process, event,
                                 g_str_has_prefix(line, "ssh: ") ? "" : "ssh: ", line);
        if (spec->hangs_on_ssh_failure)
            set_outcome(process, LR_JOB_EXITED, SSH_FAILURE_STATUS, nullptr);
        break;
    case LR_STARTUP_UNAVAILABLE:
        if (spec->uses_slurm)
            set_outcome(process, LR_JOB_NOT_STARTED, 0, line);
        break;
    case LR_STARTUP_QUEUED:
    case LR_STARTUP_ALLOCATED:
        if (!process->queue)
            break;
        on_queue_state(event == LR_STARTUP_QUEUED ? LR_QUEUE_PENDING : LR_QUEUE_STARTED, nullptr,
                       process);
        restart_queue_watch(process);
        break;
    }
}

static void scan_startup_output(Process *process, const char *bytes, gsize length)
{
    for (const char *end; (end = memchr(bytes, '\n', length)); bytes = end + 1) {
        g_string_append_len(process->partial_line, bytes, end - bytes);
        handle_startup_line(process, g_strchomp(process->partial_line->str));
        g_string_truncate(process->partial_line, 0);
        length -= end + 1 - bytes;
    }
    g_string_append_len(process->partial_line, bytes, (gssize)length);
}

static gboolean on_abort_timeout(gpointer data)
{
    Process *process = data;
    process->timer = 0;
    set_outcome(process, LR_JOB_STOPPED, 0, "its ranks timed out, and the launcher did not exit");
    return G_SOURCE_REMOVE;
}

// A marker that two reads split is missed, which leaves the job to its next one or to its timeout.
static void check_abort_marker(Process *process, const char *bytes, gsize length)
{
    const char *marker = process->abort_marker;
    if (!marker || process->has_outcome || !memmem(bytes, length, marker, strlen(marker)))
        return;
    process->abort_marker = nullptr;
    g_clear_handle_id(&process->timer, g_source_remove);
    process->timer = g_timeout_add(ABORT_TIMEOUT_SECONDS * 1000, on_abort_timeout, process);
}

// Returns the result of read().
static gssize copy_output(Process *process)
{
    char bytes[65536];
    gssize length = read(process->output_fd, bytes, sizeof bytes);
    if (length <= 0)
        return length;
    bool is_starting = process->log.size < MAX_STARTUP_BYTES || process->container_timeout_seconds;
    if (is_starting && !process->log.error_message)
        scan_startup_output(process, bytes, length);
    check_abort_marker(process, bytes, length);
    if (!lr_job_log_write(&process->log, bytes, length))
        set_outcome(process, process->log.termination, 0, nullptr);
    return length;
}

static gboolean on_output([[maybe_unused]] int fd, [[maybe_unused]] GIOCondition condition,
                          gpointer data)
{
    Process *process = data;
    if (copy_output(process) != 0)
        return G_SOURCE_CONTINUE;
    process->output_watch = 0;
    return G_SOURCE_REMOVE;
}

static void close_log(Process *process)
{
    g_clear_handle_id(&process->output_watch, g_source_remove);
    if (process->output_fd >= 0) {
        while (!process->log.error_message && copy_output(process) > 0)
            continue;
        close(process->output_fd);
    }
    lr_job_log_close(&process->log, &process->outcome);
}

static void apply_startup_error(Process *process)
{
    LrJobOutcome *outcome = &process->outcome;
    bool has_failed = outcome->termination == LR_JOB_SIGNALLED ||
                      (outcome->termination == LR_JOB_EXITED && outcome->status != 0);
    if (has_failed && process->container_timeout_seconds)
        record_startup_error(process, LR_STARTUP_SETUP, "", "the container did not start");
    if (!has_failed || !process->startup_error)
        return;
    outcome->is_port_in_use = process->is_port_in_use;
    outcome->reason = g_steal_pointer(&process->startup_error);
    if (process->startup_error_event != LR_STARTUP_UNREACHABLE)
        outcome->termination = LR_JOB_NOT_STARTED;
}

static void finalize_process(Process *process)
{
    close_log(process);
    g_clear_handle_id(&process->exit_watch, g_source_remove);
    LrProcessSpec *spec = process->spec;
    bool needs_cleanup = process->tree && spec->cleanup.start;
    g_clear_pointer(&process->tree, lr_process_tree_free);
    apply_startup_error(process);
    if (needs_cleanup && !lr_job_outcome_is_success(&process->outcome)) {
        spec->cleanup.start(spec, report_and_free, process);
        return;
    }
    if (needs_cleanup)
        spec->cleanup.defer(spec, spec->cleanup.context);
    report_and_free(process);
}

// Sends SIGTERM, then SIGKILL, until the job has no local process left.
static gboolean poll_termination(gpointer data)
{
    Process *process = data;
    gint64 now = g_get_monotonic_time();
    int signal = 0;
    if (!process->has_sent_sigterm && now >= process->sigterm_time) {
        signal = SIGTERM;
        process->has_sent_sigterm = true;
        process->sigterm_time = now;
    }
    double elapsed_seconds = (double)(now - process->sigterm_time) / G_USEC_PER_SEC;
    if (elapsed_seconds >= LR_GRACE_SECONDS)
        signal = SIGKILL;

    bool is_alive =
        process->tree && (lr_process_tree_signal(process->tree, signal) || process->exit_watch);
    if ((is_alive && elapsed_seconds < LR_GRACE_SECONDS + KILL_TIMEOUT_SECONDS) ||
        process->is_cleanup_running) {
        g_timeout_add(POLL_MILLISECONDS, poll_termination, process);
        return G_SOURCE_REMOVE;
    }
    if (is_alive)
        lr_log_message("warning: a process of %s survived SIGKILL; its environment has %s=%s",
                       process->name, LR_JOB_VARIABLE, process->spec->id);
    finalize_process(process);
    return G_SOURCE_REMOVE;
}

static void on_root_exit([[maybe_unused]] GPid pid, int status, gpointer data)
{
    Process *process = data;
    process->exit_watch = 0;
    // The remaining output may contain a startup error.
    copy_output(process);
    if (!process->has_outcome)
        process->sigterm_time = compute_deadline(LINGER_SECONDS);
    else if (!process->has_sent_sigterm)
        process->sigterm_time = 0;
    if (WIFSIGNALED(status))
        set_outcome(process, LR_JOB_SIGNALLED, WTERMSIG(status), nullptr);
    else
        set_outcome(process, LR_JOB_EXITED, WEXITSTATUS(status), nullptr);
}

static void on_cancelled([[maybe_unused]] GCancellable *cancel, gpointer process)
{
    set_outcome(process, LR_JOB_CANCELLED, 0, nullptr);
}

static bool spawn_root(Process *process, const char *directory, GError **error)
{
    const LrProcessSpec *spec = process->spec;
    if (spec->error_message)
        return lr_fail(error, "%s", spec->error_message);
    int pipe_fds[2];
    if (pipe2(pipe_fds, O_CLOEXEC) != 0)
        return lr_fail_errno(error, "cannot create a pipe");
    process->output_fd = pipe_fds[0];
    g_unix_set_fd_nonblocking(process->output_fd, true, nullptr);
    process->tree = lr_process_tree_spawn(spec->id, lr_argv_get_strv(spec->argv),
                                          (const char *const *)spec->environment, directory,
                                          pipe_fds[1], error);
    close(pipe_fds[1]);
    if (!process->tree)
        return false;
    LR_FOREACH (GPtrArray, prefix, spec->remote_prefixes)
        lr_process_tree_watch_host(lr_argv_get_strv(prefix));
    if (spec->slurm_job_name)
        restart_queue_watch(process);
    process->output_watch =
        g_unix_fd_add(process->output_fd, G_IO_IN | G_IO_HUP, on_output, process);
    // Above the timer's priority, so that a job that exited while the loop was busy is not a
    // timeout.
    process->exit_watch =
        g_child_watch_add_full(G_PRIORITY_DEFAULT - 1, lr_process_tree_get_root(process->tree),
                               on_root_exit, process, nullptr);
    return true;
}

void lr_process_start(LrProcessSpec *spec, const LrJob *job, GCancellable *cancel,
                      LrJobDoneFunc done, gpointer data)
{
    Process *process = g_new(Process, 1);
    *process = (Process){
        .spec = spec,
        .name = g_strdup(job->name),
        .timeout_seconds = job->timeout_seconds,
        .abort_marker = job->abort_marker,
        .container_timeout_seconds = job->container ? job->container->start_timeout_seconds : 0,
        .queue_timeout_seconds = job->queue_timeout_seconds ?: DEFAULT_QUEUE_TIMEOUT_SECONDS,
        .done = done,
        .data = data,
        .output_fd = -1,
        .partial_line = g_string_new(nullptr),
    };
    restart_timer(process);
    if (!lr_job_log_open(&process->log, job))
        set_outcome(process, process->log.termination, 0, nullptr);
    if (cancel) {
        process->cancel = g_object_ref(cancel);
        process->cancel_handler =
            g_cancellable_connect(cancel, G_CALLBACK(on_cancelled), process, nullptr);
    }
    g_autoptr(GError) error = nullptr;
    if (!process->has_outcome && !spawn_root(process, job->directory, &error))
        set_outcome(process, LR_JOB_NOT_STARTED, 0, error->message);
}
