#include "parse/benchmarks/nccl_columns.h"

#include "parse/rows.h"

#define IN_PLACE "in_place"
#define OUT_OF_PLACE "out_of_place"

static const LrColumn known_columns[] = {
    {"size", .kind = LR_COLUMN_SIZE},
    {"bytes", .kind = LR_COLUMN_SIZE},
    {"count", .kind = LR_COLUMN_COUNT},
    {"N", .kind = LR_COLUMN_COUNT},
    {"type", LR_COLUMN_TEXT, .dim = LR_DIM_DATATYPE},
    {"redop", LR_COLUMN_OPTIONAL_TEXT, .dim = LR_DIM_REDOP},
    {"op", LR_COLUMN_OPTIONAL_TEXT, .dim = LR_DIM_REDOP},
    {"root", LR_COLUMN_INDEX, .dim = LR_DIM_ROOT},
    {"timestamp", .kind = LR_COLUMN_UNKNOWN},
    {"time", .metric = LR_METRIC_LATENCY},
    {"cputime", .metric = LR_METRIC_OVERHEAD},
    {"algbw", .metric = LR_METRIC_ALGORITHM_BANDWIDTH},
    {"busbw", .metric = LR_METRIC_BANDWIDTH},
    {"#wrong", .kind = LR_COLUMN_MISMATCH_COUNT},
    {"wrong", .kind = LR_COLUMN_MISMATCH_COUNT},
    {"error", .kind = LR_COLUMN_DEVIATION},
    {"res", .kind = LR_COLUMN_DEVIATION},
    {"i_min", .metric = LR_METRIC_LATENCY_MIN},
    {"i_max", .metric = LR_METRIC_LATENCY_MAX},
    {"i_p99", .metric = LR_METRIC_LATENCY_P99},
    {"algo", .kind = LR_COLUMN_UNKNOWN},
    {},
};

// Every name is one token. A timestamp has two cells: a date and a time.
static void add_columns(LrInvocationState *invocation, const char *heading)
{
    LrCell names[LR_MAX_COLUMNS];
    guint count = lr_cells_split(heading, '|', names, LR_MAX_COLUMNS);
    invocation->column_count = 0;
    invocation->row_width = 0;
    for (guint i = 0; i < MIN(count, LR_MAX_COLUMNS); i++) {
        const LrColumn *known = known_columns;
        while (known->name && !lr_cell_equals(&names[i], known->name))
            known++;
        const LrColumn unknown = {"", .kind = LR_COLUMN_UNKNOWN};
        lr_columns_add(invocation, known->name ? *known : unknown);
        if (lr_cell_equals(&names[i], "timestamp"))
            lr_columns_add(invocation, unknown);
    }
    // The cells of trailing columns, such as those of -U 1, may be blank.
    for (guint i = invocation->column_count;
         i > 0 && invocation->columns[i - 1].kind == LR_COLUMN_UNKNOWN; i--)
        invocation->columns[i - 1].kind = LR_COLUMN_TAIL;
}

static bool has_metric(const LrColumn *column, LrMetric metric)
{
    return column->kind == LR_COLUMN_VALUE && column->metric == metric;
}

static bool is_time(const LrColumn *column)
{
    return has_metric(column, LR_METRIC_LATENCY) || has_metric(column, LR_METRIC_OVERHEAD);
}

bool lr_nccl_columns_parse(LrInvocationState *invocation, const char *heading, bool starts_in_place)
{
    add_columns(invocation, heading);
    // The layout of 2017.
    bool is_in_milliseconds = g_str_equal(invocation->columns[0].name, "bytes");
    // Each placement's group of columns starts with a time.
    guint group_starts[2] = {}, group_count = 0, busbw_count = 0;
    for (guint i = 0; i < invocation->column_count; i++) {
        LrColumn *column = &invocation->columns[i];
        if (is_time(column) && group_count < 2)
            group_starts[group_count++] = i;
        if (has_metric(column, LR_METRIC_BANDWIDTH))
            busbw_count++;
        if (is_in_milliseconds && has_metric(column, LR_METRIC_LATENCY))
            column->scale = 1000;
    }
    for (guint i = group_starts[0]; i < invocation->column_count; i++) {
        bool is_in_place = group_count == 2 ? i >= group_starts[1] : starts_in_place;
        invocation->columns[i].extra_dim = LR_DIM_PLACEMENT;
        invocation->columns[i].extra_dim_value =
            lr_intern_string(is_in_place ? IN_PLACE : OUT_OF_PLACE);
    }
    invocation->short_row_column_count = group_starts[1];
    return busbw_count >= MAX(group_count, 1);
}

