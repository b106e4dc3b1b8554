#include "parse/log_patterns.h"

#include "model/benchmark.h"
#include "parse/literal_index.h"

typedef struct {
    const LrLogPattern *pattern;
    const LrBenchmarkParser *owner;
} Entry;

typedef struct {
    LrLiteralIndex texts;
    Entry entries[LR_MAX_LITERALS]; // by the ID of the pattern's text
} Index;

static void add_patterns(Index *index, const LrLogPattern *patterns, const LrBenchmarkParser *owner)
{
    for (; patterns && patterns->text; patterns++)
        if (patterns->kind != LR_PATTERN_NONE)
            index->entries[lr_literal_index_add(&index->texts, patterns->text)] =
                (Entry){patterns, owner};
}

static const Index *get_index()
{
    static Index index;
    static gsize is_built;
    if (g_once_init_enter(&is_built)) {
        add_patterns(&index, lr_launcher_patterns, nullptr);
        for (const LrBenchmarkParser *const *benchmark_parser = lr_benchmark_parsers;
             *benchmark_parser; benchmark_parser++)
            add_patterns(&index, (*benchmark_parser)->patterns, *benchmark_parser);
        g_once_init_leave(&is_built, true);
    }
    return &index;
}

static bool names_benchmark(const char *command)
{
    g_auto(GStrv) tokens = g_strsplit_set(command, " \t\"'", -1);
    for (char **token = tokens; *token; token++)
        if (lr_benchmark_find_by_binary(*token) || g_str_has_suffix(*token, "mpirun") ||
            g_str_has_suffix(*token, "mpiexec"))
            return true;
    return false;
}

// "Killed" alone, or "job.sh: line 9: 4021 Killed   mpirun ...". A shell prints the same for a
// monitor that a script kills on purpose, so the command must be a benchmark's.
static bool is_shell_status(const LrLine *line, const char *start, const char *end)
{
    if (!*lr_skip_prefix(end, ""))
        return !line->is_comment && g_str_equal(line->text, start);
    bool follows_pid =
        start - line->full_text > 2 && start[-1] == ' ' && g_ascii_isdigit(start[-2]);
    return follows_pid && *end == ' ' && names_benchmark(end);
}

static bool matches_at(const LrLogPattern *pattern, const LrLine *line, const char *start)
{
    if (pattern->required_text && !strstr(line->full_text, pattern->required_text))
        return false;
    if (pattern->is_shell_status)
        return is_shell_status(line, start, start + strlen(pattern->text));
    // Scripts, source code and JSON contain the same text, in quotes.
    return pattern->kind == LR_PATTERN_COMMAND ||
           line->full_text + strcspn(line->full_text, "\"'`") > start;
}

const LrLogPattern *lr_log_pattern_find(const LrLine *line, const LrBenchmarkParser *current,
                                        const LrBenchmarkParser **owner)
{
    // Messages come at the start of a line; the bound keeps a huge line from taking quadratic time.
    constexpr int max_attempts = 256;
    const Index *index = get_index();
    const LrLogPattern *found = nullptr;
    const char *end = strchr(line->full_text, '\0');
    guint attempt_count = 0;
    for (const char *at = line->full_text;
         (at = lr_literal_index_find_candidate(&index->texts, at, end)); at++) {
        for (guint id = 0; (id = lr_literal_index_match(&index->texts, at, end, id));) {
            const Entry *entry = &index->entries[id];
            LrLogPatternKind kind = entry->pattern->kind;
            bool is_foreign = kind == LR_PATTERN_ERROR && entry->owner && entry->owner != current;
            if (is_foreign || (found && kind >= found->kind))
                continue;
            if (++attempt_count > max_attempts)
                return found;
            if (matches_at(entry->pattern, line, at)) {
                found = entry->pattern;
                *owner = entry->owner;
            }
        }
    }
    return found;
}
