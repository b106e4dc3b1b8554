#include "slurm/queue.h"

#include "util/base.h"
#include "util/installation.h"

#include <gio/gio.h>
#include <string.h>

constexpr int MAX_POLL_INTERVAL_SECONDS = 30;
#define BLOCKING_REASON_PATTERN                                                                    \
    "^(Partition|BadConstraints|Invalid|QOSMin|MaxMemPerLimit|Reservation(Deleted|Invalid)|"       \
    "DependencyNever|\\w+NotAllowed|(QOS|Assoc)Max\\w+Per(Job|Node))"

struct LrQueueWatch {
    char *job_name;
    LrQueueStateFunc callback;
    gpointer data;
    guint interval_seconds, timer;
    GSubprocess *squeue; // while a query is in flight
    GCancellable *cancel;
    char *last_reason;
};

static gboolean on_poll_timer(gpointer data);

static void schedule_poll(LrQueueWatch *watch)
{
    watch->interval_seconds = CLAMP(watch->interval_seconds * 2, 1, MAX_POLL_INTERVAL_SECONDS);
    watch->timer = g_timeout_add(watch->interval_seconds * 1000, on_poll_timer, watch);
}

static void report_pending(LrQueueWatch *watch, const char *partitions, const char *reason)
{
    bool is_notable = g_strcmp0(reason, watch->last_reason) != 0 &&
                      !g_strv_contains(LR_STRV("None", "Resources", "Priority"), reason);
    g_free(watch->last_reason);
    watch->last_reason = g_strdup(reason);
    // With several partitions, the reason may apply to only one of them.
    if (!strchr(partitions, ',') &&
        g_regex_match_simple(BLOCKING_REASON_PATTERN, reason, G_REGEX_RAW, 0))
        watch->callback(LR_QUEUE_BLOCKED, reason, watch->data);
    else
        watch->callback(LR_QUEUE_PENDING, is_notable ? reason : nullptr, watch->data);
}

static void on_squeue_output(GObject *squeue, GAsyncResult *result, gpointer data)
{
    g_autofree char *text = nullptr;
    g_autoptr(GError) error = nullptr;
    g_subprocess_communicate_utf8_finish(G_SUBPROCESS(squeue), result, &text, nullptr, &error);
    if (g_error_matches(error, G_IO_ERROR, G_IO_ERROR_CANCELLED))
        return;
    LrQueueWatch *watch = data;
    g_clear_object(&watch->squeue);
    g_auto(GStrv) fields = g_strsplit(text ? g_strstrip(text) : "", " ", 3);
    if (g_strv_length(fields) < 3) {
        schedule_poll(watch);
    } else if (g_strv_contains(LR_STRV("PENDING", "CONFIGURING"), fields[0])) {
        schedule_poll(watch);
        report_pending(watch, fields[1], fields[2]);
    } else {
        watch->callback(LR_QUEUE_STARTED, nullptr, watch->data);
    }
}

static gboolean on_poll_timer(gpointer data)
{
    LrQueueWatch *watch = data;
    watch->timer = 0;
    watch->squeue = g_subprocess_new(
        G_SUBPROCESS_FLAGS_STDOUT_PIPE | G_SUBPROCESS_FLAGS_STDERR_SILENCE, nullptr, "squeue",
        "--noheader", "--all", "--states=all", "--format=%T %P %r", "--user",
        lr_installation_get_slurm_user(), "--name", watch->job_name, nullptr);
    if (watch->squeue)
        g_subprocess_communicate_utf8_async(watch->squeue, nullptr, watch->cancel, on_squeue_output,
                                            watch);
    return G_SOURCE_REMOVE;
}

LrQueueWatch *lr_queue_watch_new(const char *job_name, LrQueueStateFunc callback, gpointer data)
{
    LrQueueWatch *watch = g_new(LrQueueWatch, 1);
    *watch = (LrQueueWatch){
        .job_name = g_strdup(job_name),
        .callback = callback,
        .data = data,
        .cancel = g_cancellable_new(),
    };
    schedule_poll(watch);
    return watch;
}

void lr_queue_watch_free(LrQueueWatch *watch)
{
    g_clear_handle_id(&watch->timer, g_source_remove);
    g_cancellable_cancel(watch->cancel);
    if (watch->squeue)
        g_subprocess_force_exit(watch->squeue);
    g_clear_object(&watch->squeue);
    g_object_unref(watch->cancel);
    g_free(watch->job_name);
    g_free(watch->last_reason);
    g_free(watch);
}
