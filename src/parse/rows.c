#include "parse/rows.h"

#include "util/format.h"

#include <math.h>

// Returns `text` after the prefix `name`; or null.
static const char *skip_column_name(const char *text, const char *name)
{
    for (; *name; name++) {
        if (*name == ' ')
            continue;
        while (*text == ' ')
            text++;
        if (!*text || (*text | 0x20) != (*name | 0x20))
            return nullptr;
        text++;
    }
    return g_ascii_isalnum(text[-1]) && g_ascii_isalnum(*text) ? nullptr : text;
}

void lr_columns_add(LrInvocationState *invocation, LrColumn column)
{
    if (invocation->column_count < LR_MAX_COLUMNS)
        invocation->columns[invocation->column_count++] = column;
}

void lr_columns_from_heading(LrInvocationState *invocation, const char *heading,
                             const LrColumn *known)
{
    invocation->column_count = 0;
    invocation->row_width = 0;
    bool in_unknown = false;
    for (gsize gap; heading += gap = strspn(heading, " \t|"), *heading;) {
        const LrColumn *column = known;
        const char *rest = nullptr;
        while (column->name && !(rest = skip_column_name(heading, column->name)))
            column++;
        if (rest)
            lr_columns_add(invocation, *column);
        else if (!in_unknown || gap > 1)
            lr_columns_add(invocation, (LrColumn){.name = "", .kind = LR_COLUMN_UNKNOWN});
        heading = rest ? rest : heading + strcspn(heading, " \t|");
        in_unknown = !rest && !strchr(")]%", heading[-1]);
    }
}

void lr_rows_reset_series(LrInvocationState *invocation)
{
    for (guint i = 0; i < invocation->column_count; i++)
        invocation->columns[i].series = nullptr;
}

void lr_rows_set_dim(LrInvocationState *invocation, LrDim dim, const char *value)
{
    if (invocation->dims.value[dim] != value)
        lr_rows_reset_series(invocation);
    invocation->dims.value[dim] = value;
}

static LrSeries *find_series(const LrInvocationState *invocation, const LrColumn *column)
{
    LrDims dims = invocation->table->dims;
    for (LrDim dim = 0; dim < LR_DIM_COUNT; dim++)
        if (invocation->dims.value[dim])
            dims.value[dim] = invocation->dims.value[dim];
    if (column->extra_dim_value)
        dims.value[column->extra_dim] = column->extra_dim_value;
    if (column->metric == LR_METRIC_BANDWIDTH)
        lr_dims_set(&dims, LR_DIM_BANDWIDTH_BASIS, invocation->parser->bandwidth_basis);
    return lr_table_get_or_add_series(invocation->table, column->metric, &dims);
}

static void report_invalid_cell(LrTable *table, const LrColumn *column, guint64 size,
                                const LrCell *cell, const LrLine *line)
{
    char number[G_ASCII_DTOSTR_BUF_SIZE];
    g_ascii_formatd(number, sizeof number, "%g", cell->number);
    table->invalid_cell_count++;
    lr_table_add_finding(table, LR_FINDING(invalid_cell),
                         LR_VALUES(LR_TEXT("metric", lr_metrics[column->metric].name),
                                   LR_SIZE("size_bytes", size), LR_TEXT("cell_text", number),
                                   LR_LINE(line->number)));
}

static inline void store_value(LrInvocationState *invocation, LrColumn *column, guint64 size,
                               const LrCell *cell, const LrLine *line)
{
    double value = column->scale ? cell->number * column->scale : cell->number;
    if (!isfinite(value) || value < 0) {
        if (size) // else 0 bytes in no time
            report_invalid_cell(invocation->table, column, size, cell, line);
        return;
    }
    if (!column->series)
        column->series = find_series(invocation, column);
    lr_series_add(column->series, size, value);
    invocation->value_count++;
}

static inline bool shows_data_mismatch(LrColumnKind kind, const LrCell *cell)
{
    if (kind == LR_COLUMN_VERDICT)
        return lr_cell_equals(cell, "fail") || lr_cell_equals(cell, "failed");
    if (kind == LR_COLUMN_DEVIATION)
        return !isfinite(cell->number) || cell->text[cell->length - 1] == '*';
    return kind == LR_COLUMN_MISMATCH_COUNT && cell->number != 0;
}

static void report_data_mismatch(LrInvocationState *invocation, const LrColumn *column,
                                 guint64 size, const LrCell *cell, const LrLine *line)
{
    const LrValue absent = LR_TEXT("element_count", nullptr);
    const LrValue count = LR_INTEGER("element_count", fmin(fmax(cell->number, 0), 0x1p62));
    const char *placement =
        column->extra_dim == LR_DIM_PLACEMENT ? column->extra_dim_value : nullptr;
    lr_table_escalate_status(invocation->table, LR_STATUS_DATA_MISMATCH, line->number,
                             line->full_text, LR_FINDING(data_mismatch),
                             LR_VALUES(LR_SIZE("size_bytes", size), LR_TEXT("placement", placement),
                                       column->kind == LR_COLUMN_MISMATCH_COUNT ? count : absent));
}

