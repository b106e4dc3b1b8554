#include "parse/log_status.h"

void lr_log_status_init(LrLogStatusTracker *tracker, const LrParseHints *hints)
{
    *tracker = (LrLogStatusTracker){.hints = hints, .log = g_new0(LrParsedLog, 1)};
    tracker->log->tables = g_ptr_array_new_with_free_func((GDestroyNotify)lr_table_free);
}

static void apply_match(const LrPatternMatch *match, LrTable *table, LrTableStatus when_cancelled)
{
    LrTableStatus status = LR_STATUS_FAILED;
    const LrFindingType *type = LR_FINDING(run_failed);
    if (match->pattern->kind == LR_PATTERN_DATA_MISMATCH) {
        status = LR_STATUS_DATA_MISMATCH;
        type = LR_FINDING(data_check_failed);
    } else if (match->pattern->kind == LR_PATTERN_CANCEL) {
        status = when_cancelled;
        type = LR_FINDING(run_cancelled);
    }
    lr_table_escalate_status(table, status, match->number, match->text, type,
                             LR_VALUES(LR_TEXT("line_text", match->text)));
}

static void lift_common_dims(LrTable *table)
{
    for (LrDim dim = 0; table->series->len && dim < LR_DIM_COUNT; dim++) {
        const char *common = ((LrSeries *)table->series->pdata[0])->dims->value[dim];
        LR_FOREACH (LrSeries, series, table->series)
            if (series->dims->value[dim] != common)
                common = nullptr;
        if (dim != LR_DIM_BANDWIDTH_BASIS)
            table->dims.value[dim] = common;
    }
}

static void record_outside_match(LrLogStatusTracker *tracker, const LrLogPattern *pattern,
                                 const LrLine *line)
{
    if (!tracker->outside.pattern || pattern->kind == LR_PATTERN_DATA_MISMATCH)
        lr_pattern_match_set(&tracker->outside, pattern, line);
}

static void record_startup_match(LrLogStatusTracker *tracker, const LrLogPattern *pattern,
                                 const LrLine *line)
{
    if (!tracker->starting.pattern || pattern->kind < tracker->starting.pattern->kind)
        lr_pattern_match_set(&tracker->starting, pattern, line);
}

static void set_final_status(const LrInvocationState *invocation, LrTable *table)
{
    guint64 last_line = invocation->last_line_number;
    const char *last_text = invocation->last_line_text->str;
    if (invocation->failure.pattern && !invocation->finished)
        apply_match(&invocation->failure, table,
                    invocation->parser->cancellation_is_failure ? LR_STATUS_FAILED
                                                                : LR_STATUS_TRUNCATED);
    if (invocation->needs_trailer && !invocation->finished)
        lr_table_escalate_status(table, LR_STATUS_TRUNCATED, last_line, last_text,
                                 LR_FINDING(table_truncated),
                                 LR_VALUES(LR_INTEGER("row_count", table->row_count)));
    if (!table->row_count && table->needs_no_rows)
        table->status = MAX(table->status, LR_STATUS_NO_DATA);
    else if (!table->row_count)
        lr_table_escalate_status(table, LR_STATUS_NO_DATA, last_line, last_text,
                                 LR_FINDING(no_rows), nullptr);
}

static void finalize_table(LrLogStatusTracker *tracker, const LrInvocationState *invocation,
                           LrTable *table)
{
    set_final_status(invocation, table);
    lift_common_dims(table);
    tracker->log->status = MAX(tracker->log->status, table->status);
    tracker->log->table_count++;
    if (!tracker->hints->drain) {
        g_ptr_array_add(tracker->log->tables, table);
        return;
    }
    tracker->hints->drain(table, true, tracker->hints->data);
    lr_table_free(table);
}

static void add_server_side(LrLogStatusTracker *tracker, LrInvocationState *invocation)
{
    static const LrLogPattern server_side_pattern = {.kind = LR_PATTERN_SERVER_SIDE};
    lr_pattern_match_set(&tracker->starting, &server_side_pattern,
                         &(LrLine){.full_text = invocation->last_line_text->str,
                                   .number = invocation->last_line_number});
    tracker->tool = invocation->parser->tool;
    tracker->server_side_count++;
    lr_table_free(invocation->table);
    g_clear_pointer(&invocation->second_table, lr_table_free);
}

// A failure that a trailer follows belongs to another launch, as does one in discarded text.
static bool has_foreign_failure(const LrInvocationState *invocation)
{
    const LrLogPattern *pattern = invocation->failure.pattern;
    if (!pattern || invocation->table->status != LR_STATUS_OK)
        return false;
    if (invocation->is_discarded)
        return pattern->kind <= LR_PATTERN_CRASH;
    return invocation->finished && !lr_log_pattern_is_transient(pattern);
}

