#include "isolation/external_pair_logs.h"

#include "isolation/sites.h"
#include "model/top.h"
#include "util/format.h"

#include <math.h>

// Fewer pairs are more likely a comparison of setups than a survey of a fleet.
constexpr int MIN_PAIR_COUNT = 4;

typedef struct {
    const LrTest *test;
    const LrTable *table;
    const char *site; // interned; or null
} PairTable;

// Tables whose bandwidths are comparable.
typedef struct {
    LrDims dims;
    guint64 largest_size;
    const char *settings; // interned
    const char *site;     // interned; or null
    GArray *tables;       // PairTable
} TableSet;

static guint table_set_hash(gconstpointer data)
{
    const TableSet *set = data;
    return lr_dims_hash(&set->dims) ^ g_int64_hash(&set->largest_size) ^ g_str_hash(set->settings) ^
           g_direct_hash(set->site);
}

static gboolean table_set_equal(gconstpointer a, gconstpointer b)
{
    const TableSet *x = a, *y = b;
    return x->largest_size == y->largest_size && x->site == y->site &&
           g_str_equal(x->settings, y->settings) && lr_dims_equal(&x->dims, &y->dims);
}

static void table_set_free(gpointer data)
{
    TableSet *set = data;
    g_array_unref(set->tables);
    g_free(set);
}

// The name of a standalone log is only its file name, and so is not a setting.
static const char *get_settings(const LrTest *test)
{
    g_autofree char *title = lr_format_test_title(test->suite ? test->name : "",
                                                  (const char *const *)test->parameters, 0);
    return lr_intern_string(g_strstrip(title));
}

static bool has_known_dims_of(const TableSet *set, const TableSet *partial)
{
    for (LrDim dim = 0; dim < LR_DIM_COUNT; dim++)
        if (partial->dims.value[dim] && partial->dims.value[dim] != set->dims.value[dim])
            return false;
    return true;
}

// An incomplete table lacks some dimensions and its largest size.
static TableSet *find_compatible_set(const GPtrArray *sets, const TableSet *partial)
{
    LR_FOREACH (TableSet, set, sets)
        if (set->site == partial->site && g_str_equal(set->settings, partial->settings) &&
            has_known_dims_of(set, partial))
            return set;
    return nullptr;
}

static void add_table(GPtrArray *sets, GHashTable *sets_by_key, const PairTable *entry)
{
    TableSet key = {
        .dims = entry->table->dims, .settings = get_settings(entry->test), .site = entry->site};
    lr_table_compute_largest_size_bandwidth(entry->table, &key.largest_size);
    TableSet *set = g_hash_table_lookup(sets_by_key, &key);
    if (!set && entry->table->status != LR_STATUS_OK)
        set = find_compatible_set(sets, &key);
    if (!set) {
        set = g_memdup2(&key, sizeof key);
        set->tables = g_array_new(false, false, sizeof(PairTable));
        g_ptr_array_add(sets, set);
        g_hash_table_add(sets_by_key, set);
    }
    g_array_append_vals(set->tables, entry, 1);
}

static void add_tables(GPtrArray *sets, GHashTable *sets_by_key, const LrReport *report,
                       GHashTable *sites, bool is_complete)
{
    LR_FOREACH (LrTest, test, report->tests)
        LR_FOREACH (LrTable, table, test->tables)
            if (table->hosts->len == 2 && (table->status == LR_STATUS_OK) == is_complete)
                add_table(
                    sets, sets_by_key,
                    &(PairTable){test, table, g_hash_table_lookup(sites, test->input_directory)});
}

// The host that a failed test names as the cause, if it failed before it listed its pair; or null.
static const char *find_unpaired_faulty_host(const LrTest *test)
{
    LR_FOREACH (LrTable, table, test->tables)
        if (table->hosts->len > 1)
            return nullptr;
    g_autofree LrObservation *observation = lr_observation_new((guint[]){0}, 1, 0);
    lr_observation_set_from_test(observation, test, nullptr);
    return lr_intern_string(lr_observation_find_faulty_host(observation));
}

static GPtrArray *list_hosts(const TableSet *set, const GPtrArray *unpaired_failures)
{
    GPtrArray *hosts = g_ptr_array_new();
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < set->tables->len; i++)
        LR_FOREACH (char, host, g_array_index(set->tables, PairTable, i).table->hosts)
            if (g_hash_table_add(seen, host))
                g_ptr_array_add(hosts, host);
    LR_FOREACH (LrTest, test, unpaired_failures) {
        gpointer host = (gpointer)find_unpaired_faulty_host(test);
        if (g_hash_table_add(seen, host))
            g_ptr_array_add(hosts, host);
    }
    g_ptr_array_sort(hosts, lr_compare_natural);
    return hosts;
}

