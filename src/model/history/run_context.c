#include "model/history/run_context.h"

#include "util/hostlist.h"
#include "util/json.h"

constexpr guint MAX_CONTEXT_ITEMS = 8;

// These differ in every run of a job.
static bool is_per_job_variable(const char *name)
{
    return g_str_has_prefix(name, "LINERATE_") || g_str_has_suffix(name, "_FILE") ||
           g_str_equal(name, "NCCL_COMM_ID");
}

static void add_assignments(json_t *context, GStrv assignments, const char *suffix)
{
    for (; assignments && *assignments; assignments++) {
        g_auto(GStrv) parts = g_strsplit(*assignments, "=", 2);
        if (!parts[0] || !parts[1] || is_per_job_variable(parts[0]))
            continue;
        g_autofree char *name = g_strconcat(parts[0], suffix, nullptr);
        json_object_set_new(context, name, lr_json_from_string(parts[1]));
    }
}

void lr_context_add_test(json_t *context, const LrTest *test)
{
    if (test->snapshot_context)
        json_object_update(context, test->snapshot_context);
    add_assignments(context, test->environment, "");
    LR_FOREACH (const LrTable, table, test->tables) {
        add_assignments(context, table->versions, " version");
        add_assignments(context, table->nccl ? table->nccl->variables : nullptr, "");
        if (table->transport)
            json_object_set_new(context, "transport", lr_json_from_string(table->transport));
    }
}

void lr_test_collect_hosts(const LrTest *test, GHashTable *hosts)
{
    for (char **host = test->hosts; host && *host; host++)
        g_hash_table_add(hosts, (gpointer)lr_intern_string(*host));
    LR_FOREACH (const LrTable, table, test->tables)
        for (guint i = 0; !test->hosts && i < table->hosts->len; i++)
            g_hash_table_add(hosts, table->hosts->pdata[i]);
}

void lr_context_set_hosts(json_t *context, GHashTable *hosts)
{
    guint count;
    g_autofree gpointer *names = g_hash_table_get_keys_as_array(hosts, &count);
    if (!count)
        return;
    qsort(names, count, sizeof *names, lr_compare_natural);
    g_autofree char *list = lr_hostlist_compress((const char *const *)names);
    json_object_set_new(context, "hosts", lr_json_from_string(list));
}

// Versions and hosts precede the variables, which are many, and where the mask of a secret extends
// to the end of the line.
static int compare_differences(const void *left, const void *right)
{
    return LR_COMPARE(g_ascii_isupper(**(char *const *)left),
                      g_ascii_isupper(**(char *const *)right))
               ?: lr_compare_natural(left, right);
}

GPtrArray *lr_context_list_differences(json_t *before, json_t *after)
{
    GPtrArray *differences = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(json_t) names = json_object();
    json_object_update(names, before);
    json_object_update(names, after);
    const char *name;
    json_t *unused;
    json_object_foreach (names, name, unused) {
        const char *old_value = json_string_value(json_object_get(before, name));
        const char *new_value = json_string_value(json_object_get(after, name));
        if (g_strcmp0(old_value, new_value) != 0)
            g_ptr_array_add(differences,
                            g_strdup_printf("%s: %s -> %s", name, old_value ?: "(none)",
                                            new_value ?: "(none)"));
    }
    g_ptr_array_sort(differences, compare_differences);
    return differences;
}

char *lr_context_format_differences(const GPtrArray *context)
{
    GString *text = g_string_new(nullptr);
    for (guint i = 0; i < MIN(context->len, MAX_CONTEXT_ITEMS); i++)
        g_string_append_printf(text, "%s%s", i ? "; " : "", (const char *)context->pdata[i]);
    if (context->len > MAX_CONTEXT_ITEMS)
        g_string_append_printf(text, "; and %u more", context->len - MAX_CONTEXT_ITEMS);
    return g_string_free(text, !context->len);
}
