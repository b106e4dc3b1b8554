#include "config/filter.h"

#include "document/diagnostics.h"
#include "util/log.h"

#include <fnmatch.h>

// Ordered from the most literal. A pattern uses the first mode in which it matches some name.
typedef enum {
    MATCH_LITERAL,
    MATCH_WILDCARDS, // * and ?
    MATCH_GLOB,      // [...] too
} MatchMode;

typedef struct {
    char *text;
    MatchMode mode;
    bool is_exclusion;
    bool matches_enabled;
} Pattern;

struct LrFilter {
    GPtrArray *patterns;
    bool has_inclusions;
};

static bool matches_name(const Pattern *pattern, const char *name)
{
    if (pattern->mode == MATCH_LITERAL)
        return g_str_equal(pattern->text, name);
    if (pattern->mode == MATCH_WILDCARDS)
        return g_pattern_match_simple(pattern->text, name);
    return fnmatch(pattern->text, name, FNM_NOESCAPE) == 0;
}

static bool select_match_mode(Pattern *pattern, json_t *names)
{
    bool found = false;
    for (MatchMode mode = MATCH_LITERAL; !found && mode <= MATCH_GLOB; mode++) {
        pattern->mode = mode;
        const char *name;
        json_t *enabled;
        json_object_foreach (names, name, enabled)
            if (matches_name(pattern, name)) {
                found = true;
                pattern->matches_enabled |= json_is_true(enabled);
            }
    }
    return found;
}

// The length of the longest name that starts at `text` and ends at a colon or the end; or 0.
static gsize measure_literal_name(const char *text, json_t *names)
{
    gsize length = strlen(text);
    while (length &&
           !((text[length] == ':' || !text[length]) && json_object_getn(names, text, length)))
        length--;
    return length;
}

// "::" belongs to the glob, as in Net::*.
static gsize measure_glob(const char *text)
{
    gsize length = strcspn(text, ":");
    while (text[length] && text[length + 1] == ':')
        length += 2 + strcspn(text + length + 2, ":");
    return length;
}

static void free_pattern(gpointer pattern)
{
    g_free(((Pattern *)pattern)->text);
    g_free(pattern);
}

LrFilter *lr_filter_new(const char *kind, const char *text, json_t *names)
{
    LrFilter *filter = g_new0(LrFilter, 1);
    filter->patterns = g_ptr_array_new_with_free_func(free_pattern);
    while (text && *(text += strspn(text, ":"))) {
        Pattern *pattern = g_new0(Pattern, 1);
        g_ptr_array_add(filter->patterns, pattern);
        pattern->is_exclusion = *text == '-' && !measure_literal_name(text, names);
        filter->has_inclusions |= !pattern->is_exclusion;
        text += pattern->is_exclusion;
        gsize name_length = measure_literal_name(text, names),
              length = MAX(name_length, measure_glob(text));
        pattern->text = g_strndup(text, length);
        text += length;
        if (!select_match_mode(pattern, names)) {
            g_autofree char *hint = lr_format_suggestion(pattern->text, names);
            lr_log_message("warning: no %s matches '%s'%s", kind, pattern->text, hint);
        }
    }
    return filter;
}

void lr_filter_free(LrFilter *filter)
{
    g_ptr_array_unref(filter->patterns);
    g_free(filter);
}

bool lr_filter_selects(const LrFilter *filter, const char *name, const char *title, bool enabled)
{
    bool selected = enabled && !filter->has_inclusions;
    LR_FOREACH (Pattern, pattern, filter->patterns) {
        if (!matches_name(pattern, name) && !(title && matches_name(pattern, title)))
            continue;
        if (pattern->is_exclusion)
            return false;
        selected |= enabled || !pattern->matches_enabled;
    }
    return selected;
}
