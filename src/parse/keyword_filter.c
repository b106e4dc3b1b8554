#include "parse/keyword_filter.h"

constexpr int MAX_LINE_BYTES = 128;
constexpr int MIN_ROW_NUMBERS = 5;

enum {
    CLASS_DIGIT = 1,
    CLASS_SEPARATOR = CLASS_DIGIT << 1,
    CLASS_PRINTABLE = 4,
};

static const guint8 classes[256] = {
    ['\t'] = CLASS_PRINTABLE | CLASS_SEPARATOR,
    [' '] = CLASS_PRINTABLE | CLASS_SEPARATOR,
    ['!' ... '/'] = CLASS_PRINTABLE,
    ['0' ... '9'] = CLASS_PRINTABLE | CLASS_DIGIT,
    [':' ... '{'] = CLASS_PRINTABLE,
    ['|'] = CLASS_PRINTABLE | CLASS_SEPARATOR,
    ['}' ... '~'] = CLASS_PRINTABLE,
};

// Returns the end of the non-ASCII character at `text`; or null if sanitizing may remove or replace
// it, and so form a keyword.
static const char *skip_visible_character(const char *text, const char *limit)
{
    gunichar c = g_utf8_get_char_validated(text, limit - text);
    return g_unichar_validate(c) && g_unichar_isgraph(c) && c != 0xfffd ? g_utf8_next_char(text)
                                                                        : nullptr;
}

// Returns the line's terminator; or null if the line must be parsed.
static inline const char *scan_line(const LrLiteralIndex *keywords, const char *at)
{
    const char *limit = at + MAX_LINE_BYTES;
    guint number_count = 0, previous_class = CLASS_SEPARATOR;
    do {
        for (guint class; (class = classes[(guchar)*at]); at++, previous_class = class) {
            if (at == limit || lr_literal_index_match(keywords, at, limit, 0))
                return nullptr;
            number_count += class & previous_class >> 1 & CLASS_DIGIT;
        }
        if (*at == '\n' || *at == '\r')
            return number_count < MIN_ROW_NUMBERS ? at : nullptr;
    } while ((at = skip_visible_character(at, limit)));
    return nullptr;
}

const char *lr_keyword_filter_skip(const LrLiteralIndex *keywords, const char *bytes,
                                   const char *end, guint64 *line_count, bool *after_return)
{
    guint64 count = 0;
    bool is_after_return = *after_return;
    for (const char *terminator; end - bytes > MAX_LINE_BYTES + LR_MIN_LITERAL_BYTES &&
                                 (terminator = scan_line(keywords, bytes));) {
        bool ends_with_crlf = terminator[0] == '\r' && terminator[1] == '\n';
        count += terminator > bytes || !is_after_return;
        is_after_return = *terminator == '\r' && !ends_with_crlf;
        bytes = terminator + (ends_with_crlf ? 2 : 1);
    }
    *line_count += count;
    *after_return = is_after_return;
    return bytes;
}
