#include "launch/kubernetes/job.h"

#include "kube/pod_log.h"
#include "launch/kubernetes/pod.h"
#include "launch/kubernetes/pod_status.h"
#include "launch/process/job_log.h"
#include "model/log/launcher_patterns.h"
#include "util/log.h"

// The deletion of a pod on a dead node never completes.
constexpr int POD_DELETION_TIMEOUT_SECONDS = 60;
// The first failures to mount a volume or attach a network are often transient.
constexpr int MAX_KUBELET_FAILURES = 4;
// How long to wait for the launcher pod's status after its MPIJob has finished.
constexpr int LAUNCHER_STATUS_TIMEOUT_SECONDS = 5;
constexpr int STARTUP_SCAN_BYTES = 65536;

typedef enum {
    STARTING,
    RUNNING,
    READING, // the test has exited
    DELETING,
} Phase;

struct LrKubeJob {
    LrKube *kube;
    char *name;
    guint worker_count; // 0 for a job of one pod
    double timeout;
    guint schedule_timeout_seconds;
    LrJobDoneFunc done;
    gpointer data;
    GSource *cancellation;

    Phase phase;
    json_t *objects;
    guint created_count; // or tried
    guint deleting_count;
    LrKubeRequest *request;
    guint deadline;

    json_t *pods;       // by name
    json_t *failures;   // object -> how often the kubelet has warned of it
    char *warning;      // the last
    char *event_reason; // a pending reason that appears in no pod status
    guint pending_timer;
    GStrv aliases;

    char *main_pod;
    LrPodLog *pod_log;
    LrJobLog log;
    char *startup_error_line;
    gint64 phase_start_time;
    LrJobOutcome outcome;
};

static void set_deadline(LrKubeJob *job, double seconds, GSourceFunc expired)
{
    g_clear_handle_id(&job->deadline, g_source_remove);
    if (expired)
        job->deadline = g_timeout_add((guint)MIN(seconds * 1000, G_MAXUINT), expired, job);
}

static gboolean finalize_job(gpointer data)
{
    LrKubeJob *job = data;
    if (json_object_size(job->pods))
        lr_log_message("warning: pods of %s have not terminated yet", job->name);
    job->outcome.aliases = (const char *const *)job->aliases;
    job->done(&job->outcome, job->data);
    g_source_destroy(job->cancellation);
    g_source_unref(job->cancellation);
    json_decref(job->objects);
    json_decref(job->pods);
    json_decref(job->failures);
    g_strfreev(job->aliases);
    g_free((char *)job->outcome.reason);
    g_free(job->startup_error_line);
    g_free(job->main_pod);
    g_free(job->event_reason);
    g_free(job->warning);
    g_free(job->name);
    g_free(job);
    return G_SOURCE_REMOVE;
}

// The next job on these nodes needs the devices that our pods hold.
static void wait_for_pod_deletion(LrKubeJob *job)
{
    if (!job->deleting_count && (!job->deadline || !json_object_size(job->pods)))
        set_deadline(job, json_object_size(job->pods) ? POD_DELETION_TIMEOUT_SECONDS : 0,
                     finalize_job);
}

static void on_deleted([[maybe_unused]] json_t *reply, const GError *error, gpointer data)
{
    LrKubeJob *job = data;
    if (error && !lr_kube_error_has_status(error, LR_KUBE_NOT_FOUND)) {
        lr_log_message("warning: %s", error->message);
        json_object_clear(job->pods);
    }
    job->deleting_count--;
    wait_for_pod_deletion(job);
}

static void delete_objects(LrKubeJob *job)
{
    // A Job's pods would by default be orphaned.
    g_autoptr(json_t) options = json_pack("{ss}", "propagationPolicy", "Background");
    for (; job->deleting_count < job->created_count; job->deleting_count++) {
        json_t *object = json_array_get(job->objects, job->created_count - 1 - job->deleting_count);
        g_autofree char *path =
            lr_kube_build_path(job->kube, lr_json_path_get_string(object, "kind"),
                               lr_json_path_get_string(object, "metadata.name"));
        lr_kube_start_request(job->kube, "DELETE", path, options, on_deleted, job);
    }
    wait_for_pod_deletion(job);
}

