#include "report/html/writer.h"

#include "rundir/output_files.h"

#include <math.h>

constexpr int SIGNIFICANT_DIGITS = 7;

void lr_html_writer_init(LrHtmlWriter *page, const LrReportView *view, GString *out)
{
    *page = (LrHtmlWriter){
        .view = view,
        .report = view->report,
        .verdict = view->verdict,
        .comparison = view->comparison,
        .out = out,
        .test_indexes = g_hash_table_new(nullptr, nullptr),
        .columns.json = g_string_new(nullptr),
        .columns.indexes = g_hash_table_new(nullptr, nullptr),
    };
    LR_FOREACH (LrTest, test, view->report->tests)
        g_hash_table_insert(page->test_indexes, test, GUINT_TO_POINTER(test_index));
}

void lr_html_writer_clear(LrHtmlWriter *page)
{
    g_hash_table_unref(page->test_indexes);
    g_string_free(page->columns.json, true);
    g_hash_table_unref(page->columns.indexes);
}

static char *mask_and_sanitize(const LrHtmlWriter *page, const char *text)
{
    g_autofree char *masked = lr_secrets_mask(page->view->secrets, text ? text : "");
    return lr_sanitize_text(masked);
}

static void write_text(LrHtmlWriter *page, const char *text)
{
    g_autofree char *safe = mask_and_sanitize(page, text);
    g_autofree char *escaped = g_markup_escape_text(safe, -1);
    g_string_append(page->out, escaped);
}

static void write_link(LrHtmlWriter *page, const LrFile *file, const char *text)
{
    g_string_append(page->out, "<a href=\"");
    g_string_append_uri_escaped(page->out, lr_report_view_get_link(page->view, file), "/", false);
    g_string_append(page->out, "\">");
    write_text(page, text);
    g_string_append(page->out, "</a>");
}

static void append_number(GString *out, double value)
{
    if (isfinite(value))
        lr_append_number(out, value, SIGNIFICANT_DIGITS);
    else
        g_string_append(out, "null");
}

void lr_html_append(LrHtmlWriter *page, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    for (const char *mark; (mark = strchr(format, '%')); format = mark + 2) {
        g_string_append_len(page->out, format, mark - format);
        switch (mark[1]) {
        case 't':
            write_text(page, va_arg(arguments, const char *));
            break;
        case 's':
            g_string_append(page->out, va_arg(arguments, const char *));
            break;
        case 'u':
            lr_append_integer(page->out, va_arg(arguments, guint));
            break;
        case 'f':
            append_number(page->out, va_arg(arguments, double));
            break;
        case 'a': {
            const LrFile *file = va_arg(arguments, const LrFile *);
            write_link(page, file, va_arg(arguments, const char *));
            break;
        }
        default:
            g_assert_not_reached();
        }
    }
    g_string_append(page->out, format);
    va_end(arguments);
}

guint lr_html_get_test_index(const LrHtmlWriter *page, const LrTest *test)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(page->test_indexes, test));
}

void lr_html_write_status(LrHtmlWriter *page, const char *status)
{
    lr_html_append(page, "<span class=\"status %s\">%s</span>", status, status);
}

void lr_html_write_diagnosis(LrHtmlWriter *page, const char *cause, const char *action)
{
    if (cause)
        lr_html_append(page, "<p class=\"diagnosis\"><b>Probable cause</b> %t</p>", cause);
    if (action)
        lr_html_append(page, "<p class=\"diagnosis\"><b>Next step</b> %t</p>", action);
}

void lr_html_write_script_notice(LrHtmlWriter *page)
{
    lr_html_append(page, "<p class=\"without-js muted\">The charts need JavaScript. Every value is "
                         "also in " LR_MEASUREMENTS_FILE ".</p>");
}

json_t *lr_html_build_json_text(const LrHtmlWriter *page, const char *text)
{
    g_autofree char *safe = mask_and_sanitize(page, text);
    return json_string(safe);
}

guint lr_html_add_column(LrHtmlWriter *page, const double *values, guint count, bool is_shared)
{
    LrHtmlColumns *columns = &page->columns;
    if (is_shared) {
        gpointer key = (gpointer)lr_intern_bytes(values, count * sizeof *values);
        gpointer index;
        if (g_hash_table_lookup_extended(columns->indexes, key, nullptr, &index))
            return GPOINTER_TO_UINT(index);
        g_hash_table_insert(columns->indexes, key, GUINT_TO_POINTER(columns->count));
    }
    g_string_append(columns->json, columns->count ? ",[" : "[");
    for (guint i = 0; i < count; i++) {
        if (i)
            g_string_append_c(columns->json, ',');
        append_number(columns->json, values[i]);
    }
    g_string_append_c(columns->json, ']');
    return columns->count++;
}

// Escapes each '<', so that no text can end the script element.
static int append_json_chunk(const char *chunk, size_t length, void *out)
{
    for (const char *bracket; (bracket = memchr(chunk, '<', length)); chunk = bracket + 1) {
        g_string_append(g_string_append_len(out, chunk, bracket - chunk), "\\u003c");
        length -= bracket + 1 - chunk;
    }
    g_string_append_len(out, chunk, (gssize)length);
    return 0;
}

void lr_html_append_data(const LrHtmlWriter *page, const json_t *data, GString *out)
{
    g_string_append(out, "{\"columns\":[");
    g_string_append_len(out, page->columns.json->str, (gssize)page->columns.json->len);
    g_string_append(out, json_object_size(data) ? "]," : "]");
    json_dump_callback(data, append_json_chunk, out,
                       JSON_COMPACT | JSON_EMBED | JSON_REAL_PRECISION(12));
    g_string_append_c(out, '}');
}
