#include "parse/cell.h"

#include "util/intern.h"

#include <math.h>

constexpr int MAX_NAME_LENGTH = 255;

// Returns the end of the digits at `text`, which it appends to `value`.
static inline const char *read_digits(const char *text, guint64 *value)
{
    for (guint64 digit; (digit = (guint64)(guchar)*text - '0') <= 9; text++)
        *value = *value * 10 + digit;
    return text;
}

// The fast path: parses a plain decimal and returns its end. With up to 15 digits, one division
// rounds as strtod() does.
static inline const char *parse_decimal(const char *text, LrCell *cell)
{
    static const double powers[] = {1,   1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                    1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};
    bool is_negative = *text == '-';
    guint64 digits = 0;
    const char *first = is_negative ? text + 1 : text, *point = read_digits(first, &digits);
    if (point == first || point - first > 18)
        return text;
    if (*point != '.' && !is_negative) {
        cell->type = LR_CELL_INTEGER;
        cell->integer = digits;
        cell->number = (double)(gint64)digits;
        return point;
    }
    const char *end = point;
    double divisor = 1;
    if (*point == '.') {
        end = read_digits(point + 1, &digits);
        if (end - first > 16)
            return text;
        divisor = powers[end - point - 1];
    }
    cell->type = LR_CELL_NUMBER;
    cell->integer = 0;
    cell->number = (double)(is_negative ? -(gint64)digits : (gint64)digits) / divisor;
    return end;
}

// Sets the type and value of `cell` from its text.
static void parse_non_decimal(LrCell *cell)
{
    cell->type = lr_cell_equals(cell, "N/A") ? LR_CELL_ABSENT : LR_CELL_TEXT;
    cell->number = NAN;
    cell->integer = 0;
    char copy[48], *end;
    if (!cell->length || cell->length >= sizeof copy ||
        (*cell->text > '9' && !lr_cell_equals(cell, "nan") && !lr_cell_equals(cell, "inf") &&
         !lr_cell_equals(cell, "infinity")))
        return;
    memcpy(copy, cell->text, cell->length);
    copy[cell->length] = '\0';
    double number = g_ascii_strtod(copy, &end);
    if (!*end && !strpbrk(copy, "xX")) {
        cell->type = LR_CELL_NUMBER;
        cell->number = number;
    }
}

LrCell lr_cell_parse(const char *text, gsize length)
{
    LrCell cell = {.text = text, .length = length};
    if (!length || parse_decimal(text, &cell) != text + length)
        parse_non_decimal(&cell);
    return cell;
}

guint lr_cells_split(const char *text, char separator, LrCell *cells, guint max_count)
{
    for (LrCell *cell = cells, *cells_end = cells + max_count;;) {
        while (*text == ' ')
            text++;
        if (*text == separator || *text == '\t') {
            text++;
            continue;
        }
        if (!*text)
            return cell - cells;
        if (cell == cells_end)
            return max_count + 1;
        const char *start = text, *decimal_end = text = parse_decimal(start, cell);
        while (*text != ' ' && *text && *text != separator && *text != '\t')
            text++;
        cell->text = start;
        cell->length = text - start;
        if (text != decimal_end)
            parse_non_decimal(cell);
        cell++;
    }
}

LrCell lr_cell_parse_first(const char *text)
{
    LrCell cell = lr_cell_parse(text, 0);
    lr_cells_split(text, ' ', &cell, 1);
    return cell;
}

const char *lr_cell_intern(const LrCell *cell, bool lower_case)
{
    char name[MAX_NAME_LENGTH + 1];
    guint length = MIN(cell->length, MAX_NAME_LENGTH);
    for (guint i = 0; i < length; i++)
        name[i] = lower_case ? g_ascii_tolower(cell->text[i]) : cell->text[i];
    const char *valid_end;
    g_utf8_validate_len(name, length, &valid_end);
    name[valid_end - name] = '\0';
    return valid_end > name ? lr_intern_string(name) : nullptr;
}

const char *lr_cell_get_memory_type(const LrCell *cell)
{
    if (lr_cell_equals(cell, "host"))
        return "dram";
    if (lr_cell_equals(cell, "device") || lr_cell_equals(cell, "cuda") ||
        lr_cell_equals(cell, "rocm"))
        return "vram";
    return lr_cell_intern(cell, true);
}

guint lr_datatype_get_width(const LrCell *type)
{
    static const struct {
        const char *name;
        guint width;
    } types[] = {
        {"float", 4}, {"double", 8}, {"half", 2},     {"bfloat16", 2}, {"int8", 1},   {"uint8", 1},
        {"int32", 4}, {"uint32", 4}, {"int64", 8},    {"uint64", 8},   {"f8e4m3", 1}, {"f8e5m2", 1},
        {"char", 1},  {"int", 4},    {"fp8_e4m3", 1}, {"fp8_e5m2", 1},
    };
    for (guint i = 0; i < G_N_ELEMENTS(types); i++)
        if (lr_cell_equals(type, types[i].name))
            return types[i].width;
    return 0;
}

static const char *const text_cells[] = {"N/A", "-1",  "Pass", "Fail",   "none",  "sum",    "prod",
                                         "max", "min", "avg",  "mulsum", "float", "double", "half"};

bool lr_is_row_continuation(const char *text)
{
    if (lr_is_row_start(text))
        return true;
    if (*text != ' ')
        return false;
    LrCell first = {.text = lr_skip_prefix(text, "")};
    first.length = strcspn(first.text, " [");
    for (guint i = 0; i < G_N_ELEMENTS(text_cells); i++)
        if (lr_cell_equals(&first, text_cells[i]))
            return true;
    return lr_datatype_get_width(&first) > 0;
}

gsize lr_cell_measure_leading(const char *token)
{
    for (guint i = 0; i < G_N_ELEMENTS(text_cells); i++)
        if (lr_skip_prefix(token, text_cells[i]))
            return strlen(text_cells[i]);
    if (token[0] == '0' && g_ascii_isdigit(token[1]))
        return 1;
    gsize length = strspn(token, "0123456789.");
    if (length && token[length] == 'e' && (token[length + 1] == '+' || token[length + 1] == '-'))
        length += 2 + MIN(2, strspn(token + length + 2, "0123456789"));
    return length;
}
