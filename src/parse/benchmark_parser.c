#include "parse/benchmark_parser.h"

#define BENCHMARK(parsers, ...) parsers

#define PARSER(name) extern const LrBenchmarkParser lr_parser_##name;
#include "model/benchmark_table.h"
#undef PARSER

const LrBenchmarkParser *const lr_benchmark_parsers[] = {
#define PARSER(name) &lr_parser_##name,
#include "model/benchmark_table.h"
    nullptr,
};

void lr_pattern_match_set(LrPatternMatch *match, const LrLogPattern *pattern, const LrLine *line)
{
    g_free(match->text);
    *match = (LrPatternMatch){};
    if (pattern)
        *match = (LrPatternMatch){pattern, line->number, lr_format_excerpt(line->full_text)};
}

bool lr_invocation_check_limit(const LrInvocationState *invocation, gsize count, gsize limit,
                               const char *items)
{
    if (count > limit && !*invocation->limit_error)
        lr_fail(invocation->limit_error,
                "the %s run from line %" G_GUINT64_FORMAT " has more %s than the limit of %zu",
                invocation->parser->tool, invocation->table->first_line, items, limit);
    return count <= limit;
}
