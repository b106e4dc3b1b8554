// Tests of many nodes together. A failed group is bisected down to two or three nodes, where the
// pair search continues. Then the group runs again without its faulty nodes.
#include "isolation/search/pair_scheduler.h"
#include "isolation/search/search_strategies.h"

constexpr int MIN_BISECTED_SIZE = 4;

typedef struct {
    LrFaultSearch *search;
    LrPairGraph *graph;
    GHashTable *observations_by_nodes; // GBytes of node indexes -> GPtrArray of LrObservation
    bool *is_pending;                  // by node: its group has a test to come
    bool *is_in_suspect_group;         // by node
    bool *is_subgroup_size;            // by size: a failed group has a subgroup of that size
} GroupSearch;

// A set of nodes and the results of its tests.
typedef struct {
    const guint *nodes;
    guint size;
    const GPtrArray *observations; // or null
    guint attempt_count, pass_count, failure_count;
    bool has_data_mismatch;
} Group;

typedef enum {
    GROUP_PENDING,
    GROUP_PASSED,
    GROUP_EXPLAINED, // it failed, and has a candidate or is left to the pair search
} GroupState;

static void index_observation(GroupSearch *groups, LrObservation *observation)
{
    g_autoptr(GBytes) key = lr_node_set_to_bytes(observation->nodes, observation->node_count);
    if (!g_hash_table_contains(groups->observations_by_nodes, key))
        g_hash_table_insert(groups->observations_by_nodes, g_bytes_ref(key), g_ptr_array_new());
    g_ptr_array_add(g_hash_table_lookup(groups->observations_by_nodes, key), observation);
}

// A group may pass only because no other has its size, so it is also compared with the pairs.
static bool verifies_uplinks(const GroupSearch *groups, const LrObservation *passed)
{
    const LrReferenceBandwidth *pair_reference =
        lr_reference_bandwidth_find(groups->search->references, 2, passed->hardware_class);
    const LrPairVertex *vertices = groups->graph->vertices;
    bool is_slow = pair_reference && passed->bandwidth_gbs < pair_reference->slow_threshold_gbs;
    return !is_slow && vertices[passed->nodes[0]].switch_index !=
                           vertices[lr_observation_get_last_node(passed)].switch_index;
}

static void add_pass(const GroupSearch *groups, const LrObservation *passed,
                     bool *is_uplink_verified)
{
    LrPairGraph *graph = groups->graph;
    if (passed->node_count == 2)
        lr_pair_graph_add_observation(graph, passed->nodes[0], passed->nodes[1], passed, true);
    for (guint i = 0; i < passed->node_count; i++) {
        if (passed->node_count > 2)
            lr_pair_graph_record_pass(graph, passed->nodes[i], passed->round);
        if (verifies_uplinks(groups, passed))
            is_uplink_verified[graph->vertices[passed->nodes[i]].switch_index] = true;
    }
}

// A cross-switch failure is attributed to a node only after both uplinks have carried a pass.
static void fill_graph(const GroupSearch *groups)
{
    LrPairGraph *graph = groups->graph;
    g_autofree bool *is_uplink_verified = g_new0(bool, graph->vertex_count);
    LR_FOREACH (LrObservation, observation, groups->search->observations)
        if (lr_observation_has_passed(observation))
            add_pass(groups, observation, is_uplink_verified);
    LR_FOREACH (LrObservation, observation, groups->search->observations) {
        if (observation->node_count > 2 || lr_observation_has_passed(observation))
            continue;
        const guint *nodes = observation->nodes;
        const LrPairVertex *a = &graph->vertices[nodes[0]], *b = &graph->vertices[nodes[1]];
        bool is_attributable =
            a->switch_index == b->switch_index || (a->pass_count && b->pass_count) ||
            (is_uplink_verified[a->switch_index] && is_uplink_verified[b->switch_index]);
        lr_pair_graph_add_observation(graph, nodes[0], nodes[1], observation, is_attributable);
    }
    lr_pair_graph_update_verdicts(graph);
}

