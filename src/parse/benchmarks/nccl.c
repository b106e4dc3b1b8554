// The text that nccl-tests, rccl-tests and linerate-probe print.
#include "parse/benchmarks/nccl_columns.h"
#include "parse/benchmarks/nccl_sweep.h"
#include "parse/nccl_info_parser.h"
#include "parse/rows.h"

#include <math.h>

#define AVERAGE_LABEL "Avg bus bandwidth"

// The header lines in order. A line whose stage is not after the previous one starts a new run.
typedef enum {
    STAGE_NONE,
    STAGE_BANNER,
    STAGE_NAME,
    STAGE_PARAMETERS,
    STAGE_DEVICES,
    STAGE_CAPTION,
    STAGE_HEADING,
} Stage;

typedef struct {
    Stage stage;
    bool starts_in_place; // by the caption
    LrRankList ranks;
    LrRowSignature signature;
    LrNcclSweep sweep;
    bool is_checked;           // some row has a result of the data check
    guint64 first_orphan_line; // of the first row without a heading; or 0
    guint64 max_size;
    const char *algorithm; // in the row of `max_size`; or null
} State;

static const LrLogPattern patterns[] = {
    {LR_PATTERN_DATA_MISMATCH, "Out of bounds values", .required_text = "FAILED"},
    {LR_PATTERN_FATAL, .text = "Test NCCL failure"},
    {LR_PATTERN_FATAL, .text = "Test CUDA failure"},
    {LR_PATTERN_FATAL, .text = "Test HIP failure"},
    {LR_PATTERN_FATAL, .text = "Test timeout ("},
    {LR_PATTERN_FATAL, ": Test failure", .required_text = " pid "},
    {LR_PATTERN_FATAL, .text = "linerate-probe: Test failure"},
    {LR_PATTERN_EXIT, "(core dumped)", .required_text = "_perf"},
    {LR_PATTERN_FATAL, .text = "Invalid number of GPUs"},
    {LR_PATTERN_FATAL, "The number of requested GPUs (", .required_text = "is greater than"},
    {LR_PATTERN_FATAL, "invalid sizes for ", .required_text = "minbytes"},
    {LR_PATTERN_FATAL, .text = "Incompatible NCCL versions. "},
    {LR_PATTERN_COMMAND, .text = "_perf"},
    {},
};

static const char *const keywords[] = {
    // The header and the trailer
    "version", "Version", "Collective test", "nThread", "Using devices", "-place", " busbw",
    "(elements)", "(GB/s)", "Reducing maxBytes", "not a power of 2", "Errors with asterisks",
    "Out of bounds values", AVERAGE_LABEL,
    // The start of a split row has the padding of a column, or a datatype.
    "   0", "   1", "   2", "   3", "   4", "   5", "   6", "   7", "   8", "   9", "float",
    "double", "half", "char", " int", "uint", "f8e4", "f8e5", "fp8_", nullptr};

static const char *const tools[] = {LR_TOOL_NCCL, LR_TOOL_RCCL, LR_TOOL_PROBE};

static const char *find_banner_tool(const char *text)
{
    for (guint i = 0; i < G_N_ELEMENTS(tools); i++) {
        const char *rest = lr_skip_prefix(text, tools[i]);
        if (rest && (rest = lr_skip_prefix(rest, "version ")) && g_ascii_isalnum(*rest))
            return tools[i];
    }
    return nullptr;
}

static Stage classify_line(const char *text)
{
    const char *first = *text == '|' ? lr_skip_prefix(text, "|") : text; // of a Markdown table
    if ((lr_skip_prefix(first, "size") || lr_skip_prefix(first, "bytes")) &&
        strstr(text, " algbw") && strstr(text, " busbw"))
        return STAGE_HEADING;
    if (lr_skip_prefix(text, "nThread") && strstr(text, "minBytes") && !strchr(text, '%'))
        return STAGE_PARAMETERS;
    if (lr_skip_prefix(text, "Collective test starting:"))
        return STAGE_NAME;
    if (lr_skip_prefix(text, "Using devices"))
        return STAGE_DEVICES;
    const char *rest = lr_skip_prefix(text, *text == 'i' ? "in-place" : "out-of-place");
    if (rest && (!*rest || *rest == '(' || lr_skip_prefix(rest, "in-place")))
        return STAGE_CAPTION;
    return find_banner_tool(text) ? STAGE_BANNER : STAGE_NONE;
}

