#include "input/input_names.h"

#include "parse/benchmarks/collective.h"
#include "util/source_path.h"

#define COMPRESSION_EXTENSIONS ".gz", ".zst", ".xz", ".bz2"

// Removes each of `extensions` in turn, if `name` ends with it.
static void strip_extensions(char *name, const char *const *extensions)
{
    for (; *extensions; extensions++)
        if (g_str_has_suffix(name, *extensions) && strlen(name) > strlen(*extensions))
            name[strlen(name) - strlen(*extensions)] = '\0';
}

// Returns the last `part_count` components of `source`, without the usual extensions of a log. If
// `source` has fewer components, sets `is_exhausted` and keeps the extensions.
static char *build_short_name(const char *source, guint part_count, bool *is_exhausted)
{
    const char *end = source + strlen(source);
    while (end > source + 1 && lr_source_is_separator(source, end - 1))
        end--;
    const char *start = end;
    for (; start > source && part_count; start--)
        if (lr_source_is_separator(source, start - 1))
            part_count--;
    *is_exhausted = part_count > 1;
    if (!part_count)
        start++;
    char *name = g_str_equal(source, "-") ? g_strdup("stdin") : g_strndup(start, end - start);
    if (!*is_exhausted)
        strip_extensions(name, LR_STRV(COMPRESSION_EXTENSIONS, ".log", ".txt", ".out", ".json",
                                       ".jsonl", ".csv"));
    return name;
}

// Removes from `inputs` those whose name is distinct, and reserves their names in `is_shared`.
static void remove_distinct(GPtrArray *inputs, GHashTable *is_shared)
{
    LR_FOREACH (LrInput, input, inputs)
        g_hash_table_insert(is_shared, g_strdup(input->name),
                            GINT_TO_POINTER(g_hash_table_contains(is_shared, input->name)));
    guint count = 0;
    LR_FOREACH (LrInput, input, inputs)
        if (g_hash_table_lookup(is_shared, input->name))
            inputs->pdata[count++] = input;
    g_ptr_array_set_size(inputs, (gint)count);
    LR_FOREACH (LrInput, input, inputs)
        g_hash_table_remove(is_shared, input->name);
}

void lr_inputs_assign_names(GPtrArray *inputs)
{
    g_autoptr(GPtrArray) ambiguous = g_ptr_array_new();
    g_ptr_array_extend(ambiguous, inputs, nullptr, nullptr);
    g_autoptr(GHashTable) is_shared =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    bool are_all_exhausted = false;
    for (guint part_count = 1; ambiguous->len && !are_all_exhausted; part_count++) {
        are_all_exhausted = true;
        LR_FOREACH (LrInput, input, ambiguous) {
            bool is_exhausted;
            g_free(input->name);
            input->name = build_short_name(input->source, part_count, &is_exhausted);
            are_all_exhausted &= is_exhausted;
        }
        remove_distinct(ambiguous, is_shared);
    }
    LR_FOREACH (LrInput, input, ambiguous) {
        g_autofree char *name = input->name;
        input->name = g_strdup_printf("%s (%u)", name, input_index + 1);
    }
}

struct LrLogNames {
    GHashTable *sources_by_pattern;
};

// A path without a compression extension, and the offsets of its last components.
typedef struct {
    char *text;
    int parent, name;
    const char *extension; // "" if there is none
} Path;

static Path split_path(const char *path)
{
    char *text = g_strdup(path);
    strip_extensions(text, LR_STRV(COMPRESSION_EXTENSIONS));
    const char *slash = strrchr(text, '/'), *name = slash ? slash + 1 : text;
    const char *parent_slash = slash ? memrchr(text, '/', slash - text) : nullptr;
    return (Path){text, parent_slash ? (int)(parent_slash + 1 - text) : 0, (int)(name - text),
                  strrchr(name, '.') ?: strchr(name, '\0')};
}

// "run*/all_reduce.dat.*" for "run3/all_reduce.dat.12".
static char *build_number_pattern(const Path *path)
{
    GString *pattern = g_string_new_len(path->text, path->parent);
    for (const char *c = path->text + path->parent; *c; c++)
        if (!g_ascii_isdigit(*c))
            g_string_append_c(pattern, *c);
        else if (!g_ascii_isdigit(c[1]))
            g_string_append_c(pattern, '*');
    return g_string_free(pattern, false);
}

// "results_*.txt" for "results_alpha.txt"; null if the name has one part.
static char *build_prefix_pattern(const Path *path)
{
    const char *name = path->text + path->name, *end = path->extension;
    while (end > name && !strchr("_-.", end[-1]))
        end--;
    return end > name
               ? g_strdup_printf("%.*s*%s", (int)(end - path->text), path->text, path->extension)
               : nullptr;
}

// Globs that match `input`. With `includes_extension`, one matches any name with its extension.
static GStrv build_patterns(const LrInput *input, bool includes_extension)
{
    Path path = split_path(input->path);
    g_autofree char *text = path.text;
    g_autoptr(GPtrArray) patterns = g_ptr_array_new();
    g_ptr_array_add(patterns, build_number_pattern(&path));
    g_ptr_array_add(patterns, g_strdup_printf("%.*s*/%s", path.parent, text, text + path.name));
    char *prefix_pattern = build_prefix_pattern(&path);
    if (prefix_pattern)
        g_ptr_array_add(patterns, prefix_pattern);
    if (includes_extension)
        g_ptr_array_add(patterns, g_strdup_printf("%.*s*%s", path.name, text, path.extension));
    g_ptr_array_add(patterns, nullptr);
    return (GStrv)g_ptr_array_steal(patterns, nullptr);
}

LrLogNames *lr_log_names_new(const GPtrArray *inputs)
{
    LrLogNames *names = g_new(LrLogNames, 1);
    names->sources_by_pattern = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    LR_FOREACH (LrInput, input, inputs) {
        if (!input->log || !input->log->table_count)
            continue;
        g_auto(GStrv) patterns = build_patterns(input, true);
        for (char **pattern = patterns; *pattern; pattern++)
            if (!g_hash_table_contains(names->sources_by_pattern, *pattern))
                g_hash_table_insert(names->sources_by_pattern, g_strdup(*pattern), input->source);
    }
    return names;
}

void lr_log_names_free(LrLogNames *names)
{
    g_hash_table_unref(names->sources_by_pattern);
    g_free(names);
}

bool lr_input_has_log_name(const LrInput *input)
{
    g_autofree char *name = g_path_get_basename(input->path);
    return strstr(name, ".log") || strstr(name, ".out") || strstr(name, "stdout");
}

const char *lr_log_names_find_sibling(const LrLogNames *names, const LrInput *input)
{
    // mpirun --output-filename writes a file per rank, and only rank 0 prints.
    if (g_pattern_match_simple("*/rank.*/stdout", input->path))
        return nullptr;
    // An extension such as .txt says too little by itself: hosts.txt is not a log.
    g_autofree char *name = g_path_get_basename(input->path);
    g_auto(GStrv) patterns =
        build_patterns(input, lr_input_has_log_name(input) || lr_collective_is_in_text(name));
    const char *source = nullptr;
    for (char **pattern = patterns; *pattern && !source; pattern++)
        source = g_hash_table_lookup(names->sources_by_pattern, *pattern);
    return source;
}
