// The trends and change points of a history, as the outputs show them. Strings are interned.
#pragma once

#include "model/metric.h"
#include "util/base.h"

typedef struct {
    const char *path;     // as the user gave it
    const char *location; // the absolute path of its report or log
    gint64 time;          // seconds since 1970
    const char *failure;  // of a run that crashed, is incomplete or lost nodes; or null
} LrHistoryRun;

typedef struct {
    guint run; // index in LrHistory.runs
    guint context_id;
    double value;
} LrHistoryPoint;

typedef struct {
    const char *test;
    // null for the median over all hosts. A host's values are fractions of that median.
    const char *host;
    const char *placement; // or null
    LrMetric metric;
    guint64 size;
    bool is_fleet;       // from `validate`
    GArray *points;      // LrHistoryPoint, in time order
    guint failure_count; // of its host
    guint last_failed_run;
    guint accepted_run_count; // the level of the last of these runs is accepted; 0 for none
} LrTrend;

typedef struct {
    const LrTrend *trend; // the one that represents it
    bool is_drift, is_worse;
    bool is_active;     // the latest results are still worse than before, and not accepted
    guint run, end_run; // the first run after it, and the last of a drift
    double before, after;
    guint64 min_size, max_size; // of the trends that changed with it
    guint test_count;
    GPtrArray *context; // what else changed at that run
} LrChange;

typedef struct {
    GArray *runs;             // LrHistoryRun, in time order
    GPtrArray *trends;        // LrTrend
    GPtrArray *charts;        // LrTrend, borrowed: one for each test, and those of the changes
    GPtrArray *changes;       // LrChange, in time order
    GPtrArray *failing_hosts; // LrTrend, borrowed: hosts that failed repeatedly, worst first
    GHashTable *contexts;     // id -> json_t
} LrHistory;

LrHistory *lr_history_new();
void lr_history_free(LrHistory *history);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LrHistory, lr_history_free)

static inline const LrHistoryRun *lr_history_get_run(const LrHistory *history, guint index)
{
    return &g_array_index(history->runs, LrHistoryRun, index);
}

// "node7: all_reduce (16 ranks)"
char *lr_trend_format_name(const LrTrend *trend);
// "2027-01-08 12:00", in UTC.
char *lr_history_run_format_time(const LrHistoryRun *run);
// The members of `changes[]` in summary.json.
json_t *lr_change_to_json(const LrHistory *history, const LrChange *change);
// The suffix of a test's stored title that is shown: "reduce: reduce, ranks=8" loses its first
// name.
const char *lr_history_shorten_title(const char *title);
