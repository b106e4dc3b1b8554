#include "util/subprocess.h"

#include <gio/gio.h>

static void on_communicated([[maybe_unused]] GObject *source, GAsyncResult *result, gpointer data)
{
    *(GAsyncResult **)data = g_object_ref(result);
}

static gboolean on_timeout(gpointer cancel)
{
    g_cancellable_cancel(cancel);
    return G_SOURCE_REMOVE;
}

// Waits on a private main context, so that none of the caller's callbacks runs meanwhile.
static bool read_output(GSubprocess *child, guint timeout_seconds, GBytes **stdout_bytes,
                        GBytes **stderr_bytes)
{
    g_autoptr(GMainContext) context = g_main_context_new();
    g_autoptr(GCancellable) cancel = g_cancellable_new();
    g_autoptr(GSource) timeout = g_timeout_source_new(timeout_seconds * 1000);
    g_autoptr(GAsyncResult) result = nullptr;
    g_source_set_callback(timeout, on_timeout, cancel, nullptr);
    g_source_attach(timeout, context);
    g_main_context_push_thread_default(context);
    g_subprocess_communicate_async(child, nullptr, cancel, on_communicated, &result);
    while (!result || g_main_context_pending(context))
        g_main_context_iteration(context, true);
    g_main_context_pop_thread_default(context);
    g_source_destroy(timeout);
    return g_subprocess_communicate_finish(child, result, stdout_bytes, stderr_bytes, nullptr);
}

static char *bytes_to_string(GBytes *bytes)
{
    gsize length = g_bytes_get_size(bytes);
    return g_strndup(length ? g_bytes_get_data(bytes, nullptr) : "", length);
}

char *lr_subprocess_capture(const char *const *argv, guint timeout_seconds, GError **error)
{
    g_autofree char *program = g_find_program_in_path(argv[0]);
    if (!program) {
        lr_fail(error, "cannot find %s", argv[0]);
        return nullptr;
    }
    g_autoptr(GSubprocess) child = g_subprocess_newv(
        argv, G_SUBPROCESS_FLAGS_STDOUT_PIPE | G_SUBPROCESS_FLAGS_STDERR_PIPE, error);
    if (!child)
        return nullptr;
    g_autoptr(GBytes) stdout_bytes = nullptr;
    g_autoptr(GBytes) stderr_bytes = nullptr;
    if (!read_output(child, timeout_seconds, &stdout_bytes, &stderr_bytes)) {
        g_subprocess_force_exit(child);
        lr_fail(error, "%s timed out (timeout=%u s)", argv[0], timeout_seconds);
        return nullptr;
    }
    if (g_subprocess_get_successful(child))
        return bytes_to_string(stdout_bytes);
    g_autofree char *message =
        bytes_to_string(g_bytes_get_size(stderr_bytes) ? stderr_bytes : stdout_bytes);
    lr_fail(error, "%s failed: %.400s", argv[0], g_strdelimit(g_strstrip(message), "\n", ' '));
    return nullptr;
}
