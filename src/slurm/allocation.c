#include "slurm/allocation.h"

#include "slurm/sinfo.h"
#include "util/argv.h"
#include "util/hostlist.h"
#include "util/subprocess.h"

#include <gio/gio.h>
#include <string.h>
#include <unistd.h>

constexpr int SQUEUE_TIMEOUT_SECONDS = 15;
// salloc's command prints this and the job id, among salloc's own messages.
#define JOB_ID_MARKER "LINERATE_SLURM_JOB_ID="

struct LrSlurmAllocation {
    GSubprocess *salloc;
    GDataInputStream *output;
    char *job_id;
};

const char *lr_slurm_get_current_job_id()
{
    const char *job_id = g_getenv("SLURM_JOB_ID");
    return job_id && *job_id ? job_id : nullptr;
}

GStrv lr_hosts_read_allocation(GError **error)
{
    for (const char *const *name = LR_STRV("SLURM_JOB_NODELIST", "SLURM_NODELIST"); *name; name++) {
        const char *hostlist = g_getenv(*name);
        if (!hostlist || !*hostlist)
            continue;
        GStrv hosts = lr_hostlist_expand(hostlist, error);
        if (!hosts)
            g_prefix_error(error, "%s: ", *name);
        return hosts;
    }
    return nullptr;
}

LrSlurmJobStatus lr_slurm_check_allocation(const char *job_id, GError **error)
{
    g_autoptr(GError) squeue_error = nullptr;
    g_autofree char *state = lr_subprocess_capture(
        LR_STRV("squeue", "--noheader", "--states=all", "--format=%T", "--jobs", job_id),
        SQUEUE_TIMEOUT_SECONDS, &squeue_error);
    // Slurm purges a job minutes after its end, and squeue has no exit status for that.
    if (squeue_error && strstr(squeue_error->message, "Invalid job id specified")) {
        lr_fail(error, "Slurm allocation %s has ended", job_id);
        return LR_SLURM_JOB_ENDED;
    }
    if (!state || !*g_strstrip(state))
        return LR_SLURM_JOB_UNKNOWN;
    const char *const *final_states =
        LR_STRV("COMPLETING", "COMPLETED", "CANCELLED", "TIMEOUT", "FAILED", "NODE_FAIL",
                "PREEMPTED", "DEADLINE", "OUT_OF_MEMORY");
    if (!g_strv_contains(final_states, state))
        return LR_SLURM_JOB_ACTIVE;
    lr_fail(error, "Slurm allocation %s has ended (state=%s)", job_id, state);
    return LR_SLURM_JOB_ENDED;
}

// Detaches salloc from the terminal, so that Ctrl-C ends the tests before their allocation.
static void create_session([[maybe_unused]] gpointer data)
{
    setsid();
}

static bool read_job_id(LrSlurmAllocation *allocation, GError **error)
{
    g_autoptr(GString) messages = g_string_new(nullptr);
    for (;;) {
        g_autofree char *line =
            g_data_input_stream_read_line(allocation->output, nullptr, nullptr, nullptr);
        if (!line)
            return lr_fail(error, "Slurm did not allocate the nodes:%.400s", messages->str);
        if (g_str_has_prefix(line, JOB_ID_MARKER)) {
            allocation->job_id = g_strdup(line + strlen(JOB_ID_MARKER));
            return true;
        }
        g_string_append_printf(messages, " %s", line);
    }
}

// The allocation lasts until `cat` reads end-of-file, which also happens if linerate is killed.
static GPtrArray *build_salloc_command(const LrSlurmAllocationRequest *request)
{
    GPtrArray *argv = lr_argv_new();
    lr_argv_extend(argv, LR_STRV("salloc", "--job-name=linerate-validate", "--exclusive", "--mem=0",
                                 "--no-kill", "--no-bell", "--quiet"));
    lr_argv_add(argv, "--immediate=%d", LR_SLURM_TIMEOUT_SECONDS);
    lr_argv_add(argv, "--partition=%s", request->partition);
    lr_argv_add(argv, "--nodes=%u", g_strv_length((GStrv)request->nodes));
    lr_argv_extend(argv, request->selection);
    if (request->reservation)
        lr_argv_add(argv, "--reservation=%s", request->reservation);
    lr_argv_extend(argv, LR_STRV("/bin/sh", "-c", "echo " JOB_ID_MARKER "$SLURM_JOB_ID; exec cat"));
    return argv;
}

LrSlurmAllocation *lr_slurm_allocation_new(const LrSlurmAllocationRequest *request, GError **error)
{
    g_autoptr(GPtrArray) argv = build_salloc_command(request);
    g_autoptr(GSubprocessLauncher) launcher =
        g_subprocess_launcher_new(G_SUBPROCESS_FLAGS_STDIN_PIPE | G_SUBPROCESS_FLAGS_STDOUT_PIPE |
                                  G_SUBPROCESS_FLAGS_STDERR_MERGE);
    g_subprocess_launcher_set_child_setup(launcher, create_session, nullptr, nullptr);
    GSubprocess *salloc = g_subprocess_launcher_spawnv(launcher, lr_argv_get_strv(argv), error);
    if (!salloc)
        return nullptr;
    g_autoptr(LrSlurmAllocation) allocation = g_new0(LrSlurmAllocation, 1);
    allocation->salloc = salloc;
    allocation->output = g_data_input_stream_new(g_subprocess_get_stdout_pipe(salloc));
    return read_job_id(allocation, error) ? g_steal_pointer(&allocation) : nullptr;
}

void lr_slurm_allocation_free(LrSlurmAllocation *allocation)
{
    g_output_stream_close(g_subprocess_get_stdin_pipe(allocation->salloc), nullptr, nullptr);
    g_subprocess_wait(allocation->salloc, nullptr, nullptr);
    g_object_unref(allocation->output);
    g_object_unref(allocation->salloc);
    g_free(allocation->job_id);
    g_free(allocation);
}

const char *lr_slurm_allocation_get_job_id(const LrSlurmAllocation *allocation)
{
    return allocation->job_id;
}
