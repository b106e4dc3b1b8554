#include "parse/line_filter.h"

#include "parse/cell.h"
#include "parse/keyword_filter.h"
#include "parse/nccl_debug.h"
#include "parse/parsed_log.h"
#include "parse/short_line_cache.h"

constexpr int MAX_HOST_LENGTH = 255;
constexpr int MAX_LEARNED_HOSTS = 4096;
constexpr int JSON_PART_BYTES = 1 << 20;
// Enough to learn the host names of a log without rank lines.
constexpr int FULLY_PARSED_DEBUG_LINES = 64;

struct LrLineFilter {
    LrLineSink sink;
    GString *partial;   // the start of a line whose end has not been fed yet
    GString *full_text; // the line without escape sequences and invalid bytes
    GString *fragments; // a copy of `full_text`, which is split in place
    GHashTable *hosts;
    LrDebugPrefixCache prefixes;
    LrShortLineCache ignored_lines;
    const LrLiteralIndex *keywords; // the result of `sink.get_keywords` for the last line; or null
    guint64 number;
    guint64 debug_lines;
    bool after_return;
};

LrLineFilter *lr_line_filter_new(const LrLineSink *sink)
{
    LrLineFilter *filter = g_new0(LrLineFilter, 1);
    filter->sink = *sink;
    filter->partial = g_string_new(nullptr);
    filter->full_text = g_string_sized_new(255);
    filter->fragments = g_string_sized_new(255);
    filter->hosts = g_hash_table_new(g_str_hash, g_str_equal);
    return filter;
}

void lr_line_filter_add_host(LrLineFilter *filter, const char *interned)
{
    if (interned)
        g_hash_table_add(filter->hosts, (gpointer)interned);
}

static const char *skip_escape(const char *text, const char *end)
{
    if (++text == end)
        return end;
    if (*text == ']' || *text == '_') { // a window title or a CI marker, terminated by BEL
        while (text < end && *text != '\a' && *text != '\033')
            text++;
        return text;
    }
    text += *text == '[';
    while (text < end && *text >= ' ' && *text < '@')
        text++;
    return text + (text < end);
}

static bool is_printable_ascii(const char *text, gsize length)
{
    // A control character or a non-ASCII byte is less than a space when it is signed.
    typedef signed char Bytes __attribute__((vector_size(16)));
    Bytes bytes, is_unprintable = {};
    if (length < sizeof bytes) {
        while (length && (signed char)text[length - 1] >= ' ')
            length--;
        return !length;
    }
    for (gsize offset = 0; offset < length; offset += sizeof bytes) {
        memcpy(&bytes, text + MIN(offset, length - sizeof bytes), sizeof bytes);
        is_unprintable |= bytes < ' ';
    }
    guint64 halves[2];
    memcpy(halves, &is_unprintable, sizeof halves);
    return !(halves[0] | halves[1]);
}

static void sanitize(const char *text, gsize length, GString *out)
{
    g_string_truncate(out, 0);
    if (is_printable_ascii(text, length)) {
        g_string_append_len(out, text, length);
        return;
    }
    for (const char *end = text + length; text < end;) {
        gunichar c =
            (guchar)*text < 0x80 ? (gunichar)*text : g_utf8_get_char_validated(text, end - text);
        if (c == '\033') {
            text = skip_escape(text, end);
        } else if (!g_unichar_validate(c) || (c < ' ' && c != '\t')) {
            text++;
        } else {
            if (c == 0xa0)
                g_string_append_c(out, ' ');
            else if (c != 0xfeff && c != 0xfffd && c != 0x200b)
                g_string_append_unichar(out, c);
            text = g_utf8_next_char(text);
        }
    }
}

// Returns the start of the host name at the end of `text`, where it may adjoin a row's last cell.
static char *find_host(LrLineFilter *filter, char *text)
{
    char *space = strrchr(text, ' '), *token = space ? space + 1 : text;
    gsize length = strlen(token);
    for (char *host = token + (length > MAX_HOST_LENGTH ? length - MAX_HOST_LENGTH : 0); *host;
         host++)
        if (g_hash_table_contains(filter->hosts, host))
            return host;
    gsize cell_length = lr_cell_measure_leading(token);
    if (token != lr_skip_prefix(text, "") || memchr(token, '.', cell_length))
        return token + cell_length;
    if (length <= MAX_HOST_LENGTH && g_hash_table_size(filter->hosts) < MAX_LEARNED_HOSTS)
        lr_line_filter_add_host(filter, lr_intern_string(token));
    return token;
}

