#include "launch/ssh_ranks.h"

#include "launch/process/process_tree.h"
#include "util/argv.h"

static const char script[] = {
#embed "ssh_ranks.sh"
    , 0};

void lr_ssh_ranks_append_command(GPtrArray *argv, const char *ssh_command, const char *slots,
                                 const char *job_id)
{
    g_autofree char *cleanup = lr_process_tree_build_cleanup_command(job_id);
    lr_argv_extend(argv, LR_STRV("bash", "--norc", "-c", script, "linerate", ssh_command, job_id,
                                 cleanup, slots));
}
