#include "document/diagnostics.h"

#include "util/format.h"

constexpr int MAX_DIAGNOSTICS = 1000;
constexpr int MAX_COMPARED_LENGTH = 64;
// Limits the time spent on suggestions when there are many errors and many names.
constexpr int MAX_COMPARISONS = 1000000;

LrDiagnostics *lr_diagnostics_new(const LrDocument *document)
{
    LrDiagnostics *diagnostics = g_new(LrDiagnostics, 1);
    *diagnostics = (LrDiagnostics){document, g_ptr_array_new_with_free_func(g_free)};
    return diagnostics;
}

void lr_diagnostics_free(LrDiagnostics *diagnostics)
{
    g_ptr_array_unref(diagnostics->lines);
    g_free(diagnostics);
}

bool lr_diagnostics_is_full(const LrDiagnostics *diagnostics)
{
    return diagnostics->lines->len >= MAX_DIAGNOSTICS;
}

bool lr_diagnostics_add(LrDiagnostics *diagnostics, json_t *value, const char *pointer,
                        const char *format, ...)
{
    if (lr_diagnostics_is_full(diagnostics))
        return false;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *file_location =
        lr_document_format_location(diagnostics->document, value, pointer);
    g_autofree char *line = g_strconcat(file_location, ": ", message, nullptr);
    char *printable = lr_sanitize_text(line);
    if (g_ptr_array_find_with_equal_func(diagnostics->lines, printable, g_str_equal, nullptr))
        g_free(printable);
    else
        g_ptr_array_add(diagnostics->lines, printable);
    return false;
}

bool lr_diagnostics_add_unknown_name(LrDiagnostics *diagnostics, json_t *value, const char *kind,
                                     const char *name, json_t *known)
{
    bool is_within_budget = diagnostics->lines->len * json_object_size(known) < MAX_COMPARISONS;
    g_autofree char *hint = lr_format_suggestion(
        name, is_within_budget && !lr_diagnostics_is_full(diagnostics) ? known : nullptr);
    return lr_diagnostics_add(diagnostics, value, "", "unknown %s '%.80s'%s", kind, name, hint);
}

bool lr_diagnostics_check(LrDiagnostics *diagnostics, GError **error)
{
    if (!diagnostics->lines->len)
        return true;
    g_ptr_array_sort(diagnostics->lines, lr_compare_natural);
    g_autoptr(GString) text = g_string_new(nullptr);
    LR_FOREACH (char, line, diagnostics->lines)
        g_string_append_printf(text, "%s%s", text->len ? "\n" : "", line);
    if (lr_diagnostics_is_full(diagnostics))
        g_string_append_printf(text, "\nstopped after %d errors", MAX_DIAGNOSTICS);
    return lr_fail(error, "%s", text->str);
}

// Case-insensitive Damerau-Levenshtein distance.
static guint compute_edit_distance(const char *a, gsize rows, const char *b, gsize columns)
{
    guint8 cost[MAX_COMPARED_LENGTH + 1][MAX_COMPARED_LENGTH + 1];
    for (gsize i = 0; i <= rows; i++)
        for (gsize j = 0; j <= columns; j++) {
            guint min_cost = i + j;
            if (i && j) {
                guint change = g_ascii_tolower(a[i - 1]) != g_ascii_tolower(b[j - 1]);
                min_cost =
                    MIN(cost[i - 1][j - 1] + change, MIN(cost[i - 1][j], cost[i][j - 1]) + 1u);
            }
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                min_cost = MIN(min_cost, cost[i - 2][j - 2] + 1u);
            cost[i][j] = min_cost;
        }
    return cost[rows][columns];
}

char *lr_format_suggestion(const char *name, json_t *known)
{
    gsize length = strnlen(name, MAX_COMPARED_LENGTH);
    guint max_edits = MAX(1, length / 3), min_cost = max_edits + 2;
    const char *best = nullptr, *key;
    json_t *value;
    json_object_foreach (known, key, value) {
        gsize key_length = strnlen(key, MAX_COMPARED_LENGTH);
        guint edits = compute_edit_distance(name, length, key, key_length);
        // A substring match, such as env for env_variables, ranks below every misspelling.
        if (edits > max_edits)
            edits = MIN(length, key_length) >= 3 && (strstr(key, name) || strstr(name, key))
                        ? max_edits + 1
                        : G_MAXUINT;
        if (edits < min_cost) {
            min_cost = edits;
            best = key;
        }
    }
    return best ? g_strdup_printf("; did you mean '%.80s'?", best) : g_strdup("");
}
