// TransferBench's presets p2p, a2a and healthcheck, as text or CSV, with or without borders.
#include "model/findings/table.h"
#include "parse/gpu/matrix_cells.h"
#include "parse/rows.h"

#define TABLE_BORDER "│"
// A heading has two cells a device.
constexpr guint MAX_DEVICES = 128;
constexpr guint MAX_CELLS = 2 * MAX_DEVICES + 8;

typedef enum {
    SECTION_NONE,
    SECTION_UNIDIRECTIONAL,
    SECTION_BIDIRECTIONAL,
    SECTION_ALL_TO_ALL,
} Section;

typedef struct {
    Section section;
    bool expects_bidirectional;
    const char *columns[MAX_DEVICES];
    guint column_count, row_count;
    char check[64]; // the health check in progress
    bool is_check_running;
} State;

static bool is_p2p_title(const char *text)
{
    return lr_skip_prefix(text, "Unidirectional copy peak bandwidth GB/s [") ||
           lr_skip_prefix(text, "Bidirectional copy peak bandwidth GB/s [");
}

static bool is_a2a_title(const char *text)
{
    return lr_skip_prefix(text, "GPU-") && strstr(text, " All-To-All benchmark");
}

static bool is_heading(const char *text)
{
    const char *start = lr_skip_prefix(text, TABLE_BORDER) ?: text;
    return lr_skip_prefix(start, "SRC") && strchr(start, '\\') && strstr(start, "GPU ");
}

static bool is_health_check(const char *text)
{
    const char *rest = lr_skip_prefix(text, "Testing ");
    return rest && (lr_skip_prefix(rest, "HBM performance [") ||
                    lr_skip_prefix(rest, "unidirectional host to") ||
                    lr_skip_prefix(rest, "unidirectional device to") ||
                    lr_skip_prefix(rest, "bidirectional host<->") ||
                    lr_skip_prefix(rest, "all-to-all XGMI"));
}

static bool starts_invocation(const LrInvocationState *current, const LrLine *line)
{
    const char *text = line->text, *version = lr_skip_prefix(text, "TransferBench v");
    if (version)
        return g_ascii_isdigit(*version);
    return !current && (lr_skip_prefix(text, "Bytes Per Direction") || is_p2p_title(text) ||
                        is_a2a_title(text) || is_health_check(text) ||
                        (is_heading(text) && strstr(text, "STotal")));
}

static void begin_section(LrInvocationState *invocation, Section section, const char *executor)
{
    State *state = invocation->state;
    state->section = section;
    state->column_count = state->row_count = 0;
    invocation->is_discarded = invocation->finished = false;
    g_autofree char *backend = g_ascii_strdown(executor, (gssize)strspn(executor, G_CSET_A_2_Z));
    lr_dims_set(&invocation->dims, LR_DIM_BACKEND, backend);
    // CPU threads copy at a rate of their own, so only the rows of GPUs are evaluated.
    lr_table_set_evaluated_paths(invocation->table, "p2p_unidirectional",
                                 LR_PATH_PEER | LR_PATH_TO_HOST | LR_PATH_LOCAL | LR_PATH_UNSHARED);
    lr_table_set_evaluated_paths(invocation->table, "p2p_bidirectional", LR_PATH_PEER);
    lr_table_set_evaluated_paths(invocation->table, "a2a", LR_PATH_PEER);
}

static void end_section(LrInvocationState *invocation, const LrLine *line)
{
    State *state = invocation->state;
    if (!state->row_count || state->row_count != state->column_count)
        lr_table_escalate_status(
            invocation->table, LR_STATUS_TRUNCATED, line->number, line->full_text,
            LR_FINDING(matrix_incomplete),
            LR_VALUES(LR_TEXT("operation", state->section == SECTION_ALL_TO_ALL ? "a2a" : "p2p"),
                      LR_INTEGER("measured", state->row_count),
                      LR_INTEGER("expected", state->column_count)));
    else if (!invocation->table->series->len)
        lr_table_add_finding(invocation->table, LR_FINDING(gpu_check_skipped),
                             LR_VALUES(LR_TEXT("check", invocation->dims.value[LR_DIM_OPERATION]),
                                       LR_TEXT("detail", "its matrix has no measurement"),
                                       LR_LINE(line->number)));
    invocation->finished =
        state->section != SECTION_UNIDIRECTIONAL || !state->expects_bidirectional;
    state->section = SECTION_NONE;
}