void lr_row_store(LrInvocationState *invocation, LrColumn *column, guint64 size, const LrCell *cell,
                  const LrLine *line)
{
    if (cell->type == LR_CELL_ABSENT)
        return;
    if (column->kind == LR_COLUMN_VALUE)
        store_value(invocation, column, size, cell, line);
    else if (shows_data_mismatch(column->kind, cell))
        report_data_mismatch(invocation, column, size, cell, line);
}

// rccl-tests appends * to a large deviation, and a long algorithm name may adjoin the cell.
static void reparse_check_cell(LrCell *cell, bool is_before_tail)
{
    bool is_starred = cell->text[cell->length - 1] == '*';
    gsize length = is_starred       ? cell->length - 1
                   : is_before_tail ? lr_cell_measure_leading(cell->text)
                                    : 0;
    *cell = lr_cell_parse(cell->text, length);
    cell->length += is_starred;
}

static bool matches_column(const LrInvocationState *invocation, guint index, LrCell *cell)
{
    LrColumnKind kind = invocation->columns[index].kind;
    if (kind == LR_COLUMN_VALUE)
        return cell->type != LR_CELL_TEXT;
    if (cell->type == LR_CELL_TEXT &&
        (kind == LR_COLUMN_DEVIATION || kind == LR_COLUMN_MISMATCH_COUNT))
        reparse_check_cell(cell, index + 1 < invocation->column_count &&
                                     invocation->columns[index + 1].kind == LR_COLUMN_TAIL);
    switch (kind) {
    case LR_COLUMN_SIZE:
    case LR_COLUMN_COUNT:
        return cell->type == LR_CELL_INTEGER || cell->type == LR_CELL_ABSENT;
    case LR_COLUMN_INDEX:
        return cell->type == LR_CELL_INTEGER || cell->number == -1;
    case LR_COLUMN_TEXT:
    case LR_COLUMN_OPTIONAL_TEXT:
        return cell->type == LR_CELL_TEXT && g_ascii_isalpha(*cell->text);
    case LR_COLUMN_VERDICT:
        return lr_cell_equals(cell, "pass") || lr_cell_equals(cell, "passed") ||
               lr_cell_equals(cell, "skipped") || shows_data_mismatch(kind, cell);
    case LR_COLUMN_UNKNOWN:
    case LR_COLUMN_TAIL:
        return true;
    default:
        return cell->type != LR_CELL_TEXT;
    }
}

// Moves each of the `count` cells to the index of its column, and adds absent cells for the other
// columns. Sets `filled` to the index of the first column that the row ends before.
static LrRowParseResult align_cells(const LrInvocationState *invocation, LrCell *cells, guint count,
                                    guint *filled)
{
    static const LrCell absent = {"", 0, LR_CELL_ABSENT, NAN, 0};
    guint column_count = *filled = invocation->column_count;
    if (count > column_count)
        return LR_ROW_INVALID;
    for (guint i = 0; i < count; i++) {
        if (invocation->columns[i].kind == LR_COLUMN_OPTIONAL_TEXT &&
            lr_cell_is_number(&cells[i])) {
            if (count == column_count)
                return LR_ROW_INVALID;
            memmove(&cells[i + 1], &cells[i], (count++ - i) * sizeof *cells);
            cells[i] = absent;
        } else if (!matches_column(invocation, i, &cells[i])) {
            return LR_ROW_INVALID;
        }
    }
    for (guint i = count; i < column_count; i++) {
        cells[i] = absent;
        if (invocation->columns[i].kind != LR_COLUMN_TAIL)
            *filled = MIN(*filled, i);
    }
    return *filled < column_count ? LR_ROW_PARTIAL : LR_ROW_PARSED;
}

void lr_rows_set_dim_to_cell(LrInvocationState *invocation, LrDim dim, const LrCell *cell)
{
    const char *value = invocation->dims.value[dim];
    if (!cell->length || cell->number == -1 || lr_cell_equals(cell, "none"))
        value = nullptr;
    else if (!value || strncmp(value, cell->text, cell->length) != 0 || value[cell->length])
        value = lr_cell_intern(cell, false);
    lr_rows_set_dim(invocation, dim, value);
}

void lr_row_increment_count(LrInvocationState *invocation)
{
    if (!invocation->repeats_rows)
        invocation->table->row_count++;
    if (invocation->failure.pattern && lr_log_pattern_is_transient(invocation->failure.pattern))
        lr_pattern_match_set(&invocation->failure, nullptr, nullptr);
}

