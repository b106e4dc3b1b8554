// The JSON that nccl-tests writes with -J. It contains the whole environment, so it is never
// quoted.
#include "parse/benchmarks/collective.h"
#include "parse/benchmarks/nccl_record.h"
#include "parse/json_scanner.h"
#include "parse/rows.h"

#include <math.h>

typedef struct {
    LrNcclRecord placements[2];
    guint64 size;
    bool has_size;
} Result;

typedef struct {
    LrJsonScanner json;
    Result result;
    LrRankEntry device;
    LrRankList ranks;
    guint64 threads, gpus, library;
    guint placements;
    bool has_program, checked;
} State;

static bool starts_invocation(const LrInvocationState *current, const LrLine *line)
{
    const char *text = line->text;
    if (*text == '"')
        return (!current || current->finished) && (lr_skip_prefix(text, "\"start_time\":") ||
                                                   lr_skip_prefix(text, "\"nccl_version\":"));
    return lr_skip_prefix(text, "{\"version\"") &&
           (strstr(text, "\"start_time\"") || strstr(text, "\"nccl_version\""));
}

static LrLine build_placeholder_line(const LrLine *line, const char *placeholder)
{
    return (LrLine){.text = placeholder, .full_text = placeholder, .number = line->number};
}

static void read_result_value(LrInvocationState *invocation, const char *key, const LrCell *value)
{
    Result *result = &((State *)invocation->state)->result;
    if (g_str_equal(key, "size")) {
        result->has_size = value->type == LR_CELL_INTEGER;
        result->size = value->integer;
    } else if (g_str_equal(key, "type")) {
        lr_rows_set_dim_to_cell(invocation, LR_DIM_DATATYPE, value);
    } else if (g_str_equal(key, "redop")) {
        lr_rows_set_dim_to_cell(invocation, LR_DIM_REDOP, value);
    } else if (g_str_equal(key, "root")) {
        lr_rows_set_dim_to_cell(invocation, LR_DIM_ROOT, value);
    }
}

static void end_result(LrInvocationState *invocation, const LrLine *line)
{
    State *state = invocation->state;
    const Result *result = &state->result;
    const LrLine quoted = build_placeholder_line(line, "an entry of \"results\"");
    guint stored = 0;
    for (int in_place = 0; in_place < 2; in_place++) {
        const LrNcclRecord *values = &result->placements[in_place];
        if (!values->present_fields)
            continue;
        if (!result->has_size || !lr_nccl_record_is_valid(values)) {
            lr_table_add_diagnostic(invocation->table, LR_DIAGNOSTIC_UNREADABLE, line->number,
                                    quoted.full_text);
            continue;
        }
        lr_nccl_record_store(values, invocation, in_place, result->size, &quoted);
        state->checked |= lr_nccl_record_has_data_check(values);
        stored++;
    }
    // An error exit terminates a result that has only its first placement.
    state->placements = MAX(state->placements, stored);
    invocation->table->row_count += stored && stored == state->placements;
    invocation->is_discarded &= !stored;
    state->result = (Result){};
}

static void read_device_value(LrRankEntry *device, const char *key, const LrCell *value)
{
    if (g_str_equal(key, "rank"))
        device->rank = value->integer;
    else if (g_str_equal(key, "group"))
        device->group = (gint64)value->integer;
    else if (g_str_equal(key, "hostname"))
        device->host = lr_cell_intern(value, false);
    else if (g_str_equal(key, "device_info"))
        device->gpu = lr_cell_intern(value, false);
}

static void end_device(LrInvocationState *invocation)
{
    State *state = invocation->state;
    if (state->device.host)
        lr_rank_list_add(&state->ranks, &state->device);
    state->device = (LrRankEntry){};
}

static void read_summary_value(LrInvocationState *invocation, const LrLine *line,
                               const char *parent, const LrCell *value)
{
    State *state = invocation->state;
    const char *key = state->json.key;
    bool is_not_okay = g_str_equal(key, "okay") && lr_cell_equals(value, "false");
    if (g_str_equal(parent, "out_of_bounds")) {
        if (is_not_okay || (g_str_equal(key, "count") && value->number > 0))
            lr_table_escalate_status(invocation->table, LR_STATUS_DATA_MISMATCH, line->number,
                                     "\"out_of_bounds\"", LR_FINDING(data_check_failed), nullptr);
    } else if (lr_skip_prefix(parent, "average_bus_bandwid")) { // misspelt before 2.17.9
        if (is_not_okay)
            lr_table_escalate_status(invocation->table, LR_STATUS_FAILED, line->number, parent,
                                     LR_FINDING(below_min_bw), nullptr);
        if (lr_skip_prefix(key, "bandwid") && isfinite(value->number))
            invocation->table->printed_average = value->number;
        invocation->finished |= g_str_equal(key, "okay");
    } else if (g_str_equal(parent, "errors") && value->length) {
        g_autofree char *text = g_utf8_make_valid(value->text, MIN(value->length, 400));
        if (invocation->finished)
            lr_table_add_diagnostic(invocation->table, LR_DIAGNOSTIC_WARNING, line->number, text);
        else
            lr_table_escalate_status(invocation->table, LR_STATUS_FAILED, line->number, text,
                                     LR_FINDING(run_failed), LR_VALUES(LR_TEXT("line_text", text)));
    }
}

