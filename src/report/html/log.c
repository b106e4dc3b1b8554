// The lines of a test's log that the page quotes.
#include "report/html/sections.h"

#include "secrets/mask_file.h"

constexpr int TAIL_BYTES = 16384;
constexpr int TAIL_LINE_COUNT = 8;
constexpr int MAX_LINE_LENGTH = 400;
constexpr int MAX_QUOTED_LINES = 20;

// Masks before truncating, so that no part of a secret remains.
static void write_log_line(LrHtmlWriter *page, guint64 number, const char *text)
{
    g_autofree char *masked = lr_secrets_mask(page->view->secrets, text);
    g_autofree char *shown = g_strndup(masked, MAX_LINE_LENGTH);
    lr_html_append(page, "<span>");
    if (number)
        lr_html_append(page, "<i>%u</i> ", (guint)number);
    lr_html_append(page, "%t%s</span>", shown, strlen(masked) > MAX_LINE_LENGTH ? "…" : "");
}

static gint compare_by_line(gconstpointer left, gconstpointer right)
{
    guint64 a = ((const LrParseDiagnostic *)left)->line,
            b = ((const LrParseDiagnostic *)right)->line;
    return (a > b) - (a < b);
}

void lr_html_write_marked_lines(LrHtmlWriter *page, const LrTest *test)
{
    g_autoptr(GArray) lines = g_array_new(false, false, sizeof(LrParseDiagnostic));
    LR_FOREACH (LrTable, table, test->tables) {
        LrParseDiagnostic status = {.line = table->status_line, .text = table->status_text};
        if (table->status_text && lines->len < MAX_QUOTED_LINES)
            g_array_append_val(lines, status);
    }
    LR_FOREACH (LrTable, table, test->tables)
        LR_FOREACH (LrParseDiagnostic, diagnostic, table->diagnostics)
            if (lines->len < MAX_QUOTED_LINES &&
                !(table->status_text && diagnostic->line == table->status_line))
                g_array_append_val(lines, *diagnostic);
    if (!lines->len)
        return;

    g_array_sort(lines, compare_by_line);
    lr_html_append(page, "<dt>From the log</dt><dd><pre>");
    for (guint i = 0; i < lines->len; i++)
        write_log_line(page, g_array_index(lines, LrParseDiagnostic, i).line,
                       g_array_index(lines, LrParseDiagnostic, i).text);
    lr_html_append(page, "</pre></dd>");
}

typedef struct {
    LrSink sink;
    GString *tail;
    GRegex *signal_pattern;
    char *signal_line; // the first match; or null
} Excerpt;

// Backtraces follow the line that names a fatal signal, and push it out of the tail.
static void find_signal_line(Excerpt *excerpt, const char *bytes, gsize length)
{
    g_autoptr(GMatchInfo) match = nullptr;
    int start;
    if (!g_regex_match_full(excerpt->signal_pattern, bytes, (gssize)length, 0, 0, &match,
                            nullptr) ||
        !g_match_info_fetch_pos(match, 0, &start, nullptr))
        return;
    const char *newline = memrchr(bytes, '\n', start);
    const char *line = newline ? newline + 1 : bytes;
    const char *end = memchr(line, '\n', bytes + length - line) ?: bytes + length;
    excerpt->signal_line = g_strndup(line, end - line);
}

static bool add_to_excerpt(LrSink *sink, const char *bytes, gsize length,
                           [[maybe_unused]] GError **error)
{
    Excerpt *excerpt = (Excerpt *)sink;
    if (!excerpt->signal_line)
        find_signal_line(excerpt, bytes, length);
    gsize kept = MIN(length, TAIL_BYTES);
    g_string_append_len(excerpt->tail, bytes + length - kept, (gssize)kept);
    if (excerpt->tail->len > TAIL_BYTES)
        g_string_erase(excerpt->tail, 0, (gssize)(excerpt->tail->len - TAIL_BYTES));
    return true;
}

// Writes the last TAIL_LINE_COUNT lines of `text` that are not blank, without color codes.
static void write_last_lines(LrHtmlWriter *page, const char *title, const char *text, gsize length)
{
    g_autofree char *valid = g_utf8_make_valid(text, (gssize)length);
    g_autoptr(GRegex) colors = g_regex_new("\033\\[[0-9;]*[A-Za-z]", 0, 0, nullptr);
    g_autofree char *plain = g_regex_replace_literal(colors, valid, -1, 0, "", 0, nullptr);
    g_auto(GStrv) lines = g_strsplit_set(plain, "\r\n", -1);
    char **first = lines + g_strv_length(lines);
    guint count = 0;
    while (first > lines && count < TAIL_LINE_COUNT)
        if (*g_strchomp(*--first))
            count++;
    if (!count)
        return;
    lr_html_append(page, "<dt>%s</dt><dd><pre>", title);
    for (char **line = first; *line; line++)
        if (**line)
            write_log_line(page, 0, *line);
    lr_html_append(page, "</pre></dd>");
}

void lr_html_write_log_tail(LrHtmlWriter *page, const LrFile *log)
{
    g_autoptr(GString) tail = g_string_new(nullptr);
    g_autoptr(GRegex) signal_pattern =
        g_regex_new("[Ss]ignal:? (\\d|[A-Z][a-z]+ ?[a-z "
                    "]*\\(\\d)|SIG(SEGV|BUS|ABRT|ILL|FPE|KILL)|Segmentation fault|core dumped",
                    G_REGEX_RAW | G_REGEX_OPTIMIZE, 0, nullptr);
    Excerpt excerpt = {{add_to_excerpt}, tail, signal_pattern, nullptr};
    // An unreadable log is not quoted; the test's findings do not depend on the excerpt.
    bool is_read = lr_secrets_write_masked_file(page->view->secrets, log, &excerpt.sink, nullptr);
    g_autofree char *signal_line = excerpt.signal_line;
    if (is_read && signal_line)
        write_last_lines(page, "Signal", signal_line, strlen(signal_line));
    if (is_read)
        write_last_lines(page, "End of the log", tail->str, tail->len);
}
