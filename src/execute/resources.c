#include "execute/resources.h"

#include "execute/executable.h"
#include "launch/gpu_count.h"
#include "launch/host_file.h"
#include "launch/nccl_bootstrap.h"
#include "slurm/sinfo.h"
#include "util/format.h"
#include "util/log.h"

// Below the ephemeral range of Linux and the NodePort range of Kubernetes.
constexpr guint MIN_BOOTSTRAP_PORT = 20000;
constexpr guint MAX_BOOTSTRAP_PORT = 29999;

guint lr_run_resources_allocate_port(LrRunResources *resources)
{
    guint port = resources->next_bootstrap_port;
    bool is_last = port == MAX_BOOTSTRAP_PORT || port == G_MAXUINT16;
    resources->next_bootstrap_port = is_last ? MIN_BOOTSTRAP_PORT : port + 1;
    return port;
}

// Random, so that runs that share a node are unlikely to collide.
static bool select_first_port(LrRunResources *resources, GError **error)
{
    const char *text = g_getenv("NCCL_TESTS_COMM_PORT");
    guint64 port = g_random_int_range(MIN_BOOTSTRAP_PORT, MAX_BOOTSTRAP_PORT);
    if (text && !g_ascii_string_to_unsigned(text, 10, 1, G_MAXUINT16, &port, nullptr))
        return lr_fail(error, "NCCL_TESTS_COMM_PORT is '%s'; expected 1 to 65535", text);
    resources->next_bootstrap_port = (guint)port;
    return true;
}

guint lr_run_resources_count_nvlink_domains(LrRunResources *resources, const char *const *hosts)
{
    const LrLauncherSettings *settings = &resources->settings;
    if (resources->cluster_type != &lr_launcher_srun && !settings->slurm_job_id)
        return 0;
    if (!resources->topology) {
        g_autofree char *partition =
            settings->slurm_job_id
                ? lr_slurm_query_job_partition(settings->slurm_job_id)
                : lr_slurm_query_partition_limits(lr_launcher_settings_find_partitions(settings))
                      .names;
        resources->topology = lr_slurm_topology_query(partition);
    }
    return lr_slurm_topology_count_blocks(resources->topology, hosts);
}

GStrv lr_run_resources_build_mpi_args(const LrRunResources *resources, const LrPlannedTest *test)
{
    const LrRunnerOptions *options = resources->options;
    GStrv levels[] = {options->plan->mpi_args, test ? test->mpi_args : nullptr,
                      resources->flag_mpi_args, options->defaults.mpi_args};
    g_autoptr(GStrvBuilder) arguments = g_strv_builder_new();
    for (guint i = 0; i < G_N_ELEMENTS(levels); i++)
        if (levels[i])
            g_strv_builder_addv(arguments, (const char **)levels[i]);
    return g_strv_builder_end(arguments);
}

static bool parse_mpi_args_flag(LrRunResources *resources, GError **error)
{
    g_autofree char *text = g_strdup(resources->options->options->mpi_args ?: "");
    if (!*g_strstrip(text) || g_shell_parse_argv(text, nullptr, &resources->flag_mpi_args, nullptr))
        return true;
    return lr_fail(error, "--mpi-args has an unclosed quote");
}

static bool parse_log_limit(LrRunResources *resources, GError **error)
{
    const char *text = g_getenv("LINERATE_LOG_LIMIT");
    if (!text || (lr_parse_size(text, &resources->log_limit_bytes) && resources->log_limit_bytes))
        return true;
    return lr_fail(error, "LINERATE_LOG_LIMIT is '%s'; expected a size such as 4G", text);
}

static LrLauncher *open_launcher(const LrRunResources *resources, const LrLauncherType *type,
                                 GError **error)
{
    const LrRunnerOptions *options = resources->options;
    const LrLauncherOptions launcher_options = {
        .settings = &resources->settings,
        .kubernetes = json_object_get(options->config->root, "kubernetes"),
        .mpi_path = options->plan->mpi_path,
        .default_args = !options->plan->mpi_args,
        .describe_only = options->options->dry_run,
    };
    return type->open(&launcher_options, error);
}

