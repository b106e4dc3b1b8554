#include "util/log.h"

#include "util/format.h"

#include <stdio.h>

static FILE *get_log_stream()
{
    return g_strcmp0(g_getenv("LINERATE_LOG_STREAM"), "stdout") == 0 ? stdout : stderr;
}

static void print_line(const char *line)
{
    fprintf(get_log_stream(), "%s\n", line);
    fflush(get_log_stream());
}

bool lr_log_is_json()
{
    return g_strcmp0(g_getenv("LINERATE_LOG_FORMAT"), "json") == 0;
}

void lr_log_json(json_t *fields)
{
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *time = g_date_time_format_iso8601(now);
    g_autoptr(json_t) entry = json_pack("{s:s}", "time", time);
    json_object_update_new(entry, fields);
    g_autofree char *line = json_dumps(entry, JSON_COMPACT | JSON_REAL_PRECISION(9));
    print_line(line);
}

void lr_log_message(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *printable = lr_sanitize_text(text);
    if (lr_log_is_json())
        lr_log_json(json_pack("{s:s}", "message", printable));
    else
        print_line(printable);
}
