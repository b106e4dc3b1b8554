// The typed values of a finding, and the one place where they become text.
#pragma once

#include "model/table.h"

typedef enum {
    LR_VALUE_TEXT,
    LR_VALUE_INTEGER,
    LR_VALUE_SIZE,     // bytes: "64 MiB"
    LR_VALUE_NUMBER,   // with its unit, if it has one: "301.2 GB/s"
    LR_VALUE_FRACTION, // 0.77 is formatted as "77.0%"
    LR_VALUE_SECONDS,
    LR_VALUE_SERIES, // "all_reduce bandwidth (in-place)"; adds the metric and its dimensions
} LrValueType;

// A value is absent if it is null, NAN or LR_NO_SIZE. Use the same name for the same thing:
// measured, expected, threshold, size_bytes, host, device, line.
typedef struct {
    const char *name;
    LrValueType type;
    const char *text; // of a number, its unit: a static string, or null
    union {
        gint64 integer;
        guint64 size;
        double number;
        const LrSeries *series;
    };
} LrValue;

// clang-format off
#define LR_VALUES(...) ((const LrValue[]){__VA_ARGS__, {}})
#define LR_TEXT(key, value) {.name = (key), .type = LR_VALUE_TEXT, .text = (value)}
#define LR_INTEGER(key, value) {.name = (key), .type = LR_VALUE_INTEGER, .integer = (gint64)(value)}
#define LR_OPTIONAL_INTEGER(key, is_present, value) {.name = (key), .type = (is_present) ? LR_VALUE_INTEGER : LR_VALUE_TEXT, .integer = (gint64)(value)}
#define LR_SIZE(key, value) {.name = (key), .type = LR_VALUE_SIZE, .size = (value)}
#define LR_NUMBER(key, value, unit) {.name = (key), .type = LR_VALUE_NUMBER, .text = (unit), .number = (value)}
#define LR_FRACTION(key, value) {.name = (key), .type = LR_VALUE_FRACTION, .number = (value)}
#define LR_SECONDS(key, value) {.name = (key), .type = LR_VALUE_SECONDS, .number = (value)}
// These two also set the finding's evidence. Line 0 is absent.
#define LR_SERIES(value) {.name = "series", .type = LR_VALUE_SERIES, .series = (value)}
#define LR_LINE(value) {.name = "line", .type = LR_VALUE_INTEGER, .integer = (gint64)(value)}
// clang-format on

bool lr_value_is_present(const LrValue *value);

// null when the value is absent. `values` may be null.
const LrValue *lr_values_find(const LrValue *values, const char *name);

// Fills in a template; null for a null template.
//   {name}        the value, formatted by its type
//   {name:noun}   an integer and its noun: "1 row", "3 rows"
//   [...]         omitted if a value in it is absent; brackets do not nest
//   \             the next character, literally
// An absent value outside brackets is a programming error.
char *lr_format_message(const char *template, const LrValue *values);

// "all_reduce bandwidth (in-place)", with what else distinguishes the series within its table.
char *lr_format_series_name(const LrSeries *series);
