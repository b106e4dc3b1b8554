// Starts ranks over plain ssh, for programs that need no MPI.
#include "launch/host_file.h"
#include "launch/launcher.h"
#include "launch/mpi/arguments.h"
#include "launch/process/process.h"
#include "launch/process/remote_cleanup.h"
#include "launch/rank_command.h"
#include "launch/ssh_options.h"
#include "launch/ssh_ranks.h"

typedef struct {
    LrLauncher base;
    LrRemoteCleanup *cleanup;
} SshLauncher;

static LrLauncher *ssh_open([[maybe_unused]] const LrLauncherOptions *options,
                            [[maybe_unused]] GError **error)
{
    SshLauncher *ssh = g_new(SshLauncher, 1);
    *ssh = (SshLauncher){.base.type = &lr_launcher_ssh, .cleanup = lr_remote_cleanup_new()};
    return &ssh->base;
}

static void ssh_close(LrLauncher *launcher)
{
    SshLauncher *ssh = (SshLauncher *)launcher;
    lr_remote_cleanup_run_deferred(ssh->cleanup);
    lr_remote_cleanup_free(ssh->cleanup);
    g_free(ssh);
}

// Returns "node1:8 node2:8". With `omits_local_name`, the local host has an empty name.
static char *format_slots(const LrJob *job, bool omits_local_name)
{
    GString *slots = g_string_new(nullptr);
    guint node_count = lr_job_count_nodes(job);
    for (guint i = 0; i < node_count; i++) {
        const char *host = job->hosts ? job->hosts[i] : "localhost";
        g_string_append_printf(slots, "%s%s:%u", i ? " " : "",
                               omits_local_name && lr_host_is_local(host) ? "" : host,
                               lr_job_count_ranks_on_node(job, node_count, i));
    }
    return g_string_free(slots, false);
}

// Its argv is the command of one rank.
static LrProcessSpec *build_rank_spec(const LrJob *job)
{
    LrProcessSpec *spec = lr_process_spec_new(job);
    lr_process_spec_carry_environment(spec, job);
    g_ptr_array_unref(lr_mpi_args_to_environment(job->mpi_args, spec));
    g_autofree char *prelude = lr_rank_command_build_chdir(job);
    const LrRankCommandOptions options = {
        .source = LR_RANKS_FROM_SSH, .prelude = prelude, .spec = spec};
    lr_rank_command_append(spec->argv, job, &options);
    return spec;
}

static char *ssh_describe([[maybe_unused]] LrLauncher *launcher, const LrJob *job)
{
    g_autoptr(LrProcessSpec) spec = build_rank_spec(job);
    g_autofree char *command = lr_process_spec_describe(spec);
    g_autofree char *slots = format_slots(job, false);
    return g_strdup_printf("%s # each rank, over ssh: %s", command, slots);
}

static void ssh_start(LrLauncher *launcher, const LrJob *job, GCancellable *cancel,
                      LrJobDoneFunc done, gpointer data)
{
    LrProcessSpec *spec = build_rank_spec(job);
    g_autoptr(GPtrArray) rank_command = g_steal_pointer(&spec->argv);
    g_autofree char *slots = format_slots(job, true);
    spec->argv = lr_argv_new();
    lr_ssh_ranks_append_command(spec->argv, "ssh " LR_SSH_OPTIONS, slots, spec->id);
    lr_argv_extend(spec->argv, lr_argv_get_strv(rank_command));
    if (job->hosts)
        lr_ssh_add_remote_prefixes(spec, job, nullptr, nullptr);
    lr_remote_cleanup_attach(((SshLauncher *)launcher)->cleanup, spec);
    lr_process_start(spec, job, cancel, done, data);
}

const LrLauncherType lr_launcher_ssh = {
    .name = "ssh",
    .lacks_mpi = true,
    .open = ssh_open,
    .describe = ssh_describe,
    .start = ssh_start,
    .close = ssh_close,
};