static void enter_phase(LrKubeJob *job, Phase phase)
{
    if (job->phase == RUNNING)
        job->outcome.seconds =
            (double)(g_get_monotonic_time() - job->phase_start_time) / G_USEC_PER_SEC;
    job->phase_start_time = g_get_monotonic_time();
    job->phase = phase;
    set_deadline(job, 0, nullptr);
    g_clear_handle_id(&job->pending_timer, g_source_remove);
}

static void end_job(LrKubeJob *job, LrJobTermination termination, const char *reason)
{
    if (job->phase == DELETING)
        return;
    enter_phase(job, DELETING);
    job->outcome.termination = termination;
    job->outcome.reason = g_strdup(reason);
    g_clear_pointer(&job->request, lr_kube_cancel_request);
    g_clear_pointer(&job->pod_log, lr_pod_log_free);
    lr_job_log_close(&job->log, &job->outcome);
    delete_objects(job);
}

void lr_kube_job_abandon(LrKubeJob *job, const char *reason)
{
    end_job(job, LR_JOB_NOT_STARTED, reason);
}

static gboolean on_cancelled([[maybe_unused]] GCancellable *cancel, gpointer job)
{
    end_job(job, LR_JOB_CANCELLED, nullptr);
    return G_SOURCE_REMOVE;
}

static void on_final_status(json_t *pod, const GError *error, gpointer data)
{
    LrKubeJob *job = data;
    job->request = nullptr;
    if (error)
        lr_kube_job_abandon(job, error->message);
    else
        lr_kube_job_on_pod(job, pod, false);
    if (job->phase == RUNNING)
        end_job(job, LR_JOB_TIMED_OUT, nullptr);
}

// The watch may lag: a test that finished during an API outage did not time out.
static gboolean on_timeout(gpointer data)
{
    LrKubeJob *job = data;
    job->deadline = 0;
    g_autofree char *path = lr_kube_build_path(job->kube, "Pod", job->main_pod);
    g_clear_pointer(&job->request, lr_kube_cancel_request);
    job->request = lr_kube_start_request(job->kube, "GET", path, nullptr, on_final_status, job);
    return G_SOURCE_REMOVE;
}

static void start_test_timer(LrKubeJob *job)
{
    if (job->phase != STARTING)
        return;
    enter_phase(job, RUNNING);
    set_deadline(job, job->timeout, job->timeout > 0 ? on_timeout : nullptr);
}

static bool on_log_line(const char *line, gsize length, gpointer data)
{
    LrKubeJob *job = data;
    start_test_timer(job);
    if (!job->startup_error_line && job->log.size < STARTUP_SCAN_BYTES) {
        g_autofree char *text = g_strchomp(g_strndup(line, MIN(length, 400)));
        LrStartupEvent startup_event = lr_startup_classify_line(text);
        if (startup_event == LR_STARTUP_SETUP || startup_event == LR_STARTUP_SSH_LOGIN_FAILED)
            job->startup_error_line = g_steal_pointer(&text);
    }
    return lr_job_log_write(&job->log, line, length) && lr_job_log_write(&job->log, "\n", 1);
}

static void on_log_end(const char *error_message, gpointer data)
{
    LrKubeJob *job = data;
    g_autofree char *reason =
        error_message ? g_strconcat("pod log is incomplete: ", error_message, nullptr) : nullptr;
    if (error_message || (job->outcome.status != 0 && job->startup_error_line))
        lr_kube_job_abandon(job, reason ?: job->startup_error_line);
    else
        end_job(job, LR_JOB_EXITED, nullptr);
}

static void update_main_pod(LrKubeJob *job, json_t *pod)
{
    json_t *exit = lr_pod_find_state(pod, "terminated");
    if (!job->pod_log && (exit || lr_pod_find_state(pod, "running"))) {
        job->main_pod = g_strdup(lr_json_path_get_string(pod, "metadata.name"));
        job->pod_log = lr_pod_log_follow(job->kube, job->main_pod, LR_POD_CONTAINER,
                                         (LrPodLogReader){on_log_line, on_log_end, job});
        // A launcher first waits for its workers, and then prints a line.
        if (!job->worker_count)
            start_test_timer(job);
    }
    if (exit) {
        enter_phase(job, READING);
        // A short test may finish before it is observed running.
        double run_seconds =
            lr_kube_compute_age_seconds(lr_json_path_get_string(exit, "startedAt")) -
            lr_kube_compute_age_seconds(lr_json_path_get_string(exit, "finishedAt"));
        if (run_seconds > job->outcome.seconds + 1 && job->log.size == 0)
            job->outcome.seconds = run_seconds;
        job->outcome.status = (int)json_integer_value(json_object_get(exit, "exitCode"));
        lr_pod_log_finish(job->pod_log);
    }
}