// A size, a count, a type and at least one group: a row of any layout.
static bool is_any_row(const LrLine *line)
{
    LrCell cells[6];
    return g_ascii_isdigit(*line->text) && !line->is_comment &&
           lr_cells_split(line->text, '|', cells, 6) > 6 && cells[0].type == LR_CELL_INTEGER &&
           cells[1].type == LR_CELL_INTEGER && lr_datatype_get_width(&cells[2]);
}

// Returns the text after "<label> :"; or null.
static const char *skip_trailer_label(const char *text, const char *label)
{
    const char *rest = lr_skip_prefix(text, label);
    return rest ? lr_skip_prefix(rest, ":") : nullptr;
}

// Whether the line is the trailer of a run whose other lines are lost. A script may also print the
// trailer of the finished run again.
static bool is_orphan_trailer(const LrInvocationState *current, const LrLine *line)
{
    const char *average =
        line->is_comment ? skip_trailer_label(line->text, AVERAGE_LABEL) : nullptr;
    if (!average || (current && !current->finished))
        return false;
    LrCell cell = lr_cell_parse_first(average);
    return lr_cell_is_number(&cell) && (!current || cell.number != current->table->printed_average);
}

static bool starts_invocation(const LrInvocationState *current, const LrLine *line)
{
    Stage stage = classify_line(line->text);
    if (stage == STAGE_NONE)
        return (!current && is_any_row(line)) || is_orphan_trailer(current, line);
    if (!current)
        return line->is_comment || (stage != STAGE_CAPTION && stage != STAGE_DEVICES);
    return current->finished || stage <= ((State *)current->state)->stage;
}

static void read_banner(LrTable *table, const char *text)
{
    const char *tool = find_banner_tool(text);
    lr_table_set_dim(table, LR_DIM_TOOL, tool);
    LrCell version = lr_cell_parse_first(strstr(text, "version ") + strlen("version "));
    lr_table_add_version(table, tool, lr_cell_intern(&version, false));
    const char *library = strstr(text, "-library=");
    if (library)
        lr_collective_add_library(table,
                                  lr_cell_parse_first(library + strlen("-library=")).integer);
    if (g_str_equal(tool, LR_TOOL_PROBE)) {
        lr_table_set_dim(table, LR_DIM_SOURCE_MEMORY, "dram");
        lr_table_set_dim(table, LR_DIM_TARGET_MEMORY, "dram");
    }
}

static void reject_heading(LrInvocationState *invocation, const LrLine *line)
{
    lr_table_escalate_status(invocation->table, LR_STATUS_TRUNCATED, line->number, line->full_text,
                             LR_FINDING(heading_incomplete), nullptr);
}

static void read_heading(LrInvocationState *invocation, const LrLine *line)
{
    State *state = invocation->state;
    if (!lr_nccl_columns_parse(invocation, line->text, state->starts_in_place))
        reject_heading(invocation, line);
    lr_rank_list_merge(&state->ranks, invocation->unassigned_ranks);
}

// A rank line after the heading is left to `unassigned_ranks`: it may be from the next run.
static bool read_rank(LrInvocationState *invocation, const LrLine *line)
{
    LrRankEntry entry;
    if (invocation->column_count || invocation->finished || line->is_truncated ||
        !lr_rank_entry_parse(line->text, &entry))
        return false;
    lr_rank_list_add(&((State *)invocation->state)->ranks, &entry);
    lr_line_filter_add_host(invocation->lines, entry.host);
    return true;
}

// The remainder of a wrapped heading. One that starts with "#wrong" looks like a comment.
static bool continues_heading(const LrInvocationState *invocation, const LrLine *line)
{
    bool is_comment = line->is_comment && !lr_skip_prefix(line->text, "wrong");
    return invocation->column_count && !invocation->table->row_count && !is_comment &&
           strstr(line->text, " busbw ");
}

// The line of units below the heading, such as "(B) (elements) (us) (GB/s) (GB/s)".
static bool is_unit_line(const LrInvocationState *invocation, const char *text)
{
    return invocation->column_count && !invocation->finished && text[strspn(text, "| ")] == '(';
}

