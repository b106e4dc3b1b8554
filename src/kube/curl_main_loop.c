#include "kube/curl_main_loop.h"

#include <glib-unix.h>

struct LrCurlMulti {
    CURLM *multi;
    LrCurlDoneFunc done;
    guint timer;
    GHashTable *sources; // socket -> the id of its source
};

static void process_socket(LrCurlMulti *curl_multi, curl_socket_t socket, int events)
{
    int count;
    lr_curl.multi_socket_action(curl_multi->multi, socket, events, &count);
    for (CURLMsg *message; (message = lr_curl.multi_info_read(curl_multi->multi, &count));) {
        CURLcode code = message->data.result;
        char *data;
        lr_curl.easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &data);
        lr_curl_multi_remove(curl_multi, message->easy_handle);
        curl_multi->done(code, data);
    }
}

static gboolean on_ready(int socket, GIOCondition condition, gpointer curl_multi)
{
    process_socket(curl_multi, socket,
                   (condition & G_IO_OUT ? CURL_CSELECT_OUT : 0) |
                       (condition & ~G_IO_OUT ? CURL_CSELECT_IN : 0));
    return G_SOURCE_CONTINUE;
}

static gboolean on_timer(gpointer data)
{
    LrCurlMulti *curl_multi = data;
    curl_multi->timer = 0;
    process_socket(curl_multi, CURL_SOCKET_TIMEOUT, 0);
    return G_SOURCE_REMOVE;
}

static int watch_socket([[maybe_unused]] CURL *handle, curl_socket_t socket, int what, void *data,
                        [[maybe_unused]] void *socket_data)
{
    LrCurlMulti *curl_multi = data;
    g_hash_table_remove(curl_multi->sources, GINT_TO_POINTER(socket));
    if (what == CURL_POLL_REMOVE)
        return 0;
    GIOCondition condition = (what & CURL_POLL_IN ? G_IO_IN : 0) |
                             (what & CURL_POLL_OUT ? G_IO_OUT : 0) | G_IO_HUP | G_IO_ERR;
    guint source = g_unix_fd_add(socket, condition, on_ready, curl_multi);
    g_hash_table_insert(curl_multi->sources, GINT_TO_POINTER(socket), GUINT_TO_POINTER(source));
    return 0;
}

static int set_timer([[maybe_unused]] CURLM *multi, long milliseconds, void *data)
{
    LrCurlMulti *curl_multi = data;
    g_clear_handle_id(&curl_multi->timer, g_source_remove);
    if (milliseconds >= 0)
        curl_multi->timer = g_timeout_add(milliseconds, on_timer, curl_multi);
    return 0;
}

static void remove_source(gpointer source)
{
    g_source_remove(GPOINTER_TO_UINT(source));
}

LrCurlMulti *lr_curl_multi_new(LrCurlDoneFunc done)
{
    LrCurlMulti *curl_multi = g_new0(LrCurlMulti, 1);
    curl_multi->multi = lr_curl.multi_init();
    curl_multi->done = done;
    curl_multi->sources = g_hash_table_new_full(nullptr, nullptr, nullptr, remove_source);
    lr_curl.multi_setopt(curl_multi->multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    lr_curl.multi_setopt(curl_multi->multi, CURLMOPT_SOCKETDATA, curl_multi);
    lr_curl.multi_setopt(curl_multi->multi, CURLMOPT_TIMERFUNCTION, set_timer);
    lr_curl.multi_setopt(curl_multi->multi, CURLMOPT_TIMERDATA, curl_multi);
    return curl_multi;
}

void lr_curl_multi_free(LrCurlMulti *curl_multi)
{
    lr_curl.multi_cleanup(curl_multi->multi);
    g_clear_handle_id(&curl_multi->timer, g_source_remove);
    g_hash_table_unref(curl_multi->sources);
    g_free(curl_multi);
}

void lr_curl_multi_add(LrCurlMulti *curl_multi, CURL *handle)
{
    lr_curl.multi_add_handle(curl_multi->multi, handle);
}

void lr_curl_multi_remove(LrCurlMulti *curl_multi, CURL *handle)
{
    lr_curl.multi_remove_handle(curl_multi->multi, handle);
}
