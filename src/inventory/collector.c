#include "inventory/collector.h"

#include "inventory/snapshot_parser.h"
#include "util/argv.h"
#include "util/main_loop.h"

#include <stdio.h>

// For the launch and for sysfs, beyond the vendor tools' timeout.
constexpr guint LAUNCH_TIMEOUT_SECONDS = 30;

static const char script[] = {
#embed "collect.sh"
    , 0};

typedef struct {
    const LrCollectorOptions *options;
    const LrCollectorTarget *targets;
    guint target_count, started_count, running_count;
    GError *write_error; // the first; it ends the batch
} Batch;

typedef struct {
    const LrCollectorTarget *target;
    Batch *batch;
} Collection;

// The log is the only record of a collection, so it also gets the reason why one did not finish.
static void on_job_done(const LrJobOutcome *outcome, gpointer data)
{
    g_autofree Collection *collection = data;
    Batch *batch = collection->batch;
    batch->running_count--;
    if (outcome->log_lost && !batch->write_error)
        lr_fail(&batch->write_error, "%s", outcome->reason);
    FILE *log = fopen(collection->target->log_path, "ae");
    if (!log)
        return;
    if (outcome->termination == LR_JOB_TIMED_OUT)
        fprintf(log, "\nlinerate: the collector timed out after %.0f s\n", outcome->seconds);
    else if (outcome->reason)
        fprintf(log, "\nlinerate: %s\n", outcome->reason);
    fclose(log);
}

static void start_collection(Batch *batch, const LrCollectorTarget *target)
{
    const LrCollectorOptions *options = batch->options;
    g_autoptr(GPtrArray) environment = lr_argv_new();
    lr_argv_extend(environment, options->environment);
    if (target->sysroot)
        lr_argv_add(environment, "LINERATE_SYSROOT=%s", target->sysroot);
    g_autofree char *tool_timeout = g_strdup_printf("%u", options->tool_timeout_seconds);
    const LrJob job = {
        .name = "inventory",
        .argv = LR_STRV("bash", "-c", script, "linerate-inventory", tool_timeout),
        .environment = lr_argv_get_strv(environment),
        .hosts = target->host ? LR_STRV(target->host) : nullptr,
        .node_count = 1,
        .rank_count = 1,
        .ranks_per_node = 1,
        .gpus_per_node = options->gpus_per_node,
        .mpi_args = options->mpi_args,
        .secrets = options->secrets,
        .timeout_seconds = options->tool_timeout_seconds + LAUNCH_TIMEOUT_SECONDS,
        .queue_timeout_seconds = options->queue_timeout_seconds,
        .log_path = target->log_path,
        .log_limit_bytes = LR_MAX_SNAPSHOT_BYTES,
    };
    Collection *collection = g_new(Collection, 1);
    *collection = (Collection){target, batch};
    batch->running_count++;
    options->launcher->type->start(options->launcher, &job, options->cancel, on_job_done,
                                   collection);
}

static bool start_jobs_and_check_done(gpointer data)
{
    Batch *batch = data;
    const LrCollectorOptions *options = batch->options;
    while (batch->started_count < batch->target_count && batch->running_count < options->max_jobs &&
           !batch->write_error && !g_cancellable_is_cancelled(options->cancel))
        start_collection(batch, &batch->targets[batch->started_count++]);
    return batch->running_count == 0;
}

bool lr_collector_run(const LrCollectorOptions *options, const LrCollectorTarget *targets,
                      guint target_count, GError **error)
{
    Batch batch = {.options = options, .targets = targets, .target_count = target_count};
    lr_wait_until(start_jobs_and_check_done, &batch);
    if (batch.write_error)
        g_propagate_error(error, batch.write_error);
    return !batch.write_error;
}
