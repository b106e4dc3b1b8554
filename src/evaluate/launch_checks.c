#include "evaluate/launch_checks.h"

#include "model/findings/input.h"
#include "model/findings/log.h"

// After a singleton MPI_Init, each rank prints its own table and exits with status 0.
static void check_ranks_joined(LrTest *test)
{
    const LrLaunchRecord *launch = &test->launch;
    guint node_count = MAX(launch->node_count, test->hosts ? g_strv_length(test->hosts) : 0);
    guint partial_table_count = 0;
    bool has_single_rank = false;
    LR_FOREACH (LrTable, table, test->tables) {
        has_single_rank |= lr_table_is_single_rank(table);
        if (launch->rank_count && table->hosts->len == 1 && table->total_ranks > 0 &&
            (launch->node_count > 1 || table->total_ranks < launch->rank_count))
            partial_table_count++;
    }
    if (partial_table_count > 1 ||
        (has_single_rank && node_count > 1 && !lr_test_result_is_failure(test->result)))
        lr_test_add_finding(test, LR_FINDING(ranks_not_joined), nullptr);
}

void lr_check_launch(LrTest *test)
{
    bool has_succeeded = test->result == LR_RESULT_PASSED || test->result == LR_RESULT_FLAKY;
    if (test->tables->len)
        check_ranks_joined(test);
    else if (test->log && test->launch.had_table)
        lr_test_add_finding(test, LR_FINDING(table_lost), LR_VALUES(LR_TEXT("path", test->source)));
    else if (test->log && test->benchmark && has_succeeded)
        lr_test_add_finding(test, LR_FINDING(table_not_printed),
                            LR_VALUES(LR_TEXT("benchmark", test->benchmark)));
}
