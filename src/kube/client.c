#include "kube/client.h"

#include "kube/curl_main_loop.h"
#include "kube/json_prune.h"
#include "kube/proxy.h"

// A node with many labels and their managedFields takes over half a megabyte once parsed.
#define PAGE_SIZE "100"
constexpr int MAX_LIST_RESTARTS = 3;
// More would only be throttled.
constexpr int MAX_REQUESTS_IN_FLIGHT = 16;
constexpr int MAX_LINE_BYTES = 16 << 20;
// The server itself ends a request after 60 s.
constexpr long REQUEST_TIMEOUT_SECONDS = 70;
// Retry timeouts for a server that has responded before, as across a restart, and for one that
// never has.
constexpr int RETRY_TIMEOUT_SECONDS = 120;
constexpr int INITIAL_RETRY_TIMEOUT_SECONDS = 2;
constexpr int MAX_BACKOFF_MS = 4000;

G_DEFINE_QUARK(linerate_kube, lr_kube_error)

struct LrKube {
    LrKubeProxy *proxy;
    LrCurlMulti *curl_multi;
    GQueue waiting; // LrKubeRequest
    guint in_flight;
    gint has_responded; // these three are shared between threads
    gint failing_since; // monotonic seconds; 0 while the server responds
    gint last_down;     // in seconds; 0 if it never was
};

struct LrKubeRequest {
    LrKube *kube;
    CURL *handle;
    struct curl_slist *headers;
    char *title;
    GString *received;
    const char *const *pruned_keys; // or null
    guint attempt_count;
    gint first_failure;
    bool in_flight;
    bool streaming; // lines have been delivered
    guint retry_delay;
    LrKubeLineFunc line;
    LrKubeDoneFunc done;
    gpointer data;
};

