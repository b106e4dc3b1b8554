// Human-readable sizes and numbers, formatted the same in every output.
#pragma once

#include "util/base.h"

// The size of a measurement that has none, such as a barrier's.
constexpr guint64 LR_NO_SIZE = G_MAXUINT64;

// Short text returned by value, so that it can stand in a printf: lr_format_size(size).text
typedef struct {
    char text[32];
} LrFormatBuffer;

// "8 B", "64 MiB", "1.5 GiB"; "no size" for LR_NO_SIZE.
LrFormatBuffer lr_format_size(guint64 size);
// Three or four digits: "487.3", "23.11", "0.0481".
LrFormatBuffer lr_format_number(double value);
// "93.1%"; empty for NAN. Rounds toward zero, so that 79.96% does not read as a required 80.0%.
LrFormatBuffer lr_format_percent(double ratio);

// "4.2 s", "3 min 05 s"; empty for NAN.
LrFormatBuffer lr_format_duration(double seconds);

// Appends a finite number with at most `digits` (1 to 15) significant digits, several times faster
// than printf. Whole numbers are never rounded.
void lr_append_number(GString *out, double value, int digits);
void lr_append_integer(GString *out, guint64 value);
// The same into a buffer of LR_MAX_NUMBER_BYTES. They return the end of the text, which is not
// terminated.
constexpr int LR_MAX_NUMBER_BYTES = 32;
char *lr_write_number(char *out, double value, int digits);
char *lr_write_integer(char *out, guint64 value);

// Reads "4096", "1G", "1.5 MiB". As in nccl-tests, the units are powers of 1024.
bool lr_parse_size(const char *text, guint64 *size);

// Valid UTF-8 without control characters, so that users' text cannot drive a terminal.
char *lr_sanitize_text(const char *text);
// "" for 1, else "s".
const char *lr_get_plural_suffix(guint64 count);
