#include "isolation/stage.h"

#include "isolation/search/fault_search.h"

#include <math.h>

#define UNKNOWN_SWITCH "(unknown)"

static void stage_search_free(gpointer data)
{
    LrStageSearch *stage_search = data;
    lr_fault_search_free(stage_search->search);
    g_free(stage_search);
}

static void index_nodes(LrStage *stage, const GPtrArray *nodes, GHashTable *switches)
{
    g_autoptr(GHashTable) nodes_by_switch =
        g_hash_table_new_full(g_str_hash, g_str_equal, nullptr, (GDestroyNotify)g_ptr_array_unref);
    LR_FOREACH (char, node, nodes) {
        const char *known_name = switches ? g_hash_table_lookup(switches, node) : nullptr;
        gpointer name = (gpointer)(known_name ?: lr_intern_string(UNKNOWN_SWITCH));
        if (!g_hash_table_contains(nodes_by_switch, name)) {
            g_hash_table_insert(nodes_by_switch, name, g_ptr_array_new());
            g_ptr_array_add(stage->switches, name);
        }
        g_ptr_array_add(g_hash_table_lookup(nodes_by_switch, name), node);
    }
    for (guint i = 0; i < stage->switches->len; i++) {
        const GPtrArray *members = g_hash_table_lookup(nodes_by_switch, stage->switches->pdata[i]);
        LR_FOREACH (char, node, members) {
            stage->switch_indexes[stage->nodes->len] = i;
            g_hash_table_insert(stage->node_indexes, node, GUINT_TO_POINTER(stage->nodes->len));
            g_ptr_array_add(stage->nodes, node);
        }
    }
    g_assert(g_hash_table_size(stage->node_indexes) == nodes->len);
}

LrStage *lr_stage_new(const char *name, const LrFaultSearchOptions *options, const GPtrArray *nodes,
                      GHashTable *switches)
{
    LrStage *stage = g_new0(LrStage, 1);
    stage->name = lr_intern_string(name);
    stage->nodes = g_ptr_array_new();
    stage->node_indexes = g_hash_table_new(g_str_hash, g_str_equal);
    stage->switches = g_ptr_array_new();
    stage->switch_indexes = g_new0(guint, nodes->len);
    stage->hardware_classes = g_new0(const char *, nodes->len);
    stage->searches = g_ptr_array_new_with_free_func(stage_search_free);
    index_nodes(stage, nodes, switches);
    stage->options = *options;
    stage->options.node_count = nodes->len;
    stage->options.switch_indexes = stage->switch_indexes;
    return stage;
}

void lr_stage_free(LrStage *stage)
{
    g_ptr_array_unref(stage->nodes);
    g_hash_table_unref(stage->node_indexes);
    g_ptr_array_unref(stage->switches);
    g_free(stage->switch_indexes);
    g_free(stage->hardware_classes);
    g_ptr_array_unref(stage->searches);
    g_free(stage);
}

LrStageSearch *lr_stage_add_search(LrStage *stage, const char *title, const char *rail,
                                   guint test_index)
{
    LrStageSearch *stage_search = g_new(LrStageSearch, 1);
    *stage_search = (LrStageSearch){lr_intern_string(title), lr_intern_string(rail), test_index,
                                    lr_fault_search_new(&stage->options)};
    g_ptr_array_add(stage->searches, stage_search);
    return stage_search;
}

LrStage *lr_stage_from_spec(const LrValidationSpec *validation, const LrStageSpec *spec,
                            const GPtrArray *nodes, const LrInventory *inventory)
{
    const LrFaultSearchOptions options = {.scope = spec->scope,
                                          .slow_fraction = validation->slow_below,
                                          .group_size = spec->group_size,
                                          .partner_count = validation->partner_count,
                                          .all_pairs = validation->all_pairs};
    LrStage *stage = lr_stage_new(spec->name, &options, nodes, validation->switches);
    stage->rail_count = spec->rails->len;
    stage->max_oversubscription = validation->max_oversubscription;
    stage->is_relative = validation->relative;
    for (guint i = 0; inventory && i < stage->nodes->len; i++) {
        const LrNodeInventory *node = lr_inventory_find_node(inventory, stage->nodes->pdata[i]);
        stage->hardware_classes[i] =
            node && node->hardware_class ? lr_intern_string(node->hardware_class->name) : nullptr;
    }
    for (guint i = 0; i < spec->test_titles->len; i++) {
        if (stage->rail_count == 0)
            lr_stage_add_search(stage, spec->test_titles->pdata[i], nullptr, i);
        LR_FOREACH (char, rail, spec->rails)
            lr_stage_add_search(stage, spec->test_titles->pdata[i], rail, i);
    }
    return stage;
}

