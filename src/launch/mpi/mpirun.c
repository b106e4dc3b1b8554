// The mpirun launcher, for Open MPI and MPICH: on the local host, over ssh or in a Slurm
// allocation.
#include "launch/mpi/arguments.h"
#include "launch/mpi/detect.h"
#include "launch/mpi/mpirun_private.h"
#include "launch/process/process.h"
#include "launch/process/remote_cleanup.h"
#include "launch/slurm_step.h"
#include "slurm/allocation.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    LrLauncher base;
    LrRemoteCleanup *cleanup;
    char *program;
    LrMpiKind kind;
    bool default_args;
    GStrv file_parameters;          // see LrMpirunRequest
    LrSlurmStepContext *allocation; // or null
    GStrv allocated_hosts; // null when linerate allocated them, so that they cover each job
} MpirunLauncher;

static void mpirun_close(LrLauncher *launcher)
{
    MpirunLauncher *mpirun = (MpirunLauncher *)launcher;
    lr_remote_cleanup_run_deferred(mpirun->cleanup);
    lr_remote_cleanup_free(mpirun->cleanup);
    g_free(mpirun->program);
    g_strfreev(mpirun->file_parameters);
    g_clear_pointer(&mpirun->allocation, lr_slurm_step_context_free);
    g_strfreev(mpirun->allocated_hosts);
    g_free(mpirun);
}

static void find_allocation(MpirunLauncher *mpirun, const char *job_id)
{
    if (!job_id)
        return;
    bool is_inherited = g_strcmp0(job_id, lr_slurm_get_current_job_id()) == 0;
    if (!is_inherited || (mpirun->allocated_hosts = lr_hosts_read_allocation(nullptr)))
        mpirun->allocation = lr_slurm_step_context_new(job_id);
}

static LrLauncher *mpirun_open(const LrLauncherOptions *options, GError **error)
{
    LrMpiKind kind;
    char *program = lr_mpi_find(options, &kind, options->describe_only ? nullptr : error);
    if (!program && !options->describe_only)
        return nullptr;
    if (!program)
        program = options->mpi_path && *options->mpi_path
                      ? g_build_filename(options->mpi_path, "bin", "mpirun", nullptr)
                      : g_strdup("mpirun");
    MpirunLauncher *mpirun = g_new(MpirunLauncher, 1);
    *mpirun = (MpirunLauncher){
        .base.type = &lr_launcher_mpirun,
        .cleanup = lr_remote_cleanup_new(),
        .program = program,
        .kind = kind,
        .default_args = options->default_args,
        .file_parameters = lr_openmpi_read_parameter_files(program),
    };
    find_allocation(mpirun, options->settings->slurm_job_id);
    return &mpirun->base;
}

static bool is_in_allocation(const MpirunLauncher *mpirun, const LrJob *job)
{
    if (!mpirun->allocation || !job->hosts)
        return false;
    for (const char *const *host = job->hosts; mpirun->allocated_hosts && *host; host++)
        if (!g_strv_contains((const char *const *)mpirun->allocated_hosts, *host))
            return false;
    return true;
}

// Returns "node1:8,node2:8".
static char *format_host_slots(const LrJob *job)
{
    GString *slots = g_string_new(nullptr);
    guint node_count = lr_job_count_nodes(job);
    for (guint i = 0; i < MIN(node_count, job->rank_count); i++)
        g_string_append_printf(slots, "%s%s:%u", i ? "," : "",
                               job->hosts ? job->hosts[i] : "localhost",
                               lr_job_count_ranks_on_node(job, node_count, i));
    return g_string_free(slots, false);
}

// mpirun would otherwise use the hosts and slots of the whole allocation.
static void hide_allocation(LrProcessSpec *spec)
{
    for (const char *const *name =
             LR_STRV("SLURM_JOB_ID", "SLURM_JOBID", "SLURM_NODELIST", "SLURM_JOB_NODELIST",
                     "SLURM_NNODES", "SLURM_JOB_NUM_NODES", "SLURM_TASKS_PER_NODE", "SLURM_NTASKS",
                     "SLURM_NPROCS", "SLURM_NTASKS_PER_NODE", "SLURM_CPUS_PER_TASK");
         *name; name++)
        lr_process_spec_setenv(spec, *name, nullptr);
}

