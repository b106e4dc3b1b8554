// perf.jsonl contains the printed cells of each row. Some, such as the element count and the text
// of #wrong, are not measurements, so the log is parsed again for them.
#include "compat/rccl/rccl_private.h"
#include "input/log_file.h"
#include "util/json.h"

#include <math.h>

typedef struct {
    json_t *common_members;
    GString *out;
} Writer;

static json_t *encode_text(const LrCell *cell)
{
    g_autofree char *text = cell->length ? g_strndup(cell->text, cell->length) : nullptr;
    return lr_json_from_string(text);
}

static void append_row(const LrNcclRow *row, gpointer data)
{
    const Writer *writer = data;
    json_t *object = json_pack(
        "{sI sI so so so ss so so so so}", "size_bytes", (json_int_t)row->size.integer,
        "count_elements", (json_int_t)row->count.integer, "dtype", encode_text(&row->datatype),
        "redop", encode_text(&row->redop), "root", encode_text(&row->root), "place", row->placement,
        "time_us", lr_json_from_number(row->time.number), "algbw_gbs",
        lr_json_from_number(row->algbw.number), "busbw_gbs", lr_json_from_number(row->busbw.number),
        "wrong", encode_text(&row->check));
    json_object_update(object, writer->common_members);
    lr_json_append(object, writer->out);
    g_string_append_c(writer->out, '\n');
}

bool lr_rccl_append_perf_rows(const LrTest *test, const char *binary, GString *out, GError **error)
{
    if (!test->log || test->tables->len == 0)
        return true;
    g_autofree char *collective = g_path_get_basename(binary);
    if (g_str_has_suffix(collective, "_perf"))
        *strrchr(collective, '_') = '\0';
    double average = NAN;
    LR_FOREACH (LrTable, table, test->tables)
        average = isnan(table->printed_average) ? average : table->printed_average;
    g_autofree char *title = lr_test_format_title(test);
    g_autoptr(json_t) common =
        json_pack("{so so so so}", "collective", lr_json_from_string(collective), "avg_busbw_gbs",
                  lr_json_from_number(average), "suite", lr_json_from_string(test->suite),
                  "test_name", lr_json_from_string(title));

    const LrParseHints hints = {.nccl_row = append_row, .data = &(Writer){common, out}};
    g_autoptr(LrParsedLog) log = lr_log_file_read(test->log->path, test->source, &hints, error);
    return log != nullptr;
}
