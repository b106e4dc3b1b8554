#include "parse/debug_collector.h"

#include "parse/nccl_info_parser.h"

static const LrLogPattern failed = {.kind = LR_PATTERN_ERROR};
static const LrLogPattern starting = {.kind = LR_PATTERN_PRESENT};
static const LrLogPattern initialized = {.kind = LR_PATTERN_SERVER_SIDE};

static void clear_next_table(LrDebugCollector *collector)
{
    g_clear_pointer(&collector->next_table, lr_table_free);
    g_clear_pointer(&collector->next_origin, g_free);
}

void lr_debug_collector_clear(LrDebugCollector *collector)
{
    clear_next_table(collector);
    lr_pattern_match_set(&collector->state, nullptr, nullptr);
}

static bool has_next_table(const LrDebugCollector *collector, const LrLineSource *source)
{
    return collector->next_table && strlen(collector->next_origin) == source->origin &&
           memcmp(collector->next_origin, source->labels, source->origin) == 0;
}

static LrTable *get_next_table(LrDebugCollector *collector, const LrLineSource *source)
{
    if (!has_next_table(collector, source)) {
        clear_next_table(collector);
        collector->next_table = lr_table_new();
        collector->next_origin = g_strndup(source->labels, source->origin);
    }
    return collector->next_table;
}

// A warning counts unless NCCL then completes its initialization or teardown.
static void update_state(LrDebugCollector *collector, const LrDebugLine *line)
{
    const LrLogPattern *current = collector->state.pattern, *next = current ?: &starting;
    if (line->level == LR_DEBUG_WARN)
        next = &failed;
    else if (strstr(line->message, "Init COMPLETE") || strstr(line->message, "Destroy COMPLETE"))
        next = &initialized;
    if (next != current)
        lr_pattern_match_set(&collector->state, next,
                             &(LrLine){.full_text = line->full_text, .number = line->number});
}

void lr_debug_collector_add_line(LrDebugCollector *collector, LrInvocationState *invocation,
                                 const LrDebugLine *line)
{
    if (!invocation && line->host)
        update_state(collector, line);
    // After a trailer, a warning is from the teardown, and a setting from the next run's startup.
    bool is_warning = line->level != LR_DEBUG_INFO;
    LrTable *table = invocation && (is_warning || !invocation->finished)
                         ? invocation->table
                         : get_next_table(collector, line->source);
    if (is_warning)
        lr_table_add_diagnostic(table, LR_DIAGNOSTIC_WARNING, line->number, line->full_text);
    else
        lr_nccl_info_parse_message(table, line->host, line->message);
}

LrTable *lr_debug_collector_start_table(LrDebugCollector *collector, const LrLineSource *source)
{
    return has_next_table(collector, source) ? g_steal_pointer(&collector->next_table)
                                             : lr_table_new();
}
