// Dispatches the lines of each source to the parser of its benchmark, and joins split lines.
#include "parse/parser.h"
#include "model/collective.h"
#include "parse/benchmarks/collective.h"
#include "parse/debug_collector.h"
#include "parse/keywords.h"
#include "parse/log_patterns.h"
#include "parse/log_status.h"
#include "parse/nccl_info_parser.h"
#include "parse/rows.h"
#include "parse/signature_scanner.h"

constexpr int VALUES_PER_DRAIN = 32768;
constexpr int MAX_STREAMS = 32768;
// The keyword filter starts after so many consecutive lines that no invocation has consumed.
constexpr int MIN_UNCONSUMED_LINES = 64;

// The lines that have one set of labels. It is created when a benchmark starts in them.
typedef struct {
    LrInvocationState *invocation;
} Stream;

struct LrParser {
    LrParseHints hints;
    char *name, *operation; // what the hints point to
    LrLineFilter *lines;
    LrLogStatusTracker tracker;
    LrDebugCollector debug;
    bool has_changed; // by the current line
    LrRankList unassigned_ranks;
    LrSignatureScanner *signatures;
    GPtrArray *streams;    // Stream, in order of appearance
    GHashTable *by_labels; // to Stream
    GHashTable *by_origin; // to the Stream of that host or pod in which a benchmark last started
    const char *echoed_collective;
    GError *limit_error;
};

static void close_invocation(LrParser *parser, LrInvocationState *invocation)
{
    if (invocation->parser->update_dims)
        invocation->parser->update_dims(invocation);
    if (invocation->parser->close)
        invocation->parser->close(invocation);
    lr_nccl_info_finish(invocation->table);
    lr_log_status_add_invocation(&parser->tracker, invocation);
    g_string_free(invocation->pending_text, true);
    g_string_free(invocation->last_line_text, true);
    g_free(invocation->failure.text);
    g_free(invocation->state);
    g_free(invocation);
}

static void drain_values(LrParser *parser, LrInvocationState *invocation)
{
    if (!parser->hints.drain || invocation->value_count < VALUES_PER_DRAIN)
        return;
    if (invocation->parser->update_dims)
        invocation->parser->update_dims(invocation);
    parser->hints.drain(invocation->table, false, parser->hints.data);
    lr_table_drop_series(invocation->table);
    lr_rows_reset_series(invocation);
    invocation->value_count = 0;
}

static void record_consumed_line(LrParser *parser, LrInvocationState *invocation,
                                 const LrLine *line)
{
    parser->has_changed = true;
    invocation->last_line_number = line->number;
    if (!invocation->parser->contains_secrets)
        g_string_assign(invocation->last_line_text, line->full_text);
    drain_values(parser, invocation);
}

static LrLine build_line(const char *text, const char *full_text, guint64 number, bool is_truncated)
{
    text = lr_skip_prefix(text, "");
    text += text[0] == '\\' && text[1] == '#';
    const char *comment = lr_skip_prefix(text, "#");
    return (LrLine){comment ? comment : text, full_text, number, comment != nullptr, is_truncated};
}

static bool is_row(const LrInvocationState *invocation, const LrLine *line)
{
    return invocation->column_count && !line->is_comment && lr_is_row_start(line->text);
}

// Parses the pending text as it is, since no continuation will arrive.
static void flush_pending(LrParser *parser, LrInvocationState *invocation, bool is_truncated)
{
    if (!invocation->pending_text->len)
        return;
    parser->has_changed = true;
    is_truncated &= !invocation->finished;
    const char *text = invocation->pending_text->str;
    LrLine line = build_line(text, text, invocation->pending_line_number, false);
    bool is_consumed = invocation->parser->parse_line(invocation, &line);
    if (!is_consumed && is_row(invocation, &line)) {
        line.is_truncated = is_truncated && invocation->pending_end == LR_END_SPLICE;
        is_consumed = lr_row_parse(invocation, &line, !is_truncated) == LR_ROW_PARSED;
        line.is_truncated = is_truncated;
        if (!is_consumed)
            lr_row_reject(invocation, &line);
    }
    if (is_consumed)
        record_consumed_line(parser, invocation, &line);
    g_string_truncate(invocation->pending_text, 0);
}

static void set_pending(LrParser *parser, LrInvocationState *invocation, const char *text,
                        guint64 number, LrLineEnd end)
{
    flush_pending(parser, invocation, false);
    parser->has_changed = true;
    g_string_assign(invocation->pending_text, text);
    invocation->pending_line_number = number;
    invocation->pending_end = end;
}