// Flattened, as a call for each cell would cost more than storing it.
[[gnu::flatten]] static bool store_row(LrInvocationState *invocation, const LrLine *line,
                                       LrCell *cells)
{
    if (invocation->parser->check_row && !invocation->parser->check_row(invocation, cells))
        return false;
    guint64 size = invocation->size;
    guint column_count = invocation->column_count;
    for (guint i = 0; i < column_count; i++) {
        const LrColumn *column = &invocation->columns[i];
        if (column->kind == LR_COLUMN_SIZE && cells[i].type == LR_CELL_INTEGER)
            size = cells[i].integer;
        else if (column->kind >= LR_COLUMN_TEXT && column->kind <= LR_COLUMN_INDEX)
            lr_rows_set_dim_to_cell(invocation, column->dim, &cells[i]);
    }
    for (guint i = 0; i < column_count; i++)
        lr_row_store(invocation, &invocation->columns[i], size, &cells[i], line);
    lr_row_increment_count(invocation);
    invocation->last_size = size;
    invocation->is_interrupted = false;
    return true;
}

static guint count_decimals(const char *text, gsize length)
{
    gsize digits = 0;
    while (digits < length && g_ascii_isdigit(text[length - digits - 1]))
        digits++;
    return digits < length && text[length - digits - 1] == '.' ? digits : 0;
}

// Counts the significant digits of the number at the end of `text`.
static guint count_significant(const char *text, gsize length)
{
    guint digits = 0, significant = 0;
    for (; length && (g_ascii_isdigit(text[length - 1]) || text[length - 1] == '.'); length--) {
        digits += text[length - 1] != '.';
        significant = text[length - 1] > '0' ? digits : significant;
    }
    return significant;
}

// Whether the last cell is complete, which is in doubt if the log ends without a line terminator.
static bool is_complete(const LrInvocationState *invocation, const LrLine *line)
{
    if (!line->is_truncated)
        return true;
    gsize length = strlen(line->text);
    if (length && !g_ascii_isdigit(line->text[length - 1]) && line->text[length - 1] != '.')
        return true;
    if (invocation->has_significant_digits)
        return count_significant(line->text, length) == 6;
    guint decimal_count = count_decimals(line->text, length);
    return decimal_count == invocation->decimal_count &&
           (decimal_count || strlen(line->full_text) == invocation->row_width);
}

LrRowParseResult lr_row_parse(LrInvocationState *invocation, const LrLine *line, bool is_final)
{
    LrCell cells[LR_MAX_COLUMNS];
    guint count = lr_cells_split(line->text, '|', cells, LR_MAX_COLUMNS), filled;
    if (count > LR_MAX_COLUMNS || !count || !is_complete(invocation, line))
        return LR_ROW_INVALID;
    guint decimal_count = count_decimals(cells[count - 1].text, cells[count - 1].length);
    LrRowParseResult result = align_cells(invocation, cells, count, &filled);
    if (result == LR_ROW_PARSED)
        invocation->short_row_column_count = 0;
    else if (result == LR_ROW_INVALID || !is_final || line->is_truncated ||
             filled != invocation->short_row_column_count)
        return result;
    if (!store_row(invocation, line, cells))
        return LR_ROW_INVALID;
    invocation->decimal_count = decimal_count;
    invocation->row_width = strlen(line->full_text);
    return LR_ROW_PARSED;
}

// Other programs print numbers too, within a table and after it.
static bool resembles_row(const LrInvocationState *invocation, const LrLine *line)
{
    LrCell cells[LR_MAX_COLUMNS];
    guint count = lr_cells_split(line->text, '|', cells, LR_MAX_COLUMNS), numbers = 0,
          decimal_count = 0;
    bool has_type = false, needs_type = false;
    count = MIN(count, LR_MAX_COLUMNS);
    for (guint i = 0; i < count; i++) {
        numbers += lr_is_row_start(cells[i].text);
        decimal_count += cells[i].type == LR_CELL_NUMBER;
        has_type |= i > 0 && lr_datatype_get_width(&cells[i]);
    }
    for (guint i = 0; i < invocation->column_count; i++)
        needs_type |= invocation->columns[i].dim == LR_DIM_DATATYPE;
    bool has_size = count && cells[0].type == LR_CELL_INTEGER;
    if (needs_type)
        return has_type ? (has_size && numbers >= 2) || numbers >= 6
                        : decimal_count >= 6 && count + 2 >= invocation->column_count;
    if (invocation->is_interrupted && invocation->table->row_count)
        return has_size && count == invocation->column_count &&
               cells[0].integer >= invocation->last_size;
    if (!lr_is_row_start(line->text))
        return count == invocation->column_count && numbers + 1 == count && decimal_count > 1;
    return count > 1 && (2 * numbers > count || (has_size && count == invocation->column_count));
}

void lr_row_reject(LrInvocationState *invocation, const LrLine *line)
{
    bool is_row = resembles_row(invocation, line);
    if (line->is_truncated && lr_is_row_start(line->text) &&
        (is_row || !invocation->is_interrupted))
        lr_table_escalate_status(invocation->table, LR_STATUS_TRUNCATED, line->number,
                                 line->full_text, LR_FINDING(row_truncated), nullptr);
    else if (is_row)
        lr_table_add_diagnostic(invocation->table, LR_DIAGNOSTIC_UNREADABLE, line->number,
                                line->full_text);
    else
        invocation->is_interrupted |= *line->text != '\0';
}
