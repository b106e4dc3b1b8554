#include "kube/pod_log.h"

constexpr int RECONNECT_DELAY_MS = 500;
// After the container exits, a stream that is idle for this long is requested again.
constexpr int IDLE_STREAM_TIMEOUT_MS = 2000;
constexpr int MAX_FAILURES = 10;
constexpr int MAX_TIMESTAMP_BYTES = 40;

struct LrPodLog {
    LrKube *kube;
    char *path;
    LrPodLogReader reader;
    LrKubeRequest *request;
    guint timer;
    bool container_exited; // the container has ended
    bool is_final_request; // this request began after that
    guint failure_count;

    // sinceTime has a resolution of one second, so a new request repeats lines. These fields skip
    // them.
    char timestamp[MAX_TIMESTAMP_BYTES]; // the newest, as it was written
    gint64 newest;
    guint since_newest; // lines delivered since the first with that timestamp
    guint to_repeat;    // of those, the ones that this request has yet to repeat
    bool has_overlap;   // this request has repeated a line
    bool has_gap;
    bool reader_stopped; // by the reader
};

// Parses the timestamp that the kubelet prefixes to a line, in microseconds; 0 if there is none.
static gint64 parse_timestamp(const char *line, gsize length, char timestamp[MAX_TIMESTAMP_BYTES])
{
    const char *end = memchr(line, ' ', MIN(length, MAX_TIMESTAMP_BYTES));
    g_snprintf(timestamp, MAX_TIMESTAMP_BYTES, "%.*s", end ? (int)(end - line) : 0, line);
    g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(timestamp, nullptr);
    return time ? g_date_time_to_unix(time) * G_USEC_PER_SEC + g_date_time_get_microsecond(time)
                : 0;
}

// Lines may share a timestamp, and stdout and stderr lines may be slightly out of order.
static bool is_repeated(LrPodLog *log, gint64 time, const char *timestamp)
{
    if (log->to_repeat && time <= log->newest) {
        bool overlap_has_started = time == log->newest || log->to_repeat < log->since_newest;
        if (overlap_has_started)
            log->to_repeat--;
        log->has_overlap = true;
        return true;
    }
    log->has_gap |= log->to_repeat && !log->has_overlap;
    log->to_repeat = 0;
    if (time > log->newest) {
        g_strlcpy(log->timestamp, timestamp, MAX_TIMESTAMP_BYTES);
        log->newest = time;
        log->since_newest = 0;
    }
    log->since_newest++;
    return false;
}

static bool on_line(const char *line, gsize length, gpointer data)
{
    LrPodLog *log = data;
    char timestamp[MAX_TIMESTAMP_BYTES];
    gint64 time = parse_timestamp(line, length, timestamp);
    gsize skip = time ? strlen(timestamp) + 1 : 0;
    // A line without a timestamp is the remainder of a very long line, or an error from the
    // kubelet.
    if (time ? is_repeated(log, time, timestamp) : log->to_repeat > 0)
        return true;
    log->reader_stopped = !log->reader.line(line + skip, length - skip, log->reader.data);
    return !log->reader_stopped;
}

static gboolean send_request(gpointer data);

static void schedule_request(LrPodLog *log, guint milliseconds)
{
    g_clear_handle_id(&log->timer, g_source_remove);
    log->timer = g_timeout_add(milliseconds, send_request, log);
}

static void on_end([[maybe_unused]] json_t *reply, const GError *error, gpointer data)
{
    LrPodLog *log = data;
    log->request = nullptr;
    log->failure_count = error ? log->failure_count + 1 : 0;
    g_clear_handle_id(&log->timer, g_source_remove);
    // The client reports status 500 only after its own retry timeout.
    if (error && (log->reader_stopped || error->code >= LR_KUBE_FORBIDDEN ||
                  log->failure_count > MAX_FAILURES))
        log->reader.ended(error->message, log->reader.data);
    else if (error || !log->is_final_request)
        schedule_request(log, log->container_exited && !error ? 0 : RECONNECT_DELAY_MS);
    else
        log->reader.ended(log->has_gap ? "it was rotated while the connection was down" : nullptr,
                          log->reader.data);
}

// A stream may end early without an error, so only a request made after the container's end
// completes the log.
static gboolean send_request(gpointer data)
{
    LrPodLog *log = data;
    log->timer = 0;
    g_clear_pointer(&log->request, lr_kube_cancel_request);
    log->is_final_request = log->container_exited;
    log->to_repeat = log->since_newest;
    log->has_overlap = false;
    g_autofree char *path =
        lr_kube_append_query(log->path, "follow", log->is_final_request ? "false" : "true");
    g_autofree char *since =
        log->newest ? lr_kube_append_query(path, "sinceTime", log->timestamp) : nullptr;
    log->request = lr_kube_start_stream(log->kube, since ?: path, on_line, on_end, log);
    return G_SOURCE_REMOVE;
}

LrPodLog *lr_pod_log_follow(LrKube *kube, const char *pod, const char *container,
                            LrPodLogReader reader)
{
    LrPodLog *log = g_new0(LrPodLog, 1);
    g_autofree char *pod_path = lr_kube_build_path(kube, "Pod", pod);
    log->kube = kube;
    log->path = g_strconcat(pod_path, "/log?timestamps=true&container=", container, nullptr);
    log->reader = reader;
    schedule_request(log, 0);
    return log;
}

void lr_pod_log_finish(LrPodLog *log)
{
    if (!log->container_exited && (log->request || log->timer))
        schedule_request(log, log->request ? IDLE_STREAM_TIMEOUT_MS : 0);
    log->container_exited = true;
}

void lr_pod_log_free(LrPodLog *log)
{
    g_clear_pointer(&log->request, lr_kube_cancel_request);
    g_clear_handle_id(&log->timer, g_source_remove);
    g_free(log->path);
    g_free(log);
}
