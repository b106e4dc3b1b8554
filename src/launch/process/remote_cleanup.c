#include "launch/process/remote_cleanup.h"

#include "launch/process/process.h"
#include "launch/process/process_tree.h"
#include "util/installation.h"
#include "util/main_loop.h"

constexpr int MAX_CONCURRENT_COMMANDS = 64;

struct LrRemoteCleanup {
    GHashTable *deferred_prefixes; // by their shell text
};

// The commands of one cleanup.
typedef struct {
    GQueue pending; // Command
    guint running_count;
    GPtrArray *job_prefixes; // a prefix whose command times out is removed from these; or null
    GDestroyNotify done;
    gpointer data;
} Batch;

typedef struct {
    Batch *batch;
    GPtrArray *prefix; // null for a local command
    LrProcessSpec *spec;
} Command;

static const LrJob cleanup_job = {
    .name = "a cleanup", .timeout_seconds = LR_GRACE_SECONDS + 5, .log_path = "/dev/null"};

static void add_command(Batch *batch, GPtrArray *prefix, const char *const *arguments)
{
    LrProcessSpec *spec = lr_process_spec_new(&cleanup_job);
    lr_argv_extend(spec->argv, prefix ? lr_argv_get_strv(prefix) : nullptr);
    lr_argv_extend(spec->argv, arguments);
    // srun exports the id to the remote host, where a cleanup of all jobs must not match itself.
    g_autofree char *id = spec->id;
    spec->id = g_strconcat(id, "-cleanup", nullptr);
    lr_process_spec_setenv(spec, LR_JOB_VARIABLE, spec->id);
    g_queue_push_tail(&batch->pending, g_memdup2(&(Command){batch, prefix, spec}, sizeof(Command)));
}

static void start_pending_commands(Batch *batch);

static void on_command_done(const LrJobOutcome *outcome, gpointer data)
{
    g_autofree Command *command = data;
    Batch *batch = command->batch;
    if (outcome->termination == LR_JOB_TIMED_OUT && batch->job_prefixes)
        g_ptr_array_remove(batch->job_prefixes, command->prefix);
    batch->running_count--;
    start_pending_commands(batch);
}

// Frees `batch` when it is complete.
static void start_pending_commands(Batch *batch)
{
    while (batch->running_count < MAX_CONCURRENT_COMMANDS && batch->pending.length > 0) {
        Command *command = g_queue_pop_head(&batch->pending);
        batch->running_count++;
        lr_process_start(command->spec, &cleanup_job, nullptr, on_command_done, command);
    }
    if (batch->running_count == 0) {
        batch->done(batch->data);
        g_free(batch);
    }
}

static void start_cleanup(LrProcessSpec *spec, GDestroyNotify done, gpointer data)
{
    Batch *batch = g_new(Batch, 1);
    *batch = (Batch){.job_prefixes = spec->remote_prefixes, .done = done, .data = data};
    g_autofree char *command = lr_process_tree_build_cleanup_command(spec->id);
    LR_FOREACH (GPtrArray, prefix, spec->remote_prefixes)
        add_command(batch, prefix, LR_STRV(command));
    if (spec->slurm_job_name)
        add_command(batch, nullptr,
                    LR_STRV("scancel", "--user", lr_installation_get_slurm_user(), "--name",
                            spec->slurm_job_name));
    start_pending_commands(batch);
}

static void defer_cleanup(const LrProcessSpec *spec, gpointer context)
{
    LrRemoteCleanup *cleanup = context;
    LR_FOREACH (GPtrArray, prefix, spec->remote_prefixes)
        g_hash_table_insert(cleanup->deferred_prefixes, lr_argv_format(lr_argv_get_strv(prefix)),
                            g_ptr_array_ref(prefix));
}

LrRemoteCleanup *lr_remote_cleanup_new()
{
    LrRemoteCleanup *cleanup = g_new(LrRemoteCleanup, 1);
    cleanup->deferred_prefixes =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
    return cleanup;
}

void lr_remote_cleanup_free(LrRemoteCleanup *cleanup)
{
    g_hash_table_unref(cleanup->deferred_prefixes);
    g_free(cleanup);
}

void lr_remote_cleanup_attach(LrRemoteCleanup *cleanup, LrProcessSpec *spec)
{
    if (spec->remote_prefixes->len > 0 || spec->slurm_job_name)
        spec->cleanup = (LrCleanupHooks){start_cleanup, defer_cleanup, cleanup};
}

static void set_flag(gpointer flag)
{
    *(bool *)flag = true;
}

void lr_remote_cleanup_run_deferred(LrRemoteCleanup *cleanup)
{
    bool is_done = false;
    Batch *batch = g_new(Batch, 1);
    *batch = (Batch){.done = set_flag, .data = &is_done};
    g_autofree char *command = lr_process_tree_build_cleanup_command(nullptr);
    g_autoptr(GList) prefixes = g_hash_table_get_values(cleanup->deferred_prefixes);
    for (GList *prefix = prefixes; prefix; prefix = prefix->next)
        add_command(batch, prefix->data, LR_STRV(command));
    start_pending_commands(batch);
    lr_wait_for_flag(&is_done);
    g_hash_table_remove_all(cleanup->deferred_prefixes);
}