// "GPU" "03" as "gpu3"; null for other cells.
static const char *parse_device(const LrCell *cells, guint count)
{
    if (count < 2 || cells[1].type != LR_CELL_INTEGER || cells[1].integer >= LR_MAX_GPUS)
        return nullptr;
    if (lr_cell_equals(&cells[0], "GPU"))
        return lr_intern_device_name("gpu", cells[1].integer);
    return lr_cell_equals(&cells[0], "CPU") ? lr_intern_device_name("cpu", cells[1].integer)
                                            : nullptr;
}

static void parse_heading(State *state, const LrCell *cells, guint count)
{
    state->column_count = 0;
    for (guint i = 1; i < count && state->column_count < MAX_DEVICES; i++) {
        const char *device = parse_device(cells + i, count - i);
        if (device)
            state->columns[state->column_count++] = device;
    }
}

// The operation of a row by the label after its device; null for the extremes of a row.
static const char *get_row_operation(Section section, const LrCell *label)
{
    if (section == SECTION_ALL_TO_ALL)
        return label->type != LR_CELL_TEXT || lr_cell_equals(label, "AVG") ? "a2a" : nullptr;
    if (lr_cell_equals(label, "->"))
        return section == SECTION_UNIDIRECTIONAL ? "p2p_unidirectional" : "p2p_bidirectional";
    if (lr_cell_equals(label, "<-"))
        return "p2p_bidirectional_reverse";
    return lr_cell_equals(label, "<->") ? "p2p_bidirectional_total" : nullptr;
}

static bool parse_row(LrInvocationState *invocation, const LrLine *line, const LrCell *cells,
                      guint count)
{
    State *state = invocation->state;
    const char *device = parse_device(cells, count);
    const char *operation =
        device && count > 2 ? get_row_operation(state->section, &cells[2]) : nullptr;
    if (!operation || !state->column_count)
        return false;
    lr_dims_set(&invocation->dims, LR_DIM_OPERATION, operation);
    guint first = cells[2].type == LR_CELL_TEXT ? 3 : 2;
    bool is_reverse = lr_cell_equals(&cells[2], "<-");
    // The rows of a2a end with their totals.
    bool is_valid = !line->is_truncated &&
                    (state->section == SECTION_ALL_TO_ALL ? count - first > state->column_count
                                                          : count - first == state->column_count);
    for (guint i = 0; is_valid && i < state->column_count; i++)
        is_valid = lr_store_matrix_cell(
            invocation, LR_METRIC_BANDWIDTH, is_reverse ? state->columns[i] : device,
            is_reverse ? device : state->columns[i], &cells[first + i], 1);
    if (!is_valid)
        lr_table_add_finding(invocation->table, LR_FINDING(matrix_row_invalid),
                             LR_VALUES(LR_TEXT("operation", operation), LR_LINE(line->number)));
    if (!is_reverse && !lr_cell_equals(&cells[2], "<->"))
        state->row_count++;
    lr_row_increment_count(invocation);
    return true;
}

static bool parse_table_line(LrInvocationState *invocation, const LrLine *line)
{
    State *state = invocation->state;
    g_autoptr(GString) text = g_string_new(line->text);
    g_string_replace(text, TABLE_BORDER, " ", 0);
    LrCell cells[MAX_CELLS];
    guint count = MIN(lr_cells_split(text->str, ',', cells, MAX_CELLS), MAX_CELLS);
    if (!is_heading(line->text))
        return parse_row(invocation, line, cells, count);
    parse_heading(state, cells, count);
    return true;
}

// " GPU 03: Measured:  41.00 GB/s  Criteria:  48.50 GB/s", or " GPU 00 to GPU 01: ...".
static void add_failed_check(LrInvocationState *invocation, const LrLine *line)
{
    State *state = invocation->state;
    const char *peer = strstr(line->text, " to GPU "), *values = strchr(line->text, ':');
    g_autofree char *excerpt = lr_format_excerpt(values + 1);
    g_auto(GStrv) words = g_regex_split_simple("\\s+", excerpt, 0, 0);
    g_autofree char *detail = g_strjoinv(" ", words);
    lr_table_add_finding(
        invocation->table, LR_FINDING(gpu_check_failed),
        LR_VALUES(LR_TEXT("check", state->check), LR_TEXT("detail", detail), LR_LINE(line->number),
                  LR_INTEGER("gpu", g_ascii_strtoull(line->text + strlen("GPU "), nullptr, 10)),
                  LR_OPTIONAL_INTEGER(
                      "peer_gpu", peer,
                      peer ? g_ascii_strtoull(peer + strlen(" to GPU "), nullptr, 10) : 0)));
}

