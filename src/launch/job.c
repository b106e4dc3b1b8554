#include "launch/job.h"

guint lr_job_count_nodes(const LrJob *job)
{
    return MAX(1, job->hosts ? g_strv_length((GStrv)job->hosts) : job->node_count);
}

guint lr_job_count_ranks_on_node(const LrJob *job, guint node_count, guint index)
{
    g_assert(index < node_count);
    guint64 per_node = job->ranks_per_node;
    bool fills_nodes_in_order =
        job->rank_count > (node_count - 1) * per_node && job->rank_count <= node_count * per_node;
    if (fills_nodes_in_order)
        return (guint)MIN(per_node, job->rank_count - index * per_node);
    guint quotient = job->rank_count / node_count, remainder = job->rank_count % node_count;
    return index < remainder ? quotient + 1 : quotient;
}

guint lr_job_count_max_ranks_per_node(const LrJob *job)
{
    return lr_job_count_ranks_on_node(job, lr_job_count_nodes(job), 0);
}

bool lr_job_outcome_is_success(const LrJobOutcome *outcome)
{
    return outcome->termination == LR_JOB_EXITED && outcome->status == 0;
}
