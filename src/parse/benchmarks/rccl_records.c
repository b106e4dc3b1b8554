// rccl-tests' JSON lines, JSON list and CSV: a record for each size and placement, and no trailer.
#include "parse/benchmarks/collective.h"
#include "parse/benchmarks/nccl_record.h"
#include "parse/json_scanner.h"
#include "parse/rows.h"

constexpr int MAX_CSV_COLUMNS = 24;
#define SEPARATORS ",;\t"

typedef struct {
    LrNcclRecord values;
    LrDims dims;
    guint64 size, ranks, gpus_per_rank;
    bool has_size, has_placement, in_place;
} Record;

typedef struct {
    LrJsonScanner json;
    Record record;
    guint64 records[2]; // out of place and in place
    bool checked;
    bool in_record, in_list;
    char names[MAX_CSV_COLUMNS][16]; // of the CSV's columns
    guint name_count;
    guint cell_count; // of its last row
    char separator;
} State;

static bool is_csv_heading(const char *text)
{
    text += *text == '"';
    LrCell first = {.text = text, .length = strcspn(text, "\" " SEPARATORS)};
    return (lr_cell_equals(&first, "numCycle") || lr_cell_equals(&first, "collective")) &&
           !strchr(text, ':') && strcasestr(text, "inplace") && strcasestr(text, "busbw");
}

// The first key of a record that is spread over lines, as written or after sorting.
static bool starts_record(const char *text)
{
    const char *name = lr_skip_prefix(text, "\"name\":");
    if (!name || *name != '"')
        return lr_skip_prefix(text, "\"numCycle\"") || lr_skip_prefix(text, "\"algBw\"");
    LrCell cell = {.text = name + 1, .length = strcspn(name + 1, "\"")};
    return g_ascii_isupper(*cell.text) && lr_collective_find(lr_collective_normalize_name(&cell));
}

static bool starts_invocation(const LrInvocationState *current, const LrLine *line)
{
    const char *text = line->text;
    if (line->is_comment)
        return false;
    // Records of the same format continue the table.
    if (current && !current->finished &&
        (((State *)current->state)->name_count > 0) == is_csv_heading(text))
        return false;
    if (*text == '{' || *text == '[')
        return strstr(text, "\"inPlace\"") && strstr(text, "\"busBw\"");
    return is_csv_heading(text) || (*text == '"' && starts_record(text));
}

static void read_field(Record *record, const char *key, const LrCell *value)
{
    const LrCell name = {.text = key, .length = strlen(key)};
    guint64 integer = value->type == LR_CELL_INTEGER ? value->integer : 0;
    if (lr_cell_equals(&name, "name") || lr_cell_equals(&name, "collective")) {
        record->dims.value[LR_DIM_OPERATION] = lr_collective_normalize_name(value);
    } else if (lr_cell_equals(&name, "type")) {
        record->dims.value[LR_DIM_DATATYPE] = lr_cell_intern(value, false);
    } else if (lr_cell_equals(&name, "redop")) {
        record->dims.value[LR_DIM_REDOP] =
            lr_cell_equals(value, "none") ? nullptr : lr_cell_intern(value, false);
    } else if (lr_cell_equals(&name, "size")) {
        record->has_size = value->type == LR_CELL_INTEGER;
        record->size = integer;
    } else if (lr_cell_equals(&name, "inPlace")) {
        record->has_placement = value->type == LR_CELL_INTEGER;
        record->in_place = integer != 0;
    } else if (lr_cell_equals(&name, "ranks") || lr_cell_equals(&name, "gpus")) {
        record->ranks = MIN(integer, G_MAXINT);
    } else if (lr_cell_equals(&name, "gpusPerRank")) {
        record->gpus_per_rank = MIN(integer, G_MAXINT);
    } else {
        lr_nccl_record_set_field(&record->values, key, value);
    }
}

static void end_record(LrInvocationState *invocation, const LrLine *line)
{
    State *state = invocation->state;
    Record *record = &state->record;
    // "nodes" is ignored: rccl-tests computes it from communicator sizes, not from hosts.
    if (record->has_size && record->has_placement && lr_nccl_record_is_valid(&record->values)) {
        if (record->ranks)
            lr_dims_set_integer(&record->dims, LR_DIM_RANKS,
                                (gint64)(record->ranks * MAX(record->gpus_per_rank, 1)));
        invocation->dims = record->dims;
        invocation->is_discarded = false;
        lr_nccl_record_store(&record->values, invocation, record->in_place, record->size, line);
        state->records[record->in_place]++;
        state->checked |= lr_nccl_record_has_data_check(&record->values);
    } else if (record->has_placement || record->values.present_fields || state->name_count) {
        lr_table_add_diagnostic(invocation->table, LR_DIAGNOSTIC_UNREADABLE, line->number,
                                line->full_text);
    }
    *record = (Record){};
    state->in_record = false;
}