static LrDebugLevel parse_level(const char *level)
{
    if (g_str_has_prefix(level, "NCCL WARN"))
        return LR_DEBUG_WARN;
    return g_str_has_prefix(level, "NCCL ATTN") ? LR_DEBUG_ATTENTION : LR_DEBUG_INFO;
}

// Removes from a row each repetition of the line's prefix, which ends at `text`.
static void remove_repeated_prefixes(const char *line, char *text, const LrLineSource *source)
{
    gsize length = text - line;
    if (length > sizeof source->labels || !strpbrk(text, ":]"))
        return;
    char *out = text;
    for (const char *in = text; *in;) {
        gsize same = 0;
        while (same < length && (in[same] == line[same] ||
                                 (source->timestamp && line + same >= source->timestamp &&
                                  line + same < source->timestamp_end &&
                                  g_ascii_isdigit(in[same]) && g_ascii_isdigit(line[same]))))
            same++;
        if (same == length)
            in += length;
        else
            *out++ = *in++;
    }
    *out = '\0';
}

// Returns the start of another process's output inside `text`; or null.
static char *find_foreign_output(char *text, bool is_row)
{
    for (char *at = text; (at = strchr(at, '[')); at++)
        if (is_row || lr_prefix_measure_mpi_tag(at))
            return at;
    // Rows seldom have a colon, and strstr() is slow to start.
    return is_row && strchr(text, ':') ? strstr(text, "libfabric:") : nullptr;
}

// Delivers every fragment but the last, which it returns.
static char *deliver_leading_fragments(LrLineFilter *filter, LrLineSource *source,
                                       LrLineFragment *fragment)
{
    char *line = filter->fragments->str;
    char *text = (char *)lr_prefix_skip(line, source);
    if (text > line && lr_is_row_continuation(text))
        remove_repeated_prefixes(line, text, source);
    for (char *foreign;
         (foreign = find_foreign_output(text, lr_is_row_continuation(text))) && foreign > text;) {
        char first = *foreign;
        *foreign = '\0';
        fragment->text = fragment->full_text = text;
        fragment->end = LR_END_SPLICE;
        filter->sink.text(fragment, filter->sink.data);
        lr_short_line_cache_clear(&filter->ignored_lines);
        *foreign = first;
        if (source->length > source->origin && first == '[')
            source->labels[source->length = source->outer] = '\0';
        text = (char *)lr_prefix_skip(foreign, source);
    }
    return text;
}

static void filter_line(LrLineFilter *filter, const char *line, gsize length, LrLineEnd end)
{
    sanitize(line, length, filter->full_text);
    const char *full_text = filter->full_text->str, *text_end = full_text + filter->full_text->len;
    const char *level = lr_debug_find_level(full_text, text_end);
    const char *host_end = level ? lr_debug_find_host_end(full_text, level) : nullptr;
    g_string_truncate(filter->fragments, 0);
    g_string_append_len(filter->fragments, full_text, (host_end ? host_end : text_end) - full_text);

    LrLineSource source;
    source.labels[0] = '\0';
    source.length = source.origin = source.outer = 0;
    source.timestamp = nullptr;
    LrLineFragment fragment = {.source = &source, .number = filter->number};
    char *text = deliver_leading_fragments(filter, &source, &fragment);
    bool is_unbroken = !fragment.text;
    fragment.text = text;
    fragment.full_text = full_text;
    fragment.end = host_end ? LR_END_SPLICE : end;
    bool is_relevant = level && lr_debug_is_relevant(level);
    char host[MAX_HOST_LENGTH + 1];
    *host = '\0';
    if (host_end) {
        filter->debug_lines++;
        char *host_start = find_host(filter, text);
        g_strlcpy(host, host_start, sizeof host);
        *host_start = '\0';
        if (!*lr_skip_prefix(text, ""))
            *text = '\0';
        if (!*text && is_unbroken && !is_relevant)
            lr_debug_cache_prefix(&filter->prefixes, full_text, level);
    }
    if (*text || fragment.end == LR_END_NEWLINE) {
        LrLineEffect effect = filter->sink.text(&fragment, filter->sink.data);
        // Sanitizing may have removed digits, and a debug line has effects of its own.
        bool is_plain = is_unbroken && !level && filter->full_text->len == length;
        if (effect == LR_LINE_HAD_EFFECT)
            lr_short_line_cache_clear(&filter->ignored_lines);
        else if (is_plain)
            lr_short_line_cache_add(&filter->ignored_lines, line, length,
                                    effect == LR_LINE_IGNORED_ANY_DIGITS);
    }
    if (!is_relevant)
        return;
    const LrDebugLine debug_line = {&source,
                                    parse_level(level),
                                    *host && g_utf8_validate(host, -1, nullptr) ? host : nullptr,
                                    level + LR_DEBUG_LEVEL_LENGTH,
                                    full_text,
                                    filter->number};
    // A truncated INFO line may end inside a value.
    if (end != LR_END_FILE || debug_line.level != LR_DEBUG_INFO)
        filter->sink.debug(&debug_line, filter->sink.data);
}

