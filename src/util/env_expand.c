#include "util/env_expand.h"

constexpr int MAX_DEPTH = 32;
// Values are expanded recursively; this limit terminates cyclic references.
constexpr int MAX_RESCANS = 100;

typedef struct {
    GStrv environment;
    GString *out;
    char **unset_name;
    guint rescan_count;
} Expansion;

typedef struct {
    const char *name, *name_end;
    const char *default_value; // null without ":-"
    const char *end;           // null for a default that is never closed
} Reference;

static const char *skip_to_closing_brace(const char *cursor, const char *end)
{
    for (guint open_count = 1; cursor < end; cursor++)
        if (*cursor == '{')
            open_count++;
        else if (*cursor == '}' && --open_count == 0)
            return cursor + 1;
    return nullptr;
}

// Returns false if the '$' at `cursor` does not start a reference.
static bool parse_reference(const char *cursor, const char *end, Reference *reference)
{
    bool braced = cursor[1] == '{';
    const char *name = cursor + (braced ? 2 : 1);
    for (cursor = name; g_ascii_isalnum(*cursor) || *cursor == '_';)
        cursor++;
    *reference = (Reference){name, cursor, nullptr, braced ? cursor + 1 : cursor};
    if (cursor == name || g_ascii_isdigit(*name))
        return false;
    if (!braced || *cursor == '}')
        return true;
    if (cursor[0] != ':' || cursor[1] != '-')
        return false;
    reference->default_value = cursor + 2;
    reference->end = skip_to_closing_brace(cursor + 2, end);
    return true;
}

static void expand_range(Expansion *expansion, const char *cursor, const char *end, guint depth);

static void substitute_reference(Expansion *expansion, const char *start,
                                 const Reference *reference, guint depth)
{
    g_autofree char *name = g_strndup(reference->name, reference->name_end - reference->name);
    const char *value = g_environ_getenv(expansion->environment, name);
    if (reference->default_value && (!value || !*value)) {
        expand_range(expansion, reference->default_value, reference->end - 1, depth + 1);
    } else if (value && strchr(value, '$') && expansion->rescan_count++ < MAX_RESCANS) {
        expand_range(expansion, value, value + strlen(value), depth + 1);
    } else if (value) {
        g_string_append(expansion->out, value);
    } else {
        g_string_append_len(expansion->out, start, reference->end - start);
        if (expansion->unset_name && !*expansion->unset_name)
            *expansion->unset_name = g_steal_pointer(&name);
    }
}

static void expand_range(Expansion *expansion, const char *cursor, const char *end, guint depth)
{
    for (const char *dollar; depth < MAX_DEPTH && (dollar = memchr(cursor, '$', end - cursor));) {
        Reference reference;
        bool is_reference = parse_reference(dollar, end, &reference);
        if (is_reference && !reference.end)
            break;
        const char *literal_end = is_reference ? dollar : dollar + 1;
        g_string_append_len(expansion->out, cursor, literal_end - cursor);
        if (is_reference)
            substitute_reference(expansion, dollar, &reference, depth);
        cursor = is_reference ? reference.end : dollar + 1;
    }
    g_string_append_len(expansion->out, cursor, end - cursor);
}

char *lr_env_expand(GStrv environment, const char *text, char **unset_name)
{
    gsize length = strlen(text);
    Expansion expansion = {environment, g_string_sized_new(length), unset_name, 0};
    expand_range(&expansion, text, text + length, 0);
    GString *out = expansion.out;
    if (out->str[0] == '~' && (out->str[1] == '/' || !out->str[1]))
        g_string_prepend(g_string_erase(out, 0, 1), g_get_home_dir());
    return g_string_free(out, false);
}

bool lr_env_expand_arguments(GStrv environment, const char *text, GPtrArray *arguments,
                             char **unset_name, GError **error)
{
    g_autofree char *expanded = lr_env_expand(environment, text, unset_name);
    g_autoptr(GError) failure = nullptr;
    g_autofree char **argv = nullptr;
    if (!g_shell_parse_argv(expanded, nullptr, &argv, &failure))
        return failure->code == G_SHELL_ERROR_EMPTY_STRING ||
               lr_fail(error, "unterminated quote or trailing backslash");
    for (char **argument = argv; *argument; argument++)
        g_ptr_array_add(arguments, *argument);
    return true;
}