static char *find_pending_reason(const LrKubeJob *job)
{
    const char *name;
    json_t *pod;
    json_object_foreach (job->pods, name, pod) {
        char *pending_reason = lr_pod_format_pending_reason(pod);
        if (pending_reason)
            return pending_reason;
    }
    return g_strdup(job->event_reason);
}

static gboolean on_pending_timeout(gpointer data)
{
    LrKubeJob *job = data;
    job->pending_timer = 0;
    g_autofree char *pending_reason = find_pending_reason(job);
    lr_kube_job_abandon(job, pending_reason);
    return G_SOURCE_REMOVE;
}

static void update_pending_timer(LrKubeJob *job, guint seconds)
{
    g_autofree char *pending_reason = find_pending_reason(job);
    if (!pending_reason)
        g_clear_handle_id(&job->pending_timer, g_source_remove);
    else if (!job->pending_timer)
        job->pending_timer = g_timeout_add(seconds * 1000, on_pending_timeout, job);
}

static gboolean on_start_timeout(gpointer data)
{
    LrKubeJob *job = data;
    job->deadline = 0;
    g_autofree char *reason = g_strconcat("pods did not start within kubernetes.start_timeout",
                                          job->warning ? "; " : nullptr, job->warning, nullptr);
    lr_kube_job_abandon(job, reason);
    return G_SOURCE_REMOVE;
}

static guint count_running_pods(const LrKubeJob *job)
{
    guint count = 0;
    const char *name;
    json_t *pod;
    json_object_foreach (job->pods, name, pod)
        if (lr_pod_find_state(pod, "running"))
            count++;
    return count;
}

static void create_next_object(LrKubeJob *job);

static void on_created([[maybe_unused]] json_t *reply, const GError *error, gpointer data)
{
    LrKubeJob *job = data;
    job->request = nullptr;
    // The name is unique to this run, so a conflict comes from a retried request.
    if (!error || lr_kube_error_has_status(error, LR_KUBE_CONFLICT)) {
        create_next_object(job);
        return;
    }
    bool was_rejected = error->code >= 400 && error->code < 500;
    if (was_rejected)
        job->created_count--;
    lr_kube_job_abandon(job, error->message);
}

static void create_next_object(LrKubeJob *job)
{
    json_t *object = json_array_get(job->objects, job->created_count);
    // DNS caches negative responses, so the launcher is created only after its workers run.
    if (job->request || !object ||
        (g_str_has_suffix(lr_json_path_get_string(object, "metadata.name"), "-launcher") &&
         count_running_pods(job) < job->worker_count))
        return;
    g_autofree char *all =
        lr_kube_build_path(job->kube, lr_json_path_get_string(object, "kind"), nullptr);
    // Else the server would drop a misspelt field of the pod template.
    g_autofree char *path = lr_kube_append_query(all, "fieldValidation", "Strict");
    job->created_count++;
    job->request = lr_kube_start_request(job->kube, "POST", path, object, on_created, job);
}

static void record_pod(LrKubeJob *job, json_t *pod, bool deleted)
{
    const char *name = lr_json_path_get_string(pod, "metadata.name");
    const char *node = lr_json_path_get_string(pod, "spec.nodeName");
    if (*node && (!job->worker_count || lr_pod_is_worker(pod)))
        job->aliases = g_environ_setenv(
            job->aliases, lr_json_path_find_entry(pod, "spec", "hostname") ?: name, node, true);
    if (!json_object_get(job->pods, name))
        g_clear_pointer(&job->event_reason, g_free);
    if (deleted)
        json_object_del(job->pods, name);
    else
        json_object_set(job->pods, name, pod);
}