static void on_json_event(LrInvocationState *invocation, const LrLine *line, LrJsonEvent event,
                          const LrCell *value)
{
    State *state = invocation->state;
    if (event == LR_JSON_VALUE) {
        read_field(&state->record, state->json.key, value);
    } else if (event == LR_JSON_OPEN && *value->text == '{') {
        if (state->in_record && (state->record.has_size || state->record.values.present_fields))
            lr_table_add_diagnostic(invocation->table, LR_DIAGNOSTIC_UNREADABLE, line->number - 1,
                                    "an unterminated record");
        state->record = (Record){};
        state->in_record = true;
    } else if (event == LR_JSON_OBJECT_END) {
        end_record(invocation, line);
    } else if (!state->in_record) {
        if (event == LR_JSON_OPEN && state->in_list)
            lr_table_escalate_status(invocation->table, LR_STATUS_TRUNCATED, line->number,
                                     line->full_text, LR_FINDING(record_list_truncated), nullptr);
        state->in_list = event != LR_JSON_LIST_END;
        invocation->finished = !state->in_list;
    }
}

static guint split_csv(const char *text, char separator, LrCell *cells)
{
    guint count = 0;
    for (const char *end; count < MAX_CSV_COLUMNS; text = end + 1) {
        const char *last = end = strchrnul(text, separator);
        text += strspn(text, " \"");
        while (last > text && (last[-1] == ' ' || last[-1] == '"'))
            last--;
        cells[count++] = lr_cell_parse(text, last - text);
        if (!*end)
            break;
    }
    return count;
}

static void read_csv_heading(State *state, const char *text)
{
    LrCell cells[MAX_CSV_COLUMNS];
    state->separator = *(strpbrk(text, SEPARATORS) ?: ",");
    state->name_count = split_csv(text, state->separator, cells);
    for (guint i = 0; i < state->name_count; i++)
        g_strlcpy(state->names[i], cells[i].text, MIN(cells[i].length + 1, sizeof state->names[i]));
}

static void read_csv_row(LrInvocationState *invocation, const LrLine *line)
{
    State *state = invocation->state;
    LrCell cells[MAX_CSV_COLUMNS];
    guint count = split_csv(line->text, state->separator, cells), used = 0;
    // The last cell counts mismatched elements, so its first digit shows whether there were any.
    if (line->is_truncated && (count != (state->cell_count ?: state->name_count + 1) ||
                               cells[count - 1].type == LR_CELL_TEXT)) {
        state->in_record = true;
        return;
    }
    state->cell_count = count;
    // With MPI a row has the nodes before the ranks, though the heading does not.
    bool has_nodes = count == state->name_count + 1;
    for (guint i = 0; (has_nodes || count == state->name_count) && i < state->name_count; i++) {
        used += has_nodes && used == i && !g_ascii_strcasecmp(state->names[i], "ranks");
        read_field(&state->record, state->names[i], &cells[used++]);
    }
    if (used != count)
        state->record = (Record){};
    end_record(invocation, line);
}

static bool parse_line(LrInvocationState *invocation, const LrLine *line)
{
    State *state = invocation->state;
    if (is_csv_heading(line->text)) {
        read_csv_heading(state, line->text);
        return true;
    }
    if (state->name_count) {
        bool is_row = !line->is_comment && (g_ascii_isdigit(*line->text) || *line->text == '"') &&
                      (line->is_truncated || strchr(line->text, state->separator));
        if (is_row)
            read_csv_row(invocation, line);
        return is_row;
    }
    if (line->number == invocation->table->first_line && *line->text == '"')
        state->in_record = invocation->is_discarded = true;
    return !invocation->finished && lr_json_scan(&state->json, invocation, line, on_json_event);
}

static void close_invocation(LrInvocationState *invocation)
{
    State *state = invocation->state;
    LrTable *table = invocation->table;
    guint64 out = state->records[0], in = state->records[1];
    table->row_count = out && in ? MIN(out, in) : out + in;
    table->total_ranks = lr_dims_get_integer(&invocation->dims, LR_DIM_RANKS);
    // A run of one placement has no pairs, but a single record may be half of one.
    bool lacks_placement = out && in ? out != in : out == 1 && !invocation->finished;
    if (lacks_placement || state->in_record || state->in_list) {
        invocation->needs_trailer = true;
        invocation->finished = false;
    }
    lr_collective_note_unchecked(table, state->checked);
}

const LrBenchmarkParser lr_parser_rccl_records = {
    .tool = LR_TOOL_RCCL,
    .bandwidth_basis = "bus",
    .state_size = sizeof(State),
    .keywords = LR_STRV("usbw", "usBw", "usBW", "USBW", "\"name\":", "\"numCycle\"", "\"algBw\""),
    .starts_invocation = starts_invocation,
    .parse_line = parse_line,
    .close = close_invocation,
    .cancellation_is_failure = true,
};
