#include "execute/progress.h"

#include "util/format.h"
#include "util/log.h"

#include <math.h>
#include <stdio.h>
#include <unistd.h>

constexpr int TICK_MILLISECONDS = 200;
constexpr int BAR_WIDTH = 20;
// Without a terminal, a test is announced once it has taken this long.
constexpr int ANNOUNCE_SECONDS = 3;

typedef struct {
    const char *title;
    gint64 start_time;
    bool is_announced;
} RunningTest;

struct LrProgress {
    guint total_count, finished_count, failed_count;
    GArray *running; // RunningTest, oldest first
    bool has_terminal;
    bool is_terse;
    bool is_bar_visible;
    guint timer;
};

static int compute_elapsed_seconds(const RunningTest *running)
{
    return (int)((g_get_monotonic_time() - running->start_time) / G_USEC_PER_SEC);
}

static void erase_bar(LrProgress *progress)
{
    if (progress->is_bar_visible)
        fputs("\033[K", stderr);
    progress->is_bar_visible = false;
}

static void draw_bar(LrProgress *progress)
{
    const RunningTest *oldest = &g_array_index(progress->running, RunningTest, 0);
    g_autoptr(GString) line = g_string_new("[");
    for (guint i = 0; i < BAR_WIDTH; i++)
        g_string_append_c(
            line, i < progress->finished_count * BAR_WIDTH / progress->total_count ? '#' : '.');
    g_string_append_printf(line, "] %u/%u", progress->finished_count, progress->total_count);
    if (progress->failed_count > 0)
        g_string_append_printf(line, ", %u failed", progress->failed_count);
    if (progress->running->len > 1)
        g_string_append_printf(line, ", %u running", progress->running->len);
    g_string_append_printf(line, "  %d s  %s", compute_elapsed_seconds(oldest), oldest->title);

    g_autofree char *text = lr_sanitize_text(line->str);
    // Disables line wrapping, so that erasing removes all of a long line, and returns to column 1.
    fprintf(stderr, "\033[?7l%s\033[K\r\033[?7h", text);
    progress->is_bar_visible = true;
}

static gboolean on_tick(gpointer data)
{
    LrProgress *progress = data;
    if (progress->has_terminal && progress->running->len > 0)
        draw_bar(progress);
    for (guint i = 0; i < progress->running->len && !progress->has_terminal; i++) {
        RunningTest *running = &g_array_index(progress->running, RunningTest, i);
        if (running->is_announced || compute_elapsed_seconds(running) < ANNOUNCE_SECONDS)
            continue;
        running->is_announced = true;
        lr_log_message("running %s", running->title);
    }
    return G_SOURCE_CONTINUE;
}

LrProgress *lr_progress_new(guint total_count, guint finished_count)
{
    LrProgress *progress = g_new(LrProgress, 1);
    *progress = (LrProgress){
        .total_count = total_count,
        .finished_count = finished_count,
        .running = g_array_new(false, false, sizeof(RunningTest)),
        .has_terminal =
            isatty(STDERR_FILENO) && g_strcmp0(g_getenv("TERM"), "dumb") != 0 && !lr_log_is_json(),
        .timer = g_timeout_add(TICK_MILLISECONDS, on_tick, progress),
    };
    return progress;
}

void lr_progress_free(LrProgress *progress)
{
    erase_bar(progress);
    g_source_remove(progress->timer);
    g_array_unref(progress->running);
    g_free(progress);
}

void lr_progress_set_terse(LrProgress *progress)
{
    progress->is_terse = true;
}

void lr_progress_begin(LrProgress *progress, const char *title, const char *details)
{
    RunningTest running = {title, g_get_monotonic_time(), details || progress->is_terse};
    g_array_append_val(progress->running, running);
    if (!details)
        return;
    erase_bar(progress);
    lr_log_message("running %s", title);
    g_auto(GStrv) lines = g_strsplit(details, "\n", -1);
    for (char **line = lines; *line && line[1]; line++)
        lr_log_message("%s", *line);
}

static const char *find_first_reason(const LrTest *test)
{
    LrSeverity severity =
        test->result == LR_RESULT_SKIPPED ? LR_SEVERITY_NOT_EVALUATED : LR_SEVERITY_FAILURE;
    LR_FOREACH (LrFinding, finding, test->findings)
        if (finding->severity == severity)
            return finding->text;
    return nullptr;
}

void lr_progress_end(LrProgress *progress, const char *title, const LrTest *test)
{
    for (guint i = 0; i < progress->running->len; i++)
        if (g_array_index(progress->running, RunningTest, i).title == title)
            g_array_remove_index(progress->running, i);
    erase_bar(progress);
    if (!test) {
        if (!progress->is_terse)
            lr_log_message("stopped %s", title);
        return;
    }
    progress->finished_count++;
    if (lr_test_result_is_failure(test->result))
        progress->failed_count++;
    if (progress->is_terse && test->result == LR_RESULT_PASSED)
        return;

    g_autoptr(GString) line = g_string_new(nullptr);
    g_string_printf(line, "[%*u/%u] %-7s %s", (int)log10(progress->total_count) + 1,
                    progress->finished_count, progress->total_count,
                    lr_test_result_to_string(test->result), title);
    double bandwidth = lr_test_compute_best(test, LR_METRIC_BANDWIDTH);
    if (!isnan(bandwidth))
        g_string_append_printf(line, " (%.1f s, %s GB/s)", test->seconds,
                               lr_format_number(bandwidth).text);
    else if (!isnan(test->seconds))
        g_string_append_printf(line, " (%.1f s)", test->seconds);
    const char *reason = find_first_reason(test);
    if (reason)
        g_string_append_printf(line, ": %s", reason);
    if (test->log && lr_test_result_is_failure(test->result))
        g_string_append_printf(line, " See %s", test->source);
    lr_log_message("%s", line->str);
}
