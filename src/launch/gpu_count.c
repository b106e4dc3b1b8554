#include "launch/gpu_count.h"

#include "util/main_loop.h"
#include "util/subprocess.h"
#include "util/temp_directory.h"

#include <string.h>

constexpr int QUERY_TIMEOUT_SECONDS = 15;
// More than one, because a host may be down or may have lost a GPU.
constexpr int MAX_QUERIED_HOSTS = 3;
#define COUNT_MARKER "GPUS="

static const char *const visibility_variables[] = {"HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES",
                                                   "CUDA_VISIBLE_DEVICES", nullptr};

// $1 is ROCm's directory. The first source that lists a GPU gives the count.
static const char count_script[] =
    "PATH=$1/bin:$PATH:/usr/bin:/bin; kfd=/sys/class/kfd/kfd/topology/nodes; n=0; { "
    "{ command -v rocminfo && n=$(rocminfo | grep -c 'Device Type:.*GPU'); } || "
    "{ [ -d $kfd ] && n=$(cat $kfd/*/properties | grep -c '^simd_count [1-9]'); } || "
    "{ command -v nvidia-smi && n=$(nvidia-smi -L | grep -c '^GPU .*:'); }; "
    "} >/dev/null 2>&1; echo " COUNT_MARKER "$n";

#define COUNT_COMMAND(rocm_path)                                                                   \
    LR_STRV("/bin/sh", "-c", count_script, "sh", (rocm_path) ?: "/opt/rocm")

static guint parse_count(const char *output)
{
    const char *marker = output ? strstr(output, COUNT_MARKER) : nullptr;
    return marker ? (guint)g_ascii_strtoull(marker + strlen(COUNT_MARKER), nullptr, 10) : 0;
}

// A negative index hides its device and all that follow.
static guint count_visible_devices(const char *list)
{
    g_auto(GStrv) items = g_strsplit(list, ",", -1);
    guint count = 0;
    for (char **item = items; *item && *g_strstrip(*item) != '-'; item++)
        if (**item && !g_str_equal(*item, "NoDevFiles"))
            count++;
    return count;
}

static const char *find_visible_devices(const char *const *environment)
{
    for (const char *const *name = visibility_variables; *name; name++) {
        const char *list = g_environ_getenv((GStrv)environment, *name);
        if (list && *list)
            return list;
    }
    return nullptr;
}

bool lr_environment_selects_gpus(const char *const *environment)
{
    return find_visible_devices(environment) != nullptr;
}

guint lr_count_local_gpus(const char *rocm_path)
{
    g_auto(GStrv) environment = g_get_environ();
    const char *list = find_visible_devices((const char *const *)environment);
    if (list)
        return count_visible_devices(list);
    g_autofree char *output =
        lr_subprocess_capture(COUNT_COMMAND(rocm_path), QUERY_TIMEOUT_SECONDS, nullptr);
    return parse_count(output);
}

static void on_query_done([[maybe_unused]] const LrJobOutcome *outcome, gpointer is_done)
{
    *(bool *)is_done = true;
}

guint lr_count_remote_gpus(LrLauncher *launcher, const char *const *hosts,
                           const char *const *mpi_args, const char *rocm_path, GCancellable *cancel)
{
    g_autoptr(LrTempDirectory) directory = lr_temp_directory_new(nullptr);
    if (!directory)
        return 0;
    g_autoptr(GPtrArray) log_paths = g_ptr_array_new_with_free_func(g_free);
    bool is_done[MAX_QUERIED_HOSTS] = {};
    for (guint i = 0; i < MAX_QUERIED_HOSTS && hosts[i]; i++) {
        g_ptr_array_add(log_paths, g_strdup_printf("%s/%u", directory, i));
        const LrJob job = {
            .name = "count-gpus",
            .argv = COUNT_COMMAND(rocm_path),
            .hosts = LR_STRV(hosts[i]),
            .node_count = 1,
            .rank_count = 1,
            .ranks_per_node = 1,
            .mpi_args = mpi_args,
            .timeout_seconds = QUERY_TIMEOUT_SECONDS,
            .log_path = log_paths->pdata[i],
        };
        launcher->type->start(launcher, &job, cancel, on_query_done, &is_done[i]);
    }
    guint max_count = 0;
    for (guint i = 0; i < log_paths->len; i++) {
        lr_wait_for_flag(&is_done[i]);
        g_autofree char *output = nullptr;
        g_file_get_contents(log_paths->pdata[i], &output, nullptr, nullptr);
        max_count = MAX(max_count, parse_count(output));
    }
    return max_count;
}