static bool open_cluster_launcher(LrRunResources *resources, GError **error)
{
    if (!resources->cluster_launcher)
        resources->cluster_launcher = open_launcher(resources, resources->cluster_type, error);
    return resources->cluster_launcher != nullptr;
}

static bool needs_cluster_launcher(const LrRunResources *resources)
{
    const LrRunnerOptions *options = resources->options;
    LR_FOREACH (LrPlannedTest, test, options->plan->tests) {
        LrRankLayout layout = lr_rank_layout_compute(&resources->capacity, test, nullptr);
        if (layout.uses_launcher && (!layout.shortage.kind || options->options->dry_run))
            return true;
    }
    return resources->capacity.is_validation && options->hosts;
}

static bool local_gpu_count_applies_to_hosts(const LrRunResources *resources)
{
    if (resources->options->defaults.gpus_per_node)
        return true;
    // Under validation, the local host may be the one that has lost a GPU.
    if (resources->capacity.is_validation)
        return false;
    for (guint i = 0; i < resources->capacity.host_count; i++)
        if (lr_host_is_local(resources->options->hosts[i]))
            return true;
    return false;
}

static bool requires_host_gpu_count(const LrCapacity *capacity, const LrPlannedTest *test)
{
    return !lr_rank_layout_compute(capacity, test, nullptr).is_local &&
           (test->ranks == LR_AUTO ||
            (lr_planned_test_requires_gpus(test) && !capacity->is_validation));
}

static bool may_use_host_gpus(const LrCapacity *capacity, const LrPlannedTest *test)
{
    if (!lr_planned_test_may_use_gpus(test) || capacity->is_validation)
        return false;
    bool would_move_to_gpus = capacity->local_gpu_count == 0 && !capacity->lacks_mpi;
    return would_move_to_gpus || !lr_rank_layout_compute(capacity, test, nullptr).is_local;
}

// Queries the hosts only if a test's layout depends on the result.
static void count_host_gpus(LrRunResources *resources, GCancellable *cancel)
{
    const LrRunnerOptions *options = resources->options;
    LrCapacity *capacity = &resources->capacity;
    bool is_required = false, is_useful = false;
    LR_FOREACH (LrPlannedTest, test, options->plan->tests) {
        is_required = is_required || requires_host_gpu_count(capacity, test);
        is_useful = is_useful || may_use_host_gpus(capacity, test);
    }
    if (!(is_required || is_useful) || local_gpu_count_applies_to_hosts(resources))
        return;
    bool can_query = capacity->host_count > 0 && !resources->cluster_type->runs_in_pods &&
                     !options->options->dry_run;
    if (can_query && open_cluster_launcher(resources, nullptr)) {
        g_auto(GStrv) mpi_args = lr_run_resources_build_mpi_args(resources, nullptr);
        capacity->host_gpu_count =
            lr_count_remote_gpus(resources->cluster_launcher, options->hosts,
                                 (const char *const *)mpi_args, options->plan->rocm_path, cancel);
    }
    if (is_required && resources->cluster_launcher && capacity->host_gpu_count == 0)
        lr_log_message(
            "The nodes' GPU count is unknown: \"auto\" means num_gpus, else %d, and no "
            "test is skipped for too few GPUs. Set RCCL_TEST_GPUS_PER_NODE to specify it.",
            LR_DEFAULT_GPU_COUNT);
}

// Slurm would keep a job pending indefinitely if it requests more nodes than its partition has.
static guint query_max_node_count(const LrRunResources *resources)
{
    if (!resources->capacity.is_scheduled)
        return MAX(resources->capacity.host_count, 1);
    if (resources->cluster_type != &lr_launcher_srun || resources->options->options->dry_run)
        return G_MAXUINT;
    LrSlurmPartitionLimits limits =
        lr_slurm_query_partition_limits(lr_launcher_settings_find_partitions(&resources->settings));
    g_free(limits.names);
    return limits.max_node_count;
}

static guint count_local_gpus(const LrRunnerOptions *options)
{
    // An inventory lays out no test, and must not wait for nvidia-smi twice.
    if (options->validation && options->plan->tests->len == 0)
        return 0;
    return options->defaults.gpus_per_node ?: lr_count_local_gpus(options->plan->rocm_path);
}