void lr_kube_job_on_pod(LrKubeJob *job, json_t *pod, bool deleted)
{
    record_pod(job, pod, deleted);
    if (job->phase == DELETING)
        wait_for_pod_deletion(job);
    if (job->phase == READING || job->phase == DELETING)
        return;
    g_autofree char *failure_reason = lr_pod_format_failure_reason(pod, deleted);
    if (failure_reason) {
        lr_kube_job_abandon(job, failure_reason);
        return;
    }
    if (!lr_pod_is_worker(pod))
        update_main_pod(job, pod);
    if (job->phase != STARTING)
        return;
    if (count_running_pods(job) == json_object_size(job->pods))
        g_clear_pointer(&job->event_reason, g_free);
    update_pending_timer(job, job->schedule_timeout_seconds);
    create_next_object(job);
}

static void set_event_reason(LrKubeJob *job, const char *event_reason, guint seconds)
{
    g_free(job->event_reason);
    job->event_reason = g_strdup(event_reason);
    update_pending_timer(job, seconds);
}

// The launcher pod's exit determines the outcome, so this matters only if it never started.
void lr_kube_job_on_mpijob(LrKubeJob *job, json_t *mpijob, bool deleted)
{
    json_t *last = lr_kube_find_condition(mpijob, "Failed", "True")
                       ?: lr_kube_find_condition(mpijob, "Succeeded", "True");
    if (job->phase != STARTING || (!last && !deleted))
        return;
    g_autofree char *event_reason = last
                                        ? g_strdup_printf("MPIJob ended without a launcher: %s: %s",
                                                          lr_json_path_get_string(last, "reason"),
                                                          lr_json_path_get_string(last, "message"))
                                        : g_strdup("MPIJob was deleted");
    set_event_reason(job, event_reason, LAUNCHER_STATUS_TIMEOUT_SECONDS);
}

void lr_kube_job_on_warning(LrKubeJob *job, json_t *event, bool deleted)
{
    if (job->phase != STARTING || deleted)
        return;
    const char *reason = lr_json_path_get_string(event, "reason");
    const char *object = lr_json_path_get_string(event, "involvedObject.name");
    g_free(job->warning);
    job->warning =
        g_strdup_printf("%s %s: %s: %.400s", lr_json_path_get_string(event, "involvedObject.kind"),
                        object, reason, lr_json_path_get_string(event, "message"));
    json_int_t failures = json_integer_value(json_object_get(job->failures, object));
    bool kubelet = g_strv_contains(LR_STRV("FailedCreatePodSandBox", "FailedMount"), reason);
    if (kubelet)
        json_object_set_new(job->failures, object, json_integer(failures + 1));
    // A quota or admission policy rejects a pod before it exists.
    if ((kubelet && failures + 1 >= MAX_KUBELET_FAILURES) ||
        g_strv_contains(LR_STRV("FailedCreate", "ValidationError", "MPIJobFailed"), reason))
        set_event_reason(job, job->warning, job->schedule_timeout_seconds);
}

LrKubeJob *lr_kube_job_start(LrKube *kube, const LrJob *spec, const LrKubeSettings *settings,
                             json_t *objects, GCancellable *cancel, LrJobDoneFunc done,
                             gpointer data)
{
    LrKubeJob *job = g_new(LrKubeJob, 1);
    *job = (LrKubeJob){
        .kube = kube,
        .name = g_strdup(spec->name),
        .worker_count = lr_job_count_nodes(spec) > 1 ? lr_job_count_nodes(spec) : 0,
        .timeout = spec->timeout_seconds,
        .schedule_timeout_seconds = settings->schedule_timeout_seconds,
        .done = done,
        .data = data,
        .cancellation = g_cancellable_source_new(cancel),
        .objects = json_incref(objects),
        .pods = json_object(),
        .failures = json_object(),
    };
    g_source_set_callback(job->cancellation, G_SOURCE_FUNC(on_cancelled), job, nullptr);
    g_source_attach(job->cancellation, nullptr);
    set_deadline(job, settings->start_timeout_seconds, on_start_timeout);
    if (lr_job_log_open(&job->log, spec))
        create_next_object(job);
    else
        lr_kube_job_abandon(job, nullptr);
    return job;
}
