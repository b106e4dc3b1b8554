// The OSU Micro-Benchmarks.
#include "parse/rows.h"

constexpr double MEGABYTES = 1e-3;

typedef struct {
    bool measures_bandwidth;
    bool in_rate_matrix;
    guint64 next_size; // sizes only grow under one heading
} State;

#define TAIL(percent)                                                                              \
    {"P" #percent " Tail Lat(us)", .metric = LR_METRIC_LATENCY_P##percent},                        \
    {                                                                                              \
        "P" #percent " Tail BW(MB/s)", .metric = LR_METRIC_BANDWIDTH_P##percent,                   \
            .scale = MEGABYTES                                                                     \
    }

static const LrColumn known_columns[] = {
    {"Size", .kind = LR_COLUMN_SIZE},
    {"Latency (us)", .metric = LR_METRIC_LATENCY},
    {"Avg Latency(us)", .metric = LR_METRIC_LATENCY},
    {"Pure Comm.(us)", .metric = LR_METRIC_LATENCY},
    {"Min Latency(us)", .metric = LR_METRIC_LATENCY_MIN},
    {"Min Comm.(us)", .metric = LR_METRIC_LATENCY_MIN},
    {"Max Latency(us)", .metric = LR_METRIC_LATENCY_MAX},
    {"Max Comm.(us)", .metric = LR_METRIC_LATENCY_MAX},
    {"Bandwidth (MB/s)", .metric = LR_METRIC_BANDWIDTH, .scale = MEGABYTES},
    {"Bi-Bandwidth (MB/s)", .metric = LR_METRIC_BANDWIDTH, .scale = MEGABYTES},
    {"MB/s", .metric = LR_METRIC_BANDWIDTH, .scale = MEGABYTES},
    {"Messages/s", .metric = LR_METRIC_MESSAGE_RATE},
    {"Overall(us)", .metric = LR_METRIC_OVERALL_TIME},
    {"Overlap(%)", .metric = LR_METRIC_OVERLAP},
    {"Compute(us)", .kind = LR_COLUMN_IGNORED},
    {"Coll. Init(us)", .kind = LR_COLUMN_IGNORED},
    {"MPI_Test(us)", .kind = LR_COLUMN_IGNORED},
    {"MPI_Wait(us)", .kind = LR_COLUMN_IGNORED},
    {"Iterations", .kind = LR_COLUMN_COUNT},
    {"Transmit Size", .kind = LR_COLUMN_COUNT},
    {"Validation", .kind = LR_COLUMN_VERDICT},
    {"Operation", LR_COLUMN_TEXT, .dim = LR_DIM_OPERATION},
    {"Million ops/s", .metric = LR_METRIC_MESSAGE_RATE, .scale = 1e6},
    TAIL(50),
    TAIL(90),
    TAIL(95),
    TAIL(99),
    {},
};

static const LrLogPattern patterns[] = {
    {LR_PATTERN_DATA_MISMATCH, .text = "DATA VALIDATION ERROR"},
    {LR_PATTERN_FATAL, "This test requires ", .required_text = "process"},
    {LR_PATTERN_FATAL, .text = "Usage: osu_"},
    {LR_PATTERN_ERROR, .text = "Error allocating memory"},
    {LR_PATTERN_ERROR, .text = "Could Not Allocate Memory"},
    {},
};

// After a row, this text is not evidence of a failure.
static const LrLogPattern bad_argument = {LR_PATTERN_ERROR, .text = "ERROR:"};

// A lower-case substring of a title, and its part of the operation name. The first match applies.
typedef const char *const TitleMapping[2];

static TitleMapping variants[] = {
    {"non-blocking neighborhood", "nonblocking_neighbor_"},
    {"non-blocking", "nonblocking_"},
    {"neighborhood", "neighbor_"},
    {"persistent", "persistent_"},
    {"partitioned", "partitioned_"},
    {"", ""},
};

static TitleMapping collectives[] = {
    {"allreduce", "all_reduce"},
    {"allgatherv", "all_gatherv"},
    {"allgather", "all_gather"},
    {"all-to-allv", "alltoallv"},
    {"all-to-allw", "alltoallw"},
    {"all-to-all", "alltoall"},
    {"alltoallv", "alltoallv"},
    {"alltoallw", "alltoallw"},
    {"alltoall", "alltoall"},
    {"exchange", "alltoall"},
    {"gatherall", "all_gather"},
    {"reduce_scatter_block", "reduce_scatter_block"},
    {"reduce_scatter", "reduce_scatter"},
    {"reduce", "reduce"},
    {"gatherv", "gatherv"},
    {"gather", "gather"},
    {"scatterv", "scatterv"},
    {"scatter", "scatter"},
    {"broadcast", "broadcast"},
    {"barrier", "barrier"},
    {"fcollect", "fcollect"},
    {"collect", "collect"},
    {"hello world", "hello"},
    {" init ", "init"},
    {"", nullptr},
};

static TitleMapping verbs[] = {
    {"get_accumulate", "get_acc_"},
    {"accumulate", "acc_"},
    {"fetch_and_op", "fop_"},
    {"compare_and_swap", "cas_"},
    {"put_nb", "put_nb_"},
    {"get_nb", "get_nb_"},
    {"put", "put_"},
    {"get", "get_"},
    {"", ""},
};

static TitleMapping measures[] = {
    {"multiple bandwidth", "mbw_mr"}, {"bi-directional", "bibw"},
    {"bidirectional", "bibw"},        {"bandwidth", "bw"},
    {"message rate", "mr"},           {"overlap", "overlap"},
    {"multi-threaded", "latency_mt"}, {"multi-process", "latency_mp"},
    {"multi latency", "multi_lat"},   {"", "latency"},
};

static TitleMapping libraries[] = {
    {"nccl", "nccl"}, {"rccl", "rccl"}, {"openshmem", "openshmem"}, {"upc", "upc"}, {"", nullptr},
};

static const char *map_title(const char *title, TitleMapping *mappings)
{
    while (!strstr(title, (*mappings)[0]))
        mappings++;
    return (*mappings)[1];
}

static bool starts_invocation([[maybe_unused]] const LrInvocationState *current, const LrLine *line)
{
    const char *title = lr_skip_prefix(line->text, "OSU "),
               *test = title ? strstr(title, " Test") : nullptr;
    if (!test)
        return false;
    const char *rest = lr_skip_prefix(test, " Test");
    return !*rest || (*rest == 'v' && g_ascii_isdigit(rest[1])) ||
           lr_skip_prefix(rest, "(Version") || (line->is_truncated && line->is_comment);
}

static void read_title(LrInvocationState *invocation, const LrLine *line)
{
    LrTable *table = invocation->table;
    g_autofree char *title = g_ascii_strdown(line->text, -1);
    const char *collective = map_title(title, collectives);
    g_autofree char *operation =
        g_strconcat(map_title(title, variants), collective ? collective : map_title(title, verbs),
                    collective ? "" : map_title(title, measures), nullptr);
    lr_table_set_dim(table, LR_DIM_OPERATION, operation);
    lr_table_set_dim(table, LR_DIM_BACKEND, map_title(title, libraries));
    ((State *)invocation->state)->measures_bandwidth = strstr(title, "bandwidth") != nullptr;
    // These two print one sentence in place of a table.
    invocation->needs_trailer = g_str_equal(operation, "init") || g_str_equal(operation, "hello");
    invocation->decimal_count = 2;

    // A GPU build may still use host buffers, so only its buffer line gives the memory type.
    const char *library = lr_skip_prefix(title, "osu ");
    const char *memory = lr_skip_prefix(library, "nccl ") || lr_skip_prefix(library, "rccl ")
                             ? "vram"
                         : library[strcspn(library, "- ")] == '-' ? nullptr
                                                                  : "dram";
    lr_table_set_dim(table, LR_DIM_SOURCE_MEMORY, memory);
    lr_table_set_dim(table, LR_DIM_TARGET_MEMORY, memory);

    const char *version = strpbrk(strstr(title, " test"), "0123456789");
    if (version && !line->is_truncated)
        lr_table_add_version(
            table, LR_TOOL_OSU,
            lr_cell_intern(&(LrCell){.text = version, .length = strcspn(version, " )")}, false));
}

// Send Buffer on DEVICE (D) and Receive Buffer on HOST (H)
static void read_memories(LrTable *table, const char *text)
{
    for (LrDim dim = LR_DIM_SOURCE_MEMORY;
         dim <= LR_DIM_TARGET_MEMORY && (text = strstr(text, " on ")); dim++) {
        LrCell memory = lr_cell_parse_first(text += strlen(" on "));
        lr_table_set_dim(table, dim, lr_cell_get_memory_type(&memory));
    }
}

static void read_heading(LrInvocationState *invocation, const char *text)
{
    State *state = invocation->state;
    lr_columns_from_heading(invocation, text, known_columns);
    state->next_size = 0;
    // Release 7.1 prints bandwidth under a latency heading from its second datatype on.
    LrColumn *first = &invocation->columns[1];
    if (state->measures_bandwidth && first->kind == LR_COLUMN_VALUE &&
        first->metric == LR_METRIC_LATENCY)
        *first = (LrColumn){"", .metric = LR_METRIC_BANDWIDTH, .scale = MEGABYTES};
}

// osu_mbw_mr -V has a column for each window size.
static bool read_matrix_heading(LrInvocationState *invocation, const char *text)
{
    State *state = invocation->state;
    LrCell windows[LR_MAX_COLUMNS];
    guint count = lr_cells_split(text, ' ', windows, LR_MAX_COLUMNS);
    if (count > LR_MAX_COLUMNS ||
        !lr_dims_has_value(&invocation->table->dims, LR_DIM_OPERATION, "mbw_mr"))
        return false;
    invocation->column_count = 0;
    state->next_size = 0;
    lr_columns_add(invocation, known_columns[0]);
    for (guint i = 0; i < count; i++)
        lr_columns_add(
            invocation,
            (LrColumn){
                "", .metric = state->in_rate_matrix ? LR_METRIC_MESSAGE_RATE : LR_METRIC_BANDWIDTH,
                .scale = state->in_rate_matrix ? 1 : MEGABYTES, .extra_dim = LR_DIM_BATCH_SIZE,
                .extra_dim_value = lr_cell_intern(&windows[i], false)});
    invocation->repeats_rows = state->in_rate_matrix;
    state->in_rate_matrix = false;
    return true;
}

static bool is_heading(const char *text)
{
    return (lr_skip_prefix(text, "Size ") &&
            (strstr(text, "(us)") || strstr(text, "MB/s") || strstr(text, "Messages/s"))) ||
           lr_skip_prefix(text, "Avg Latency(us)") || lr_skip_prefix(text, "Overall(us)") ||
           (lr_skip_prefix(text, "Operation ") && strstr(text, "ops/s"));
}

static bool parse_line(LrInvocationState *invocation, const LrLine *line)
{
    State *state = invocation->state;
    LrTable *table = invocation->table;
    const char *text = line->text, *rest;
    if (g_ascii_isdigit(*text))
        return line->is_comment && read_matrix_heading(invocation, text);
    if (starts_invocation(invocation, line)) {
        read_title(invocation, line);
    } else if (is_heading(text)) {
        read_heading(invocation, text);
    } else if ((rest = lr_skip_prefix(text, "Datatype: MPI_"))) {
        lr_rows_set_dim(
            invocation, LR_DIM_DATATYPE,
            lr_cell_intern(&(LrCell){.text = rest, .length = strcspn(rest, ". ")}, true));
        state->next_size = 0;
    } else if (lr_skip_prefix(text, "Send Buffer on") || lr_skip_prefix(text, "Rank 0 Memory on")) {
        read_memories(table, text);
    } else if ((rest = lr_skip_prefix(text, "[ pairs:"))) {
        table->total_ranks = 2 * MIN(lr_cell_parse_first(rest).integer, G_MAXINT);
        lr_table_set_integer(table, LR_DIM_RANKS, table->total_ranks);
    } else if (lr_skip_prefix(text, "Message Rate Profile")) {
        state->in_rate_matrix = true;
    } else if (lr_skip_prefix(text, bad_argument.text) && !table->row_count &&
               !invocation->failure.pattern) {
        lr_pattern_match_set(&invocation->failure, &bad_argument, line);
    } else if (lr_skip_prefix(text, "FAILED:")) {
        lr_table_escalate_status(table, LR_STATUS_DATA_MISMATCH, line->number, line->full_text,
                                 LR_FINDING(data_check_failed), nullptr);
    } else if (invocation->needs_trailer &&
               (lr_skip_prefix(text, "nprocs:") || lr_skip_prefix(text, "This is a test with"))) {
        invocation->finished = table->needs_no_rows = true;
    } else if (invocation->column_count && invocation->columns[0].kind == LR_COLUMN_TEXT &&
               lr_skip_prefix(text, "shmem_")) {
        return lr_row_parse(invocation, line, true) == LR_ROW_PARSED;
    } else {
        return false;
    }
    return true;
}

static bool check_row(LrInvocationState *invocation, LrCell *cells)
{
    State *state = invocation->state;
    if (invocation->columns[0].kind == LR_COLUMN_TEXT)
        return true;
    // A barrier has one row.
    guint64 size = invocation->columns[0].kind == LR_COLUMN_SIZE ? cells[0].integer : 0;
    if (size < state->next_size)
        return false;
    state->next_size = size + 1;
    return true;
}

const LrBenchmarkParser lr_parser_osu = {
    .tool = LR_TOOL_OSU,
    .bandwidth_basis = "payload",
    .state_size = sizeof(State),
    .keywords = LR_STRV("OSU "),
    .starts_invocation = starts_invocation,
    .parse_line = parse_line,
    .check_row = check_row,
    .patterns = patterns,
};
