#include "input/log_file.h"

constexpr int SAMPLE_BYTES = 1024;
constexpr int MAX_CONTROL_BYTES_IN_TEXT = 48;

bool lr_log_file_is_binary(const char *bytes, gsize length)
{
    guint count = 0;
    // A run of NUL bytes counts once: a crash leaves such holes in a log.
    for (gsize i = 1; i < MIN(length, SAMPLE_BYTES); i++)
        if ((guchar)bytes[i] < '\a' && bytes[i] != bytes[i - 1])
            count++;
    return count > MAX_CONTROL_BYTES_IN_TEXT;
}

static bool feed_parser(LrParser *parser, LrFileReader *reader, GError **error)
{
    const char *bytes;
    gsize length;
    if (!lr_file_reader_decode_text(reader, error) ||
        !lr_file_reader_peek(reader, &bytes, &length, error))
        return false;
    if (lr_log_file_is_binary(bytes, length))
        return true;
    while (lr_file_reader_read(reader, &bytes, &length, error)) {
        if (!length)
            return true;
        if (!lr_parser_feed(parser, bytes, length, error)) {
            g_prefix_error(error, "%s: ", lr_file_reader_get_source(reader));
            break;
        }
    }
    return false;
}

LrParsedLog *lr_log_file_parse(LrFileReader *reader, const LrParseHints *hints, GError **error)
{
    LrParser *parser = lr_parser_new(hints);
    g_autoptr(GError) parse_error = nullptr;
    bool is_parsed = feed_parser(parser, reader, &parse_error);
    g_autoptr(LrParsedLog) log = lr_parser_finish(parser);
    LR_FOREACH (LrTable, table, log->tables)
        lr_table_compact(table);
    // Binary data may start like a byte order mark.
    if (is_parsed || (parse_error->domain == G_CONVERT_ERROR && !log->is_recognized))
        return g_steal_pointer(&log);
    if (log->is_recognized && g_error_matches(parse_error, LR_ERROR, LR_ERROR_LONG_LINE))
        parse_error->code = 0;
    g_propagate_error(error, g_steal_pointer(&parse_error));
    return nullptr;
}

LrParsedLog *lr_log_file_read(const char *path, const char *source, const LrParseHints *hints,
                              GError **error)
{
    g_autoptr(LrFileReader) reader = lr_file_reader_open(path, source, nullptr, error);
    if (!reader)
        return nullptr;
    if (!lr_file_reader_get_member(reader))
        return lr_log_file_parse(reader, hints, error);
    lr_fail(error, "%s: is an archive; expected one log", source);
    return nullptr;
}

void lr_parsed_log_move_tables(LrParsedLog *log, LrTest *test)
{
    LR_FOREACH (LrTable, table, log->tables)
        g_ptr_array_add(test->tables, table);
    g_free(g_ptr_array_steal(log->tables, nullptr));
    if (!test->signature_matches)
        test->signature_matches = g_steal_pointer(&log->signature_matches);
    if (log->outside && log->is_recognized)
        g_ptr_array_add(test->tables, g_steal_pointer(&log->outside));
}
