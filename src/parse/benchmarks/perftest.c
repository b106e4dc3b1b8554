// linux-rdma's perftest: ib_write_bw, ib_read_lat and the like.
#include "parse/rows.h"

constexpr double GIGABITS = 0.125;

typedef struct {
    guint titles, headings, clients;
    bool is_connected;
    const char *direction; // of the heading that --report-both is about to print; or null
    guint64 next_size[2];  // of each side
    bool swapped;          // `invocation->table` is that of the second side
} State;

#define BANDWIDTH(unit, factor)                                                                    \
    {"BW peak[" unit "]", .metric = LR_METRIC_BANDWIDTH_MAX, .scale = factor},                     \
    {                                                                                              \
        "BW average[" unit "]", .metric = LR_METRIC_BANDWIDTH, .scale = factor                     \
    }

static const LrColumn known_columns[] = {
    {"bytes", .kind = LR_COLUMN_SIZE},
    {"#iterations", .kind = LR_COLUMN_COUNT},
    BANDWIDTH("MB/sec", LR_MEBIBYTE_IN_GB),
    BANDWIDTH("MiB/sec", LR_MEBIBYTE_IN_GB),
    BANDWIDTH("Gb/sec", GIGABITS),
    {"MsgRate[Mpps]", .metric = LR_METRIC_MESSAGE_RATE, .scale = 1e6},
    {"t_min[usec]", .metric = LR_METRIC_LATENCY_MIN},
    {"t_max[usec]", .metric = LR_METRIC_LATENCY_MAX},
    {"t_typical[usec]", .metric = LR_METRIC_LATENCY_P50},
    {"t_avg[usec]", .metric = LR_METRIC_LATENCY},
    {"t_stdev[usec]", .metric = LR_METRIC_LATENCY_STDEV},
    {"99% percentile[usec]", .metric = LR_METRIC_LATENCY_P99},
    {"99.9% percentile[usec]", .metric = LR_METRIC_LATENCY_P999},
    {"tps average", .metric = LR_METRIC_MESSAGE_RATE},
    {},
};

static const LrLogPattern patterns[] = {
    {LR_PATTERN_DATA_MISMATCH, .text = "VALIDATION: FAILED"},
    {LR_PATTERN_FATAL, .text = "Completion with error at "},
    {LR_PATTERN_FATAL, "Failed status ", .required_text = "wr_id"},
    {LR_PATTERN_FATAL, .text = "Failed to complete run_iter"},
    {LR_PATTERN_FATAL, .text = "Failed to exchange data between server and clients"},
    {LR_PATTERN_FATAL, .text = "Unable to init the socket connection"},
    {LR_PATTERN_FATAL, .text = "Unable to find the Infiniband/RoCE device"},
    {LR_PATTERN_FATAL, .text = "Couldn't get context for the device"},
    {LR_PATTERN_FATAL, .text = "Couldn't create IB resources"},
    {LR_PATTERN_ERROR, .text = "Couldn't "},
    {LR_PATTERN_ERROR, .text = "Unable to "},
    {LR_PATTERN_ERROR, .text = "Failed to "},
    {LR_PATTERN_PRESENT, .text = "Waiting for client to connect"},
    {},
};

// "write" for "RDMA_Write Bidirectional BW Test"; null for a line that is not a title.
static const char *find_verb(const char *text)
{
    static const char *const verbs[][2] = {
        {"RDMA_Write", "write"},
        {"RDMA_Read", "read"},
        {"Send", "send"},
        {"Atomic ", "atomic"},
    };
    for (guint i = 0; i < G_N_ELEMENTS(verbs); i++)
        if (lr_skip_prefix(text, verbs[i][0]))
            return (strstr(text, " BW ") || strstr(text, " Latency ")) && strstr(text, " Test")
                       ? verbs[i][1]
                       : nullptr;
    return nullptr;
}

static bool is_heading(const char *text)
{
    return (text = lr_skip_prefix(text, "bytes")) && lr_skip_prefix(text, "#iterations");
}

// The line comes before the title.
static bool allocates_on_gpu(const char *text)
{
    return lr_skip_prefix(text, "allocated ") && strstr(text, "GPU buffer");
}

// A server and its client may share a stream, and then both titles come before any row.
static bool starts_invocation(const LrInvocationState *current, const LrLine *line)
{
    const State *state = current ? current->state : nullptr;
    bool is_finished = !current || current->table->row_count ||
                       (current->second_table && current->second_table->row_count);
    if (is_heading(line->text))
        return !state ||
               (!state->direction && (is_finished || state->headings >= MAX(state->titles, 1)));
    if (find_verb(line->text) && !line->is_comment)
        return is_finished || state->titles == 2 || current->failure.pattern;
    return is_finished && allocates_on_gpu(line->text);
}

static void set_dim(LrInvocationState *invocation, LrDim dim, const char *value)
{
    lr_table_set_dim(invocation->table, dim, value);
    if (invocation->second_table)
        lr_table_set_dim(invocation->second_table, dim, value);
}

