// The results of one size as named fields, as in the JSON and CSV of nccl-tests and rccl-tests.
#pragma once

#include "parse/benchmark_parser.h"

typedef enum {
    LR_FIELD_TIME,
    LR_FIELD_CPU_TIME,
    LR_FIELD_ALGBW,
    LR_FIELD_BUSBW,
    LR_FIELD_MIN,
    LR_FIELD_MAX,
    LR_FIELD_P99,
    LR_FIELD_MISMATCH_COUNT,
    LR_FIELD_COUNT,
} LrNcclField;

// The values of one placement. The text of a cell is not stored.
typedef struct {
    LrCell cells[LR_FIELD_COUNT];
    guint present_fields; // a bit for each field
} LrNcclRecord;

// Stores `value` and returns true if `key` names a field, in either tool's spelling.
bool lr_nccl_record_set_field(LrNcclRecord *record, const char *key, const LrCell *value);
// Whether the record has a busbw, and no field is text.
bool lr_nccl_record_is_valid(const LrNcclRecord *record);
bool lr_nccl_record_has_data_check(const LrNcclRecord *record);
// `line` is what a finding quotes.
void lr_nccl_record_store(const LrNcclRecord *record, LrInvocationState *invocation, bool in_place,
                          guint64 size, const LrLine *line);