static Group load_group(const GroupSearch *groups, const guint *nodes, guint size)
{
    g_autoptr(GBytes) key = lr_node_set_to_bytes(nodes, size);
    Group group = {nodes, size,
                   .observations = g_hash_table_lookup(groups->observations_by_nodes, key)};
    if (!group.observations)
        return group;
    group.attempt_count = group.observations->len;
    LR_FOREACH (LrObservation, observation, group.observations) {
        if (lr_observation_has_passed(observation))
            group.pass_count++;
        if (lr_observation_has_failed(observation))
            group.failure_count++;
        if (observation->result == LR_OBSERVATION_DATA_MISMATCH)
            group.has_data_mismatch = true;
    }
    return group;
}

static GroupState schedule_group(GroupSearch *groups, const Group *group)
{
    lr_fault_search_schedule_test(groups->search, group->nodes, group->size);
    for (guint i = 0; i < group->size; i++)
        groups->is_pending[group->nodes[i]] = true;
    return GROUP_PENDING;
}

static void add_group_candidate(GroupSearch *groups, const Group *group, LrNodeVerdict verdict)
{
    LrFaultCandidate *candidate = lr_fault_search_add_candidate(groups->search, LR_FAULT_GROUP,
                                                                verdict, group->nodes, group->size);
    lr_fault_candidate_add_evidence(candidate, group->observations);
    for (guint i = 0; verdict != LR_NODE_PASSED && i < group->size; i++)
        groups->is_in_suspect_group[group->nodes[i]] = true;
}

static GArray *list_healthy_nodes(const GroupSearch *groups, const Group *group)
{
    GArray *healthy = g_array_new(false, false, sizeof(guint));
    for (guint i = 0; i < group->size; i++) {
        guint node = group->nodes[i];
        if (groups->graph->vertices[node].verdict == LR_NODE_PASSED &&
            !groups->is_in_suspect_group[node])
            g_array_append_val(healthy, node);
    }
    return healthy;
}

static bool has_suspect_link(const GroupSearch *groups, const Group *group)
{
    for (guint i = 0; i < group->size; i++)
        LR_FOREACH (LrPairEdge, edge, groups->graph->vertices[group->nodes[i]].edges)
            if (edge->verdict != LR_NODE_PASSED)
                return true;
    return false;
}

static bool is_in_pair_search(const GroupSearch *groups, const Group *group)
{
    for (guint i = 0; i < group->size; i++)
        if (groups->graph->vertices[group->nodes[i]].needs_partner)
            return true;
    return false;
}

static GroupState update_passing_group(GroupSearch *groups, const Group *group)
{
    if (!group->failure_count)
        return GROUP_PASSED;
    bool is_flaky = group->failure_count > 1 || group->has_data_mismatch;
    bool needs_confirmation = group->pass_count < LR_CONFIRMATION_PASS_COUNT &&
                              group->attempt_count - group->pass_count < LR_FAILURE_THRESHOLD;
    if (!is_flaky && needs_confirmation)
        return schedule_group(groups, group);
    add_group_candidate(groups, group, is_flaky ? LR_NODE_FLAKY : LR_NODE_PASSED);
    return GROUP_PASSED;
}

// For a failing group in which every node and link passes.
static GroupState update_unexplained_group(GroupSearch *groups, const Group *group)
{
    if (group->attempt_count < LR_FAILURE_THRESHOLD)
        return schedule_group(groups, group);
    bool is_confirmed = group->failure_count >= LR_FAILURE_THRESHOLD;
    add_group_candidate(groups, group, is_confirmed ? LR_NODE_FAILED : LR_NODE_UNDECIDED);
    return GROUP_EXPLAINED;
}

