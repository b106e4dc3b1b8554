// Runs one process on the local host.
#include "launch/launcher.h"
#include "launch/process/process.h"
#include "launch/rank_command.h"

static LrLauncher *local_open([[maybe_unused]] const LrLauncherOptions *options,
                              [[maybe_unused]] GError **error)
{
    LrLauncher *launcher = g_new(LrLauncher, 1);
    launcher->type = &lr_launcher_local;
    return launcher;
}

static LrProcessSpec *build_spec(const LrJob *job)
{
    LrProcessSpec *spec = lr_process_spec_new(job);
    if (job->container)
        lr_rank_command_append(spec->argv, job, &(LrRankCommandOptions){.spec = spec});
    else
        lr_argv_extend(spec->argv, job->argv);
    return spec;
}

static char *local_describe([[maybe_unused]] LrLauncher *launcher, const LrJob *job)
{
    if (!job->container)
        return lr_argv_format(job->argv);
    g_autoptr(LrProcessSpec) spec = build_spec(job);
    return lr_process_spec_describe(spec);
}

static void local_start([[maybe_unused]] LrLauncher *launcher, const LrJob *job,
                        GCancellable *cancel, LrJobDoneFunc done, gpointer data)
{
    LrProcessSpec *spec = build_spec(job);
    if (job->rank_count > 1 || job->node_count > 1)
        spec->error_message = g_strdup("the local launcher runs only one rank; use mpirun or srun");
    lr_process_start(spec, job, cancel, done, data);
}

static void local_close(LrLauncher *launcher)
{
    g_free(launcher);
}

const LrLauncherType lr_launcher_local = {
    .name = "local",
    .open = local_open,
    .describe = local_describe,
    .start = local_start,
    .close = local_close,
};
