#include "parse/benchmarks/nccl_record.h"

#include "parse/rows.h"

static const struct {
    const char *keys[3];
    LrColumn column;
} fields[LR_FIELD_COUNT] = {
    [LR_FIELD_TIME] = {{"time"}, {.metric = LR_METRIC_LATENCY}},
    [LR_FIELD_CPU_TIME] = {{"cpu_time"}, {.metric = LR_METRIC_OVERHEAD}},
    [LR_FIELD_ALGBW] = {{"alg_bw", "algbw"}, {.metric = LR_METRIC_ALGORITHM_BANDWIDTH}},
    [LR_FIELD_BUSBW] = {{"bus_bw", "busbw"}, {.metric = LR_METRIC_BANDWIDTH}},
    [LR_FIELD_MIN] = {{"min_us"}, {.metric = LR_METRIC_LATENCY_MIN}},
    [LR_FIELD_MAX] = {{"max_us"}, {.metric = LR_METRIC_LATENCY_MAX}},
    [LR_FIELD_P99] = {{"p99_us"}, {.metric = LR_METRIC_LATENCY_P99}},
    [LR_FIELD_MISMATCH_COUNT] = {{"nwrong", "wrong", "#wrong"}, {.kind = LR_COLUMN_MISMATCH_COUNT}},
};

bool lr_nccl_record_set_field(LrNcclRecord *record, const char *key, const LrCell *value)
{
    for (LrNcclField field = 0; field < LR_FIELD_COUNT; field++)
        for (guint i = 0; i < G_N_ELEMENTS(fields[field].keys) && fields[field].keys[i]; i++)
            if (g_ascii_strcasecmp(key, fields[field].keys[i]) == 0) {
                record->cells[field] = (LrCell){.type = value->type, .number = value->number};
                record->present_fields |= 1U << field;
                return true;
            }
    return false;
}

static bool has_field(const LrNcclRecord *record, LrNcclField field)
{
    return (record->present_fields >> field) & 1;
}

bool lr_nccl_record_is_valid(const LrNcclRecord *record)
{
    for (LrNcclField field = 0; field < LR_FIELD_COUNT; field++)
        if (has_field(record, field) && record->cells[field].type == LR_CELL_TEXT)
            return false;
    return has_field(record, LR_FIELD_BUSBW);
}

bool lr_nccl_record_has_data_check(const LrNcclRecord *record)
{
    return has_field(record, LR_FIELD_MISMATCH_COUNT) &&
           record->cells[LR_FIELD_MISMATCH_COUNT].type != LR_CELL_ABSENT;
}

void lr_nccl_record_store(const LrNcclRecord *record, LrInvocationState *invocation, bool in_place,
                          guint64 size, const LrLine *line)
{
    const char *placement = lr_intern_string(in_place ? "in_place" : "out_of_place");
    for (LrNcclField field = 0; field < LR_FIELD_COUNT; field++) {
        LrColumn column = fields[field].column;
        column.extra_dim = LR_DIM_PLACEMENT;
        column.extra_dim_value = placement;
        if (has_field(record, field))
            lr_row_store(invocation, &column, size, &record->cells[field], line);
    }
}
