#include "util/format.h"

#include <math.h>

// Makes a decimal such as 0.29 or 339.25 round as it is written, whatever its binary
// representation. web/core/format.js does the same.
constexpr double ROUNDING_BIAS = 1 + 1e-12;

LrFormatBuffer lr_format_size(guint64 size)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    LrFormatBuffer out = {"no size"};
    if (size == LR_NO_SIZE)
        return out;
    double scaled = (double)size;
    guint unit = 0;
    for (; scaled >= 1024; unit++)
        scaled /= 1024;
    g_snprintf(out.text, sizeof out.text, "%.4g %s", scaled, units[unit]);
    return out;
}

LrFormatBuffer lr_format_number(double value)
{
    LrFormatBuffer out;
    double magnitude = fabs(value);
    if (magnitude >= 1000 && magnitude < 1e15)
        g_snprintf(out.text, sizeof out.text, "%.0f", round(value));
    else
        g_snprintf(out.text, sizeof out.text, "%.*g", magnitude >= 1 ? 4 : 3,
                   value * ROUNDING_BIAS);
    return out;
}

LrFormatBuffer lr_format_percent(double ratio)
{
    LrFormatBuffer out = {""};
    if (!isnan(ratio))
        g_snprintf(out.text, sizeof out.text, "%.1f%%", trunc(ratio * 1000 * ROUNDING_BIAS) / 10);
    return out;
}

LrFormatBuffer lr_format_duration(double seconds)
{
    LrFormatBuffer out = {""};
    double whole = round(seconds);
    if (whole >= 3600)
        g_snprintf(out.text, sizeof out.text, "%.0f h %02.0f min", floor(whole / 3600),
                   floor(fmod(whole, 3600) / 60));
    else if (whole >= 60)
        g_snprintf(out.text, sizeof out.text, "%.0f min %02.0f s", floor(whole / 60),
                   fmod(whole, 60));
    else if (!isnan(seconds))
        g_snprintf(out.text, sizeof out.text, "%.*f s", seconds < 1 ? 2 : 1, seconds);
    return out;
}