static void init_capacity(LrRunResources *resources)
{
    const LrRunnerOptions *options = resources->options;
    bool has_scheduler = resources->cluster_type->has_scheduler;
    LrCapacity *capacity = &resources->capacity;
    *capacity = (LrCapacity){
        .host_count = options->hosts ? g_strv_length((GStrv)options->hosts) : 0,
        .is_scheduled = !options->hosts && has_scheduler,
        .local_gpu_count = count_local_gpus(options),
        .is_validation = options->validation != nullptr,
        .bypasses_launcher = !has_scheduler && !options->validation,
        .single_ranks_local = options->single_ranks_local,
        .lacks_mpi = options->defaults.lacks_mpi,
    };
    capacity->max_node_count = query_max_node_count(resources);
    if (local_gpu_count_applies_to_hosts(resources))
        capacity->host_gpu_count = capacity->local_gpu_count;
}

static bool may_run_without_mpi(const LrRunnerOptions *options, const LrPlannedTest *test)
{
    LrProgramKind kind = lr_executable_classify(test);
    // A validation stage gives the probe its ranks, whatever the test's own count is.
    if (kind == LR_PROGRAM_PROBE)
        return false;
    if (kind != LR_PROGRAM_GPU_BENCHMARK)
        return test->kind == LR_KIND_PYTEST || (test->ranks == 1 && test->nodes == 1);
    bool found;
    g_autofree char *program = lr_executable_find(test, options, &found);
    return test->container || lr_binary_inspect(program) != LR_BINARY_WITH_MPI;
}

// Without mpirun and without a choice by the user, ssh is used if every test may do without MPI.
static bool falls_back_to_ssh(const LrRunResources *resources)
{
    const LrRunnerOptions *options = resources->options;
    if (resources->settings.name || resources->settings.mpi || options->plan->mpi_path)
        return false;
    g_autofree char *mpirun = g_find_program_in_path("mpirun");
    if (mpirun)
        return false;
    LR_FOREACH (LrPlannedTest, test, options->plan->tests)
        if (!may_run_without_mpi(options, test))
            return false;
    return true;
}

static bool select_launcher(LrRunResources *resources, GError **error)
{
    const LrRunnerOptions *options = resources->options;
    const LrLauncherOverrides overrides = {
        .name = options->options->launcher,
        .mpich = options->options->mpich,
        .provider_launcher = options->launcher,
        .slurm_job_id = options->slurm_job_id,
    };
    lr_launcher_settings_init(&resources->settings, options->plan->launcher, &overrides);
    const LrLauncherType *type = falls_back_to_ssh(resources)
                                     ? &lr_launcher_ssh
                                     : lr_launcher_find(resources->settings.name, error);
    if (type == &lr_launcher_local && options->hosts)
        return lr_fail(error, "the launcher 'local' cannot reach other hosts");
    // Several ranks on the local host still need mpirun.
    resources->cluster_type = type == &lr_launcher_local ? &lr_launcher_mpirun : type;
    return type != nullptr;
}

LrRunResources *lr_run_resources_new(const LrRunnerOptions *options, GCancellable *cancel,
                                     GError **error)
{
    g_autoptr(LrRunResources) resources = g_new0(LrRunResources, 1);
    resources->options = options;
    if (!select_launcher(resources, error) || !parse_mpi_args_flag(resources, error) ||
        !parse_log_limit(resources, error) || !select_first_port(resources, error))
        return nullptr;
    init_capacity(resources);
    resources->local_launcher = open_launcher(resources, &lr_launcher_local, error);
    if (!resources->local_launcher ||
        (needs_cluster_launcher(resources) && !open_cluster_launcher(resources, error)))
        return nullptr;
    count_host_gpus(resources, cancel);
    return g_steal_pointer(&resources);
}

void lr_run_resources_free(LrRunResources *resources)
{
    if (resources->cluster_launcher)
        resources->cluster_launcher->type->close(resources->cluster_launcher);
    if (resources->local_launcher)
        resources->local_launcher->type->close(resources->local_launcher);
    lr_launcher_settings_clear(&resources->settings);
    g_clear_pointer(&resources->topology, lr_slurm_topology_free);
    g_strfreev(resources->flag_mpi_args);
    g_free(resources);
}
