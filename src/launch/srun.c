// Slurm's srun: a step in an existing allocation, or else a standalone job for each test.
#include "launch/container.h"
#include "launch/gpu_count.h"
#include "launch/mpi/arguments.h"
#include "launch/mpi/detect.h"
#include "launch/process/process.h"
#include "launch/process/remote_cleanup.h"
#include "launch/rank_command.h"
#include "launch/slurm_step.h"
#include "launch/slurm_topology.h"
#include "slurm/sinfo.h"
#include "util/log.h"
#include "util/subprocess.h"

typedef struct {
    LrLauncher base;
    LrRemoteCleanup *cleanup;
    LrSlurmStepContext *allocation; // null for standalone jobs
    GHashTable *nodes;              // for standalone jobs: those of the partitions
    LrSlurmTopology *topology;      // for standalone jobs
    LrSlurmPartitionLimits partitions;
    GPtrArray *common_args;
    GPtrArray *user_args; // srun_args, which come last and so take precedence
    bool requests_gpus;   // Slurm manages GPUs, and srun_args request none
    bool requests_cpus;
    bool has_warned; // about unused MPI arguments
} SrunLauncher;

static void srun_close(LrLauncher *launcher)
{
    SrunLauncher *srun = (SrunLauncher *)launcher;
    lr_remote_cleanup_run_deferred(srun->cleanup);
    lr_remote_cleanup_free(srun->cleanup);
    g_clear_pointer(&srun->allocation, lr_slurm_step_context_free);
    g_clear_pointer(&srun->nodes, g_hash_table_unref);
    g_clear_pointer(&srun->topology, lr_slurm_topology_free);
    g_free(srun->partitions.names);
    g_ptr_array_unref(srun->common_args);
    g_ptr_array_unref(srun->user_args);
    g_free(srun);
}

static bool has_match(const char *text, const char *pattern)
{
    return text && g_regex_match_simple(pattern, text, G_REGEX_MULTILINE, 0);
}

static bool has_user_option(const SrunLauncher *srun, const char *pattern)
{
    g_autofree char *arguments = lr_argv_format(lr_argv_get_strv(srun->user_args));
    return has_match(arguments, pattern);
}

// With the wrong plugin Open MPI aborts, and each MPICH rank initializes as a singleton.
// Returns null to use the cluster's MpiDefault.
static const char *select_mpi_plugin(const LrLauncherOptions *options, const char *slurm_config)
{
    const char *configured = options->settings->slurm_mpi;
    if (configured || g_getenv("SLURM_MPI_TYPE") || has_match(slurm_config, "^MpiDefault *= cray"))
        return configured;
    LrMpiKind kind;
    g_free(lr_mpi_find(options, &kind, nullptr));
    // Before 22.05 the list goes to standard error, with "srun: " before each name.
    g_autofree char *list = lr_subprocess_capture(LR_STRV("/bin/sh", "-c", "srun --mpi=list 2>&1"),
                                                  LR_SLURM_TIMEOUT_SECONDS, nullptr);
    if (kind == LR_MPI_OPEN_MPI && (!list || has_match(list, "^(srun:)?\\s*pmix$")))
        return "pmix";
    return !list || has_match(list, "^(srun:)?\\s*pmi2$") ? "pmi2" : nullptr;
}

static void configure_standalone_jobs(SrunLauncher *srun, const LrLauncherSettings *settings)
{
    bool is_exclusive = !has_user_option(srun, "(^| )(-s|--oversubscribe)( |$)");
    if (is_exclusive)
        lr_argv_add(srun->common_args, "--exclusive");
    // --exclusive alone gives the job only the partition's default memory.
    if (is_exclusive && !has_user_option(srun, "(^| )--mem(-per-cpu|-per-gpu)?[= ]"))
        lr_argv_add(srun->common_args, "--mem=0");
    if (settings->partition)
        lr_argv_add(srun->common_args, "--partition=%s", settings->partition);
    if (settings->reservation)
        lr_argv_add(srun->common_args, "--reservation=%s", settings->reservation);
    srun->partitions =
        lr_slurm_query_partition_limits(lr_launcher_settings_find_partitions(settings));
    srun->topology = lr_slurm_topology_query(srun->partitions.names);
    srun->nodes = lr_slurm_query_nodes(srun->partitions.names);
}

static bool configure_launcher(SrunLauncher *srun, const LrLauncherOptions *options, GError **error)
{
    const LrLauncherSettings *settings = options->settings;
    lr_argv_extend(srun->user_args, (const char *const *)settings->srun_args);

    // A dry run uses Slurm's responses where it gets them, and works without.
    bool requires_slurm = !options->describe_only;
    g_autofree char *program = g_find_program_in_path("srun");
    if (!program && requires_slurm)
        return lr_fail(error, "cannot find srun on PATH; run where Slurm is installed");
    g_autofree char *slurm_config =
        lr_subprocess_capture(LR_STRV("scontrol", "show", "config"), LR_SLURM_TIMEOUT_SECONDS,
                              requires_slurm ? error : nullptr);
    if (!slurm_config && requires_slurm)
        return false;
    srun->requests_gpus =
        (!slurm_config || has_match(slurm_config, "^GresTypes *= .*\\bgpu\\b")) &&
        !has_user_option(srun, "(^| )(-G|--gpus|--ntasks-per-gpu|--[gt]res\\S*[= ]\\S*(gpu|none))");
    srun->requests_cpus = !has_user_option(srun, "(^| )(-c|--cpus-per|--hint|--threads-per-core)");

    const char *plugin = select_mpi_plugin(options, slurm_config);
    if (plugin)
        lr_argv_add(srun->common_args, "--mpi=%s", plugin);
    lr_argv_extend(srun->common_args,
                   LR_STRV("--export=ALL", "--kill-on-bad-exit=1", "--cpu-bind=none"));
    if (settings->slurm_job_id) {
        srun->allocation = lr_slurm_step_context_new(settings->slurm_job_id);
        lr_argv_add(srun->common_args, "--jobid=%s", settings->slurm_job_id);
        lr_argv_extend(srun->common_args, LR_STRV("--overlap", "--overcommit"));
    } else {
        configure_standalone_jobs(srun, settings);
    }
    return true;
}

