#include "kube/watch.h"

// Upper bound on the time to detect a silently dropped connection.
constexpr int WATCH_TIMEOUT_SECONDS = 240;
constexpr int RECONNECT_DELAY_MS = 500;

struct LrKubeWatch {
    LrKube *kube;
    char *path;
    LrKubeWatcher watcher;
    json_t *known;  // name -> object
    char *version;  // null when a new list is needed
    json_t *events; // received but not yet delivered
    LrKubeRequest *request;
    bool has_events; // this request has brought an event or a bookmark
    guint delivery_source;
    guint reconnect_timer;
};

static void dispatch_change(LrKubeWatch *watch, json_t *object, bool deleted)
{
    watch->watcher.changed(object, deleted, watch->watcher.data);
    const char *name = lr_json_path_get_string(object, "metadata.name");
    if (deleted)
        json_object_del(watch->known, name);
    else
        json_object_set(watch->known, name, object);
}

static const char *get_resource_version(json_t *object)
{
    return lr_json_path_get_string(object, "metadata.resourceVersion");
}

static bool relist_objects(LrKubeWatch *watch, GError **error)
{
    g_autoptr(json_t) present =
        lr_kube_list_by_name(watch->kube, watch->path, &watch->version, error);
    if (!present)
        return false;
    g_autoptr(json_t) before = json_copy(watch->known);
    const char *name;
    json_t *object;
    json_object_foreach (present, name, object)
        if (!g_str_equal(get_resource_version(object),
                         get_resource_version(json_object_get(before, name))))
            dispatch_change(watch, object, false);
    json_object_foreach (before, name, object)
        if (!json_object_get(present, name))
            dispatch_change(watch, object, true);
    return true;
}

static gboolean deliver_events(gpointer data)
{
    LrKubeWatch *watch = data;
    watch->delivery_source = 0;
    size_t i;
    json_t *event;
    json_array_foreach (watch->events, i, event)
        dispatch_change(watch, json_object_get(event, "object"),
                        g_str_equal(lr_json_path_get_string(event, "type"), "DELETED"));
    json_array_clear(watch->events);
    return G_SOURCE_REMOVE;
}

static bool on_line(const char *line, gsize length, gpointer data)
{
    LrKubeWatch *watch = data;
    g_autoptr(json_t) event = json_loadb(line, length, JSON_ALLOW_NUL, nullptr);
    const char *version = get_resource_version(json_object_get(event, "object"));
    const char *type = lr_json_path_get_string(event, "type");
    g_clear_pointer(&watch->version, g_free);
    // An expired version comes as an event of type ERROR.
    if (!*version || g_str_equal(type, "ERROR"))
        return false;
    watch->version = g_strdup(version);
    watch->has_events = true;
    if (g_str_equal(type, "BOOKMARK"))
        return true;
    json_array_append(watch->events, event);
    if (!watch->delivery_source)
        watch->delivery_source =
            g_idle_add_full(G_PRIORITY_DEFAULT, deliver_events, watch, nullptr);
    return true;
}

static gboolean reconnect_watch(gpointer data);

static void schedule_reconnect(LrKubeWatch *watch, guint milliseconds)
{
    g_clear_handle_id(&watch->reconnect_timer, g_source_remove);
    watch->reconnect_timer = g_timeout_add(milliseconds, reconnect_watch, watch);
}

static void on_end([[maybe_unused]] json_t *reply, const GError *error, gpointer data)
{
    LrKubeWatch *watch = data;
    watch->request = nullptr;
    // Only HTTP errors have a code. If watching is always rejected, relisting still yields the
    // state. A server that does not know the resourceVersion, as after an etcd restore, may send no
    // event.
    if (error ? error->code != 0 : !watch->has_events)
        g_clear_pointer(&watch->version, g_free);
    schedule_reconnect(watch, RECONNECT_DELAY_MS);
}

static void connect_stream(LrKubeWatch *watch)
{
    g_autofree char *from = lr_kube_append_query(watch->path, "resourceVersion", watch->version);
    g_autofree char *path = g_strdup_printf(
        "%s&watch=true&allowWatchBookmarks=true&timeoutSeconds=%d", from, WATCH_TIMEOUT_SECONDS);
    watch->has_events = false;
    watch->request = lr_kube_start_stream(watch->kube, path, on_line, on_end, watch);
    schedule_reconnect(watch, (WATCH_TIMEOUT_SECONDS + 10) * 1000);
}

static gboolean reconnect_watch(gpointer data)
{
    LrKubeWatch *watch = data;
    watch->reconnect_timer = 0;
    g_clear_pointer(&watch->request, lr_kube_cancel_request);
    g_clear_handle_id(&watch->delivery_source, g_source_remove);
    deliver_events(watch);
    g_autoptr(GError) error = nullptr;
    if (watch->version || relist_objects(watch, &error)) {
        connect_stream(watch);
    } else {
        watch->watcher.failed(error, watch->watcher.data);
        schedule_reconnect(watch, RECONNECT_DELAY_MS);
    }
    return G_SOURCE_REMOVE;
}

LrKubeWatch *lr_kube_watch_new(LrKube *kube, const char *path, LrKubeWatcher watcher,
                               GError **error)
{
    LrKubeWatch *watch = g_new0(LrKubeWatch, 1);
    watch->kube = kube;
    watch->path = g_strdup(path);
    watch->watcher = watcher;
    watch->known = json_object();
    watch->events = json_array();
    if (!relist_objects(watch, error)) {
        lr_kube_watch_free(watch);
        return nullptr;
    }
    connect_stream(watch);
    return watch;
}

void lr_kube_watch_free(LrKubeWatch *watch)
{
    g_clear_pointer(&watch->request, lr_kube_cancel_request);
    g_clear_handle_id(&watch->delivery_source, g_source_remove);
    g_clear_handle_id(&watch->reconnect_timer, g_source_remove);
    json_decref(watch->known);
    json_decref(watch->events);
    g_free(watch->version);
    g_free(watch->path);
    g_free(watch);
}