// The rows are read as bytes, microseconds and GB/s, so any other size, time or rate is an error.
static void check_units(LrTable *table, const LrLine *line)
{
    static GRegex *regex;
    if (g_once_init_enter(&regex))
        g_once_init_leave(
            &regex, g_regex_new("\\((?!GB/s\\))([KkMGT]i?B|[mn]?s|\\w+/s(?:ec)?|\\w*[Bb]ps)\\)",
                                G_REGEX_RAW, 0, nullptr));
    g_autoptr(GMatchInfo) match = nullptr;
    if (!g_regex_match(regex, line->text, 0, &match))
        return;
    g_autofree char *unit = g_match_info_fetch(match, 1), *excerpt = lr_format_excerpt(unit);
    lr_table_escalate_status(table, LR_STATUS_FAILED, line->number, line->full_text,
                             LR_FINDING(unit_unsupported),
                             LR_VALUES(LR_TEXT("printed_unit", excerpt)));
}

static void read_average(LrInvocationState *invocation, const LrLine *line, const char *text)
{
    LrCell average = lr_cell_parse_first(text);
    bool is_complete = !line->is_truncated || text[average.length];
    if (is_complete && isfinite(average.number))
        invocation->table->printed_average = average.number;
    if (strstr(text, "FAILED"))
        lr_table_escalate_status(invocation->table, LR_STATUS_FAILED, line->number, line->full_text,
                                 LR_FINDING(below_min_bw), nullptr);
    if (invocation->finished)
        return;
    State *state = invocation->state;
    invocation->finished = true;
    lr_rank_list_merge(&state->ranks, invocation->unassigned_ranks);
    if (state->stage == STAGE_NONE)
        lr_table_escalate_status(invocation->table, LR_STATUS_TRUNCATED, line->number,
                                 line->full_text, LR_FINDING(trailer_without_rows), nullptr);
}

// Scripts often extract rows from logs. Only a trailer shows that such rows are a run without its
// header, as in a rotated container log.
static bool read_orphan_row(LrInvocationState *invocation, const LrLine *line)
{
    State *state = invocation->state;
    if (invocation->finished) {
        g_autofree char *text = lr_format_excerpt(line->text);
        lr_table_add_finding(invocation->table, LR_FINDING(row_after_trailer),
                             LR_VALUES(LR_TEXT("line_text", text), LR_LINE(line->number)));
        return true;
    }
    invocation->is_discarded |= state->stage == STAGE_NONE;
    state->stage = STAGE_HEADING;
    state->first_orphan_line = state->first_orphan_line ?: line->number;
    return true;
}

static bool read_other(LrInvocationState *invocation, const LrLine *line)
{
    State *state = invocation->state;
    LrTable *table = invocation->table;
    const char *text = line->text, *rest;
    if ((rest = skip_trailer_label(text, "Out of bounds values"))) {
        if (lr_cell_parse_first(rest).number > 0 || strstr(rest, "FAILED"))
            lr_table_escalate_status(table, LR_STATUS_DATA_MISMATCH, line->number, line->full_text,
                                     LR_FINDING(data_check_failed), nullptr);
    } else if ((rest = skip_trailer_label(text, AVERAGE_LABEL))) {
        read_average(invocation, line, rest);
    } else if (lr_skip_prefix(text, "Errors with asterisks")) {
        lr_table_set_dim(table, LR_DIM_TOOL, LR_TOOL_RCCL);
    } else if ((rest = lr_skip_prefix(text, "Reducing maxBytes"))) {
        state->sweep.max_bytes = lr_cell_parse_first(lr_skip_prefix(rest, "to") ?: "").integer;
        lr_table_add_diagnostic(table, LR_DIAGNOSTIC_WARNING, line->number, text);
    } else if (strstr(text, "not a power of 2, skipping")) {
        lr_table_add_diagnostic(table, LR_DIAGNOSTIC_WARNING, line->number, text);
    } else if (continues_heading(invocation, line)) {
        reject_heading(invocation, line);
    } else {
        if (is_unit_line(invocation, text))
            check_units(table, line);
        return read_rank(invocation, line) || lr_skip_prefix(text, "Collective test concluded") ||
               (!*text && line->is_comment) ||
               (!line->is_truncated && lr_nccl_parse_version(table, text));
    }
    return true;
}