// NOLINTNEXTLINE(misc-no-recursion): each call has fewer nodes than its caller.
static GroupState update_group(GroupSearch *groups, const guint *nodes, guint size,
                               bool is_subgroup)
{
    if (is_subgroup)
        groups->is_subgroup_size[size] = true;
    const Group group = load_group(groups, nodes, size);
    if (!group.attempt_count)
        return schedule_group(groups, &group);
    if (size == 2)
        return group.pass_count ? GROUP_PASSED : GROUP_EXPLAINED;
    if (group.pass_count)
        return update_passing_group(groups, &group);

    if (size >= MIN_BISECTED_SIZE) {
        GroupState left = update_group(groups, nodes, size / 2, true);
        GroupState right = update_group(groups, nodes + size / 2, size - size / 2, true);
        if (left == GROUP_PENDING || right == GROUP_PENDING)
            return GROUP_PENDING;
    }
    if (is_in_pair_search(groups, &group) || has_suspect_link(groups, &group))
        return GROUP_EXPLAINED;
    g_autoptr(GArray) healthy = list_healthy_nodes(groups, &group);
    if (healthy->len == size)
        return update_unexplained_group(groups, &group);
    if (!is_subgroup && healthy->len > 2)
        update_group(groups, &g_array_index(healthy, guint, 0), healthy->len, false);
    return GROUP_EXPLAINED;
}

// All groups have the same size, so that they are comparable. The last overlaps the previous one.
static void update_configured_groups(GroupSearch *groups)
{
    const LrFaultSearchOptions *options = &groups->search->options;
    guint node_count = options->node_count;
    g_autofree guint *nodes = g_new(guint, node_count);
    for (guint i = 0; i < node_count; i++)
        nodes[i] = i;
    guint size = options->group_size ? MIN(options->group_size, node_count) : node_count;
    for (guint first = 0; first < node_count; first += size)
        update_group(groups, nodes + MIN(first, node_count - size), size, false);
}

// Bandwidths are compared only among groups of one size, and all subgroups of a slow group may be
// slow. So subgroups of a group that passed are run as references.
static void update_reference_groups(GroupSearch *groups)
{
    const LrObservation *passed = nullptr;
    bool has_slow_result = false;
    LR_FOREACH (LrObservation, observation, groups->search->observations) {
        if (observation->is_slow)
            has_slow_result = true;
        if (!passed && observation->node_count == groups->search->options.group_size &&
            lr_observation_has_passed(observation))
            passed = observation;
    }
    if (!passed || !has_slow_result)
        return;
    for (guint size = passed->node_count - 1; size >= 2; size--) {
        // Odd and even sizes start at opposite ends, so that two halves can run in one round.
        guint offset = size % 2 ? passed->node_count - size : 0;
        if (groups->is_subgroup_size[size])
            update_group(groups, passed->nodes + offset, size, true);
    }
}

static void schedule_pairs(const GroupSearch *groups)
{
    g_autoptr(LrPairScheduler) scheduler = lr_pair_scheduler_new(groups->graph);
    for (guint i = 0; i < groups->graph->vertex_count; i++)
        scheduler->is_busy[i] = groups->is_pending[i] || groups->search->is_scheduled[i];
    lr_pair_scheduler_add_search_pairs(scheduler);
    lr_fault_search_schedule_pairs(groups->search, scheduler->pairs);
}

void lr_fault_search_update_groups(LrFaultSearch *search)
{
    guint node_count = search->options.node_count;
    if (node_count < 2)
        return;
    g_autoptr(LrPairGraph) graph = lr_pair_graph_new(node_count, search->options.switch_indexes);
    g_autoptr(GHashTable) observations_by_nodes =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref,
                              (GDestroyNotify)g_ptr_array_unref);
    g_autofree bool *is_pending = g_new0(bool, node_count);
    g_autofree bool *is_in_suspect_group = g_new0(bool, node_count);
    g_autofree bool *is_subgroup_size = g_new0(bool, node_count + 1);
    GroupSearch groups = {
        search, graph, observations_by_nodes, is_pending, is_in_suspect_group, is_subgroup_size};
    LR_FOREACH (LrObservation, observation, search->observations)
        index_observation(&groups, observation);
    fill_graph(&groups);
    update_configured_groups(&groups);
    update_reference_groups(&groups);
    schedule_pairs(&groups);

    if (graph->known_good_count)
        lr_fault_search_apply_graph(search, graph);
    else if (search->observations->len)
        lr_fault_search_add_all_nodes_candidate(search);
    for (guint i = 0; i < node_count; i++)
        if (search->verdicts[i] == LR_NODE_PASSED && (is_pending[i] || is_in_suspect_group[i]))
            search->verdicts[i] = LR_NODE_UNDECIDED;
}