static LrInvocationState *open_invocation(LrParser *parser, const LrLineSource *source,
                                          const LrBenchmarkParser *benchmark_parser,
                                          const LrLine *line)
{
    Stream *stream = g_hash_table_lookup(parser->by_labels, source->labels);
    if (stream) {
        flush_pending(parser, stream->invocation, true);
        close_invocation(parser, stream->invocation);
    } else {
        stream = g_new(Stream, 1);
        g_ptr_array_add(parser->streams, stream);
        g_hash_table_insert(parser->by_labels, g_strdup(source->labels), stream);
    }
    g_hash_table_insert(parser->by_origin, g_strndup(source->labels, source->origin), stream);

    LrInvocationState *invocation = stream->invocation = g_new0(LrInvocationState, 1);
    parser->has_changed = true;
    invocation->parser = benchmark_parser;
    invocation->hints = &parser->hints;
    invocation->lines = parser->lines;
    invocation->limit_error = &parser->limit_error;
    invocation->echoed_collective = g_steal_pointer(&parser->echoed_collective);
    invocation->state = g_malloc0(benchmark_parser->state_size);
    invocation->size = LR_NO_SIZE;
    invocation->pending_text = g_string_new(nullptr);
    invocation->last_line_text = g_string_new(nullptr);
    invocation->unassigned_ranks = &parser->unassigned_ranks;
    invocation->table = lr_debug_collector_start_table(&parser->debug, source);
    invocation->table->first_line = line->number;
    // Debug lines may have shown that the format of nccl-tests is from rccl-tests.
    if (!invocation->table->dims.value[LR_DIM_TOOL] ||
        !g_str_equal(benchmark_parser->tool, LR_TOOL_NCCL))
        lr_table_set_dim(invocation->table, LR_DIM_TOOL, benchmark_parser->tool);
    return invocation;
}

// The invocation that a line refers to: that of its source, else the latest of its host, else the
// latest without a host label.
static LrInvocationState *find_related_invocation(LrParser *parser, const LrLineSource *source)
{
    Stream *stream = g_hash_table_lookup(parser->by_labels, source->labels);
    if (!stream && source->origin) {
        g_autofree char *origin = g_strndup(source->labels, source->origin);
        stream = g_hash_table_lookup(parser->by_origin, origin);
    }
    if (!stream)
        stream = g_hash_table_lookup(parser->by_origin, "");
    return stream ? stream->invocation : nullptr;
}

// Returns true if the line reports a failure.
static bool match_patterns(LrParser *parser, const LrLineSource *source, const LrLine *line)
{
    lr_signature_scanner_add_line(parser->signatures, line->full_text, line->number);
    LrInvocationState *invocation = find_related_invocation(parser, source);
    const LrBenchmarkParser *owner;
    const LrLogPattern *pattern =
        lr_log_pattern_find(line, invocation ? invocation->parser : nullptr, &owner);
    if (!pattern || pattern->kind == LR_PATTERN_BENIGN)
        return false;
    parser->has_changed = true;
    if (pattern->kind == LR_PATTERN_COMMAND) {
        const char *collective = lr_collective_find_in_command(line->full_text);
        parser->echoed_collective = collective ? collective : parser->echoed_collective;
        return false;
    }
    if (owner && !invocation)
        parser->tracker.tool = owner->tool;
    lr_log_status_add_match(&parser->tracker, invocation, pattern, line);
    return lr_log_pattern_is_failure(pattern);
}

// Without MPI each process prints its own rank line, which may precede the banner or have the
// labels of another stream.
static bool read_unassigned_rank(LrParser *parser, const LrLine *line)
{
    LrRankEntry entry;
    if (!line->is_comment || line->is_truncated || !lr_rank_entry_parse(line->text, &entry))
        return false;
    parser->has_changed = true;
    lr_rank_list_add(&parser->unassigned_ranks, &entry);
    lr_line_filter_add_host(parser->lines, entry.host);
    return true;
}

static const LrBenchmarkParser *find_starting_parser(const LrInvocationState *invocation,
                                                     const LrLine *line)
{
    for (const LrBenchmarkParser *const *benchmark_parser = lr_benchmark_parsers; *benchmark_parser;
         benchmark_parser++)
        if ((*benchmark_parser)
                ->starts_invocation(
                    invocation && invocation->parser == *benchmark_parser ? invocation : nullptr,
                    line))
            return *benchmark_parser;
    return nullptr;
}