static void read_value(LrInvocationState *invocation, const LrLine *line, const LrCell *value)
{
    State *state = invocation->state;
    const char *key = state->json.key, *parent = lr_json_scanner_get_parent(&state->json, 0);
    const char *list = lr_json_scanner_get_parent(&state->json, 1);
    if (lr_skip_prefix(parent, "in_place") ||
        lr_skip_prefix(parent, "out_of_place")) { // or ..._per_iter
        lr_nccl_record_set_field(&state->result.placements[*parent == 'i'], key, value);
    } else if (g_str_equal(list, "results")) {
        read_result_value(invocation, key, value);
    } else if (g_str_equal(list, "devices")) {
        read_device_value(&state->device, key, value);
    } else if (g_str_equal(parent, "args") && !state->has_program) {
        state->has_program = true;
        invocation->table->dims.value[LR_DIM_OPERATION] = lr_collective_from_program(value);
        invocation->is_discarded &=
            !lr_collective_find(invocation->table->dims.value[LR_DIM_OPERATION]);
    } else if (g_str_equal(parent, "config") && g_str_equal(key, "nthreads")) {
        state->threads = value->integer;
    } else if (g_str_equal(parent, "config") && g_str_equal(key, "ngpus")) {
        state->gpus = value->integer;
    } else if (g_str_equal(key, "nccl_version") || g_str_equal(key, "rccl_version")) {
        state->library = value->integer;
        invocation->is_discarded &= value->type != LR_CELL_INTEGER || state->json.depth == 0;
        if (*key == 'r')
            lr_table_set_dim(invocation->table, LR_DIM_TOOL, LR_TOOL_RCCL);
    } else {
        read_summary_value(invocation, line, parent, value);
    }
}

static void on_json_event(LrInvocationState *invocation, const LrLine *line, LrJsonEvent event,
                          const LrCell *value)
{
    const char *parent = lr_json_scanner_get_parent(&((State *)invocation->state)->json, 0);
    if (event == LR_JSON_VALUE)
        read_value(invocation, line, value);
    else if (event == LR_JSON_OBJECT_END && g_str_equal(parent, "results"))
        end_result(invocation, line);
    else if (event == LR_JSON_OBJECT_END && g_str_equal(parent, "devices"))
        end_device(invocation);
}

static bool parse_line(LrInvocationState *invocation, const LrLine *line)
{
    // Other JSON has a start time too.
    if (!invocation->needs_trailer)
        invocation->needs_trailer = invocation->is_discarded = true;
    return lr_json_scan(&((State *)invocation->state)->json, invocation, line, on_json_event);
}

static void update_dims(LrInvocationState *invocation)
{
    State *state = invocation->state;
    // A device entry represents one process.
    guint ranks_per_entry = CLAMP(state->threads, 1, 1024) * CLAMP(state->gpus, 1, 1024);
    lr_rank_list_apply(&state->ranks, invocation->table, ranks_per_entry);
    lr_collective_add_library(invocation->table, state->library);
    lr_collective_infer(invocation, &(LrRowSignature){});
}

static void close_invocation(LrInvocationState *invocation)
{
    State *state = invocation->state;
    lr_rank_list_clear(&state->ranks);
    lr_collective_note_unchecked(invocation->table, state->checked);
}

const LrBenchmarkParser lr_parser_nccl_json = {
    .tool = LR_TOOL_NCCL,
    .bandwidth_basis = "bus",
    .state_size = sizeof(State),
    .keywords = LR_STRV("\"start_time\"", "\"nccl_version\""),
    .starts_invocation = starts_invocation,
    .parse_line = parse_line,
    .update_dims = update_dims,
    .close = close_invocation,
    .cancellation_is_failure = true,
    .contains_secrets = true,
};
