#include "launch/ssh_options.h"

#include <string.h>

void lr_ssh_add_remote_prefixes(LrProcessSpec *spec, const LrJob *job, const char *agent,
                                const char *options)
{
    // Open MPI takes a list of alternatives, such as "ssh : rsh".
    g_autofree char *first_agent = agent ? g_strndup(agent, strcspn(agent, ":")) : g_strdup("ssh");
    g_autofree char *command =
        g_strjoin(" ", first_agent, options ?: "",
                  agent ? "" : LR_SSH_BATCH_OPTIONS " -o ConnectTimeout=3", nullptr);
    g_auto(GStrv) argv = nullptr;
    spec->uses_ssh = true;
    if (!g_shell_parse_argv(command, nullptr, &argv, nullptr))
        return;
    for (const char *const *host = job->hosts; *host; host++)
        if (!g_strv_contains(LR_STRV("localhost", g_get_host_name()), *host))
            lr_process_spec_add_remote_prefix(spec, (const char *const *)argv, *host, nullptr);
}
