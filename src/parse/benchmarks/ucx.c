// ucx_perftest. Its rows have no size, and all but the last of a test only show progress.
#include "parse/rows.h"

#include <math.h>

constexpr int FULL_ROW_CELLS = 8;
constexpr int THREADED_ROW_CELLS = 4;

typedef struct {
    bool has_banner, has_heading;
    bool is_banner_closed; // by a separator line, which only a server prints
    bool is_csv, labels_result, only_results;
    bool time_is_overhead;
    bool is_batch;
    const char *label;
    double name; // of the batch's line, where that is a number
    bool is_truncated;
    LrCell last[FULL_ROW_CELLS]; // without their text
    guint last_count;
    guint64 last_line_number;
} State;

static const LrLogPattern patterns[] = {
    {LR_PATTERN_FATAL, "Failed to run test", .required_text = "UCX "},
    {LR_PATTERN_FATAL, "UCX  ERROR", .required_text = "perftest.c"},
    {LR_PATTERN_SERVER_SIDE, .text = "Accepted connection from "},
    {},
};

static const char *skip_box_label(const char *text, const char *label)
{
    return (text = lr_skip_prefix(text, "|")) ? lr_skip_prefix(text, label) : nullptr;
}

static bool is_heading(const char *text)
{
    return *text == '|' ? strstr(text, "bandwidth (MB/s)") && strstr(text, "message rate")
                        : strstr(text, "iterations,") && strstr(text, ",overall_bw,avg_mr,");
}

// The server prints the banner and the client the heading, so one stream has them in either order.
static bool starts_invocation(const LrInvocationState *current, const LrLine *line)
{
    const State *state = current ? current->state : nullptr;
    if (skip_box_label(line->text, "API:"))
        return !state || state->has_banner || current->table->row_count;
    return is_heading(line->text) && (!state || (state->has_heading && !state->is_batch));
}

// "tag match bandwidth" is tag_bw.
static void read_test(LrInvocationState *invocation, const char *test)
{
    static const char *const verbs[][2] = {
        {"tag sync", "tag_sync"},
        {"tag", "tag"},
        {"active message", "am"},
        {"am ", "am"},
        {"stream", "stream"},
        {"put", "put"},
        {"get", "get"},
        {"atomic add", "add"},
        {"atomic fetch", "fadd"},
        {"atomic swap", "swap"},
        {"atomic compare", "cswap"},
    };
    bool measures_latency = strstr(test, "latency") != nullptr;
    ((State *)invocation->state)->time_is_overhead |= !measures_latency;
    for (guint i = 0; i < G_N_ELEMENTS(verbs); i++)
        if (lr_skip_prefix(test, verbs[i][0])) {
            g_autofree char *name = g_strconcat(verbs[i][1],
                                                !measures_latency   ? "_bw"
                                                : strchr(test, '/') ? ""
                                                                    : "_lat",
                                                nullptr);
            lr_table_set_dim(invocation->table, LR_DIM_OPERATION, name);
            return;
        }
}

static bool read_banner(LrInvocationState *invocation, const char *text)
{
    State *state = invocation->state;
    const char *colon = strchr(text, ':');
    LrCell value = lr_cell_parse_first(colon ? colon + 1 : "");
    if (skip_box_label(text, "API:")) {
        state->has_banner = true;
        lr_table_set_dim(invocation->table, LR_DIM_BACKEND,
                         lr_cell_equals(&value, "protocol") ? "ucp" : "uct");
    } else if (skip_box_label(text, "Test:")) {
        read_test(invocation, value.text);
    } else if (skip_box_label(text, "Send memory:") || skip_box_label(text, "Recv memory:")) {
        lr_table_set_dim(invocation->table,
                         skip_box_label(text, "Send") ? LR_DIM_SOURCE_MEMORY : LR_DIM_TARGET_MEMORY,
                         lr_cell_get_memory_type(&value));
    } else if (skip_box_label(text, "Message size:") && value.type == LR_CELL_INTEGER &&
               !state->is_batch) {
        invocation->size = value.integer;
    } else if (strstr(text, "# iterations")) {
        state->labels_result = skip_box_label(text, "Stage") != nullptr;
        state->only_results = skip_box_label(text, "Test ") != nullptr;
    } else {
        return false;
    }
    return true;
}

// The size is the ratio of two rounded values. Among the sizes within their tolerance, the name of
// the batch line is preferred, then a power of two.
static guint64 infer_size(double mebibytes, double rate, double named_size)
{
    double size = mebibytes * 0x1p20 / rate, tolerance = size * (0.0051 / mebibytes + 0.51 / rate);
    if (!(size >= 0.5 && size < 0x1p53 && tolerance < size / 20))
        return LR_NO_SIZE;
    if (fabs(named_size - size) <= tolerance)
        return (guint64)named_size;
    guint64 power = 1;
    while ((double)power < size - tolerance)
        power *= 2;
    return (double)power <= size + tolerance ? power
           : tolerance < 0.5                 ? (guint64)round(size)
                                             : LR_NO_SIZE;
}

