#include "compat/rccl/conventions.h"

#include "launch/host_file.h"
#include "slurm/allocation.h"

#define HOST_FILE_VARIABLE "RCCL_TEST_MPI_HOSTFILE"

static GStrv extend_environment(gconstpointer build, const char *output_directory,
                                GStrv environment)
{
    return lr_rccl_extend_environment(build, output_directory, environment);
}

static guint read_gpu_count()
{
    const char *text = g_getenv("RCCL_TEST_GPUS_PER_NODE");
    guint64 count = 0;
    if (text)
        g_ascii_string_to_unsigned(text, 10, 1, G_MAXINT, &count, nullptr);
    return (guint)count;
}

static bool read_mpi_args(GStrv *arguments, GError **error)
{
    g_autofree char *text = g_strdup(g_getenv("RCCL_TEST_MPI_ARGS") ?: "");
    return !*g_strstrip(text) || g_shell_parse_argv(text, nullptr, arguments, nullptr) ||
           lr_fail(error, "RCCL_TEST_MPI_ARGS has an unclosed quote");
}

static void apply_build_directory(LrTestDefaults *defaults, const LrRcclBuild *build,
                                  GStrvBuilder *binary_directories)
{
    g_autofree char *tests = g_build_filename(build->build_dir, "test", nullptr);
    g_strv_builder_add(binary_directories, tests);
    defaults->build_directory = build->build_dir;
    defaults->will_build = !build->options->no_build;
    defaults->is_debug_build =
        build->options->coverage || g_str_has_suffix(build->build_dir, "/debug");
    defaults->working_directories = g_strdupv((GStrv)LR_STRV(tests, build->build_dir));
    if (!g_getenv("RCCL_BUILD"))
        defaults->pytest_environment =
            g_environ_setenv(nullptr, "RCCL_BUILD", build->build_dir, true);
}

bool lr_rccl_defaults_init(LrTestDefaults *defaults, const LrRcclBuild *build, const LrPlan *plan,
                           GError **error)
{
    *defaults = (LrTestDefaults){
        .gpus_per_node = read_gpu_count(),
        .lacks_mpi = build && build->options->skip_mpi_check,
        .extend_environment = build ? extend_environment : nullptr,
        .data = build,
    };
    g_autoptr(GStrvBuilder) binary_directories = g_strv_builder_new();
    if (build && build->build_dir)
        apply_build_directory(defaults, build, binary_directories);
    g_autofree char *release_tests = g_canonicalize_filename("build/release/test", plan->workdir);
    g_strv_builder_add(binary_directories, release_tests);
    defaults->binary_directories = g_strv_builder_end(binary_directories);
    return read_mpi_args(&defaults->mpi_args, error);
}

void lr_rccl_defaults_clear(LrTestDefaults *defaults)
{
    g_strfreev(defaults->binary_directories);
    g_strfreev(defaults->working_directories);
    g_strfreev(defaults->pytest_environment);
    g_strfreev(defaults->mpi_args);
    *defaults = (LrTestDefaults){};
}

static bool read_host_file(const char *path, GStrv *hosts, GError **error)
{
    g_autofree char *list = g_strconcat("@", path, nullptr);
    return (*hosts = lr_hosts_read(list, error)) != nullptr;
}

bool lr_rccl_discover_hosts(const LrConfig *config, GStrv *hosts, GError **error)
{
    json_t *auto_detect = json_object_get(config->root, "auto_detect_hosts");
    GError *cause = nullptr;
    *hosts = json_is_false(auto_detect) ? nullptr : lr_hosts_read_allocation(&cause);
    if (cause) {
        g_propagate_error(error, cause);
        return false;
    }
    const char *path = g_getenv(HOST_FILE_VARIABLE);
    bool prefers_allocation = *hosts && json_is_true(auto_detect);
    if (path && *path && !prefers_allocation) {
        g_strfreev(*hosts);
        if (read_host_file(path, hosts, error))
            return true;
        g_prefix_error(error, HOST_FILE_VARIABLE ": ");
        return false;
    }
    g_autofree char *default_path = g_build_filename(g_get_home_dir(), ".mpi_hostfile", nullptr);
    return *hosts || !g_file_test(default_path, G_FILE_TEST_EXISTS) ||
           read_host_file(default_path, hosts, error);
}
