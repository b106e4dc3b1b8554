#include "launch/launcher.h"
#include "launch/mpi/arguments.h"
#include "util/subprocess.h"

#include <sys/resource.h>

static void assert_merged(const char *given, const char *expected)
{
    g_auto(GStrv) arguments = g_strsplit(given, " ", -1);
    g_autoptr(GPtrArray) merged = lr_mpi_args_merge((const char *const *)arguments);
    g_autofree char *text = lr_argv_format(lr_argv_get_strv(merged));
    g_assert_cmpstr(text, ==, expected);
}

static void test_mpi_args_later_option_overrides()
{
    assert_merged("--mca btl a --mca pml b -mca btl c", "--mca pml b -mca btl c");
    assert_merged("--bind-to none -v --bind-to=core -v", "-v --bind-to=core -v");
    assert_merged("--mca a 1 --mca b 1", "--mca a 1 --mca b 1");
    assert_merged("--map-by node --mca btl", "--map-by node --mca btl");
}

static void test_job_gives_every_node_a_rank()
{
    for (guint nodes = 1; nodes <= 6; nodes++)
        for (guint ranks = nodes; ranks <= 30; ranks++)
            for (guint per_node = 0; per_node <= 9; per_node++) {
                const LrJob job = {.rank_count = ranks, .ranks_per_node = per_node};
                guint total = 0;
                for (guint i = 0; i < nodes; i++) {
                    g_assert_cmpuint(lr_job_count_ranks_on_node(&job, nodes, i), >, 0);
                    total += lr_job_count_ranks_on_node(&job, nodes, i);
                }
                g_assert_cmpuint(total, ==, ranks);
            }
}

static void count_cancelled(const LrJobOutcome *outcome, gpointer count)
{
    g_assert_cmpstr(outcome->reason, ==, nullptr);
    g_assert_cmpint(outcome->termination, ==, LR_JOB_CANCELLED);
    ++*(guint *)count;
}

static void test_launcher_runs_400_jobs_within_1024_descriptors()
{
    enum {
        JOBS = 400
    };
    struct rlimit limit;
    g_assert_cmpint(getrlimit(RLIMIT_NOFILE, &limit), ==, 0);
    limit.rlim_cur = 1024;
    g_assert_cmpint(setrlimit(RLIMIT_NOFILE, &limit), ==, 0);

    g_autoptr(GCancellable) cancel = g_cancellable_new();
    const LrJob job = {.name = "sleep", .argv = LR_STRV("sleep", "300"), .log_path = "/dev/null"};
    guint cancelled = 0;
    for (guint i = 0; i < JOBS; i++)
        lr_launcher_local.start(nullptr, &job, cancel, count_cancelled, &cancelled);
    g_cancellable_cancel(cancel);
    g_assert_cmpuint(cancelled, ==, 0);
    while (cancelled < JOBS)
        g_main_context_iteration(nullptr, true);
}

static void assert_log_lost(const LrJobOutcome *outcome, gpointer ended)
{
    g_assert_cmpint(outcome->termination, ==, LR_JOB_NOT_STARTED);
    g_assert_true(outcome->log_lost);
    *(bool *)ended = true;
}

static void test_job_on_full_disk_is_not_started()
{
    const LrJob job = {.name = "echo", .argv = LR_STRV("echo", "x"), .log_path = "/dev/full"};
    bool ended = false;
    lr_launcher_local.start(nullptr, &job, nullptr, assert_log_lost, &ended);
    while (!ended)
        g_main_context_iteration(nullptr, true);
}

static void test_subprocess_capture_times_out()
{
    g_autoptr(GError) error = nullptr;
    g_assert_null(lr_subprocess_capture(LR_STRV("sleep", "300"), 1, &error));
    g_assert_cmpstr(error->message, ==, "sleep timed out (timeout=1 s)");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, nullptr);
    g_test_add_func("/launcher/later-options-win", test_mpi_args_later_option_overrides);
    g_test_add_func("/launcher/every-node-gets-ranks", test_job_gives_every_node_a_rank);
    g_test_add_func("/launcher/hundreds-of-jobs",
                    test_launcher_runs_400_jobs_within_1024_descriptors);
    g_test_add_func("/launcher/full-disk", test_job_on_full_disk_is_not_started);
    g_test_add_func("/launcher/silent-command", test_subprocess_capture_times_out);
    return g_test_run();
}
