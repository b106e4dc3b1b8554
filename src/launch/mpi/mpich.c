// The arguments of MPICH's mpirun, Hydra, which forwards its whole environment to the ranks.
#include "launch/mpi/arguments.h"
#include "launch/mpi/mpirun_private.h"
#include "launch/rank_command.h"
#include "launch/ssh_options.h"

static void configure_ssh(const LrJob *job, LrProcessSpec *spec)
{
    const char *agent = lr_mpi_args_find_value(job->mpi_args, "launcher-exec")
                            ?: g_environ_getenv(spec->environment, "HYDRA_LAUNCHER_EXEC");
    spec->hangs_on_ssh_failure = true;
    lr_ssh_add_remote_prefixes(spec, job, agent,
                               g_environ_getenv(spec->environment, "HYDRA_LAUNCHER_EXTRA_ARGS"));
    if (!agent && !lr_mpi_args_find_value(job->mpi_args, "launcher"))
        lr_process_spec_setenv_default(spec, "HYDRA_LAUNCHER_EXTRA_ARGS", LR_SSH_OPTIONS);
}

void lr_mpich_build_command(const LrMpirunRequest *request, LrProcessSpec *spec)
{
    const LrJob *job = request->job;
    // Under Slurm, Hydra's proxies start with the variables of the GRES plugin.
    lr_process_spec_carry_environment(spec, job);
    lr_mpi_args_carry_exports(job->mpi_args, spec);
    g_autoptr(GPtrArray) arguments = lr_argv_new();
    if (request->host_slots) {
        lr_argv_extend(arguments, LR_STRV("-hosts", request->host_slots));
    } else {
        lr_argv_add(arguments, "-ppn");
        lr_argv_add(arguments, "%u", lr_job_count_max_ranks_per_node(job));
    }
    if (request->default_args)
        lr_argv_extend(arguments, LR_STRV("-bind-to", "none"));
    if (request->is_in_allocation)
        lr_argv_extend(arguments, LR_STRV("-launcher", "slurm"));
    else if (job->hosts)
        configure_ssh(job, spec);
    lr_argv_extend(arguments, job->mpi_args);
    g_autoptr(GPtrArray) merged = lr_mpi_args_merge(lr_argv_get_strv(arguments));
    lr_argv_extend(spec->argv, lr_argv_get_strv(merged));
    lr_argv_add(spec->argv, "-np");
    lr_argv_add(spec->argv, "%u", job->rank_count);

    // Hydra fails on a host that lacks the working directory; the other launchers continue.
    g_autofree char *prelude = nullptr;
    if (job->hosts && !lr_mpi_args_find_value(job->mpi_args, "wdir")) {
        prelude = lr_rank_command_build_chdir(job);
        lr_argv_extend(spec->argv, LR_STRV("-wdir", "/"));
    }
    lr_rank_command_append(
        spec->argv, job,
        &(LrRankCommandOptions){.source = LR_RANKS_FROM_MPICH, .prelude = prelude, .spec = spec});
}
