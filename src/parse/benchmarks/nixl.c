// NIXLBench. Its configuration block contains credentials, so only known settings are stored.
#include "parse/rows.h"

typedef struct {
    bool has_heading;
    guint64 max_block_size, max_batch_size; // 0 without a configuration block
} State;

static const LrColumn known_columns[] = {
    {"Block Size (B)", .kind = LR_COLUMN_SIZE},
    {"Batch Size", LR_COLUMN_INDEX, .dim = LR_DIM_BATCH_SIZE},
    {"B/W (GB/Sec)", .metric = LR_METRIC_BANDWIDTH},
    {"B/W (MiB/Sec)", .kind = LR_COLUMN_IGNORED},
    {"B/W (GiB/Sec)", .kind = LR_COLUMN_IGNORED},
    {"Aggregate B/W (GB/Sec)", .metric = LR_METRIC_AGGREGATE_BANDWIDTH},
    {"Network Util (%)", .kind = LR_COLUMN_IGNORED},
    {"Avg Lat. (us)", .metric = LR_METRIC_LATENCY},
    {"Avg Prep (us)", .metric = LR_METRIC_PREPARE_TIME},
    {"P99 Prep (us)", .metric = LR_METRIC_PREPARE_TIME_P99},
    {"Avg Post (us)", .metric = LR_METRIC_POST_TIME},
    {"P99 Post (us)", .metric = LR_METRIC_POST_TIME_P99},
    {"Avg Tx (us)", .metric = LR_METRIC_TRANSFER_TIME},
    {"P99 Tx (us)", .metric = LR_METRIC_TRANSFER_TIME_P99},
    {},
};

static const LrLogPattern patterns[] = {
    {LR_PATTERN_DATA_MISMATCH, .text = "Consistency check failed"},
    {LR_PATTERN_FATAL, .text = "VRAM not supported"},
    {LR_PATTERN_FATAL, .text = "Error in barrier"},
    {LR_PATTERN_CANCEL, .text = "Ctrl-C received"},
    {LR_PATTERN_ERROR, .text = "Failed to "},
    {LR_PATTERN_ERROR, .text = "Timeout waiting for"},
    {LR_PATTERN_ERROR, .text = "NIXL_ERR_"},
    {LR_PATTERN_PRESENT, "Init nixl worker", .required_text = " rank 0,"},
    {LR_PATTERN_PRESENT, .text = "Using null runtime for storage backend"},
    {LR_PATTERN_SERVER_SIDE, .text = "Init nixl worker"},
    {},
};

static bool is_title(const char *text)
{
    const char *rest = lr_skip_prefix(text, "NIXLBench Configuration");
    return rest && !*rest;
}

static bool is_heading(const char *text)
{
    return lr_skip_prefix(text, "Block Size (B)") && strstr(text, "Batch Size");
}

static bool starts_invocation(const LrInvocationState *current, const LrLine *line)
{
    if (is_title(line->text))
        return !line->is_comment;
    return is_heading(line->text) && (!current || ((State *)current->state)->has_heading);
}

// Op type (--op_type=[READ,WRITE])   : WRITE
static bool read_setting(LrInvocationState *invocation, const char *text)
{
    static const struct {
        const char *flag;
        LrDim dim;
    } dim_flags[] = {
        {"backend=", LR_DIM_BACKEND},
        {"op_type=", LR_DIM_OPERATION},
        {"initiator_seg_type=", LR_DIM_SOURCE_MEMORY},
        {"target_seg_type=", LR_DIM_TARGET_MEMORY},
    };
    State *state = invocation->state;
    const char *flag = strstr(text, "(--"), *label_end = flag ? strchr(flag, ')') : nullptr;
    const char *colon = label_end ? strchr(label_end, ':') : nullptr;
    if (!colon)
        return flag != nullptr;
    flag += strlen("(--");
    LrCell value = lr_cell_parse_first(colon + 1);
    for (guint i = 0; i < G_N_ELEMENTS(dim_flags); i++)
        if (lr_skip_prefix(flag, dim_flags[i].flag))
            lr_table_set_dim(invocation->table, dim_flags[i].dim, lr_cell_intern(&value, true));
    if (lr_skip_prefix(flag, "max_block_size="))
        state->max_block_size = value.integer;
    else if (lr_skip_prefix(flag, "max_batch_size="))
        state->max_batch_size = value.integer;
    return true;
}

static bool parse_line(LrInvocationState *invocation, const LrLine *line)
{
    State *state = invocation->state;
    if (is_title(line->text)) {
        invocation->needs_trailer = invocation->table->lacks_heading = true;
    } else if (is_heading(line->text)) {
        lr_columns_from_heading(invocation, line->text, known_columns);
        state->has_heading = true;
        invocation->table->lacks_heading = false;
        invocation->needs_trailer = state->max_block_size > 0;
        invocation->decimal_count = 1;
        invocation->has_significant_digits = strstr(line->text, "MiB/Sec") != nullptr;
    } else if (invocation->finished) {
        return lr_row_parse(invocation, line, true) == LR_ROW_PARSED;
    } else {
        return !state->has_heading && !line->is_truncated && read_setting(invocation, line->text);
    }
    return true;
}

// Both sizes double, so the sweep has ended when neither can.
static bool check_row(LrInvocationState *invocation, LrCell *cells)
{
    const State *state = invocation->state;
    if (state->max_block_size)
        invocation->finished = 2 * cells[0].integer > state->max_block_size &&
                               2 * cells[1].integer > state->max_batch_size;
    return cells[0].type == LR_CELL_INTEGER;
}

const LrBenchmarkParser lr_parser_nixl = {
    .tool = LR_TOOL_NIXL,
    .bandwidth_basis = "payload",
    .state_size = sizeof(State),
    .keywords = LR_STRV("NIXLBench Configuration", "Block Size (B)"),
    .starts_invocation = starts_invocation,
    .parse_line = parse_line,
    .check_row = check_row,
    .patterns = patterns,
    .contains_secrets = true,
};