static int compare_indexes(const void *a, const void *b)
{
    return LR_COMPARE(*(const guint *)a, *(const guint *)b);
}

static bool is_valid_host_count(LrStageScope scope, guint host_count)
{
    if (scope == LR_SCOPE_GROUP)
        return host_count >= 2;
    return host_count == (lr_stage_scope_is_multi_node(scope) ? 2 : 1);
}

// The inventory knows more of a node's hardware than the GPU model in a log.
static void apply_hardware_classes(const LrStage *stage, LrObservation *observation)
{
    const char *first = stage->hardware_classes[observation->nodes[0]];
    bool is_mixed = false;
    for (guint i = 0; i < observation->node_count; i++) {
        const char *hardware_class = stage->hardware_classes[observation->nodes[i]];
        if (!hardware_class)
            return;
        if (hardware_class != first)
            is_mixed = true;
    }
    observation->has_mixed_hardware = is_mixed;
    observation->hardware_class = is_mixed ? nullptr : first;
}

// A stale DNS entry or ssh alias can start a node's ranks on another node. Names that are not the
// stage's show nothing, since nodes may be given by address.
static const char *find_foreign_host(const LrStage *stage, const LrTest *test)
{
    g_autoptr(GHashTable) launched = g_hash_table_new(g_str_hash, g_str_equal);
    for (char **host = test->hosts; host && *host; host++)
        g_hash_table_add(launched, *host);
    LR_FOREACH (LrTable, table, test->tables) {
        // With more hosts than were launched, the test has started ranks of its own.
        if (table->hosts->len > g_hash_table_size(launched))
            continue;
        LR_FOREACH (const char, host, table->hosts)
            if (g_hash_table_contains(stage->node_indexes, host) &&
                !g_hash_table_contains(launched, host))
                return host;
    }
    return nullptr;
}

static LrObservation *build_observation(const LrStage *stage, const guint *nodes, guint node_count,
                                        const LrTest *test, const LrTable *table)
{
    LrObservation *observation = lr_observation_new(nodes, node_count, test->stage.round);
    lr_observation_set_from_test(observation, test, table);
    apply_hardware_classes(stage, observation);
    if (test->stage.validation && (observation->foreign_host = find_foreign_host(stage, test)))
        observation->result = LR_OBSERVATION_NOT_RUN;
    const char *faulty_host = lr_observation_find_faulty_host(observation);
    for (guint i = 0; i < node_count; i++)
        if (g_strcmp0(stage->nodes->pdata[nodes[i]], faulty_host) == 0)
            observation->faulty_node = nodes[i];
    return observation;
}

void lr_stage_add_unpaired_error(const LrStage *stage, const LrStageSearch *stage_search,
                                 const char *host, const LrTest *test)
{
    g_return_if_fail(g_hash_table_contains(stage->node_indexes, host));
    guint node = GPOINTER_TO_UINT(g_hash_table_lookup(stage->node_indexes, host));
    g_ptr_array_add(stage_search->search->unpaired_errors,
                    build_observation(stage, &node, 1, test, nullptr));
}

void lr_stage_add_observation(const LrStage *stage, const LrStageSearch *stage_search,
                              const char *const *hosts, guint host_count, const LrTest *test,
                              const LrTable *table)
{
    if (!is_valid_host_count(stage->options.scope, host_count))
        return;
    g_autofree guint *nodes = g_new(guint, host_count);
    for (guint i = 0; i < host_count; i++) {
        gpointer index;
        if (!g_hash_table_lookup_extended(stage->node_indexes, hosts[i], nullptr, &index))
            return;
        nodes[i] = GPOINTER_TO_UINT(index);
    }
    qsort(nodes, host_count, sizeof *nodes, compare_indexes);
    for (guint i = 1; i < host_count; i++)
        if (nodes[i] == nodes[i - 1])
            return;
    g_ptr_array_add(stage_search->search->observations,
                    build_observation(stage, nodes, host_count, test, table));
}