// Returns false, and changes nothing, if `is_joined` is set and the line is not a valid row.
static bool process_line(LrParser *parser, LrInvocationState *invocation,
                         const LrLineFragment *fragment, bool is_joined)
{
    LrLine line = build_line(fragment->text, fragment->full_text, fragment->number,
                             fragment->end == LR_END_FILE);
    const LrBenchmarkParser *starting_parser = invocation && g_ascii_isdigit(*line.text)
                                                   ? nullptr
                                                   : find_starting_parser(invocation, &line);
    if (starting_parser)
        invocation = open_invocation(parser, fragment->source, starting_parser, &line);
    else if (invocation && line.is_comment)
        flush_pending(parser, invocation, false);

    bool has_rows = invocation && invocation->column_count && !invocation->finished;
    LrRowParseResult result = LR_ROW_INVALID;
    if (invocation && invocation->parser->parse_line(invocation, &line))
        result = LR_ROW_PARSED;
    else if (has_rows && is_row(invocation, &line) &&
             (result = lr_row_parse(invocation, &line, false)) == LR_ROW_INVALID && is_joined)
        return false;

    if (result == LR_ROW_PARSED)
        record_consumed_line(parser, invocation, &line);
    else if (result == LR_ROW_PARTIAL)
        set_pending(parser, invocation, fragment->text, fragment->number, fragment->end);
    else if (!read_unassigned_rank(parser, &line) &&
             !match_patterns(parser, fragment->source, &line) && has_rows) {
        invocation->is_interrupted |= line.is_comment;
        if (!line.is_comment)
            lr_row_reject(invocation, &line);
    }
    return true;
}

static bool continues_pending(const LrInvocationState *invocation, const char *fragment)
{
    const char *pending_text = invocation->pending_text->str;
    if (!*pending_text || invocation->pending_text->len + strlen(fragment) > LR_MAX_PENDING_BYTES)
        return false;
    const char *text = lr_skip_prefix(fragment, "");
    if (!*text)
        return invocation->pending_end == LR_END_SPLICE;
    if (*lr_skip_prefix(pending_text, "") == '#')
        return *text != '#' && !(invocation->column_count && lr_is_row_start(text));
    return lr_is_row_continuation(fragment);
}

// Whether a fragment that other output interrupted can be the start of a row or comment.
static bool may_be_continued(const char *text)
{
    return lr_is_row_start(text) || *lr_skip_prefix(text, "") == '#' ||
           g_ascii_isdigit(text[strlen(text) - 1]);
}

// If so, the last fragment was the start of the next row.
static bool has_too_many_cells(const LrInvocationState *invocation, const char *text)
{
    LrCell cells[LR_MAX_COLUMNS];
    return invocation->column_count && lr_is_row_start(text) &&
           lr_cells_split(text, '|', cells, invocation->column_count) > invocation->column_count;
}

static bool process_joined(LrParser *parser, LrInvocationState *invocation,
                           const LrLineFragment *fragment)
{
    gsize pending_length = invocation->pending_text->len;
    LrLineEnd pending_end = invocation->pending_end;
    g_autofree char *text =
        g_strconcat(invocation->pending_text->str, pending_end == LR_END_SPLICE ? "" : " ",
                    fragment->text, nullptr);
    g_string_truncate(invocation->pending_text, 0);
    LrLineFragment joined = {fragment->source, text, text, invocation->pending_line_number,
                             fragment->end};
    bool is_broken_again = fragment->end == LR_END_SPLICE;
    if (is_broken_again && !has_too_many_cells(invocation, text)) {
        set_pending(parser, invocation, text, joined.number, LR_END_SPLICE);
    } else if (is_broken_again || !process_line(parser, invocation, &joined, true)) {
        g_string_append_len(invocation->pending_text, text, pending_length);
        return false;
    }
    return true;
}

static void process_fragment(LrParser *parser, LrInvocationState *invocation,
                             const LrLineFragment *fragment)
{
    if (invocation && continues_pending(invocation, fragment->text)) {
        if (process_joined(parser, invocation, fragment))
            return;
        flush_pending(parser, invocation, fragment->end == LR_END_FILE);
    } else if (invocation && lr_is_row_start(fragment->text)) {
        flush_pending(parser, invocation, false);
    }
    if (!*fragment->text)
        return;
    if (invocation && fragment->end == LR_END_SPLICE && may_be_continued(fragment->text)) {
        match_patterns(parser, fragment->source,
                       &(LrLine){.text = fragment->text,
                                 .full_text = fragment->text,
                                 .number = fragment->number});
        set_pending(parser, invocation, fragment->text, fragment->number, LR_END_SPLICE);
    } else {
        process_line(parser, invocation, fragment, false);
    }
}