// Describes to mpirun an allocation that consists of the job's hosts only.
static void expose_job_hosts(const MpirunLauncher *mpirun, const LrJob *job, LrProcessSpec *spec)
{
    guint node_count = lr_job_count_nodes(job);
    g_autoptr(GString) tasks = g_string_new(nullptr);
    for (guint i = 0; i < node_count; i++)
        g_string_append_printf(tasks, "%s%u", i ? "," : "",
                               lr_job_count_ranks_on_node(job, node_count, i));
    g_autofree char *hosts = g_strjoinv(",", (GStrv)job->hosts);
    lr_process_spec_setenv_default(spec, "SLURM_JOBID", mpirun->allocation->job_id);
    lr_process_spec_setenv_default(spec, "SLURM_JOB_ID", mpirun->allocation->job_id);
    lr_process_spec_setenv_default(spec, "SLURM_NODELIST", hosts);
    lr_process_spec_setenv_default(spec, "SLURM_TASKS_PER_NODE", tasks->str);
    lr_process_spec_setenv_default(spec, "SLURM_OVERLAP", "1");
    lr_slurm_step_prepare(mpirun->allocation, job, true, spec);
}

static LrProcessSpec *build_spec(const MpirunLauncher *mpirun, const LrJob *unsorted_job)
{
    LrJob job = *unsorted_job;
    LrMpirunRequest request = {
        .job = &job,
        .is_in_allocation = is_in_allocation(mpirun, &job),
        .default_args = mpirun->default_args,
        .file_parameters = mpirun->file_parameters,
    };
    // Slurm numbers a step's nodes in its own order, and MPI's daemons assume that it is theirs.
    g_auto(GStrv) sorted_hosts = nullptr;
    if (request.is_in_allocation) {
        sorted_hosts = g_strdupv((GStrv)job.hosts);
        qsort(sorted_hosts, lr_job_count_nodes(&job), sizeof *sorted_hosts, lr_compare_natural);
        job.hosts = (const char *const *)sorted_hosts;
    }
    LrProcessSpec *spec = lr_process_spec_new(&job);
    bool has_host_option = lr_mpi_args_has_host_option(job.mpi_args);
    if (has_host_option && job.hosts)
        spec->error_message = g_strdup("the MPI arguments name hosts, but the test already has "
                                       "hosts; specify them with --hosts only");
    g_autofree char *host_slots = nullptr;
    if (job.hosts || (!has_host_option && job.node_count <= 1)) {
        host_slots = format_host_slots(&job);
        request.host_slots = host_slots;
        hide_allocation(spec);
    }
    if (request.is_in_allocation)
        expose_job_hosts(mpirun, &job, spec);
    lr_argv_add(spec->argv, "%s", mpirun->program);
    if (mpirun->kind == LR_MPI_MPICH)
        lr_mpich_build_command(&request, spec);
    else
        lr_openmpi_build_command(&request, spec);
    return spec;
}

static char *mpirun_describe(LrLauncher *launcher, const LrJob *job)
{
    g_autoptr(LrProcessSpec) spec = build_spec((MpirunLauncher *)launcher, job);
    return lr_process_spec_describe(spec);
}

static void mpirun_start(LrLauncher *launcher, const LrJob *job, GCancellable *cancel,
                         LrJobDoneFunc done, gpointer data)
{
    const MpirunLauncher *mpirun = (MpirunLauncher *)launcher;
    LrProcessSpec *spec = build_spec(mpirun, job);
    if (mpirun->kind == LR_MPI_OPEN_MPI)
        lr_openmpi_create_session_directory(job, mpirun->file_parameters, spec);
    lr_remote_cleanup_attach(mpirun->cleanup, spec);
    lr_process_start(spec, job, cancel, done, data);
}

const LrLauncherType lr_launcher_mpirun = {
    .name = "mpirun",
    .open = mpirun_open,
    .describe = mpirun_describe,
    .start = mpirun_start,
    .close = mpirun_close,
};
