#include "launch/slurm_step.h"

#include "slurm/sinfo.h"
#include "util/format.h"
#include "util/log.h"

// Variables that salloc, sbatch or an outer srun export to their steps. They describe the whole
// allocation, and would fail or starve a step with other nodes or ranks.
#define INHERITED_VARIABLE_PATTERN                                                                 \
    "^(SLURM|SRUN)_(GPUS(_PER_\\w+)?|GRES|(GPU|TRES|CPU)_BIND\\w*|(NTASKS|CPUS|TRES)_PER_\\w+|"    \
    "DISTRIBUTION|LABELIO|EXPORT_ENV)$"

LrSlurmStepContext *lr_slurm_step_context_new(const char *job_id)
{
    LrSlurmStepContext *context = g_new0(LrSlurmStepContext, 1);
    context->job_id = g_strdup(job_id);
    context->nodes = lr_slurm_query_job_nodes(job_id);
    return context;
}

void lr_slurm_step_context_free(LrSlurmStepContext *context)
{
    g_free(context->job_id);
    g_hash_table_unref(context->nodes);
    g_free(context);
}

static void warn_if_oversubscribed(LrSlurmStepContext *context, const LrJob *job, guint cpu_count)
{
    guint rank_count = lr_job_count_max_ranks_per_node(job);
    if (context->has_warned || cpu_count == 0 || cpu_count >= rank_count)
        return;
    lr_log_message("warning: Slurm job %s has %u CPU%s on a node that runs %u ranks, which will be "
                   "slow; allocate with --exclusive",
                   context->job_id, cpu_count, lr_get_plural_suffix(cpu_count), rank_count);
    context->has_warned = true;
}

void lr_slurm_step_prepare(LrSlurmStepContext *context, const LrJob *job, bool requests_gpus,
                           LrProcessSpec *spec)
{
    g_autoptr(GPtrArray) prefix = lr_argv_new();
    lr_argv_add(prefix, "env");
    g_auto(GStrv) names = g_listenv();
    for (char **name = names; *name; name++) {
        if (**name != 'S' || !g_regex_match_simple(INHERITED_VARIABLE_PATTERN, *name, 0, 0))
            continue;
        lr_argv_extend(prefix, LR_STRV("-u", *name));
        if (!g_environ_getenv((GStrv)job->environment, *name))
            lr_process_spec_setenv(spec, *name, nullptr);
    }

    // A step that requests no GPU gets none, even in a job that has whole nodes.
    LrSlurmNodeResources minimum = lr_slurm_compute_min_resources(context->nodes, job->hosts, 0);
    g_autofree char *gpu_count = g_strdup_printf("%u", minimum.gpu_count);
    if (requests_gpus && minimum.gpu_count)
        lr_process_spec_setenv_default(spec, "SLURM_GPUS_PER_NODE", gpu_count);
    warn_if_oversubscribed(context, job, minimum.cpu_count);

    lr_argv_extend(prefix, LR_STRV("srun", "--jobid", context->job_id, "--overlap", "--mpi=none",
                                   "--gres=none", "--nodes=1", "--ntasks=1", "--msg-timeout=2",
                                   "--nodelist"));
    spec->uses_slurm = true;
    for (const char *const *host = job->hosts; host && *host; host++)
        lr_process_spec_add_remote_prefix(spec, lr_argv_get_strv(prefix), *host,
                                          LR_STRV("/bin/sh", "-c"));
}