static bool parse_health_line(LrInvocationState *invocation, const LrLine *line)
{
    State *state = invocation->state;
    const char *text = line->text;
    if (is_health_check(text)) {
        const char *name = lr_skip_prefix(text, "Testing ");
        g_strlcpy(state->check, name, MIN(strcspn(name, ".") + 1, sizeof state->check));
        g_strchomp(state->check);
        invocation->is_discarded = invocation->finished = false;
        state->is_check_running = true;
    } else if (*state->check && lr_skip_prefix(text, "GPU ") && strstr(text, "Criteria:")) {
        add_failed_check(invocation, line);
        return true;
    } else if (!state->is_check_running) {
        return false;
    }
    bool has_failed = strstr(text, "FAIL (") != nullptr;
    if (has_failed)
        lr_table_add_finding(invocation->table, LR_FINDING(gpu_check_failed),
                             LR_VALUES(LR_TEXT("check", state->check), LR_LINE(line->number)));
    if (has_failed || strstr(text, "PASS")) {
        state->is_check_running = false;
        invocation->finished = g_str_has_prefix(state->check, "all-to-all");
        lr_row_increment_count(invocation);
    }
    return is_health_check(text) || !state->is_check_running;
}

static void add_unsupported(LrInvocationState *invocation, const LrLine *line)
{
    lr_table_add_finding(invocation->table, LR_FINDING(gpu_check_skipped),
                         LR_VALUES(LR_TEXT("check", "healthcheck"),
                                   LR_TEXT("detail", "this hardware is not supported"),
                                   LR_LINE(line->number)));
    invocation->is_discarded = false;
    invocation->finished = invocation->table->needs_no_rows = true;
}

static bool parse_line(LrInvocationState *invocation, const LrLine *line)
{
    State *state = invocation->state;
    const char *text = line->text, *rest;
    // Other presets print other tables, and are left to their exit status.
    if (!invocation->needs_trailer)
        invocation->needs_trailer = invocation->is_discarded = true;
    if ((rest = lr_skip_prefix(text, "TransferBench v"))) {
        LrCell version = lr_cell_parse_first(rest);
        lr_table_add_version(invocation->table, LR_TOOL_TRANSFERBENCH,
                             lr_cell_intern(&version, false));
    } else if (lr_skip_prefix(text, "P2P_MODE")) {
        state->expects_bidirectional = strstr(text, "Uni + Bi") != nullptr;
        invocation->is_discarded = false;
    } else if ((rest = lr_skip_prefix(text, "Bytes Per Direction")) ||
               strstr(text, " bytes per Transfer]")) {
        rest = rest ?: text;
        invocation->size = g_ascii_strtoull(rest + strcspn(rest, G_CSET_DIGITS), nullptr, 10);
    } else if (is_p2p_title(text)) {
        rest = strstr(text, "Executor: ");
        begin_section(invocation, *text == 'U' ? SECTION_UNIDIRECTIONAL : SECTION_BIDIRECTIONAL,
                      rest ? rest + strlen("Executor: ") : "");
    } else if (strstr(text, "SRC+EXE") && strstr(text, "Rank 0")) {
        // podp2p shares its titles with p2p.
        state->section = SECTION_NONE;
        invocation->is_discarded =
            invocation->table->status == LR_STATUS_OK && !invocation->table->row_count;
    } else if (is_a2a_title(text)) {
        begin_section(invocation, SECTION_ALL_TO_ALL, text + strlen("GPU-"));
    } else if (state->section && (lr_skip_prefix(text, "Averages (During") ||
                                  lr_skip_prefix(text, "Aggregate bandwidth (CPU Timed)"))) {
        end_section(invocation, line);
    } else if (strstr(line->full_text, "[WARN] healthcheck preset")) {
        add_unsupported(invocation, line);
    } else if (strstr(line->full_text, "[ERROR] ")) {
        invocation->is_discarded = false;
        lr_table_escalate_status(invocation->table, LR_STATUS_FAILED, line->number, line->full_text,
                                 LR_FINDING(run_failed),
                                 LR_VALUES(LR_TEXT("line_text", line->full_text)));
    } else {
        if (!state->section && is_heading(text) && strstr(text, "STotal") && !strstr(text, "EXE"))
            begin_section(invocation, SECTION_ALL_TO_ALL, "");
        return state->section ? parse_table_line(invocation, line)
                              : parse_health_line(invocation, line);
    }
    return true;
}

const LrBenchmarkParser lr_parser_transferbench = {
    .tool = LR_TOOL_TRANSFERBENCH,
    .bandwidth_basis = "payload",
    .state_size = sizeof(State),
    .keywords = LR_STRV("TransferBench v", "Bytes Per Direction", "copy peak bandwidth",
                        " All-To-All benchmark", "Testing ", "STotal"),
    .starts_invocation = starts_invocation,
    .parse_line = parse_line,
};
