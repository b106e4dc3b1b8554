#include "model/history/history.h"

#include "util/format.h"
#include "util/json.h"

static void free_trend(gpointer data)
{
    LrTrend *trend = data;
    g_array_unref(trend->points);
    g_free(trend);
}

static void free_change(gpointer data)
{
    LrChange *change = data;
    g_ptr_array_unref(change->context);
    g_free(change);
}

static void free_context(gpointer context)
{
    json_decref(context);
}

LrHistory *lr_history_new()
{
    LrHistory *history = g_new(LrHistory, 1);
    history->runs = g_array_new(false, false, sizeof(LrHistoryRun));
    history->trends = g_ptr_array_new_with_free_func(free_trend);
    history->charts = g_ptr_array_new();
    history->changes = g_ptr_array_new_with_free_func(free_change);
    history->failing_hosts = g_ptr_array_new();
    history->contexts = g_hash_table_new_full(nullptr, nullptr, nullptr, free_context);
    return history;
}

void lr_history_free(LrHistory *history)
{
    g_array_unref(history->runs);
    g_ptr_array_unref(history->trends);
    g_ptr_array_unref(history->charts);
    g_ptr_array_unref(history->changes);
    g_ptr_array_unref(history->failing_hosts);
    g_hash_table_unref(history->contexts);
    g_free(history);
}

const char *lr_history_shorten_title(const char *title)
{
    const char *separator = strstr(title, ": ");
    if (!separator)
        return title;
    const char *operation = separator + strlen(": ");
    gsize length = separator - title;
    return strcspn(operation, ",") == length && strncmp(title, operation, length) == 0 ? operation
                                                                                       : title;
}

char *lr_trend_format_name(const LrTrend *trend)
{
    const char *title = lr_history_shorten_title(trend->test);
    return trend->host ? g_strdup_printf("%s: %s", trend->host, title) : g_strdup(title);
}

char *lr_history_run_format_time(const LrHistoryRun *run)
{
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc(run->time);
    return time ? g_date_time_format(time, "%F %R") : g_strdup("");
}

static json_t *size_to_json(guint64 size)
{
    return size == LR_NO_SIZE ? json_null() : json_integer((json_int_t)size);
}

json_t *lr_change_to_json(const LrHistory *history, const LrChange *change)
{
    const LrHistoryRun *run = lr_history_get_run(history, change->run);
    g_autofree char *name = lr_trend_format_name(change->trend),
                    *time = lr_history_run_format_time(run);
    return json_pack(
        "{s:s, s:o, s:o, s:s, s:f, s:o, s:s, s:o, s:o, s:o, s:o, s:b, s:b}", "kind",
        change->is_drift ? "drift" : "step", "series", lr_json_from_string(name), "run",
        lr_json_from_string(run->path), "time", time, "ratio", change->after / change->before,
        "context",
        lr_json_from_strv((const char *const *)change->context->pdata, change->context->len),
        "metric", lr_metrics[change->trend->metric].name, "host",
        lr_json_from_string(change->trend->host), "last_run",
        lr_json_from_string(lr_history_get_run(history, change->end_run)->path), "min_size_bytes",
        size_to_json(change->min_size), "max_size_bytes", size_to_json(change->max_size),
        "is_worse", change->is_worse, "is_active", change->is_active);
}
