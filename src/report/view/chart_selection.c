#include "report/view/chart_selection.h"

#include <math.h>

// A run takes about 2 kB of the page.
constexpr guint MAX_UNSAMPLED_RUNS = 5000;
// Of the sample, and again of the suspect runs outside it.
constexpr guint RUN_BUDGET = 1000;
constexpr guint MIN_GROUP_QUOTA = 16;

// The largest number of runs per group that keeps their total within RUN_BUDGET.
static guint compute_group_quota(const GPtrArray *groups)
{
    guint quota = MIN_GROUP_QUOTA;
    for (; quota < RUN_BUDGET; quota++) {
        guint total = 0;
        LR_FOREACH (LrComparisonGroup, group, groups)
            total += MIN(group->runs->len, quota + 1);
        if (total > RUN_BUDGET)
            break;
    }
    return quota;
}

// Failures first, then by ascending attainment.
static gint compare_by_severity(gconstpointer left, gconstpointer right)
{
    const LrTest *a = (*(LrComparedRun *const *)left)->test;
    const LrTest *b = (*(LrComparedRun *const *)right)->test;
    return (lr_test_result_is_failure(b->result) - lr_test_result_is_failure(a->result))
               ?: LR_COMPARE(fmin(a->attainment, INFINITY), fmin(b->attainment, INFINITY));
}

// The sample ignores results, so that its median is unbiased. Multiples of the golden ratio cover
// the inputs evenly and, unlike a stride, do not alias with a period in their order.
static void select_runs(const LrComparisonGroup *group, guint quota)
{
    g_autoptr(GPtrArray) suspects = g_ptr_array_new();
    LR_FOREACH (LrComparedRun, run, group->runs) {
        guint64 fraction = (guint32)(run_index * 0x9e3779b9U);
        run->is_charted = run->is_in_sample = (fraction * group->runs->len >> 32) < quota;
        if (run->is_suspect && !run->is_in_sample)
            g_ptr_array_add(suspects, run);
    }
    g_ptr_array_sort(suspects, compare_by_severity);
    for (guint i = 0; i < MIN(suspects->len, quota); i++)
        ((LrComparedRun *)suspects->pdata[i])->is_charted = true;
}

void lr_select_charted_runs(const GPtrArray *groups)
{
    guint run_count = 0;
    LR_FOREACH (LrComparisonGroup, group, groups)
        run_count += group->runs->len;
    guint quota = run_count > MAX_UNSAMPLED_RUNS ? compute_group_quota(groups) : G_MAXUINT;
    // The fastest setting of a sweep may be any of its runs.
    LR_FOREACH (LrComparisonGroup, group, groups)
        select_runs(group, group->is_sweep ? G_MAXUINT : quota);
}