void lr_log_status_add_invocation(LrLogStatusTracker *tracker, LrInvocationState *invocation)
{
    const LrPatternMatch *failure = &invocation->failure;
    if (invocation->is_server_side && !failure->pattern &&
        invocation->table->status == LR_STATUS_OK) {
        add_server_side(tracker, invocation);
        return;
    }
    if (has_foreign_failure(invocation))
        record_outside_match(tracker, failure->pattern,
                             &(LrLine){.full_text = failure->text, .number = failure->number});

    if (invocation->is_discarded)
        lr_table_free(invocation->table);
    else
        finalize_table(tracker, invocation, invocation->table);
    if (invocation->second_table)
        finalize_table(tracker, invocation, invocation->second_table);
}

static void add_match_in_invocation(LrInvocationState *invocation, const LrLogPattern *pattern,
                                    const LrLine *line)
{
    const LrLogPattern *first = invocation->failure.pattern;
    if (!first || (lr_log_pattern_is_transient(first) && pattern->kind < first->kind))
        lr_pattern_match_set(&invocation->failure, pattern, line);
}

static void add_match_after_trailer(LrLogStatusTracker *tracker, LrTable *table,
                                    const LrLogPattern *pattern, const LrLine *line)
{
    // A launcher also reports the exit status of a run that has failed already.
    if (table->status != LR_STATUS_OK)
        return;
    if (pattern->kind == LR_PATTERN_ERROR)
        lr_table_add_diagnostic(table, LR_DIAGNOSTIC_WARNING, line->number, line->full_text);
    else
        record_outside_match(tracker, pattern, line);
}

void lr_log_status_add_match(LrLogStatusTracker *tracker, LrInvocationState *invocation,
                             const LrLogPattern *pattern, const LrLine *line)
{
    if (!lr_log_pattern_is_failure(pattern) || (!invocation && pattern->kind > LR_PATTERN_CRASH)) {
        record_startup_match(tracker, pattern, line);
    } else if (!invocation) {
        record_outside_match(tracker, pattern, line);
    } else if (pattern->kind == LR_PATTERN_DATA_MISMATCH) {
        LrPatternMatch match = {};
        lr_pattern_match_set(&match, pattern, line);
        apply_match(&match, invocation->table, LR_STATUS_FAILED);
        g_free(match.text);
    } else if (!invocation->finished) {
        add_match_in_invocation(invocation, pattern, line);
    } else {
        add_match_after_trailer(tracker, invocation->table, pattern, line);
    }
}

void lr_log_status_attribute_to_only_run(LrLogStatusTracker *tracker, LrInvocationState *invocation)
{
    if (tracker->log->table_count || invocation->finished || invocation->is_discarded ||
        !tracker->outside.pattern || tracker->outside.pattern->kind < LR_PATTERN_CANCEL)
        return;
    g_free(invocation->failure.text);
    invocation->failure = tracker->outside;
    tracker->outside = (LrPatternMatch){};
}

static LrTable *build_outside_table(const LrLogStatusTracker *tracker)
{
    const LrPatternMatch *starting = &tracker->starting;
    LrTable *table = lr_table_new();
    lr_table_set_dim(table, LR_DIM_TOOL, tracker->tool);
    if (tracker->outside.pattern)
        apply_match(&tracker->outside, table, LR_STATUS_TRUNCATED);
    else if (starting->pattern && lr_log_pattern_is_failure(starting->pattern))
        apply_match(starting, table, LR_STATUS_TRUNCATED);
    lr_table_escalate_status(table, LR_STATUS_NO_DATA, starting->number, starting->text ?: "",
                             tracker->log->table_count ? LR_FINDING(client_table_missing)
                                                       : LR_FINDING(no_table),
                             nullptr);
    table->first_line = table->status_line;
    return table;
}

static void finalize_outside(LrLogStatusTracker *tracker)
{
    LrParsedLog *log = tracker->log;
    const LrLogPattern *starting = tracker->starting.pattern;
    log->is_recognized = tracker->log->table_count || tracker->outside.pattern || starting;
    if (tracker->outside.pattern || !tracker->log->table_count ||
        tracker->server_side_count > tracker->log->table_count) {
        log->outside = build_outside_table(tracker);
        log->status = MAX(log->status, log->outside->status);
    }
    log->is_server_side = !tracker->log->table_count && log->status == LR_STATUS_NO_DATA &&
                          starting && starting->kind == LR_PATTERN_SERVER_SIDE;
}

static gint compare_by_first_line(gconstpointer a, gconstpointer b)
{
    guint64 first = (*(LrTable *const *)a)->first_line, second = (*(LrTable *const *)b)->first_line;
    return (first > second) - (first < second);
}

LrParsedLog *lr_log_status_finish(LrLogStatusTracker *tracker)
{
    finalize_outside(tracker);
    g_ptr_array_sort(tracker->log->tables, compare_by_first_line);
    g_free(tracker->outside.text);
    g_free(tracker->starting.text);
    return tracker->log;
}
