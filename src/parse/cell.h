// Splits a row into typed cells, and scans the text of the lines around it.
#pragma once

#include <glib.h>

typedef enum {
    LR_CELL_TEXT,
    LR_CELL_INTEGER, // not negative, and exact in `integer`
    LR_CELL_NUMBER,  // any other number, including NaN and infinity
    LR_CELL_ABSENT,  // N/A
} LrCellType;

typedef struct {
    const char *text; // not terminated
    guint length;
    LrCellType type;
    double number;
    guint64 integer;
} LrCell;

// `text` must point into a NUL-terminated string.
LrCell lr_cell_parse(const char *text, gsize length);
// Splits at spaces, tabs and `separator`. Returns the number of cells, or `max_count` + 1 if there
// are more.
guint lr_cells_split(const char *text, char separator, LrCell *cells, guint max_count);
// The first cell of `text`, which is empty when there is none.
LrCell lr_cell_parse_first(const char *text);

static inline bool lr_cell_is_number(const LrCell *cell)
{
    return cell->type == LR_CELL_INTEGER || cell->type == LR_CELL_NUMBER;
}

// Ignores case.
static inline bool lr_cell_equals(const LrCell *cell, const char *token)
{
    return (!cell->length || ((*cell->text ^ *token) & ~0x20) == 0) &&
           strlen(token) == cell->length &&
           g_ascii_strncasecmp(cell->text, token, cell->length) == 0;
}

// Interned; null when empty.
const char *lr_cell_intern(const LrCell *cell, bool lower_case);

// Returns "dram" for "host", "vram" for "device", "cuda" and "rocm", and else the text in lower
// case.
const char *lr_cell_get_memory_type(const LrCell *cell);

// The size in bytes of an nccl-tests datatype; 0 for any other text.
guint lr_datatype_get_width(const LrCell *type);

// Whether `text` starts with any kind of cell, as the remainder of a split row does.
bool lr_is_row_continuation(const char *text);
// The length of the cell at the start of `token`, where unknown text adjoins it.
gsize lr_cell_measure_leading(const char *token);

// Returns `text` after the prefix `start` and any spaces; null if it lacks that prefix.
static inline const char *lr_skip_prefix(const char *text, const char *start)
{
    for (; *start; start++, text++)
        if (*text != *start)
            return nullptr;
    while (*text == ' ' || *text == '\t')
        text++;
    return text;
}

// Whether `text` starts like a row or the remainder of one.
static inline bool lr_is_row_start(const char *text)
{
    while (*text == ' ' || *text == '\t' || *text == '|')
        text++;
    text += *text == '-';
    return (*text >= '0' && *text <= '9') || lr_skip_prefix(text, "N/A") ||
           lr_skip_prefix(text, "nan ") || lr_skip_prefix(text, "inf ");
}