static LrLauncher *srun_open(const LrLauncherOptions *options, GError **error)
{
    SrunLauncher *srun = g_new(SrunLauncher, 1);
    *srun = (SrunLauncher){
        .base.type = &lr_launcher_srun,
        .cleanup = lr_remote_cleanup_new(),
        .common_args = lr_argv_new(),
        .user_args = lr_argv_new(),
    };
    if (configure_launcher(srun, options, error))
        return &srun->base;
    srun_close(&srun->base);
    return nullptr;
}

static void request_resources(const SrunLauncher *srun, const LrJob *job, LrProcessSpec *spec)
{
    // --exclusive alone would confine the ranks to one CPU each and no GPU.
    LrSlurmNodeResources minimum =
        lr_slurm_compute_min_resources(srun->nodes, job->hosts, job->gpus_per_node);
    guint gpu_count = job->gpus_per_node ?: minimum.gpu_count;
    // A test that selects GPUs by index needs every index to exist.
    if (lr_environment_selects_gpus(job->environment))
        gpu_count = MAX(gpu_count, minimum.gpu_count);
    if (srun->requests_gpus && gpu_count)
        lr_argv_add(spec->argv, "--gpus-per-node=%u", gpu_count);
    // An even count does not split a core with two threads.
    guint cpus_per_rank = minimum.cpu_count / MAX(1, lr_job_count_max_ranks_per_node(job));
    if (srun->requests_cpus && cpus_per_rank > 1)
        lr_argv_add(spec->argv, "--cpus-per-task=%u", cpus_per_rank & ~1U);
    // The time limit backs up our own timeout and allows backfill. A test whose timeout exceeds the
    // partition's limit may still finish within it.
    double seconds =
        job->timeout_seconds + (job->container ? job->container->start_timeout_seconds : 0);
    if (job->timeout_seconds > 0)
        lr_argv_add(spec->argv, "--time=%u",
                    MIN((guint)(seconds / 60) + 2, srun->partitions.max_minutes));
    spec->uses_slurm = true;
    spec->slurm_job_name = g_strconcat("linerate-", spec->id, nullptr);
    lr_process_spec_setenv(spec, "SLURM_JOB_NAME", spec->slurm_job_name);
}

static void apply_mpi_args(SrunLauncher *srun, const LrJob *job, LrProcessSpec *spec)
{
    g_autoptr(GPtrArray) unused = lr_mpi_args_to_environment(job->mpi_args, spec);
    if (unused->len == 0 || srun->has_warned)
        return;
    g_autofree char *text = lr_argv_format(lr_argv_get_strv(unused));
    lr_log_message("warning: srun ignores the MPI arguments %s; see launcher.srun_args", text);
    srun->has_warned = true;
}

static LrProcessSpec *build_spec(SrunLauncher *srun, const LrJob *job)
{
    LrProcessSpec *spec = lr_process_spec_new(job);
    lr_process_spec_carry_environment(spec, job);
    apply_mpi_args(srun, job, spec);
    lr_argv_add(spec->argv, "srun");
    lr_argv_extend(spec->argv, lr_argv_get_strv(srun->common_args));
    lr_argv_add(spec->argv, "--nodes=%u", lr_job_count_nodes(job));
    lr_argv_add(spec->argv, "--ntasks=%u", job->rank_count);
    lr_argv_add(spec->argv, "--ntasks-per-node=%u", lr_job_count_max_ranks_per_node(job));
    if (job->hosts)
        lr_slurm_topology_append_selection(srun->topology, job->hosts, spec->argv);
    if (srun->allocation)
        lr_slurm_step_prepare(srun->allocation, job, srun->requests_gpus, spec);
    else
        request_resources(srun, job, spec);
    if (job->container && job->container->runtime == LR_RUNTIME_PYXIS)
        lr_pyxis_append_options(spec->argv, job->container);
    lr_argv_extend(spec->argv, lr_argv_get_strv(srun->user_args));
    lr_rank_command_append(spec->argv, job,
                           &(LrRankCommandOptions){.source = LR_RANKS_FROM_SLURM, .spec = spec});
    return spec;
}

static char *srun_describe(LrLauncher *launcher, const LrJob *job)
{
    g_autoptr(LrProcessSpec) spec = build_spec((SrunLauncher *)launcher, job);
    return lr_process_spec_describe(spec);
}

static void srun_start(LrLauncher *launcher, const LrJob *job, GCancellable *cancel,
                       LrJobDoneFunc done, gpointer data)
{
    SrunLauncher *srun = (SrunLauncher *)launcher;
    LrProcessSpec *spec = build_spec(srun, job);
    lr_remote_cleanup_attach(srun->cleanup, spec);
    lr_process_start(spec, job, cancel, done, data);
}

const LrLauncherType lr_launcher_srun = {
    .name = "srun",
    .has_scheduler = true,
    .open = srun_open,
    .describe = srun_describe,
    .start = srun_start,
    .close = srun_close,
};
