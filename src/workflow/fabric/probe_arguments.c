#include "workflow/fabric/probe_arguments.h"

#include "model/fabric/pair_schedule.h"

static void add_integer(GStrvBuilder *arguments, const char *flag, guint value)
{
    g_autofree char *text = g_strdup_printf("%u", value);
    g_strv_builder_add_many(arguments, flag, text, nullptr);
}

// "0-3,7" for ascending `indexes`.
static char *format_ranges(const GArray *indexes)
{
    GString *text = g_string_new(nullptr);
    const guint *values = (const guint *)indexes->data;
    for (guint first = 0, last; first < indexes->len; first = last + 1) {
        for (last = first; last + 1 < indexes->len && values[last + 1] == values[last] + 1;)
            last++;
        g_string_append_printf(text, "%s%u", first ? "," : "", values[first]);
        if (last > first)
            g_string_append_printf(text, "-%u", values[last]);
    }
    return g_string_free(text, false);
}

static char *format_nics(const LrFabricLayout *layout, guint node)
{
    GString *text = g_string_new(nullptr);
    for (guint rail = 0; rail < layout->rail_count; rail++)
        g_string_append_printf(text, "%s%s", rail ? "," : "",
                               lr_fabric_layout_get_nic(layout, node, rail)->probe_name ?: "-");
    return g_string_free(text, false);
}

// The first node's NICs are the default, and each other list names its nodes.
static void add_nics(GStrvBuilder *arguments, const LrFabricLayout *layout, const GArray *nodes)
{
    g_autoptr(GPtrArray) lists = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) users =
        g_hash_table_new_full(g_str_hash, g_str_equal, nullptr, (GDestroyNotify)g_array_unref);
    for (guint index = 0; index < nodes->len; index++) {
        g_autofree char *list = format_nics(layout, g_array_index(nodes, guint, index));
        GArray *indexes = g_hash_table_lookup(users, list);
        if (!indexes) {
            indexes = g_array_new(false, false, sizeof(guint));
            g_hash_table_insert(users, list, indexes);
            g_ptr_array_add(lists, g_steal_pointer(&list));
        }
        g_array_append_val(indexes, index);
    }
    LR_FOREACH (char, list, lists) {
        g_autofree char *ranges = format_ranges(g_hash_table_lookup(users, list));
        g_autofree char *override = g_strconcat(ranges, "=", list, nullptr);
        g_strv_builder_add_many(arguments, "--nics", list_index ? override : list, nullptr);
    }
}

// Returns, by node of the stage, its index in the job; or LR_NO_INDEX.
static guint *map_to_job(const LrFabricLayout *layout, const GArray *nodes)
{
    guint *indexes = g_new(guint, layout->nodes->len);
    for (guint node = 0; node < layout->nodes->len; node++)
        indexes[node] = LR_NO_INDEX;
    for (guint index = 0; index < nodes->len; index++)
        indexes[g_array_index(nodes, guint, index)] = index;
    return indexes;
}

static void add_schedule(GStrvBuilder *arguments, const LrFabricSearch *search,
                         const LrLaunchPlan *plan, const guint *job_indexes)
{
    if (search->validation->all_pairs)
        g_strv_builder_add(arguments, "--all-pairs");
    if (plan->first_round > 0)
        add_integer(arguments, "--first-round", plan->first_round);
    g_autoptr(GArray) absent = g_array_new(false, false, sizeof(guint));
    for (guint node = 0; node < search->layout->nodes->len; node++)
        if (job_indexes[node] == LR_NO_INDEX)
            g_array_append_val(absent, node);
    g_autofree char *ranges = format_ranges(absent);
    if (absent->len)
        g_strv_builder_add_many(arguments, "--absent", ranges, nullptr);
}

static void add_rounds(GStrvBuilder *arguments, const GPtrArray *rounds, const guint *job_indexes)
{
    g_autoptr(GString) text = g_string_new(nullptr);
    LR_FOREACH (GArray, round, rounds)
        for (guint i = 0; i < round->len; i += 2) {
            if (text->len)
                g_string_append_c(text, i ? ',' : '/');
            g_string_append_printf(text, "%u-%u", job_indexes[g_array_index(round, guint, i)],
                                   job_indexes[g_array_index(round, guint, i + 1)]);
        }
    g_strv_builder_add_many(arguments, "--pairs", text->str, nullptr);
}

GStrv lr_probe_arguments_build(const LrFabricSearch *search, const LrLaunchPlan *plan)
{
    const LrFabricLayout *layout = search->layout;
    g_autoptr(GStrvBuilder) arguments = g_strv_builder_new();
    g_strv_builder_add(arguments, "pairs");
    add_integer(arguments, "--nodes", plan->nodes->len);
    add_integer(arguments, "--rails", layout->rail_count);
    if (layout->has_named_nics)
        add_nics(arguments, layout, plan->nodes);
    g_autofree guint *job_indexes = map_to_job(layout, plan->nodes);
    if (plan->rounds)
        add_rounds(arguments, plan->rounds, job_indexes);
    else
        add_schedule(arguments, search, plan, job_indexes);
    return g_strv_builder_end(arguments);
}

guint lr_probe_count_rounds(const LrFabricSearch *search, const LrLaunchPlan *plan)
{
    const LrPairSchedule schedule = {(int)search->layout->nodes->len,
                                     search->validation->all_pairs};
    return plan->rounds ? plan->rounds->len
                        : lr_pair_schedule_count_rounds(&schedule) - plan->first_round;
}
