// ucc_perftest.
#include "parse/benchmarks/collective.h"
#include "parse/rows.h"

typedef struct {
    bool has_heading, has_bandwidth;
} State;

static const LrLogPattern patterns[] = {
    {LR_PATTERN_FATAL, .text = "UCC perftest error:"},
    {LR_PATTERN_FATAL, .text = "Benchmark failed with status"},
    {LR_PATTERN_ERROR, .text = "is not available"},
    {},
};

static bool is_heading(const char *text)
{
    return (text = lr_skip_prefix(text, "Count ")) && (text = lr_skip_prefix(text, "Size ")) &&
           lr_skip_prefix(text, "Time, us");
}

static bool starts_invocation(const LrInvocationState *current, const LrLine *line)
{
    const char *name = lr_skip_prefix(line->text, "Collective: ");
    if (name)
        return !line->is_comment && g_ascii_isupper(*name);
    return is_heading(line->text) && (!current || ((State *)current->state)->has_heading);
}

// Maps UCC's names to those of nccl-tests.
static const char *normalize_name(const LrCell *token)
{
    static const char *const tokens[][2] = {
        {"bcast", "broadcast"}, {"allgatherv", "all_gatherv"}, {"float16", "half"},
        {"float32", "float"},   {"float64", "double"},         {"N/A", nullptr},
    };
    for (guint i = 0; i < G_N_ELEMENTS(tokens); i++)
        if (lr_cell_equals(token, tokens[i][0]))
            return tokens[i][1];
    return lr_collective_normalize_name(token);
}

static bool read_setting(LrTable *table, const char *text)
{
    const char *colon = strchr(text, ':');
    LrCell value = lr_cell_parse_first(colon ? colon + 1 : "");
    if (lr_skip_prefix(text, "Collective:")) {
        lr_table_set_dim(table, LR_DIM_OPERATION, normalize_name(&value));
    } else if (lr_skip_prefix(text, "Datatype:")) {
        lr_table_set_dim(table, LR_DIM_DATATYPE, normalize_name(&value));
    } else if (lr_skip_prefix(text, "Reduction:")) {
        lr_table_set_dim(table, LR_DIM_REDOP, normalize_name(&value));
    } else if (lr_skip_prefix(text, "Memory type:")) {
        lr_table_set_dim(table, LR_DIM_SOURCE_MEMORY, lr_cell_get_memory_type(&value));
        lr_table_set_dim(table, LR_DIM_TARGET_MEMORY, lr_cell_get_memory_type(&value));
    } else if (lr_skip_prefix(text, "Inplace:") && value.type == LR_CELL_INTEGER) {
        lr_table_set_dim(table, LR_DIM_PLACEMENT, value.integer ? "in_place" : "out_of_place");
    } else {
        return false;
    }
    return true;
}

// The second line of the heading has avg, min and max under each title of the first.
static void read_statistics(LrInvocationState *invocation, const char *text)
{
    static const char *const names[] = {"avg", "min", "max"};
    static const LrMetric metrics[][3] = {
        {LR_METRIC_LATENCY, LR_METRIC_LATENCY_MIN, LR_METRIC_LATENCY_MAX},
        {LR_METRIC_BANDWIDTH, LR_METRIC_BANDWIDTH_MIN, LR_METRIC_BANDWIDTH_MAX},
    };
    invocation->column_count = 0;
    invocation->decimal_count = 2;
    lr_columns_add(invocation, (LrColumn){"", .kind = LR_COLUMN_COUNT});
    lr_columns_add(invocation, (LrColumn){"", .kind = LR_COLUMN_SIZE});
    LrCell cells[LR_MAX_COLUMNS];
    guint count = lr_cells_split(text, ' ', cells, LR_MAX_COLUMNS), groups = 0;
    for (guint i = 0; i < MIN(count, LR_MAX_COLUMNS); i++) {
        LrColumn column = {"", .kind = LR_COLUMN_IGNORED};
        groups += lr_cell_equals(&cells[i], names[0]);
        for (guint name = 0;
             groups && groups <= 1U + ((State *)invocation->state)->has_bandwidth && name < 3;
             name++)
            if (lr_cell_equals(&cells[i], names[name]))
                column = (LrColumn){"", .metric = metrics[groups - 1][name]};
        lr_columns_add(invocation, column);
    }
}

static bool parse_line(LrInvocationState *invocation, const LrLine *line)
{
    State *state = invocation->state;
    const char *text = line->text;
    if (is_heading(text)) {
        state->has_heading = true;
        state->has_bandwidth = strstr(text, "Bandwidth, GB/s") != nullptr;
        // Releases that say "Bus" also end with the total time.
        invocation->needs_trailer = strstr(text, "Bus Bandwidth") != nullptr;
    } else if (state->has_heading && lr_skip_prefix(text, "avg ")) {
        read_statistics(invocation, text);
    } else if (lr_skip_prefix(text, "Total time:")) {
        invocation->finished = true;
    } else {
        return !state->has_heading && !line->is_truncated && read_setting(invocation->table, text);
    }
    return true;
}

const LrBenchmarkParser lr_parser_ucc = {
    .tool = LR_TOOL_UCC,
    .bandwidth_basis = "bus",
    .state_size = sizeof(State),
    .keywords = LR_STRV("Collective: ", "Time, us"),
    .starts_invocation = starts_invocation,
    .parse_line = parse_line,
    .patterns = patterns,
};
