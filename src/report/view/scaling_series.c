#include "report/view/scaling_series.h"

#include "model/test_id.h"
#include "report/view/comparison_labels.h"
#include "util/format.h"

guint lr_compared_run_get_count(const LrComparedRun *run, LrDim axis)
{
    return (guint)lr_dims_get_integer(&run->dims, axis);
}

// Test names such as "ring_2nodes" and "ring_4nodes" belong to one set.
static char *remove_digits(const char *text)
{
    GString *out = g_string_new(nullptr);
    for (; *text; text++)
        if (!g_ascii_isdigit(*text))
            g_string_append_c(out, *text);
    return g_string_free(out, false);
}

// The run's parameters as "name=value", and its test's name as the value of the empty name.
static GStrv list_settings(const LrComparedRun *run)
{
    g_autofree char *name = remove_digits(lr_test_get_kind(run->test).name);
    g_autofree char *entry = g_strconcat("=", name, nullptr);
    g_autoptr(GStrvBuilder) settings = g_strv_builder_new();
    g_strv_builder_add(settings, entry);
    for (char **parameter = run->test->parameters; parameter && *parameter; parameter++)
        if (!g_str_has_prefix(*parameter, LR_SWEEP_STEP_PARAMETER "="))
            g_strv_builder_add(settings, *parameter);
    return g_strv_builder_end(settings);
}

static char *copy_setting_name(const char *setting)
{
    return g_strndup(setting, strcspn(setting, "="));
}

static void add_unmatched_names(GHashTable *names, GStrv settings, GStrv others)
{
    for (char **setting = settings; *setting; setting++)
        if (!g_strv_contains((const char *const *)others, *setting))
            g_hash_table_add(names, copy_setting_name(*setting));
}

// The names of the settings that differ between runs of one count. Any other setting is constant,
// or follows the count as num_nodes does.
static GHashTable *find_independent_settings(const LrComparisonGroup *group, LrDim axis,
                                             const GPtrArray *settings)
{
    GHashTable *names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    g_autoptr(GHashTable) first_by_count = g_hash_table_new(nullptr, nullptr);
    LR_FOREACH (LrComparedRun, run, group->runs) {
        gpointer count = GUINT_TO_POINTER(lr_compared_run_get_count(run, axis));
        GStrv own = settings->pdata[run_index], first = g_hash_table_lookup(first_by_count, count);
        if (!first) {
            g_hash_table_insert(first_by_count, count, own);
            continue;
        }
        add_unmatched_names(names, own, first);
        add_unmatched_names(names, first, own);
    }
    return names;
}

// The properties that identify the run's set, one per line.
static char *build_set_key(const LrComparedRun *run, LrDim axis, GStrv settings,
                           GHashTable *independent)
{
    GString *key = g_string_new(run->series_name);
    for (char **setting = settings; *setting; setting++) {
        g_autofree char *name = copy_setting_name(*setting);
        if (g_hash_table_contains(independent, name))
            g_string_append_printf(key, "\n%s", *name ? *setting : *setting + 1);
    }
    for (LrDim dim = 0; dim < LR_DIM_COUNT; dim++) {
        if (!run->dims.value[dim] || dim == LR_DIM_RANKS || dim == axis)
            continue;
        g_autofree char *text = lr_dim_format_label(dim, run->dims.value[dim]);
        g_string_append_printf(key, "\n%s", text);
    }
    if (axis == LR_DIM_NODES) {
        guint per_node =
            lr_compared_run_get_count(run, LR_DIM_RANKS) / lr_compared_run_get_count(run, axis);
        g_string_append_printf(key, "\n%u rank%s per node", per_node,
                               lr_get_plural_suffix(per_node));
    }
    return g_string_free(key, false);
}

// Replaces each label, which is a set key until then, by the properties that not all sets have.
static void shorten_labels(GPtrArray *sets)
{
    g_autoptr(GHashTable) counts = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) properties = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
    LR_FOREACH (LrScalingRunSet, set, sets) {
        GStrv own = g_strsplit(set->label, "\n", -1);
        g_ptr_array_add(properties, own);
        for (; *own; own++)
            g_hash_table_insert(
                counts, *own,
                GUINT_TO_POINTER(GPOINTER_TO_UINT(g_hash_table_lookup(counts, *own)) + 1));
    }
    LR_FOREACH (LrScalingRunSet, set, sets) {
        GString *label = g_string_new(nullptr);
        for (GStrv own = properties->pdata[set_index]; *own; own++)
            if (**own && GPOINTER_TO_UINT(g_hash_table_lookup(counts, *own)) < sets->len)
                g_string_append_printf(label, "%s%s", label->len ? ", " : "", *own);
        g_free(set->label);
        set->label = g_string_free(label, false);
    }
}

static void run_set_free(gpointer data)
{
    LrScalingRunSet *set = data;
    g_free(set->label);
    g_ptr_array_unref(set->runs);
    g_free(set);
}

static gint compare_by_count(gconstpointer left, gconstpointer right, gpointer axis)
{
    guint a = lr_compared_run_get_count(*(LrComparedRun *const *)left, *(LrDim *)axis);
    guint b = lr_compared_run_get_count(*(LrComparedRun *const *)right, *(LrDim *)axis);
    return (a > b) - (a < b);
}

GPtrArray *lr_scaling_run_sets_new(const LrComparisonGroup *group, LrDim axis)
{
    g_autoptr(GPtrArray) settings = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
    LR_FOREACH (LrComparedRun, run, group->runs)
        g_ptr_array_add(settings, list_settings(run));
    g_autoptr(GHashTable) independent = find_independent_settings(group, axis, settings);

    GPtrArray *sets = g_ptr_array_new_with_free_func(run_set_free);
    g_autoptr(GHashTable) by_key = g_hash_table_new(g_str_hash, g_str_equal);
    LR_FOREACH (LrComparedRun, run, group->runs) {
        if (!lr_compared_run_get_count(run, axis))
            continue;
        g_autofree char *key = build_set_key(run, axis, settings->pdata[run_index], independent);
        LrScalingRunSet *set = g_hash_table_lookup(by_key, key);
        if (!set) {
            set = g_new(LrScalingRunSet, 1);
            *set = (LrScalingRunSet){g_steal_pointer(&key), g_ptr_array_new()};
            g_ptr_array_add(sets, set);
            g_hash_table_insert(by_key, set->label, set);
        }
        g_ptr_array_add(set->runs, run);
    }
    for (guint i = sets->len; i-- > 0;) {
        GPtrArray *runs = ((LrScalingRunSet *)sets->pdata[i])->runs;
        g_ptr_array_sort_with_data(runs, compare_by_count, &axis);
        if (compare_by_count(&runs->pdata[0], &runs->pdata[runs->len - 1], &axis) == 0)
            g_ptr_array_remove_index(sets, i);
    }
    shorten_labels(sets);
    return sets;
}
