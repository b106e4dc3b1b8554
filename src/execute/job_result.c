#include "execute/job_result.h"

#include "execute/case_counts.h"
#include "launch/last_line.h"
#include "model/findings/execution.h"
#include "util/format.h"

#include <stdio.h>

constexpr int TIMEOUT_EXIT_STATUS = 124; // of timeout(1)
constexpr int PYTEST_NO_CASES_STATUS = 5;

// Returns false for an ordinary exit, whatever its status.
static bool apply_abnormal_termination(LrTest *test, const LrPlannedTest *planned,
                                       const LrJobOutcome *outcome)
{
    switch (outcome->termination) {
    case LR_JOB_EXITED:
        if (outcome->status != TIMEOUT_EXIT_STATUS)
            return false;
        test->result = LR_RESULT_TIMEOUT;
        lr_test_add_finding(test, LR_FINDING(timeout_exit_status),
                            LR_VALUES(LR_INTEGER("status", outcome->status)));
        break;
    case LR_JOB_TIMED_OUT:
        test->result = LR_RESULT_TIMEOUT;
        lr_test_add_finding(test, LR_FINDING(test_timed_out),
                            LR_VALUES(LR_INTEGER("timeout_seconds", planned->timeout)));
        break;
    case LR_JOB_SIGNALLED:
        lr_test_add_finding(test, LR_FINDING(process_signaled),
                            LR_VALUES(LR_INTEGER("signal", outcome->status),
                                      LR_TEXT("signal_name", g_strsignal(outcome->status))));
        break;
    case LR_JOB_NOT_STARTED:
        lr_test_add_finding(test, LR_FINDING(launch_failed),
                            LR_VALUES(LR_TEXT("reason", outcome->reason)));
        break;
    case LR_JOB_CANCELLED:
    case LR_JOB_STOPPED:
        lr_test_add_finding(test, LR_FINDING(test_stopped),
                            LR_VALUES(LR_TEXT("reason", outcome->reason)));
        break;
    }
    return true;
}

static void read_gtest_cases(const LrCommandPlan *plan, const char *log_path, LrCaseCounts *cases)
{
    bool has_several_ranks = plan->layout.rank_count > 1;
    g_auto(LrCaseCounts) logged = {};
    lr_case_counts_read_gtest_log(log_path, has_several_ranks, &logged);
    if (plan->report_path && !logged.is_truncated)
        lr_case_counts_read_gtest_report(plan->report_path, cases);
    // The report is rank 0's, so a failure on another rank appears only in the log.
    bool other_rank_failed = has_several_ranks && logged.failed > 0 && cases->failed == 0;
    if (!cases->has_summary || other_rank_failed) {
        lr_case_counts_clear(cases);
        *cases = logged;
        logged = (LrCaseCounts){};
    }
}

static void skip_without_cases(LrTest *test, const LrPlannedTest *planned,
                               const LrCaseCounts *cases)
{
    test->result = LR_RESULT_SKIPPED;
    if (cases->skipped > 0)
        lr_test_add_finding(test, LR_FINDING(all_cases_skipped),
                            LR_VALUES(LR_TEXT("reason", cases->skip_reason)));
    else
        lr_test_add_finding(test, LR_FINDING(no_case_ran),
                            LR_VALUES(LR_TEXT("filter", planned->filter)));
}

// For a process that exited with status 0 and has no failed case.
static void apply_case_counts(LrTest *test, const LrCommandPlan *plan, const LrCaseCounts *cases)
{
    const LrPlannedTest *planned = plan->options.request->test;
    bool is_pytest = planned->kind == LR_KIND_PYTEST;
    if (cases->printed_help && !cases->has_summary)
        lr_test_add_finding(test, LR_FINDING(gtest_flag_rejected), nullptr);
    else if (cases->is_truncated || (is_pytest && !cases->has_summary))
        lr_test_add_finding(test, LR_FINDING(case_summary_missing),
                            LR_VALUES(LR_TEXT("framework", is_pytest ? "pytest" : "gtest")));
    else if (!cases->has_summary && plan->gtest_path && lr_executable_is_gtest(plan->gtest_path))
        lr_test_add_finding(
            test, LR_FINDING(gtest_report_missing),
            LR_VALUES(
                LR_TEXT("path", plan->layout.is_local ? nullptr : plan->options.output_directory)));
    else if (cases->has_summary && cases->passed == 0)
        skip_without_cases(test, planned, cases);
    else if (cases->skipped > 0)
        lr_test_add_finding(test, LR_FINDING(cases_skipped),
                            LR_VALUES(LR_INTEGER("count", cases->skipped),
                                      LR_INTEGER("total", cases->skipped + cases->passed)));
    else if (!cases->has_summary && planned->kind == LR_KIND_GTEST && planned->filter)
        lr_test_add_finding(test, LR_FINDING(no_gtest_cases), nullptr);
}

static void apply_failed_exit(LrTest *test, const LrCommandPlan *plan, const LrJobOutcome *outcome,
                              const char *log_path)
{
    // Of several ranks, the last to print need not be the one that failed.
    g_autofree char *line = plan->layout.rank_count > 1
                                ? nullptr
                                : lr_job_log_read_last_line(log_path, plan->layout.uses_launcher);
    lr_test_add_finding(test, LR_FINDING(process_failed),
                        LR_VALUES(LR_INTEGER("status", outcome->status), LR_TEXT("output", line),
                                  LR_TEXT("reason", line ? nullptr : outcome->reason)));
}

void lr_job_result_apply(LrTest *test, const LrCommandPlan *plan, const LrJobOutcome *outcome,
                         const char *log_path)
{
    const LrPlannedTest *planned = plan->options.request->test;
    if (apply_abnormal_termination(test, planned, outcome))
        return;
    g_auto(LrCaseCounts) cases = {};
    if (planned->kind == LR_KIND_PYTEST)
        lr_case_counts_read_junit(plan->report_path, &cases);
    else if (planned->kind == LR_KIND_GTEST)
        read_gtest_cases(plan, log_path, &cases);

    if (cases.failed > 0)
        lr_test_add_finding(
            test, LR_FINDING(cases_failed),
            LR_VALUES(LR_INTEGER("count", cases.failed), LR_TEXT("case", cases.first_failed)));
    else if (planned->kind == LR_KIND_PYTEST && outcome->status == PYTEST_NO_CASES_STATUS)
        skip_without_cases(test, planned, &cases);
    else if (outcome->status != 0)
        apply_failed_exit(test, plan, outcome, log_path);
    else
        apply_case_counts(test, plan, &cases);
}