static char *format_title(const TableSet *set)
{
    const char *const *dims = set->dims.value;
    const char *benchmark = dims[LR_DIM_OPERATION] ?: dims[LR_DIM_TOOL] ?: "the test";
    GString *title = g_string_new(*set->settings ? set->settings : benchmark);
    if (dims[LR_DIM_RANKS] && !g_str_equal(dims[LR_DIM_RANKS], "2"))
        g_string_append_printf(title, " on %s ranks", dims[LR_DIM_RANKS]);
    if (set->largest_size && set->largest_size != LR_NO_SIZE)
        g_string_append_printf(title, " at %s", lr_format_size(set->largest_size).text);
    return g_string_free(title, false);
}

// A graph in which only slow results count as failures.
static LrPairGraph *build_speed_graph(const LrFaultSearch *search)
{
    LrPairGraph *graph = lr_pair_graph_new(search->options.node_count, nullptr);
    LR_FOREACH (LrObservation, observation, search->observations)
        lr_pair_graph_add_observation(graph, observation->nodes[0], observation->nodes[1],
                                      observation, observation->is_slow);
    return graph;
}

// If most pairs are both fast and slow, the logs differ in a setting that they do not show, such as
// the algorithm.
static bool has_mixed_settings(const LrPairGraph *graph)
{
    guint mixed_count = 0;
    LR_FOREACH (LrPairEdge, edge, graph->edges)
        if (edge->pass_count && edge->failure_count)
            mixed_count++;
    return 2 * mixed_count > graph->edges->len;
}

// Null if `set` has too few pairs.
static LrStage *build_stage(const TableSet *set, const GPtrArray *unpaired_failures,
                            GHashTable *topology)
{
    if (set->tables->len < MIN_PAIR_COUNT)
        return nullptr;
    g_autoptr(GPtrArray) hosts = list_hosts(set, unpaired_failures);
    g_autofree char *title = format_title(set);
    const LrFaultSearchOptions options = {.scope = LR_SCOPE_PAIR,
                                          .slow_fraction = LR_DEFAULT_SLOW_FRACTION};
    g_autoptr(LrStage) stage = lr_stage_new(nullptr, &options, hosts, topology);
    stage->is_relative = true;
    const LrStageSearch *stage_search = lr_stage_add_search(stage, title, nullptr, 0);
    for (guint i = 0; i < set->tables->len; i++) {
        const PairTable *entry = &g_array_index(set->tables, PairTable, i);
        lr_stage_add_observation(stage, stage_search,
                                 (const char *const *)entry->table->hosts->pdata, 2, entry->test,
                                 entry->table);
    }
    LR_FOREACH (LrTest, test, unpaired_failures)
        lr_stage_add_unpaired_error(stage, stage_search, find_unpaired_faulty_host(test), test);
    lr_stage_update(stage);

    g_autoptr(LrPairGraph) graph = build_speed_graph(stage_search->search);
    if (graph->edges->len < MIN_PAIR_COUNT)
        return nullptr;
    if (has_mixed_settings(graph)) {
        LR_FOREACH (LrObservation, observation, stage_search->search->observations)
            observation->bandwidth_gbs = observation->latency_us = NAN;
        lr_stage_update(stage);
    }
    return g_steal_pointer(&stage);
}

GPtrArray *lr_build_external_pair_stages(const LrReport *report, GHashTable *topology)
{
    g_autoptr(GPtrArray) sets = g_ptr_array_new_with_free_func(table_set_free);
    g_autoptr(GHashTable) sets_by_key = g_hash_table_new(table_set_hash, table_set_equal);
    g_autoptr(GHashTable) sites = lr_find_sites(report, MIN_PAIR_COUNT);
    // Complete tables define the sets that incomplete ones join.
    add_tables(sets, sets_by_key, report, sites, true);
    add_tables(sets, sets_by_key, report, sites, false);

    g_autoptr(GPtrArray) unpaired_failures = g_ptr_array_new();
    LR_FOREACH (LrTest, test, report->tests)
        if (lr_test_result_is_failure(test->result) && find_unpaired_faulty_host(test))
            g_ptr_array_add(unpaired_failures, test);

    GPtrArray *stages = g_ptr_array_new_with_free_func((GDestroyNotify)lr_stage_free);
    LR_FOREACH (TableSet, set, sets) {
        LrStage *stage = build_stage(set, unpaired_failures, topology);
        if (!stage)
            continue;
        g_ptr_array_add(stages, stage);
        g_ptr_array_set_size(unpaired_failures, 0); // they count once, in the first stage
    }
    return stages;
}
