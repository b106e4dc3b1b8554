#include "kube/proxy.h"

#include <fcntl.h>
#include <glib/gstdio.h>
#include <signal.h>
#include <sys/prctl.h>

#define POD_NAMESPACE_FILE "/var/run/secrets/kubernetes.io/serviceaccount/namespace"

// Cleanup after SIGINT needs the proxy, but it must not outlive this process.
static void detach_child([[maybe_unused]] gpointer data)
{
    setsid();
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

// Without `stderr_path`, standard error is dropped.
static GSubprocess *spawn_kubectl(const LrKubeSettings *settings, const char *stderr_path,
                                  const char *const *arguments, GError **error)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add(builder, "kubectl");
    for (; *arguments; arguments++)
        g_strv_builder_add(builder, *arguments);
    const char *context = settings->context;
    g_autofree char *flag = g_strconcat("--context=", context, nullptr);
    if (context && *context)
        g_strv_builder_add(builder, flag);
    g_auto(GStrv) argv = g_strv_builder_end(builder);

    g_autoptr(GSubprocessLauncher) launcher = g_subprocess_launcher_new(
        G_SUBPROCESS_FLAGS_STDOUT_PIPE | (stderr_path ? 0 : G_SUBPROCESS_FLAGS_STDERR_SILENCE));
    g_subprocess_launcher_set_stderr_file_path(launcher, stderr_path);
    g_subprocess_launcher_set_child_setup(launcher, detach_child, nullptr, nullptr);
    GSubprocess *process = g_subprocess_launcher_spawnv(launcher, (const char *const *)argv, error);
    if (!process)
        g_prefix_error(error, "Kubernetes needs kubectl on PATH: ");
    return process;
}

static char *read_first_line(GSubprocess *process)
{
    g_autoptr(GDataInputStream) lines =
        g_data_input_stream_new(g_subprocess_get_stdout_pipe(process));
    g_filter_input_stream_set_close_base_stream(G_FILTER_INPUT_STREAM(lines), false);
    return g_data_input_stream_read_line(lines, nullptr, nullptr, nullptr);
}

// Uses the namespace of the kubeconfig's current context, or that of the enclosing pod if there is
// no context.
static char *find_default_namespace(const LrKubeSettings *settings)
{
    const char *arguments[] = {"config", "view", "--minify",
                               "--output=jsonpath={.current-context}/{..namespace}", nullptr};
    g_autoptr(GSubprocess) view = spawn_kubectl(settings, nullptr, arguments, nullptr);
    g_autofree char *line = view ? read_first_line(view) : nullptr;
    const char *slash = line && line[0] != '/' ? strrchr(line, '/') : nullptr;
    char *pod_namespace = nullptr;
    if (!slash && g_file_get_contents(POD_NAMESPACE_FILE, &pod_namespace, nullptr, nullptr))
        return g_strstrip(pod_namespace);
    return g_strdup(slash && slash[1] ? slash + 1 : "default");
}

static bool start_on_socket(LrKubeProxy *proxy, const LrKubeSettings *settings, const char *socket,
                            const char *stderr_path, GError **error)
{
    g_autofree char *flag = g_strconcat("--unix-socket=", socket, nullptr);
    proxy->process = spawn_kubectl(settings, stderr_path, LR_STRV("proxy", flag), error);
    if (!proxy->process)
        return false;

    const char *namespace = settings->namespace;
    proxy->namespace =
        namespace && *namespace ? g_strdup(namespace) : find_default_namespace(settings);

    // kubectl proxy prints one line when it is listening.
    g_autofree char *ready_line = read_first_line(proxy->process);
    proxy->descriptor = ready_line ? open(socket, O_PATH | O_CLOEXEC) : -1;
    if (proxy->descriptor >= 0)
        return true;
    g_autofree char *stderr_text = nullptr;
    g_file_get_contents(stderr_path, &stderr_text, nullptr, nullptr);
    return lr_fail(error, "kubectl proxy did not start: %s",
                   stderr_text ? g_strstrip(stderr_text) : "");
}

LrKubeProxy *lr_kube_proxy_start(const LrKubeSettings *settings, GError **error)
{
    g_autofree char *directory = g_dir_make_tmp("linerate-XXXXXX", error);
    if (!directory)
        return nullptr;
    g_autofree char *socket = g_build_filename(directory, "api", nullptr);
    g_autofree char *stderr_path = g_build_filename(directory, "messages", nullptr);
    g_autoptr(LrKubeProxy) proxy = g_new(LrKubeProxy, 1);
    *proxy = (LrKubeProxy){.descriptor = -1};
    bool started = start_on_socket(proxy, settings, socket, stderr_path, error);
    // The descriptor keeps the unlinked socket reachable, so not even SIGKILL leaves a file behind.
    g_unlink(stderr_path);
    g_unlink(socket);
    g_rmdir(directory);
    proxy->socket = g_strdup_printf("/proc/self/fd/%d", proxy->descriptor);
    return started ? g_steal_pointer(&proxy) : nullptr;
}

void lr_kube_proxy_stop(LrKubeProxy *proxy)
{
    if (proxy->process) {
        g_subprocess_force_exit(proxy->process);
        g_subprocess_wait(proxy->process, nullptr, nullptr);
        g_object_unref(proxy->process);
    }
    if (proxy->descriptor >= 0)
        close(proxy->descriptor);
    g_free(proxy->socket);
    g_free(proxy->namespace);
    g_free(proxy);
}