static long get_http_status(const LrKubeRequest *request)
{
    long status = 0;
    lr_curl.easy_getinfo(request->handle, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

static bool is_success(long status)
{
    return status >= 200 && status < 300;
}

// `scan_offset` is the first byte that has not been scanned for a line feed.
static bool dispatch_lines(LrKubeRequest *request, gsize scan_offset)
{
    GString *text = request->received;
    gsize start = 0;
    for (const char *end; (end = memchr(text->str + scan_offset, '\n', text->len - scan_offset));
         start = scan_offset) {
        scan_offset = end + 1 - text->str;
        if (!request->line(text->str + start, scan_offset - 1 - start, request->data))
            return false;
    }
    g_string_erase(text, 0, (gssize)start);
    if (text->len < MAX_LINE_BYTES)
        return true;
    bool should_continue = request->line(text->str, text->len, request->data);
    g_string_truncate(text, 0);
    return should_continue;
}

static size_t on_data_received(char *bytes, [[maybe_unused]] size_t size, size_t count, void *data)
{
    LrKubeRequest *request = data;
    gsize scan_offset = request->received->len;
    g_string_append_len(request->received, bytes, (gssize)count);
    if (!request->line || !is_success(get_http_status(request)))
        return count;
    request->streaming = true;
    return dispatch_lines(request, scan_offset) ? count : 0;
}

static LrKubeRequest *request_new(LrKube *kube, const char *method, const char *path, json_t *body)
{
    LrKubeRequest *request = g_new0(LrKubeRequest, 1);
    request->kube = kube;
    request->received = g_string_new(nullptr);
    request->title = g_strdup_printf("%s %.*s", method, (int)strcspn(path, "?"), path);
    bool patch = g_str_equal(method, "PATCH");
    request->headers =
        lr_curl.slist_append(nullptr, patch ? "Content-Type: application/merge-patch+json"
                                            : "Content-Type: application/json");
    CURL *handle = request->handle = lr_curl.easy_init();
    g_autofree char *url = g_strconcat("http://localhost", path, nullptr);
    lr_curl.easy_setopt(handle, CURLOPT_URL, url);
    lr_curl.easy_setopt(handle, CURLOPT_UNIX_SOCKET_PATH, kube->proxy->socket);
    lr_curl.easy_setopt(handle, CURLOPT_PROXY, "");
    lr_curl.easy_setopt(handle, CURLOPT_CUSTOMREQUEST, method);
    lr_curl.easy_setopt(handle, CURLOPT_HTTPHEADER, request->headers);
    // The server derives the field manager's name from this header.
    lr_curl.easy_setopt(handle, CURLOPT_USERAGENT, "linerate/" LR_VERSION);
    lr_curl.easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    lr_curl.easy_setopt(handle, CURLOPT_TIMEOUT, REQUEST_TIMEOUT_SECONDS);
    lr_curl.easy_setopt(handle, CURLOPT_WRITEFUNCTION, on_data_received);
    lr_curl.easy_setopt(handle, CURLOPT_WRITEDATA, request);
    lr_curl.easy_setopt(handle, CURLOPT_PRIVATE, request);
    g_autofree char *text = body ? json_dumps(body, JSON_COMPACT) : nullptr;
    if (text)
        lr_curl.easy_setopt(handle, CURLOPT_COPYPOSTFIELDS, text);
    return request;
}

static void request_free(LrKubeRequest *request)
{
    lr_curl.easy_cleanup(request->handle);
    lr_curl.slist_free_all(request->headers);
    g_string_free(request->received, true);
    g_free(request->title);
    g_free(request);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LrKubeRequest, request_free)

// Returns the delay before the next attempt, or 0 if this attempt is final.
static guint compute_retry_delay_ms(LrKubeRequest *request, CURLcode code)
{
    LrKube *kube = request->kube;
    long status = get_http_status(request);
    gint now = (gint)(g_get_monotonic_time() / G_USEC_PER_SEC) + 1;
    // The proxy reports a server that it cannot reach as 500.
    bool down = !request->streaming && (code != CURLE_OK || status >= 500);
    if (down)
        g_atomic_int_set(&kube->last_down, now);
    // A restarted server returns 401 or 403 until it has loaded its accounts and roles.
    gint last_down = g_atomic_int_get(&kube->last_down);
    bool is_starting = (status == LR_KUBE_UNAUTHORIZED || status == LR_KUBE_FORBIDDEN) &&
                       last_down && now - last_down < RETRY_TIMEOUT_SECONDS;
    bool outage = down || is_starting;
    if (!outage) {
        g_atomic_int_set(&kube->has_responded, true);
        g_atomic_int_set(&kube->failing_since, 0);
    }
    if ((!outage && status != LR_KUBE_THROTTLED) || code == CURLE_COULDNT_CONNECT)
        return 0;

    // All requests share the outage's start time, so that cleanup does not wait one timeout per
    // request.
    if (outage)
        g_atomic_int_compare_and_exchange(&kube->failing_since, 0, now);
    request->first_failure = request->first_failure ?: now;
    gint since = MIN(request->first_failure, g_atomic_int_get(&kube->failing_since) ?: now);
    gint timeout_seconds = g_atomic_int_get(&kube->has_responded) ? RETRY_TIMEOUT_SECONDS
                                                                  : INITIAL_RETRY_TIMEOUT_SECONDS;
    if (now - since >= timeout_seconds)
        return 0;

    curl_off_t retry_after_seconds = 0;
    lr_curl.easy_getinfo(request->handle, CURLINFO_RETRY_AFTER, &retry_after_seconds);
    guint backoff = MIN(100U << MIN(request->attempt_count, 8), MAX_BACKOFF_MS);
    request->attempt_count++;
    g_string_truncate(request->received, 0);
    return (guint)CLAMP(retry_after_seconds, 0, RETRY_TIMEOUT_SECONDS) * 1000 +
           g_random_int_range((gint)backoff / 2, (gint)backoff);
}

static json_t *parse_response(LrKubeRequest *request, CURLcode code, GError **error)
{
    long status = code == CURLE_OK ? get_http_status(request) : 0;
    GString *text = request->received;
    if (request->line && is_success(status)) {
        if (text->len)
            request->line(text->str, text->len, request->data);
        return json_null();
    }
    if (request->pruned_keys)
        lr_json_prune(text, request->pruned_keys);
    g_autoptr(json_t) reply = json_loadb(text->str, text->len, JSON_ALLOW_NUL, nullptr);
    if (is_success(status) && json_is_object(reply))
        return g_steal_pointer(&reply);

    const char *cause = lr_json_path_get_string(reply, "message");
    if (code != CURLE_OK)
        cause = lr_curl.easy_strerror(code);
    else if (is_success(status))
        cause = "the response is not a JSON object";
    else if (!*cause)
        cause = g_strstrip(text->str);
    g_set_error(error, LR_KUBE_ERROR, (int)status, "Kubernetes API: %s: %.1000s", request->title,
                cause);
    return nullptr;
}

static json_t *perform_request(LrKubeRequest *request, GError **error)
{
    for (;;) {
        CURLcode code = lr_curl.easy_perform(request->handle);
        guint retry_delay = compute_retry_delay_ms(request, code);
        if (!retry_delay)
            return parse_response(request, code, error);
        g_usleep((gulong)retry_delay * 1000);
    }
}

json_t *lr_kube_send_request(LrKube *kube, const char *method, const char *path, json_t *body,
                             GError **error)
{
    g_autoptr(LrKubeRequest) request = request_new(kube, method, path, body);
    return perform_request(request, error);
}

static void start_queued_requests(LrKube *kube)
{
    while (kube->in_flight < MAX_REQUESTS_IN_FLIGHT && kube->waiting.length) {
        LrKubeRequest *request = g_queue_pop_head(&kube->waiting);
        request->in_flight = true;
        kube->in_flight++;
        lr_curl_multi_add(kube->curl_multi, request->handle);
    }
}

static void finish_request(LrKubeRequest *request)
{
    if (request->in_flight)
        request->kube->in_flight--;
    start_queued_requests(request->kube);
    request_free(request);
}

static gboolean on_retry_timer(gpointer data)
{
    LrKubeRequest *request = data;
    request->retry_delay = 0;
    lr_curl_multi_add(request->kube->curl_multi, request->handle);
    return G_SOURCE_REMOVE;
}

static void on_transfer_done(CURLcode code, gpointer data)
{
    LrKubeRequest *request = data;
    guint retry_delay = compute_retry_delay_ms(request, code);
    if (retry_delay) {
        request->retry_delay = g_timeout_add(retry_delay, on_retry_timer, request);
        return;
    }
    g_autoptr(GError) error = nullptr;
    g_autoptr(json_t) reply = parse_response(request, code, &error);
    LrKubeDoneFunc done = request->done;
    gpointer done_data = request->data;
    finish_request(request);
    done(reply, error, done_data);
}

LrKubeRequest *lr_kube_start_request(LrKube *kube, const char *method, const char *path,
                                     json_t *body, LrKubeDoneFunc done, gpointer data)
{
    LrKubeRequest *request = request_new(kube, method, path, body);
    request->done = done;
    request->data = data;
    g_queue_push_tail(&kube->waiting, request);
    start_queued_requests(kube);
    return request;
}

LrKubeRequest *lr_kube_start_stream(LrKube *kube, const char *path, LrKubeLineFunc line,
                                    LrKubeDoneFunc done, gpointer data)
{
    LrKubeRequest *request = request_new(kube, "GET", path, nullptr);
    request->line = line;
    request->done = done;
    request->data = data;
    lr_curl.easy_setopt(request->handle, CURLOPT_TIMEOUT, 0L);
    lr_curl_multi_add(kube->curl_multi, request->handle);
    return request;
}

void lr_kube_cancel_request(LrKubeRequest *request)
{
    g_clear_handle_id(&request->retry_delay, g_source_remove);
    g_queue_remove(&request->kube->waiting, request);
    lr_curl_multi_remove(request->kube->curl_multi, request->handle);
    finish_request(request);
}

// `reset`, which may be null, is called with `data` before the list starts again.
static bool read_pages(LrKube *kube, const char *path, const char *const *pruned_keys,
                       LrKubeVisitFunc visit, GDestroyNotify reset, gpointer data, char **version,
                       GError **error)
{
    g_autofree char *first = lr_kube_append_query(path, "limit", PAGE_SIZE);
    g_autofree char *next = nullptr;
    for (guint restarts = 0;;) {
        g_autoptr(GError) failure = nullptr;
        g_autoptr(LrKubeRequest) request = request_new(kube, "GET", next ?: first, nullptr);
        request->pruned_keys = pruned_keys;
        g_autoptr(json_t) page = perform_request(request, &failure);
        g_clear_pointer(&next, g_free);
        if (lr_kube_error_has_status(failure, LR_KUBE_GONE) && restarts++ < MAX_LIST_RESTARTS) {
            if (reset)
                reset(data);
            continue;
        }
        if (!page) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return false;
        }
        size_t i;
        json_t *item;
        json_array_foreach (json_object_get(page, "items"), i, item)
            visit(item, data);
        const char *token = lr_json_path_get_string(page, "metadata.continue");
        if (!*token) {
            if (version)
                *version = g_strdup(lr_json_path_get_string(page, "metadata.resourceVersion"));
            return true;
        }
        next = lr_kube_append_query(first, "continue", token);
    }
}

bool lr_kube_list(LrKube *kube, const char *path, const char *const *pruned_keys,
                  LrKubeVisitFunc visit, gpointer data, GError **error)
{
    return read_pages(kube, path, pruned_keys, visit, nullptr, data, nullptr, error);
}

static void clear_map(gpointer map)
{
    json_object_clear(map);
}

static void add_by_name(json_t *item, gpointer map)
{
    json_object_set(map, lr_json_path_get_string(item, "metadata.name"), item);
}

json_t *lr_kube_list_by_name(LrKube *kube, const char *path, char **version, GError **error)
{
    g_autoptr(json_t) map = json_object();
    bool is_complete = read_pages(kube, path, LR_STRV("managedFields"), add_by_name, clear_map, map,
                                  version, error);
    return is_complete ? g_steal_pointer(&map) : nullptr;
}

const char *lr_kube_get_namespace(const LrKube *kube)
{
    return kube->proxy->namespace;
}

char *lr_kube_build_path(const LrKube *kube, const char *kind, const char *name)
{
    static const struct {
        const char *kind, *group;
    } groups[] = {
        {"ComputeDomain", "apis/resource.nvidia.com/v1beta1"},
        {"ResourceClaimTemplate", "apis/" LR_KUBE_DRA_VERSION},
        {"Job", "apis/batch/v1"},
        {"Lease", "apis/coordination.k8s.io/v1"},
        {"MPIJob", "apis/kubeflow.org/v2beta1"},
    };
    const char *group = "api/v1";
    for (guint i = 0; i < G_N_ELEMENTS(groups); i++)
        if (g_str_equal(kind, groups[i].kind))
            group = groups[i].group;
    g_autofree char *resource = g_ascii_strdown(kind, -1);
    return g_strdup_printf("/%s/namespaces/%s/%ss%s%s", group, lr_kube_get_namespace(kube),
                           resource, name ? "/" : "", name ?: "");
}

char *lr_kube_append_query(const char *path, const char *key, const char *value)
{
    g_autofree char *escaped = g_uri_escape_string(value, nullptr, false);
    return g_strconcat(path, strchr(path, '?') ? "&" : "?", key, "=", escaped, nullptr);
}

LrKube *lr_kube_open(const LrKubeSettings *settings, GError **error)
{
    LrKubeProxy *proxy = lr_curl_load(error) ? lr_kube_proxy_start(settings, error) : nullptr;
    if (!proxy)
        return nullptr;
    LrKube *kube = g_new0(LrKube, 1);
    kube->proxy = proxy;
    kube->curl_multi = lr_curl_multi_new(on_transfer_done);
    return kube;
}

void lr_kube_close(LrKube *kube)
{
    lr_curl_multi_free(kube->curl_multi);
    lr_kube_proxy_stop(kube->proxy);
    g_free(kube);
}
