#include "report/formats/csv.h"

#include "util/format.h"

#include <math.h>

// Enough to reproduce every printed value, and few enough to hide unit conversion errors.
constexpr int VALUE_DIGITS = 12;
constexpr int RATIO_DIGITS = 10;

// The dimensions up to this one precede the value column; the others follow it.
#define LAST_LEADING_DIM LR_DIM_PLACEMENT

static bool is_safe_character(char c)
{
    return c >= ' ' && c <= '~' && c != ',' && c != ';' && c != '"';
}

static void append_escaped(const char *text, GString *out)
{
    g_autofree char *printable = lr_sanitize_text(text);
    bool quoted = strpbrk(printable, ",;\"") != nullptr;
    if (quoted)
        g_string_append_c(out, '"');
    const char *first = printable + strspn(printable, " ");
    if (*first && strchr("=+-@", *first) && !g_str_equal(printable, "-"))
        g_string_append_c(out, '\'');
    for (const char *c = printable; *c; c++) {
        if (*c == '"')
            g_string_append_c(out, '"');
        g_string_append_c(out, *c);
    }
    if (quoted)
        g_string_append_c(out, '"');
}

void lr_csv_append_cell(const char *text, GString *out)
{
    if (!text || !*text)
        return;
    const char *end = text;
    while (is_safe_character(*end))
        end++;
    if (!*end && g_ascii_isalnum(*text))
        g_string_append_len(out, text, end - text);
    else
        append_escaped(text, out);
}

void lr_csv_append_header(bool is_evaluated, GString *out)
{
    g_string_append(out, "test,source");
    for (LrDim dim = 0; dim < LR_DIM_SOURCE_DEVICE; dim++) {
        g_string_append_printf(out, ",%s", lr_dimensions[dim].name);
        if (dim == LAST_LEADING_DIM)
            g_string_append_printf(out, ",size_bytes,metric,value,unit%s",
                                   is_evaluated ? ",sol,attainment,baseline,change" : "");
    }
    g_string_append(out,
                    ",suite,parameters,repeat,table,status,source_device,destination_device\n");
}

static void append_cell(const char *text, GString *out)
{
    lr_csv_append_cell(text, out);
    g_string_append_c(out, ',');
}

static char *write_text(char *out, const GString *text)
{
    return mempcpy(out, text->str, text->len);
}

static char *write_number_cell(char *out, double value, int digits)
{
    if (isfinite(value))
        out = lr_write_number(out, value, digits);
    *out = ',';
    return out + 1;
}

static char *write_evaluation(char *out, const LrSeries *series, guint index)
{
    double value = series->values[index];
    double sol = series->sol ? series->sol[index] : NAN;
    out = write_number_cell(out, sol, VALUE_DIGITS);
    out = write_number_cell(out, lr_metric_compute_attainment(series->metric, value, sol),
                            RATIO_DIGITS);
    out = write_number_cell(out, series->baseline ? series->baseline[index] : NAN, VALUE_DIGITS);
    if (!series->change || !series->change[index])
        return stpcpy(out, ",");
    return stpcpy(out, series->change[index] < 0 ? "worse," : "better,");
}

// The text that is common to all rows of a series: before the size, around the value, and at the
// end.
typedef struct {
    GString *head, *metric, *unit, *tail;
} RowTemplate;

static void append_series(const LrSeries *series, const RowTemplate *row, bool is_evaluated,
                          GString *out)
{
    constexpr gsize variable_cell_count = 6;
    gsize max_row_length = row->head->len + row->metric->len + row->unit->len + row->tail->len +
                           variable_cell_count * LR_MAX_NUMBER_BYTES;
    gsize start = out->len;
    char *end = g_string_set_size(out, start + series->point_count * max_row_length)->str + start;
    for (guint i = 0; i < series->point_count; i++) {
        end = write_text(end, row->head);
        if (series->sizes[i] != LR_NO_SIZE)
            end = lr_write_integer(end, series->sizes[i]);
        end = write_number_cell(write_text(end, row->metric), series->values[i], VALUE_DIGITS);
        if (is_evaluated)
            end = write_evaluation(write_text(end, row->unit), series, i);
        end = write_text(end, row->tail);
    }
    g_string_truncate(out, end - out->str);
}

void lr_csv_append_table(const LrTest *test, const LrTable *table, guint number, bool status_known,
                         bool is_evaluated, GString *out)
{
    g_autoptr(GString) head = g_string_new(nullptr);
    append_cell(test->name, head);
    append_cell(test->source, head);
    gsize shared_head = head->len;

    g_autoptr(GString) suffix_text = g_string_new(nullptr);
    g_autofree char *parameters = test->parameters ? g_strjoinv(" ", test->parameters) : nullptr;
    append_cell(test->suite, suffix_text);
    append_cell(parameters, suffix_text);
    if (test->repeat)
        lr_append_integer(suffix_text, test->repeat);
    lr_append_integer(g_string_append_c(suffix_text, ','), number);
    g_string_append_c(suffix_text, ',');
    append_cell(status_known ? lr_table_status_to_string(table->status) : nullptr, suffix_text);

    g_autoptr(GString) metric = g_string_new(","), unit = g_string_new(nullptr),
                       tail = g_string_new(nullptr);
    LR_FOREACH (LrSeries, series, table->series) {
        g_string_truncate(head, shared_head);
        g_string_truncate(unit, 0);
        g_string_truncate(tail, 0);
        append_cell(lr_metrics[series->metric].name, g_string_truncate(metric, 1));
        // Without evaluation columns, everything after the value is constant.
        append_cell(lr_metrics[series->metric].unit, is_evaluated ? unit : tail);
        for (LrDim dim = 0; dim < LR_DIM_SOURCE_DEVICE; dim++)
            append_cell(series->dims->value[dim], dim <= LAST_LEADING_DIM ? head : tail);
        g_string_append(tail, suffix_text->str);
        append_cell(series->dims->value[LR_DIM_SOURCE_DEVICE], tail);
        lr_csv_append_cell(series->dims->value[LR_DIM_DESTINATION_DEVICE], tail);
        g_string_append_c(tail, '\n');
        append_series(series, &(RowTemplate){head, metric, unit, tail}, is_evaluated, out);
    }
}

void lr_csv_append_test(const LrTest *test, bool is_evaluated, GString *out)
{
    LR_FOREACH (LrTable, table, test->tables)
        lr_csv_append_table(test, table, table_index + 1, true, is_evaluated, out);
}
