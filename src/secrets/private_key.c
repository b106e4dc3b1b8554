#include "secrets/private_key.h"

#include "secrets/secret_scanner.h"

#define MARKER "PRIVATE KEY"
#define BASE64_DIGITS G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "+/="
// Enough for an 8192-bit RSA key with a prefix on each line.
constexpr int MAX_KEY_BYTES = 16 << 10;
// No cell of an interleaved table row is this long.
constexpr int MIN_DATA_LENGTH = 24;

// Returns the next marker, and whether it is in a header ("-----BEGIN RSA PRIVATE KEY-----").
static const char *find_marker(const char *text, const char *end, bool *is_header)
{
    const char *marker = memmem(text, end - text, MARKER, strlen(MARKER));
    if (!marker)
        return nullptr;
    const char *start = marker;
    while (start > text && (g_ascii_isupper(start[-1]) || start[-1] == ' '))
        start--;
    *is_header = memmem(start, marker - start, "BEGIN ", 6) != nullptr;
    return marker;
}

static void add_span(GArray *spans, const GString *lines, const char *start, const char *end)
{
    LrSecretSpan span = {.start = start - lines->str, .end = end - lines->str};
    g_array_append_val(spans, span);
}

// Only the last line of the data can be short; it directly precedes the footer's line.
static void add_data_spans(const GString *lines, const char *at, const char *end, bool has_footer,
                           GArray *spans)
{
    const char *last_start = nullptr, *last_end = nullptr;
    while (at < end) {
        // In JSON the line terminators are escaped.
        gsize length = *at == '\\' ? 0 : strspn(at, BASE64_DIGITS);
        const char *after = at + length;
        if (length >= MIN_DATA_LENGTH)
            add_span(spans, lines, at, after);
        if (length && (strspn(after, "\r\n\\") || g_str_has_prefix(after, " -----END"))) {
            last_start = at;
            last_end = after;
        } else if (*at == '\n' && (!last_end || at > last_end + 1)) {
            last_start = nullptr;
        }
        at = length ? after : at + (*at == '\\' ? 2 : 1);
    }
    if (has_footer && last_start)
        add_span(spans, lines, last_start, last_end);
}

void lr_private_key_find_spans(const GString *lines, GArray *spans)
{
    const char *end = lines->str + lines->len;
    bool is_header = false, is_next_header = false;
    for (const char *marker = find_marker(lines->str, end, &is_header); marker;) {
        const char *data = marker + strlen(MARKER);
        marker = find_marker(data, end, &is_next_header);
        gsize length = (marker ?: end) - data;
        bool has_footer = marker && !is_next_header && length <= MAX_KEY_BYTES;
        if (is_header)
            add_data_spans(lines, data, data + MIN(length, MAX_KEY_BYTES), has_footer, spans);
        is_header = is_next_header;
    }
}

const char *lr_private_key_find_unterminated(const char *text, gsize length)
{
    const char *end = text + length, *header = nullptr;
    bool is_header;
    for (const char *at = end - MIN(length, MAX_KEY_BYTES); (at = find_marker(at, end, &is_header));
         at += strlen(MARKER))
        header = is_header ? at : nullptr;
    return header;
}