static void store_last(LrInvocationState *invocation)
{
    State *state = invocation->state;
    const LrCell *cells = state->last;
    if (!state->last_count)
        return;
    bool is_full = state->last_count == FULL_ROW_CELLS;
    const LrCell *time = &cells[is_full ? 3 : 1], *bandwidth = &cells[is_full ? 5 : 2],
                 *rate = &cells[is_full ? 7 : 3];
    guint64 size = invocation->size != LR_NO_SIZE
                       ? invocation->size
                       : infer_size(bandwidth->number, rate->number, state->name);
    const LrLine line = {.number = state->last_line_number};
    lr_row_store(invocation, &(LrColumn){.metric = LR_METRIC_BANDWIDTH, .scale = LR_MEBIBYTE_IN_GB},
                 size, bandwidth, &line);
    lr_row_store(
        invocation,
        &(LrColumn){.metric = state->time_is_overhead ? LR_METRIC_OVERHEAD : LR_METRIC_LATENCY},
        size, time, &line);
    lr_row_store(invocation, &(LrColumn){.metric = LR_METRIC_MESSAGE_RATE}, size, rate, &line);
    lr_row_increment_count(invocation);
    state->last_count = 0;
    invocation->finished = true;
}

// The banner's size does not apply to a batch.
static void start_batch_line(LrInvocationState *invocation, LrCell name)
{
    State *state = invocation->state;
    // In CSV, the rows that show progress have the name too.
    const char *label = lr_cell_intern(&name, false);
    if (!state->labels_result && label != state->label)
        store_last(invocation);
    state->label = label;
    state->is_batch = true;
    state->name = name.number;
    state->last_count = 0;
    invocation->finished = false;
    invocation->size = LR_NO_SIZE;
}

static bool read_row(LrInvocationState *invocation, const LrLine *line)
{
    State *state = invocation->state;
    const char *final = lr_skip_prefix(line->text, "Final:");
    char text[256];
    gsize length = 0;
    // -N groups digits.
    for (const char *c = final ? final : line->text; *c && length + 1 < sizeof text; c++)
        if (*c != ',' || state->is_csv)
            text[length++] = *c;
    text[length] = '\0';
    // -I appends text to the last value.
    for (char *c = strpbrk(text, "."); c && *c; c++)
        if (g_ascii_isdigit(c[0]) && c[1] == ' ' && c[2] == ' ' && c[3] > '9')
            c[1] = '\0';

    LrCell cells[FULL_ROW_CELLS + 4];
    guint count = lr_cells_split(text, ',', cells, G_N_ELEMENTS(cells)), numbers = 0;
    while (count <= G_N_ELEMENTS(cells) && numbers < MIN(count, FULL_ROW_CELLS) &&
           lr_cell_is_number(&cells[count - numbers - 1]))
        numbers++;
    // A batch line's name may be a number.
    numbers -= numbers == THREADED_ROW_CELLS + 1 && state->only_results;
    guint names = count - numbers;
    // The last value is equal or close to the one before it.
    bool is_truncated =
        line->is_truncated &&
        (numbers != FULL_ROW_CELLS || !(cells[count - 1].number > cells[count - 2].number / 2 &&
                                        cells[count - 1].length >= cells[count - 2].length));
    if (is_truncated || (numbers != FULL_ROW_CELLS && numbers != THREADED_ROW_CELLS) ||
        cells[names].type != LR_CELL_INTEGER || (names && !state->is_csv && !state->only_results)) {
        if (line->is_truncated && (final || numbers))
            state->is_truncated = true;
        else if (final || numbers > THREADED_ROW_CELLS)
            lr_table_add_diagnostic(invocation->table, LR_DIAGNOSTIC_UNREADABLE, line->number,
                                    line->full_text);
        return final != nullptr;
    }
    if (names)
        start_batch_line(invocation, cells[names - 1]);
    for (guint i = 0; i < numbers; i++)
        state->last[i] = (LrCell){.type = cells[names + i].type, .number = cells[names + i].number};
    state->last_count = numbers;
    state->last_line_number = line->number;
    if (final || state->only_results)
        store_last(invocation);
    return true;
}

static bool parse_line(LrInvocationState *invocation, const LrLine *line)
{
    State *state = invocation->state;
    const char *text = line->text;
    if (is_heading(text)) {
        state->has_heading = invocation->needs_trailer = true;
        state->is_csv = *text != '|';
        state->time_is_overhead |= strstr(text, "overhead") != nullptr;
        return true;
    }
    if (*text == '+' && text[1] && text[1] != '-' && text[1] != ' ' && strstr(text, "-+-")) {
        start_batch_line(invocation, lr_cell_parse(text + 1, strcspn(text + 1, "-+")));
        return true;
    }
    state->is_banner_closed |=
        state->has_banner && lr_skip_prefix(text, "+---") && !strstr(text, "-+-");
    if (strstr(text, "[thread "))
        return true;
    if (*text == '|')
        return !line->is_truncated && read_banner(invocation, text);
    return state->has_heading && !line->is_comment && read_row(invocation, line);
}

static void close_invocation(LrInvocationState *invocation)
{
    State *state = invocation->state;
    invocation->is_server_side = state->is_banner_closed && !state->has_heading;
    if (state->is_truncated)
        invocation->finished = false;
    else if (!state->labels_result && !invocation->failure.pattern)
        store_last(invocation);
}

const LrBenchmarkParser lr_parser_ucx = {
    .tool = LR_TOOL_UCX,
    .bandwidth_basis = "payload",
    .state_size = sizeof(State),
    .keywords = LR_STRV("API:", "message rate", ",overall_bw,"),
    .starts_invocation = starts_invocation,
    .parse_line = parse_line,
    .close = close_invocation,
    .patterns = patterns,
};