// `*end` is the line's CR or LF.
static inline void process_line(LrLineFilter *filter, const char *line, const char *end)
{
    bool ends_the_same_line = filter->after_return && line == end;
    filter->after_return = *end == '\r';
    if (ends_the_same_line)
        return;
    filter->number++;
    filter->keywords = nullptr;
    if (filter->debug_lines >= FULLY_PARSED_DEBUG_LINES &&
        lr_debug_can_skip(&filter->prefixes, line, end))
        return;
    guint64 debug_line_count = filter->debug_lines;
    filter_line(filter, line, end - line, LR_END_NEWLINE);
    // A debug line is probably followed by another, which the keyword filter would not skip.
    if (filter->debug_lines == debug_line_count)
        filter->keywords = filter->sink.get_keywords(filter->number, filter->sink.data);
}

// A JSON document may be one line of any length, so it is delivered in parts.
static void deliver_long_json(LrLineFilter *filter)
{
    GString *partial = filter->partial;
    if (!strchr("{[,", partial->str[0]))
        return;
    for (gsize i = partial->len - 1; i > partial->len / 2; i--)
        if (partial->str[i] == ',' && (partial->str[i - 1] == '}' || partial->str[i - 1] == ']')) {
            filter->number++;
            filter_line(filter, partial->str, i, LR_END_NEWLINE);
            filter->number--;
            g_string_erase(partial, 0, (gssize)i);
            return;
        }
}

static const char *find_or_end(const char *from, const char *end, char c)
{
    const char *found = memchr(from, c, end - from);
    return found ? found : end;
}

bool lr_line_filter_feed(LrLineFilter *filter, const char *bytes, gsize length, GError **error)
{
    const char *end = bytes + length;
    const char *carriage_return = find_or_end(bytes, end, '\r'),
               *newline = find_or_end(bytes, end, '\n');
    GString *partial = filter->partial;
    while (bytes < end) {
        if (filter->keywords && !partial->len)
            bytes = lr_keyword_filter_skip(filter->keywords, bytes, end, &filter->number,
                                           &filter->after_return);
        if (filter->ignored_lines.has_entries && !partial->len)
            bytes = lr_short_line_cache_skip(&filter->ignored_lines, bytes, end, &filter->number,
                                             &filter->after_return);
        if (carriage_return < bytes)
            carriage_return = find_or_end(bytes, end, '\r');
        if (filter->debug_lines >= FULLY_PARSED_DEBUG_LINES && !partial->len &&
            !filter->after_return)
            bytes = lr_debug_skip_lines(&filter->prefixes, bytes, carriage_return, &filter->number);
        if (newline < bytes)
            newline = find_or_end(bytes, end, '\n');
        const char *stop = MIN(carriage_return, newline);
        if (partial->len + (stop - bytes) > LR_MAX_LINE_BYTES) {
            g_string_truncate(partial, 0);
            g_set_error(error, LR_ERROR, LR_ERROR_LONG_LINE,
                        "line %" G_GUINT64_FORMAT " is longer than the limit of %d MiB",
                        filter->number + 1, LR_MAX_LINE_BYTES >> 20);
            return false;
        }
        if (stop == end) {
            gsize parts = partial->len / JSON_PART_BYTES;
            g_string_append_len(partial, bytes, end - bytes);
            if (partial->len / JSON_PART_BYTES > parts)
                deliver_long_json(filter);
            break;
        }
        if (partial->len) {
            g_string_append_len(partial, bytes, stop + 1 - bytes);
            process_line(filter, partial->str, partial->str + partial->len - 1);
            g_string_truncate(partial, 0);
        } else {
            process_line(filter, bytes, stop);
        }
        bytes = stop + 1;
        if (filter->after_return && bytes < end && *bytes == '\n') {
            filter->after_return = false;
            bytes++;
        }
    }
    return true;
}

void lr_line_filter_flush(LrLineFilter *filter)
{
    filter->number++;
    if (filter->partial->len)
        filter_line(filter, filter->partial->str, filter->partial->len, LR_END_FILE);
}

void lr_line_filter_free(LrLineFilter *filter)
{
    g_string_free(filter->partial, true);
    g_string_free(filter->full_text, true);
    g_string_free(filter->fragments, true);
    g_hash_table_unref(filter->hosts);
    g_free(filter);
}