static const double powers_of_ten[] = {1,    1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                       1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                       1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

constexpr guint64 EIGHT_DIGIT_LIMIT = 100'000'000;

// Returns the eight decimal digits of `value`, one a byte, with the first in the lowest byte. Each
// step halves all groups of digits at once, and divides by multiplying with a reciprocal.
static inline guint64 split_digits(guint32 value)
{
    guint64 fours = value / 10000 | (guint64)(value % 10000) << 32;
    guint64 quotients = (fours * 10486 >> 20) & 0x0000007f0000007f;
    guint64 pairs = quotients | (fours - quotients * 100) << 16;
    quotients = (pairs * 103 >> 10) & 0x000f000f000f000f;
    return quotients | (pairs - quotients * 10) << 8;
}

// Writes eight bytes, and returns the end of the first `count`.
static inline char *write_digits(char *out, guint64 digits, int count)
{
    guint64 text = GUINT64_TO_LE(digits | 0x3030303030303030);
    memcpy(out, &text, sizeof text);
    return out + count;
}

// Writes the first `count` digits without their leading zeros, but at least one.
static inline char *write_leading_digits(char *out, guint64 digits, int count)
{
    int zero_count = __builtin_ctzll(digits | 1ULL << 8 * (count - 1)) / 8;
    return write_digits(out, digits >> 8 * zero_count, count - zero_count);
}

char *lr_write_integer(char *out, guint64 value)
{
    if (value < EIGHT_DIGIT_LIMIT)
        return write_leading_digits(out, split_digits(value), 8);
    out = lr_write_integer(out, value / EIGHT_DIGIT_LIMIT);
    return write_digits(out, split_digits(value % EIGHT_DIGIT_LIMIT), 8);
}

static char *write_hundredths(char *out, guint32 hundredths)
{
    guint64 digits = split_digits(hundredths), decimals = digits >> 48;
    out = write_leading_digits(out, digits, 6);
    *out = '.';
    write_digits(out + 1, decimals, 2);
    return out + (decimals ? 2 : 0) + (decimals >> 8 ? 1 : 0);
}

// Not inlined, so that the common case saves no registers.
[[gnu::noinline]] static char *write_rounded(char *out, double value, int digits)
{
    double magnitude = fabs(value);
    if (!(magnitude >= 1e-7 && magnitude < 1e15))
        return out + g_snprintf(out, LR_MAX_NUMBER_BYTES, "%.*g", digits, value);
    if (value < 0)
        *out++ = '-';
    int decimal_count = digits - 1;
    while (decimal_count > 0 && magnitude * powers_of_ten[decimal_count] >= powers_of_ten[digits])
        decimal_count--;
    while (magnitude * powers_of_ten[decimal_count] < powers_of_ten[digits - 1])
        decimal_count++;
    guint64 scaled = llrint(magnitude * powers_of_ten[decimal_count]);
    // `scaled` is at most 1e15, so any larger divisor gives the same result.
    guint64 divisor = (guint64)powers_of_ten[MIN(decimal_count, 16)], fraction = scaled % divisor;
    out = lr_write_integer(out, scaled / divisor);
    if (!fraction)
        return out;
    for (; fraction % 10 == 0; decimal_count--)
        fraction /= 10;
    *out = '.';
    for (int i = decimal_count; i > 0; i--, fraction /= 10)
        out[i] = (char)('0' + fraction % 10);
    return out + 1 + decimal_count;
}

char *lr_write_number(char *out, double value, int digits)
{
    // Benchmarks print most values with two decimals, and those need no rounding.
    if (value >= 0 && value * 100 + 0.25 < powers_of_ten[MIN(digits, 8)]) {
        gint32 hundredths = (gint32)(value * 100 + 0.25);
        if (hundredths / 100.0 == value)
            return write_hundredths(out, hundredths);
    }
    return write_rounded(out, value, digits);
}

void lr_append_integer(GString *out, guint64 value)
{
    char text[LR_MAX_NUMBER_BYTES];
    g_string_append_len(out, text, lr_write_integer(text, value) - text);
}

void lr_append_number(GString *out, double value, int digits)
{
    char text[LR_MAX_NUMBER_BYTES];
    g_string_append_len(out, text, lr_write_number(text, value, digits) - text);
}

bool lr_parse_size(const char *text, guint64 *size)
{
    static const char units[] = "kmgt";
    const char *end = text + strspn(text, "0123456789.");
    char *parsed;
    double number = g_ascii_strtod(text, &parsed);
    if (end == text || parsed != end)
        return false;
    end += *end == ' ';
    const char *unit = *end ? strchr(units, g_ascii_tolower(*end)) : nullptr;
    if (unit) {
        number = ldexp(number, 10 * (int)(unit - units + 1));
        end += 1 + (g_ascii_tolower(end[1]) == 'i');
    }
    end += g_ascii_tolower(*end) == 'b';
    if (*end || number != floor(number) || number >= 0x1p63)
        return false;
    *size = (guint64)number;
    return true;
}

char *lr_sanitize_text(const char *text)
{
    char *valid = g_utf8_make_valid(text, -1);
    char *out = valid;
    for (const char *in = valid, *next; *in; in = next) {
        next = g_utf8_next_char(in);
        gunichar c = g_utf8_get_char(in);
        // XML forbids the last two.
        if (c < 0x20 || (c >= 0x7f && c < 0xa0) || c == 0xfffe || c == 0xffff)
            *out++ = g_ascii_isspace(*in) ? ' ' : '?';
        else
            while (in < next)
                *out++ = *in++;
    }
    *out = '\0';
    return valid;
}

const char *lr_get_plural_suffix(guint64 count)
{
    return count == 1 ? "" : "s";
}