static LrLineEffect on_text_line(const LrLineFragment *fragment, gpointer data)
{
    LrParser *parser = data;
    Stream *stream = g_hash_table_lookup(parser->by_labels, fragment->source->labels);
    LrInvocationState *invocation = stream ? stream->invocation : nullptr;
    bool was_interrupted = invocation && invocation->is_interrupted;
    guint64 unreadable_count = invocation ? invocation->table->unreadable_row_count : 0;
    parser->has_changed = invocation && invocation->pending_text->len;
    process_fragment(parser, invocation, fragment);
    if (parser->has_changed ||
        (invocation && (invocation->is_interrupted != was_interrupted ||
                        invocation->table->unreadable_row_count != unreadable_count)))
        return LR_LINE_HAD_EFFECT;
    // Digits matter in the labels that select a stream, and in what may be a row.
    bool is_prose =
        !fragment->source->length && g_ascii_isalpha(*lr_skip_prefix(fragment->text, ""));
    bool expects_rows = invocation && !invocation->finished;
    return !parser->streams->len || (!fragment->source->length && (is_prose || !expects_rows))
               ? LR_LINE_IGNORED_ANY_DIGITS
               : LR_LINE_IGNORED;
}

static void on_debug_line(const LrDebugLine *line, gpointer data)
{
    LrParser *parser = data;
    lr_signature_scanner_add_line(parser->signatures, line->full_text, line->number);
    lr_debug_collector_add_line(&parser->debug, find_related_invocation(parser, line->source),
                                line);
}

static const LrLiteralIndex *get_keywords(guint64 line_number, gpointer data)
{
    const LrParser *parser = data;
    if (parser->streams->len > 1)
        return nullptr;
    const Stream *stream = parser->streams->len ? parser->streams->pdata[0] : nullptr;
    const LrInvocationState *invocation = stream ? stream->invocation : nullptr;
    if (line_number < (invocation ? invocation->last_line_number : 0) + MIN_UNCONSUMED_LINES)
        return nullptr;
    if (invocation &&
        !(invocation->parser->needs_keyword && invocation->parser->needs_keyword(invocation)))
        return nullptr;
    return lr_keywords_get_index();
}

bool lr_operation_check(const char *operation, GError **error)
{
    if (!operation || lr_collective_find(operation))
        return true;
    g_autoptr(GString) names = g_string_new(nullptr);
    for (const LrCollective *collective = lr_collectives; collective->name; collective++)
        g_string_append_printf(names, "%s%s", names->len ? ", " : "", collective->name);
    return lr_fail(error, "--operation: unknown collective '%s'; expected one of %s", operation,
                   names->str);
}

LrParser *lr_parser_new(const LrParseHints *hints)
{
    LrParser *parser = g_new0(LrParser, 1);
    if (hints)
        parser->hints = *hints;
    parser->hints.name = parser->name = g_strdup(parser->hints.name);
    parser->hints.operation = parser->operation = g_strdup(parser->hints.operation);
    parser->lines =
        lr_line_filter_new(&(LrLineSink){on_text_line, on_debug_line, get_keywords, parser});
    lr_log_status_init(&parser->tracker, &parser->hints);
    parser->signatures = lr_signature_scanner_new();
    parser->streams = g_ptr_array_new_with_free_func(g_free);
    parser->by_labels = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    parser->by_origin = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    return parser;
}

bool lr_parser_feed(LrParser *parser, const char *bytes, gsize length, GError **error)
{
    return lr_line_filter_feed(parser->lines, bytes, length, error) &&
           (!parser->limit_error || lr_fail(error, "%s", parser->limit_error->message)) &&
           (parser->streams->len <= MAX_STREAMS ||
            lr_fail(error, "more interleaved runs than the limit of %d", MAX_STREAMS));
}

LrParsedLog *lr_parser_finish(LrParser *parser)
{
    lr_line_filter_flush(parser->lines);
    LR_FOREACH (Stream, stream, parser->streams) {
        flush_pending(parser, stream->invocation, true);
        if (parser->streams->len == 1)
            lr_log_status_attribute_to_only_run(&parser->tracker, stream->invocation);
        close_invocation(parser, stream->invocation);
    }
    const LrPatternMatch *debug_state = &parser->debug.state;
    if (debug_state->pattern && !parser->tracker.log->table_count)
        lr_log_status_add_match(
            &parser->tracker, nullptr, debug_state->pattern,
            &(LrLine){.full_text = debug_state->text, .number = debug_state->number});
    LrParsedLog *log = lr_log_status_finish(&parser->tracker);
    if (log->outside && parser->debug.next_table)
        log->outside->nccl = g_steal_pointer(&parser->debug.next_table->nccl);
    lr_debug_collector_clear(&parser->debug);
    lr_rank_list_clear(&parser->unassigned_ranks);
    log->signature_matches = lr_signature_scanner_finish(parser->signatures);
    lr_line_filter_free(parser->lines);
    g_ptr_array_unref(parser->streams);
    g_hash_table_unref(parser->by_labels);
    g_hash_table_unref(parser->by_origin);
    g_clear_error(&parser->limit_error);
    g_free(parser->name);
    g_free(parser->operation);
    g_free(parser);
    return log;
}