static bool parse_line(LrInvocationState *invocation, const LrLine *line)
{
    State *state = invocation->state;
    const char *text = line->text;
    if (g_ascii_isdigit(*text))
        return (!invocation->column_count || invocation->finished) && is_any_row(line) &&
               read_orphan_row(invocation, line);
    Stage stage = classify_line(text);
    if (stage == STAGE_NONE)
        return read_other(invocation, line);
    state->stage = stage;
    invocation->needs_trailer = true;
    if (line->is_truncated)
        return true;
    if (stage == STAGE_BANNER) {
        read_banner(invocation->table, text);
    } else if (stage == STAGE_NAME) {
        LrCell name = lr_cell_parse_first(strchr(text, ':') + 1);
        lr_table_set_dim(invocation->table, LR_DIM_OPERATION, lr_collective_from_program(&name));
    } else if (stage == STAGE_PARAMETERS) {
        lr_nccl_sweep_parse_parameters(&state->sweep, text);
        if (strstr(text, "minBytes:"))
            lr_table_set_dim(invocation->table, LR_DIM_TOOL, LR_TOOL_RCCL);
    } else if (stage == STAGE_CAPTION) {
        state->starts_in_place = !strstr(text, "out-of-place");
    } else if (stage == STAGE_HEADING) {
        read_heading(invocation, line);
    }
    return true;
}

static void record_algorithm(LrInvocationState *invocation, const LrCell *cells)
{
    State *state = invocation->state;
    const LrCell *cell = lr_nccl_columns_find_algorithm(invocation, cells);
    if (!cell || cells[0].integer < state->max_size)
        return;
    state->max_size = cells[0].integer;
    state->algorithm = lr_nccl_find_algorithm(cell->text, cell->length);
}

static bool check_row(LrInvocationState *invocation, LrCell *cells)
{
    State *state = invocation->state;
    double algbw = NAN;
    if (cells[0].type != LR_CELL_INTEGER)
        return false;
    for (guint i = 0; i < invocation->column_count; i++) {
        const LrColumn *column = &invocation->columns[i];
        double number = cells[i].number;
        if (column->kind == LR_COLUMN_MISMATCH_COUNT || column->kind == LR_COLUMN_DEVIATION)
            state->is_checked |= cells[i].type != LR_CELL_ABSENT;
        if (column->kind != LR_COLUMN_VALUE || !isfinite(number) || number < 0)
            continue;
        if (column->metric == LR_METRIC_ALGORITHM_BANDWIDTH)
            algbw = number;
        if (column->metric != LR_METRIC_BANDWIDTH)
            continue;
        state->sweep.busbw_sum += number;
        state->sweep.busbw_count++;
        if (algbw > state->signature.algbw) {
            state->signature.algbw = algbw;
            state->signature.busbw = number;
        }
    }
    if (cells[0].integer && !state->signature.is_known)
        lr_nccl_columns_get_signature(invocation, cells, &state->signature);
    lr_nccl_sweep_add_size(&state->sweep, cells[0].integer);
    record_algorithm(invocation, cells);
    if (invocation->hints->nccl_row)
        lr_nccl_columns_emit_row(invocation, cells);
    return true;
}

static void update_dims(LrInvocationState *invocation)
{
    State *state = invocation->state;
    lr_rank_list_apply(&state->ranks, invocation->table, 1);
    invocation->table->algorithm = state->algorithm ?: invocation->table->algorithm;
    lr_collective_infer(invocation, &state->signature);
}

static void close_invocation(LrInvocationState *invocation)
{
    State *state = invocation->state;
    LrTable *table = invocation->table;
    lr_rank_list_clear(&state->ranks);
    invocation->is_discarded &= !invocation->finished && table->status == LR_STATUS_OK;
    if (state->first_orphan_line && !invocation->failure.pattern)
        lr_table_escalate_status(table, LR_STATUS_TRUNCATED, state->first_orphan_line, "",
                                 LR_FINDING(heading_missing), nullptr);
    lr_collective_note_unchecked(table, state->is_checked);
    lr_nccl_sweep_check(&state->sweep, table);
}

static bool needs_keyword(const LrInvocationState *invocation)
{
    // Another program's numbers are pending as the start of a row, until the datatype is due.
    const char *pending = invocation->pending_text->str;
    return !*pending || (invocation->pending_end == LR_END_NEWLINE &&
                         !pending[strspn(pending, " " G_CSET_DIGITS)]);
}

const LrBenchmarkParser lr_parser_nccl = {
    .tool = LR_TOOL_NCCL,
    .bandwidth_basis = "bus",
    .state_size = sizeof(State),
    .keywords = keywords,
    .needs_keyword = needs_keyword,
    .starts_invocation = starts_invocation,
    .parse_line = parse_line,
    .check_row = check_row,
    .update_dims = update_dims,
    .close = close_invocation,
    .cancellation_is_failure = true,
    .patterns = patterns,
};
