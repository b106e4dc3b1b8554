#include "launch/rank_command.h"

#include "launch/container.h"
#include "launch/nccl_bootstrap.h"
#include "launch/process/process_tree.h"
#include "launch/setup_error.h"
#include "model/dimension.h"
#include "util/argv.h"

#include <string.h>

// A rank that has become unreachable kills itself this long after the job's timeout.
constexpr int SELF_KILL_DELAY_SECONDS = LR_GRACE_SECONDS + 2;

static void append_carried_variables(GString *script, const LrProcessSpec *spec)
{
    g_autoptr(GPtrArray) carriers = spec ? lr_process_spec_list_carriers(spec) : nullptr;
    if (carriers && carriers->len > 0)
        g_string_append(script,
                        "for _lr in ${!" LR_CARRIER_PREFIX "@}; do "
                        "export \"${_lr#" LR_CARRIER_PREFIX "}=${!_lr}\"; unset $_lr; done; ");
}

static void append_unsets(GString *script, const LrJob *job)
{
    for (const char *const *entry = job->environment; entry && *entry; entry++) {
        g_autofree char *name = g_strndup(*entry, strcspn(*entry, "="));
        g_autofree char *quoted = lr_shell_quote(name);
        if (!(*entry)[strlen(name) + 1])
            g_string_append_printf(script, "unset -v -- %s; ", quoted);
    }
}

// A rank that busy-waits would starve the ranks that share its core.
static void append_yield_setting(GString *script, const LrJob *job)
{
    guint ranks_per_node = lr_job_count_max_ranks_per_node(job);
    if (ranks_per_node > 1)
        g_string_append_printf(script,
                               "[ $(getconf _NPROCESSORS_ONLN) -ge %u ] || export "
                               "OMPI_MCA_mpi_yield_when_idle=1 MPIR_CVAR_ENABLE_HEAVY_YIELD=1; ",
                               ranks_per_node);
}

// Bash for the name of rank 0's host; null if it is not known.
static char *build_first_host(const LrJob *job, const LrRankCommandOptions *options)
{
    if (lr_job_count_nodes(job) == 1)
        return g_strdup("127.0.0.1");
    // Slurm orders the nodes itself. Inside a container there is no scontrol to expand its list.
    if (options->source == LR_RANKS_FROM_SLURM)
        return g_strdup(
            "$(sed -E 's/\\[([0-9]+)[^]]*\\]/\\1/g; s/,.*//' <<<\"$SLURM_STEP_NODELIST\")");
    const char *host = options->first_host ?: job->hosts ? job->hosts[0] : nullptr;
    return host ? lr_shell_quote(host) : nullptr;
}

static void append_bootstrap(GString *script, const LrJob *job, const LrRankCommandOptions *options)
{
    static const char *const variables[][2] = {
        [LR_RANKS_FROM_OPEN_MPI] = {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_LOCAL_RANK"},
        [LR_RANKS_FROM_MPICH] = {"PMI_RANK", "MPI_LOCALRANKID"},
        [LR_RANKS_FROM_SLURM] = {"SLURM_PROCID", "SLURM_LOCALID"},
        [LR_RANKS_FROM_SSH] = {"LINERATE_RANK", "LINERATE_LOCAL_RANK"},
    };
    g_autofree char *first_host = build_first_host(job, options);
    const LrBootstrapOptions bootstrap = {
        .rank_variable = variables[options->source][0],
        .local_rank_variable = variables[options->source][1],
        .first_host = first_host,
        .lacks_mpi = options->source == LR_RANKS_FROM_SSH,
    };
    lr_nccl_bootstrap_append(script, job, &bootstrap);
}

// The part of the script that runs inside the container, if there is one.
static void append_program_script(GString *script, const LrJob *job,
                                  const LrRankCommandOptions *options)
{
    if (job->container && options->spec)
        g_string_append(script, "echo \"" LR_CONTAINER_STARTED_LINE "\" >&2; ");
    // The host's TMPDIR, such as a job's scratch directory, is seldom mounted in the container.
    if (job->container)
        g_string_append(script, "[ -w \"$TMPDIR\" ] || unset TMPDIR; ");
    append_carried_variables(script, options->spec);
    g_string_append(script, job->prelude ?: "");
    g_string_append(script, "ulimit -l unlimited 2>&- || ulimit -l hard; ");
    append_unsets(script, job);
    append_yield_setting(script, job);
    // The arguments are inside the script, where mpirun cannot parse ":" or "--mca" as its own.
    g_autofree char *command = lr_argv_format(job->argv);
    // The probe's bare name means that the installation has none.
    g_string_append_printf(
        script, "set -- %s; " LR_PROGRAM_CHECK("$1", "%s"), command,
        g_str_equal(job->argv[0], LR_TOOL_PROBE) && !job->container ? "; " LR_PROBE_ADVICE : "");
    if (job->bootstrap_port)
        append_bootstrap(script, job, options);
    g_string_append(script, "exec ");
    if (job->timeout_seconds > 0 && job->hosts)
        g_string_append_printf(script, "timeout -s KILL %.0f ",
                               job->timeout_seconds + SELF_KILL_DELAY_SECONDS);
    g_string_append(script, "\"$@\"");
}

static void append_apptainer_command(GPtrArray *argv, const LrJob *job, const char *prelude)
{
    g_autofree char *exec = lr_apptainer_build_exec_script(job->container);
    g_autofree char *script = g_strconcat(prelude ?: "", LR_PROGRAM_CHECK("$0", ""), exec, nullptr);
    g_autofree char *apptainer = lr_apptainer_find(nullptr);
    lr_argv_extend(argv, LR_STRV("bash", "--norc", "-c", script, apptainer));
}

void lr_rank_command_append(GPtrArray *argv, const LrJob *job, const LrRankCommandOptions *options)
{
    bool uses_apptainer = job->container && job->container->runtime == LR_RUNTIME_APPTAINER;
    if (uses_apptainer)
        append_apptainer_command(argv, job, options->prelude);
    g_autoptr(GString) script = g_string_new(uses_apptainer ? nullptr : options->prelude);
    append_program_script(script, job, options);
    lr_argv_extend(argv, LR_STRV("bash", "--norc", "-c", script->str));
}

char *lr_rank_command_build_chdir(const LrJob *job)
{
    g_autofree char *directory = g_canonicalize_filename(job->directory ?: ".", nullptr);
    g_autofree char *quoted = lr_shell_quote(directory);
    return g_strdup_printf("cd %s 2>&- || cd; ", quoted);
}
