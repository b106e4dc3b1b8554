#include "config/inherit.h"

#include "util/json_access.h"

constexpr int MAX_INHERITANCE_DEPTH = 64;
constexpr int MAX_INHERITED_VALUES = 2000000;

typedef struct {
    json_t *declared;
    json_t *resolved;
    GPtrArray *path; // the names being resolved
    gsize inherited_count;
    LrDiagnostics *diagnostics;
} Resolver;

static json_t *merge_objects(json_t *parent, json_t *child)
{
    json_t *merged = json_object();
    json_object_update(merged, parent);
    json_object_update(merged, child);
    return merged;
}

static bool is_option(json_t *item)
{
    return json_is_string(item) && json_string_value(item)[0] == '-';
}

static char *join_items(json_t *list, gsize start, gsize end)
{
    GString *text = g_string_new(nullptr);
    for (gsize i = start; i < end; i++)
        g_string_append_printf(text, "%s%s", i > start ? " " : "",
                               json_string_value(lr_json_get_item(list, i)) ?: "");
    return g_string_free(text, false);
}

// All but the last value: "--mca pml" of "--mca pml ucx", and "--size" of "--size=8".
static char *extract_option_name(const char *option)
{
    gsize length = strlen(option);
    while (length && !strchr(" =", option[length - 1]))
        length--;
    return length ? g_strndup(option, length) : g_strdup(option);
}

// `latest` maps each option name to its last occurrence, which overrides earlier ones.
static bool is_effective(GHashTable *latest, const char *option)
{
    g_autofree char *setting = extract_option_name(option);
    return g_strcmp0(g_hash_table_lookup(latest, setting), option) == 0;
}

// A duplicate option is dropped together with its values: "--mca", "a", "1". An option that the
// parent passes without values takes none.
static void add_arguments(json_t *merged, json_t *list, GHashTable *latest, bool drop_repeats)
{
    for (gsize start = 0, end; lr_json_get_item(list, start); start = end) {
        end = start + 1;
        g_autofree char *flag_only = join_items(list, start, end);
        if (is_option(lr_json_get_item(list, start)) && !is_effective(latest, flag_only))
            while (lr_json_get_item(list, end) && !is_option(lr_json_get_item(list, end)))
                end++;
        g_autofree char *option = join_items(list, start, end);
        if (!drop_repeats)
            g_hash_table_insert(latest, extract_option_name(option), g_strdup(option));
        else if (is_effective(latest, option))
            continue;
        for (gsize i = start; i < end; i++)
            json_array_append(merged, lr_json_get_item(list, i));
    }
}

static json_t *merge_arguments(json_t *parent, json_t *child)
{
    g_autoptr(GHashTable) latest = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    json_t *merged = json_array();
    add_arguments(merged, parent, latest, false);
    add_arguments(merged, child, latest, true);
    return merged;
}

static void add_tests(json_t *by_name, json_t *tests)
{
    LR_FOREACH_ITEM (test, tests) {
        const char *name = lr_json_get_string(test, "name");
        json_t *earlier = json_object_get(by_name, name);
        json_object_set_new(by_name, name,
                            earlier ? merge_objects(earlier, test) : json_incref(test));
    }
}

static json_t *merge_tests(json_t *parent, json_t *child)
{
    g_autoptr(json_t) by_name = json_object();
    add_tests(by_name, parent);
    add_tests(by_name, child);
    json_t *merged = json_array(), *test;
    const char *name;
    json_object_foreach (by_name, name, test)
        json_array_append(merged, test);
    return merged;
}

// An ancestor that is inherited twice keeps its higher precedence.
static json_t *merge_lineages(json_t *parent, json_t *child)
{
    g_autoptr(GHashTable) child_members = g_hash_table_new(nullptr, nullptr);
    LR_FOREACH_ITEM (member, child)
        g_hash_table_add(child_members, member);
    json_t *merged = json_array();
    LR_FOREACH_ITEM (member, parent)
        if (!g_hash_table_contains(child_members, member))
            json_array_append(merged, member);
    json_array_extend(merged, child);
    return merged;
}

static const struct {
    const char *key;
    json_t *(*merge)(json_t *parent, json_t *child);
} merged_keys[] = {
    {"env_variables", merge_objects}, {"args", merge_arguments},    {"mpi_args", merge_arguments},
    {"tests", merge_tests},           {LR_LINEAGE, merge_lineages},
};

static void merge_parent(Resolver *resolver, json_t *child, json_t *parent)
{
    for (guint i = 0; i < G_N_ELEMENTS(merged_keys); i++) {
        json_t *parent_value = json_object_get(parent, merged_keys[i].key);
        json_t *child_value = json_object_get(child, merged_keys[i].key);
        if (!parent_value || !child_value)
            continue;
        json_t *merged = merged_keys[i].merge(parent_value, child_value);
        resolver->inherited_count += json_array_size(merged) + json_object_size(merged);
        json_object_set_new(child, merged_keys[i].key, merged);
    }
    resolver->inherited_count += json_object_size(parent);
    json_object_update_missing(child, parent);
}

static bool check_parent(Resolver *resolver, json_t *reference)
{
    const char *name = json_string_value(reference);
    if (!name || resolver->inherited_count > MAX_INHERITED_VALUES)
        return false;
    if (!json_object_get(resolver->declared, name))
        return lr_diagnostics_add_unknown_name(resolver->diagnostics, reference, "configuration",
                                               name, resolver->declared);
    guint first;
    if (g_ptr_array_find_with_equal_func(resolver->path, name, g_str_equal, &first)) {
        g_autoptr(GString) cycle = g_string_new(nullptr);
        for (guint i = first; i < resolver->path->len; i++)
            g_string_append_printf(cycle, "%.80s -> ", (char *)resolver->path->pdata[i]);
        return lr_diagnostics_add(resolver->diagnostics, reference, "",
                                  "inheritance cycle: %s%.80s", cycle->str, name);
    }
    return resolver->path->len <= MAX_INHERITANCE_DEPTH ||
           lr_diagnostics_add(resolver->diagnostics, reference, "",
                              "inherits through more than the limit of %d levels",
                              MAX_INHERITANCE_DEPTH);
}

static json_t *resolve_configuration(Resolver *resolver, const char *name)
{
    json_t *resolved = json_object_get(resolver->resolved, name);
    if (resolved)
        return resolved;
    json_t *declared = json_object_get(resolver->declared, name);
    resolved = merge_objects(nullptr, declared);
    json_object_set_new(resolved, LR_LINEAGE, json_pack("[O]", declared));
    g_ptr_array_add(resolver->path, (char *)name);
    LR_FOREACH_ITEM (parent, json_object_get(declared, "extends"))
        if (check_parent(resolver, parent))
            merge_parent(resolver, resolved,
                         resolve_configuration(resolver, json_string_value(parent)));
    g_ptr_array_remove_index(resolver->path, resolver->path->len - 1);
    json_object_set_new(resolver->resolved, name, resolved);
    return resolved;
}

json_t *lr_resolve_inheritance(json_t *configurations, LrDiagnostics *diagnostics)
{
    g_autoptr(GPtrArray) path = g_ptr_array_new();
    Resolver resolver = {configurations, json_object(), path, 0, diagnostics};
    const char *name;
    json_t *declared;
    json_object_foreach (configurations, name, declared)
        resolve_configuration(&resolver, name);
    if (resolver.inherited_count > MAX_INHERITED_VALUES)
        lr_diagnostics_add(diagnostics, configurations, "",
                           "`extends` copies more than the limit of %d settings and tests",
                           MAX_INHERITED_VALUES);
    return resolver.resolved;
}
