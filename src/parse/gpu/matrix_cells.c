#include "parse/gpu/matrix_cells.h"

#include "util/json.h"

#include <math.h>

// A hundred times the output for a rack of 72 GPUs.
constexpr gsize MAX_DOCUMENT_BYTES = 32 << 20;

const char *lr_intern_device_name(const char *kind, guint64 index)
{
    char name[32];
    g_snprintf(name, sizeof name, "%s%" G_GUINT64_FORMAT, kind, index);
    return lr_intern_string(name);
}

bool lr_store_matrix_cell(LrInvocationState *invocation, LrMetric metric, const char *source,
                          const char *destination, const LrCell *cell, double scale)
{
    lr_table_add_printed_cell(invocation->table, invocation->dims.value[LR_DIM_OPERATION], source,
                              destination);
    if (cell->type == LR_CELL_ABSENT)
        return true;
    if (!lr_cell_is_number(cell) || !isfinite(cell->number) || cell->number < 0)
        return false;
    if (cell->number == 0)
        return true;
    LrDims dims = invocation->table->dims;
    dims.value[LR_DIM_OPERATION] = invocation->dims.value[LR_DIM_OPERATION];
    dims.value[LR_DIM_BACKEND] = invocation->dims.value[LR_DIM_BACKEND];
    dims.value[LR_DIM_SOURCE_DEVICE] = source;
    dims.value[LR_DIM_DESTINATION_DEVICE] = destination;
    if (metric == LR_METRIC_BANDWIDTH)
        lr_dims_set(&dims, LR_DIM_BANDWIDTH_BASIS,
                    invocation->dims.value[LR_DIM_BANDWIDTH_BASIS]
                        ?: invocation->parser->bandwidth_basis);
    lr_series_add(lr_table_get_or_add_series(invocation->table, metric, &dims), invocation->size,
                  cell->number * scale);
    lr_invocation_check_limit(invocation, invocation->table->series->len, LR_MAX_GPU_VALUES,
                              "matrix cells");
    return true;
}

bool lr_json_document_add_line(LrJsonDocument *document, const LrInvocationState *invocation,
                               const LrLine *line)
{
    const char *text = line->text;
    bool is_list_start = *text == '[' && strchr("{[]\"", *lr_skip_prefix(text, "["));
    bool is_number = g_ascii_isdigit(*text) && !text[strspn(text, "0123456789.,")];
    if (line->is_comment || !*text || !(strchr("{}]\",", *text) || is_list_start || is_number))
        return false;
    if (!document->text)
        document->text = g_string_new(*text == '"' ? "{" : "");
    gsize length = strlen(text);
    document->value_count += lr_json_count_values(text, length);
    if (lr_invocation_check_limit(invocation, document->value_count, LR_MAX_GPU_VALUES,
                                  "JSON values") &&
        lr_invocation_check_limit(invocation, document->text->len + length, MAX_DOCUMENT_BYTES,
                                  "bytes of JSON"))
        g_string_append_len(document->text, text, (gssize)length);
    return true;
}

json_t *lr_json_document_finish(LrJsonDocument *document, LrInvocationState *invocation)
{
    g_autoptr(GString) text = g_steal_pointer(&document->text);
    json_t *root =
        text ? json_loadb(text->str, text->len, JSON_DISABLE_EOF_CHECK, nullptr) : nullptr;
    invocation->needs_trailer = true;
    invocation->finished = root != nullptr;
    return root;
}