void lr_stage_add_test(LrStage *stage, const LrTest *test)
{
    // A launch before round 1 only prepares the search.
    if (g_strcmp0(test->stage.stage, stage->name) != 0 || !test->hosts || test->stage.round == 0)
        return;
    LR_FOREACH (LrStageSearch, stage_search, stage->searches)
        if (stage_search->test_index == test->stage.test_index &&
            g_strcmp0(stage_search->rail, test->stage.rail) == 0)
            lr_stage_add_observation(stage, stage_search, (const char *const *)test->hosts,
                                     g_strv_length(test->hosts), test, nullptr);
}

// `best` has one reference for each hardware class.
static void keep_highest(GArray *best, const LrReferenceBandwidth *reference)
{
    if (reference->is_tentative || isnan(reference->bandwidth_gbs))
        return;
    LrReferenceBandwidth *current =
        lr_reference_bandwidth_find(best, reference->nodes_per_test, reference->hardware_class);
    if (!current)
        g_array_append_vals(best, reference, 1);
    else if (reference->bandwidth_gbs > current->bandwidth_gbs)
        *current = *reference;
}

// A rail that is slow on every node is detected only by comparison with the other rails.
static void compare_rails(LrStageSearch **rails, guint rail_count)
{
    g_autoptr(GArray) best = g_array_new(false, false, sizeof(LrReferenceBandwidth));
    for (guint i = 0; i < rail_count; i++)
        LR_FOREACH_VALUE (const LrReferenceBandwidth, reference, rails[i]->search->references)
            keep_highest(best, reference);
    for (guint i = 0; best->len && i < rail_count; i++) {
        g_array_append_vals(rails[i]->search->best_rail_references, best->data, best->len);
        lr_fault_search_update(rails[i]->search);
    }
}

void lr_stage_update(LrStage *stage)
{
    LR_FOREACH (LrStageSearch, stage_search, stage->searches) {
        g_array_set_size(stage_search->search->best_rail_references, 0);
        lr_fault_search_update(stage_search->search);
    }
    for (guint i = 0; stage->rail_count > 1 && i < stage->searches->len; i += stage->rail_count)
        compare_rails((LrStageSearch **)stage->searches->pdata + i, stage->rail_count);
}

void lr_stage_discard_unfinished(LrStage *stage)
{
    LR_FOREACH (LrStageSearch, stage_search, stage->searches) {
        LrFaultSearch *search = stage_search->search;
        if (search->next_round->len == 0)
            continue;
        g_ptr_array_set_size(search->candidates, 0);
        g_clear_pointer(&search->analysis, lr_pair_analysis_free);
        for (guint i = 0; i < stage->nodes->len; i++)
            search->verdicts[i] = LR_NODE_UNDECIDED;
    }
}

guint lr_stage_count_rounds(const LrStage *stage)
{
    guint round_count = 0;
    LR_FOREACH (LrStageSearch, stage_search, stage->searches)
        round_count = MAX(round_count, stage_search->search->round_count);
    return round_count;
}

LrNodeVerdict lr_stage_get_verdict(const LrStage *stage, guint node)
{
    LrNodeVerdict verdict = stage->searches->len ? LR_NODE_PASSED : LR_NODE_UNDECIDED;
    LR_FOREACH (LrStageSearch, stage_search, stage->searches)
        verdict = lr_node_verdict_select_worst(verdict, stage_search->search->verdicts[node]);
    return verdict;
}

GPtrArray *lr_stage_list_passed_nodes(const LrStage *stage)
{
    GPtrArray *passed = g_ptr_array_new();
    for (guint i = 0; i < stage->nodes->len; i++)
        if (lr_stage_get_verdict(stage, i) == LR_NODE_PASSED)
            g_ptr_array_add(passed, stage->nodes->pdata[i]);
    return passed;
}

char *lr_stage_search_format_label(const LrStage *stage, const LrStageSearch *stage_search,
                                   bool with_rail)
{
    if (!stage->name)
        return g_strdup(stage_search->title);
    if (stage->options.scope == LR_SCOPE_REACHABILITY)
        return g_strdup("the reachability check");
    GString *label = g_string_new(nullptr);
    if (stage->searches->len > MAX(stage->rail_count, 1))
        g_string_printf(label, "%s of ", stage_search->title);
    g_string_append_printf(label, "stage %s", stage->name);
    if (with_rail && stage_search->rail)
        g_string_append_printf(label, " on rail %s", stage_search->rail);
    return g_string_free(label, false);
}
