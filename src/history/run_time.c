#include "history/run_time.h"

#include "util/file_reader.h"

#include <time.h>

constexpr gsize MAX_SCANNED_BYTES = 16 << 10;
// A date, with the same separator twice or none, and perhaps a time.
#define PATH_TIME_PATTERN                                                                          \
    "(?<!\\d)(20\\d\\d)([-_./]?)(0[1-9]|1[0-2])\\2(0[1-9]|[12]\\d|3[01])"                          \
    "(?:[-_T ]?([01]\\d|2[0-3])[-_:.h]?([0-5]\\d)(?:[-_:.]?([0-5]\\d))?)?(?!\\d)"

gint64 lr_parse_leading_time(const char *text)
{
    static const char *const formats[] = {
        "%Y-%m-%dT%T%z", "%Y-%m-%d %T %z",    "%Y-%m-%dT%T",    "%Y-%m-%d %T",
        "%Y-%m-%d %R",   "%a %b %d %T %Z %Y", "%a %b %d %T %Y",
    };
    for (guint i = 0; i < G_N_ELEMENTS(formats); i++) {
        struct tm fields = {};
        if (strptime(text, formats[i], &fields) && fields.tm_year >= 100) {
            long offset_seconds = fields.tm_gmtoff;
            return timegm(&fields) - offset_seconds;
        }
    }
    return 0;
}

gint64 lr_find_log_time(const char *path)
{
    g_autoptr(LrFileReader) reader = lr_file_reader_open(path, path, nullptr, nullptr);
    const char *bytes;
    gsize length;
    if (!reader || !lr_file_reader_decode_text(reader, nullptr) ||
        !lr_file_reader_read(reader, &bytes, &length, nullptr))
        return 0;
    g_autofree char *head = g_strndup(bytes, MIN(length, MAX_SCANNED_BYTES));
    // The key of nccl-tests' JSON.
    const char *key = strstr(head, "\"start_time\"");
    gint64 time = key ? lr_parse_leading_time(key + strcspn(key, G_CSET_DIGITS)) : 0;
    for (const char *line = head; line && !time; line = strchr(line, '\n')) {
        line += strspn(line, "\n\r #[");
        time = lr_parse_leading_time(line);
    }
    return time;
}

static int parse_group(const GMatchInfo *match, int number)
{
    g_autofree char *text = g_match_info_fetch(match, number);
    return text ? (int)g_ascii_strtoll(text, nullptr, 10) : 0;
}

gint64 lr_find_path_time(const char *path, gsize *end)
{
    static GRegex *regex;
    if (g_once_init_enter(&regex))
        g_once_init_leave(&regex, g_regex_new(PATH_TIME_PATTERN, G_REGEX_RAW, 0, nullptr));
    g_autoptr(GMatchInfo) match = nullptr;
    gint64 time = 0;
    for (g_regex_match(regex, path, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, nullptr)) {
        struct tm fields = {
            .tm_year = parse_group(match, 1) - 1900,
            .tm_mon = parse_group(match, 3) - 1,
            .tm_mday = parse_group(match, 4),
            .tm_hour = parse_group(match, 5),
            .tm_min = parse_group(match, 6),
            .tm_sec = parse_group(match, 7),
        };
        int match_end;
        g_match_info_fetch_pos(match, 0, nullptr, &match_end);
        *end = match_end + strcspn(path + match_end, "/");
        time = timegm(&fields);
    }
    return time;
}