const LrCell *lr_nccl_columns_find_algorithm(const LrInvocationState *invocation,
                                             const LrCell *cells)
{
    for (guint i = invocation->column_count;
         i > 0 && invocation->columns[i - 1].kind == LR_COLUMN_TAIL; i--)
        if (g_str_equal(invocation->columns[i - 1].name, "algo"))
            return &cells[i - 1];
    return nullptr;
}

static LrRedopCell classify_redop(const LrCell *cell)
{
    if (!cell->length)
        return LR_REDOP_CELL_BLANK;
    return lr_cell_equals(cell, "none") ? LR_REDOP_CELL_NONE : LR_REDOP_CELL_OPERATOR;
}

static void record_check_cell(const LrColumn *column, const LrCell *cell, LrRowSignature *signature)
{
    bool is_checked = cell->type != LR_CELL_ABSENT;
    signature->checks |= is_checked;
    if (g_strcmp0(column->extra_dim_value, IN_PLACE) == 0) {
        signature->checks_in_place = is_checked;
        signature->skips_in_place = !is_checked;
    }
}

void lr_nccl_columns_get_signature(const LrInvocationState *invocation, const LrCell *cells,
                                   LrRowSignature *signature)
{
    signature->is_known = true;
    signature->redop = LR_REDOP_CELL_NO_COLUMN;
    for (guint i = 0; i < invocation->column_count; i++) {
        const LrColumn *column = &invocation->columns[i];
        const LrCell *cell = &cells[i];
        if (column->kind == LR_COLUMN_TEXT && i == 2 && cells[1].integer &&
            lr_datatype_get_width(cell))
            signature->parts = cells[0].number / cells[1].number / lr_datatype_get_width(cell);
        else if (column->kind == LR_COLUMN_OPTIONAL_TEXT)
            signature->redop = classify_redop(cell);
        else if (column->kind == LR_COLUMN_INDEX)
            signature->has_root = cell->number >= 0;
        else if (column->kind == LR_COLUMN_DEVIATION)
            signature->is_old = true;
        else if (column->kind == LR_COLUMN_MISMATCH_COUNT && cell->length)
            record_check_cell(column, cell, signature);
    }
}

static void set_row_member(LrNcclRow *row, const LrColumn *column, const LrCell *cell)
{
    if (column->kind == LR_COLUMN_SIZE)
        row->size = *cell;
    else if (column->kind == LR_COLUMN_COUNT)
        row->count = *cell;
    else if (column->kind == LR_COLUMN_TEXT)
        row->datatype = *cell;
    else if (column->kind == LR_COLUMN_OPTIONAL_TEXT)
        row->redop = *cell;
    else if (column->kind == LR_COLUMN_INDEX)
        row->root = *cell;
    else if (column->kind == LR_COLUMN_MISMATCH_COUNT || column->kind == LR_COLUMN_DEVIATION)
        row->check = *cell;
    else if (is_time(column))
        row->time = *cell;
    else if (has_metric(column, LR_METRIC_ALGORITHM_BANDWIDTH))
        row->algbw = *cell;
    else if (has_metric(column, LR_METRIC_BANDWIDTH))
        row->busbw = *cell;
}

void lr_nccl_columns_emit_row(const LrInvocationState *invocation, const LrCell *cells)
{
    for (const char *const *placement = LR_STRV(OUT_OF_PLACE, IN_PLACE); *placement; placement++) {
        LrNcclRow row = {.placement = *placement};
        for (guint i = 0; i < invocation->column_count; i++) {
            const LrColumn *column = &invocation->columns[i];
            if (!column->extra_dim_value || g_str_equal(column->extra_dim_value, *placement))
                set_row_member(&row, column, &cells[i]);
        }
        if (row.busbw.length)
            invocation->hints->nccl_row(&row, invocation->hints->data);
    }
}