static void read_title(LrInvocationState *invocation, const LrLine *line)
{
    State *state = invocation->state;
    LrTable *table = invocation->table;
    if (state->titles++) {
        table = invocation->second_table = lr_table_new();
        table->dims = invocation->table->dims;
        table->first_line = line->number;
    }
    table->lacks_heading = true;
    g_autofree char *name =
        g_strconcat(find_verb(line->text), strstr(line->text, "_imm") ? "_imm" : "",
                    strstr(line->text, "Latency")         ? "_lat"
                    : strstr(line->text, "Bidirectional") ? "_bibw"
                                                          : "_bw",
                    nullptr);
    lr_table_set_dim(table, LR_DIM_OPERATION, name);
}

static void read_heading(LrInvocationState *invocation, const char *text)
{
    State *state = invocation->state;
    lr_columns_from_heading(invocation, text, known_columns);
    const char *operation = invocation->table->dims.value[LR_DIM_OPERATION];
    if (state->direction) {
        g_autofree char *name = g_strconcat(operation ?: "bibw", state->direction, nullptr);
        lr_rows_set_dim(invocation, LR_DIM_OPERATION, lr_intern_string(name));
        state->direction = nullptr;
    } else {
        (state->headings++ && invocation->second_table ? invocation->second_table
                                                       : invocation->table)
            ->lacks_heading = false;
    }
    invocation->decimal_count = strstr(text, "MsgRate") && !strstr(text, "CPU_Util") ? 6 : 2;
    // Before 2016 only the median was printed.
    for (guint i = 0; !strstr(text, "t_avg") && i < invocation->column_count; i++)
        if (invocation->columns[i].metric == LR_METRIC_LATENCY_P50)
            invocation->columns[i].metric = LR_METRIC_LATENCY;
}

static bool parse_line(LrInvocationState *invocation, const LrLine *line)
{
    State *state = invocation->state;
    const char *text = line->text, *link = lr_skip_prefix(text, "Link type");
    if (find_verb(text) && !line->is_comment) {
        read_title(invocation, line);
    } else if (is_heading(text)) {
        read_heading(invocation, text);
    } else if (allocates_on_gpu(text)) {
        // Only this side's memory is known.
        set_dim(invocation, LR_DIM_SOURCE_MEMORY, "vram");
    } else if (link && (link = lr_skip_prefix(link, ":")) && !line->is_truncated) {
        set_dim(invocation, LR_DIM_BACKEND, lr_skip_prefix(link, "IB") ? "infiniband" : "roce");
    } else if (lr_skip_prefix(text, "TX depth")) {
        state->clients++;
    } else if (lr_skip_prefix(text, "remote address:")) {
        state->is_connected = true;
    } else if (lr_skip_prefix(text, "Local results:") || lr_skip_prefix(text, "Remote results:")) {
        state->direction = *text == 'L' ? "_local" : "_remote";
    } else {
        return false;
    }
    return true;
}

static void swap_sides(LrInvocationState *invocation)
{
    LrTable *table = invocation->table;
    invocation->table = invocation->second_table;
    invocation->second_table = table;
    ((State *)invocation->state)->swapped ^= true;
    lr_rows_reset_series(invocation);
}

static bool check_row(LrInvocationState *invocation, LrCell *cells)
{
    State *state = invocation->state;
    // A size that the first side has printed already is the second side's.
    bool is_second = invocation->second_table && cells[0].integer < state->next_size[0] &&
                     cells[0].integer >= state->next_size[1];
    if (is_second != state->swapped)
        swap_sides(invocation);
    state->next_size[is_second] = cells[0].integer + 1;
    // A peak of 0 was not measured.
    for (guint i = 0; i < invocation->column_count; i++)
        if (invocation->columns[i].metric == LR_METRIC_BANDWIDTH_MAX && cells[i].number == 0)
            cells[i].type = LR_CELL_ABSENT;
    return cells[0].type == LR_CELL_INTEGER;
}

static void close_invocation(LrInvocationState *invocation)
{
    const State *state = invocation->state;
    if (state->swapped)
        swap_sides(invocation);
    // The servers of these two only wait.
    const LrDims *dims =
        invocation->second_table ? &invocation->second_table->dims : &invocation->table->dims;
    if (!state->is_connected ||
        dims->value[LR_DIM_OPERATION] != invocation->table->dims.value[LR_DIM_OPERATION] ||
        !(lr_dims_has_value(dims, LR_DIM_OPERATION, "read_lat") ||
          lr_dims_has_value(dims, LR_DIM_OPERATION, "atomic_lat")))
        return;
    invocation->is_server_side = !state->clients && !state->headings;
    if (invocation->second_table && !invocation->second_table->row_count && state->clients == 1 &&
        state->headings == 1)
        g_clear_pointer(&invocation->second_table, lr_table_free);
}

const LrBenchmarkParser lr_parser_perftest = {
    .tool = LR_TOOL_PERFTEST,
    .bandwidth_basis = "payload",
    .state_size = sizeof(State),
    .keywords = LR_STRV("#iterations", " Test", "GPU buffer"),
    .starts_invocation = starts_invocation,
    .parse_line = parse_line,
    .check_row = check_row,
    .close = close_invocation,
    .patterns = patterns,
};
