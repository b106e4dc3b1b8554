// The nearest partner is preferred: neighbors in a host list usually share a switch, also when no
// topology is given.
#include "isolation/search/pair_scheduler.h"

// Approximate limit on the tests within a switch that has no known-good vertex. It allows all
// pairs of up to 11 vertices.
constexpr int MAX_TESTS_WITHOUT_PASS = 64;
// Maximum number of inconclusive cross-switch tests for a switch with no known-good vertex.
constexpr int MAX_CROSS_SWITCH_ATTEMPTS = 8;

typedef struct {
    guint first, end;
} IndexRange;

typedef struct {
    IndexRange range;
    guint known_good_count;
    guint free_healthy_count;
    guint inconclusive_count;
} Switch;

typedef struct {
    LrPairScheduler *scheduler;
    const LrPairGraph *graph;
    const LrPairVertex *vertices;
    Switch *switches;
} Round;

typedef bool (*PartnerFilterFunc)(const Round *round, guint vertex, guint partner);

LrPairScheduler *lr_pair_scheduler_new(const LrPairGraph *graph)
{
    LrPairScheduler *scheduler = g_new(LrPairScheduler, 1);
    scheduler->graph = graph;
    scheduler->pairs = g_array_new(false, false, sizeof(guint));
    scheduler->is_busy = g_new0(bool, graph->vertex_count);
    scheduler->is_uplink_busy = g_new0(bool, graph->vertex_count);
    return scheduler;
}

void lr_pair_scheduler_free(LrPairScheduler *scheduler)
{
    g_array_unref(scheduler->pairs);
    g_free(scheduler->is_busy);
    g_free(scheduler->is_uplink_busy);
    g_free(scheduler);
}

void lr_pair_scheduler_force_pair(LrPairScheduler *scheduler, guint a, guint b)
{
    g_assert(a != b && !scheduler->is_busy[a] && !scheduler->is_busy[b]);
    g_array_append_vals(scheduler->pairs, (guint[]){MIN(a, b), MAX(a, b)}, 2);
    scheduler->is_busy[a] = scheduler->is_busy[b] = true;
}

bool lr_pair_scheduler_add_pair(LrPairScheduler *scheduler, guint a, guint b)
{
    guint from = scheduler->graph->vertices[a].switch_index;
    guint to = scheduler->graph->vertices[b].switch_index;
    if (scheduler->is_busy[a] || scheduler->is_busy[b])
        return false;
    if (from != to) {
        if (scheduler->is_uplink_busy[from] || scheduler->is_uplink_busy[to])
            return false;
        scheduler->is_uplink_busy[from] = scheduler->is_uplink_busy[to] = true;
    }
    lr_pair_scheduler_force_pair(scheduler, a, b);
    return true;
}

static Switch *get_switch(const Round *round, guint vertex)
{
    return &round->switches[round->vertices[vertex].switch_index];
}

static guint count_switch_vertices(const Round *round, guint vertex)
{
    return get_switch(round, vertex)->range.end - get_switch(round, vertex)->range.first;
}

static bool is_uplink_busy(const Round *round, guint vertex)
{
    return round->scheduler->is_uplink_busy[round->vertices[vertex].switch_index];
}

static bool is_healthy(const LrPairVertex *vertex)
{
    return vertex->pass_count && vertex->verdict == LR_NODE_PASSED;
}

// No pass and no attributed failure. Two such vertices may pass with each other.
static bool is_unclassified(const LrPairVertex *vertex)
{
    return vertex->needs_partner && !vertex->pass_count && !vertex->attributed_failure_count;
}

// No vertex is known-good, and the switch of this one is too small for further tests within it.
static bool is_isolated(const Round *round, guint index)
{
    const LrPairVertex *vertex = &round->vertices[index];
    guint switch_size = count_switch_vertices(round, index);
    bool is_switch_exhausted = switch_size == 1 || (switch_size <= LR_FAILURE_THRESHOLD &&
                                                    vertex->attempt_count >= LR_FAILURE_THRESHOLD);
    return !round->graph->known_good_count && vertex->needs_partner && is_switch_exhausted &&
           !is_uplink_busy(round, index) && vertex->inconclusive_count < LR_FAILURE_THRESHOLD - 1;
}

static bool accept_healthy(const Round *round, [[maybe_unused]] guint vertex, guint partner)
{
    return is_healthy(&round->vertices[partner]);
}

static bool accept_healthy_on_other_switch(const Round *round, guint vertex, guint partner)
{
    return get_switch(round, partner) != get_switch(round, vertex) &&
           !is_uplink_busy(round, partner) && is_healthy(&round->vertices[partner]);
}

static bool accept_unclassified(const Round *round, [[maybe_unused]] guint vertex, guint partner)
{
    return is_unclassified(&round->vertices[partner]);
}

static bool accept_isolated_on_other_switch(const Round *round, guint vertex, guint partner)
{
    return get_switch(round, partner) != get_switch(round, vertex) && is_isolated(round, partner);
}

static guint count_pair_tests(const Round *round, guint a, guint b)
{
    const LrPairEdge *edge = lr_pair_graph_find_edge(round->graph, a, b);
    return edge ? edge->observations->len : 0;
}

// Of the free vertices in `range` that `accept` allows, the nearest with the fewest tests with
// `vertex`. Without `may_repeat`, that number must be 0.
static guint find_partner(const Round *round, guint vertex, IndexRange range,
                          PartnerFilterFunc accept, bool may_repeat)
{
    guint best = LR_NO_NODE, min_test_count = may_repeat ? G_MAXUINT : 1;
    guint max_distance = MAX(vertex - range.first, range.end - 1 - vertex);
    for (guint distance = 1; distance <= max_distance && min_test_count > 0; distance++) {
        // An index below 0 wraps around, and so is past `range.end`.
        const guint partners[] = {vertex + distance, vertex - distance};
        for (guint i = 0; i < G_N_ELEMENTS(partners); i++) {
            guint partner = partners[i];
            if (partner < range.first || partner >= range.end ||
                round->scheduler->is_busy[partner] || !accept(round, vertex, partner))
                continue;
            guint test_count = count_pair_tests(round, vertex, partner);
            if (test_count < min_test_count) {
                best = partner;
                min_test_count = test_count;
            }
        }
    }
    return best;
}

static bool pair_within_switch(const Round *round, guint vertex, PartnerFilterFunc accept,
                               bool may_repeat)
{
    guint partner =
        find_partner(round, vertex, get_switch(round, vertex)->range, accept, may_repeat);
    return partner != LR_NO_NODE && lr_pair_scheduler_add_pair(round->scheduler, vertex, partner);
}

static bool pair_across_switches(const Round *round, guint vertex, PartnerFilterFunc accept)
{
    IndexRange all = {0, round->graph->vertex_count};
    guint partner = find_partner(round, vertex, all, accept, false);
    return partner != LR_NO_NODE && lr_pair_scheduler_add_pair(round->scheduler, vertex, partner);
}

static bool has_unused_healthy_partner(const Round *round, guint vertex)
{
    IndexRange range = get_switch(round, vertex)->range;
    for (guint i = range.first; i < range.end; i++)
        if (i != vertex && is_healthy(&round->vertices[i]) && !count_pair_tests(round, vertex, i))
            return true;
    return false;
}

// A cross-switch failure may be the uplink's and is then inconclusive, so this comes last.
static bool can_pair_across_switches(const Round *round, guint vertex)
{
    const Switch *own = get_switch(round, vertex);
    guint switch_size = count_switch_vertices(round, vertex);
    bool has_remote_partner = round->graph->known_good_count > own->known_good_count;
    bool has_local_option =
        own->known_good_count > 1 ||
        round->vertices[vertex].attempt_count < MIN(switch_size - 1, LR_FAILURE_THRESHOLD);
    guint max_attempts = CLAMP(switch_size, LR_FAILURE_THRESHOLD, MAX_CROSS_SWITCH_ATTEMPTS);
    return has_remote_partner && !has_local_option && !is_uplink_busy(round, vertex) &&
           (own->known_good_count || own->inconclusive_count < max_attempts);
}

// Retests `vertex` with a partner that it has only passed with; a new partner might have the same
// faulty path. Returns true if such a partner exists, even if it is busy in this round.
static bool pair_with_previous_partner(const Round *round, guint vertex)
{
    bool has_partner = false;
    LR_FOREACH (LrPairEdge, edge, round->vertices[vertex].edges) {
        guint partner = lr_pair_edge_get_other_end(edge, vertex);
        if (!edge->pass_count || edge->failure_count || round->vertices[partner].is_intermittent)
            continue;
        if (lr_pair_scheduler_add_pair(round->scheduler, vertex, partner))
            return true;
        has_partner = true;
    }
    return has_partner;
}

static void pair_with_healthy(const Round *round, guint index)
{
    const LrPairVertex *vertex = &round->vertices[index];
    Switch *own = get_switch(round, index);
    if (vertex->needs_confirmation) {
        pair_with_previous_partner(round, index);
        return;
    }
    if (vertex->verdict == LR_NODE_UNDECIDED && pair_with_previous_partner(round, index))
        return;
    if (own->free_healthy_count && pair_within_switch(round, index, accept_healthy, false)) {
        own->free_healthy_count--;
        return;
    }
    if (can_pair_across_switches(round, index) &&
        pair_across_switches(round, index, accept_healthy_on_other_switch))
        return;
    // A partner is repeated only if no new one exists. A busy one is waited for.
    bool needs_more_failures = vertex->verdict != LR_NODE_PASSED &&
                               vertex->attributed_failure_count < vertex->failure_threshold;
    if (own->free_healthy_count && needs_more_failures && !has_unused_healthy_partner(round, index))
        pair_within_switch(round, index, accept_healthy, true);
}

static void pair_with_unclassified(const Round *round, guint index)
{
    const LrPairVertex *vertex = &round->vertices[index];
    if (!is_unclassified(vertex))
        return;
    bool has_known_good = get_switch(round, index)->known_good_count > 0;
    guint max_attempts =
        MAX(LR_FAILURE_THRESHOLD, 2 * MAX_TESTS_WITHOUT_PASS / count_switch_vertices(round, index));
    guint failure_count = vertex->attempt_count - vertex->inconclusive_count;
    bool may_repeat = !has_known_good && failure_count < LR_FAILURE_THRESHOLD;
    if (has_known_good || vertex->attempt_count < max_attempts)
        pair_within_switch(round, index, accept_unclassified, may_repeat);
}

static void pair_with_isolated(const Round *round, guint index)
{
    if (is_isolated(round, index))
        pair_across_switches(round, index, accept_isolated_on_other_switch);
}

// Vertices without a pass come first, and then those with fewer attempts.
static int compare_by_priority(gconstpointer a, gconstpointer b, gpointer data)
{
    const LrPairVertex *vertices = data;
    const LrPairVertex *x = &vertices[*(const guint *)a], *y = &vertices[*(const guint *)b];
    return LR_COMPARE(MIN(x->pass_count, 1), MIN(y->pass_count, 1))
               ?: LR_COMPARE(x->attempt_count, y->attempt_count);
}

static Switch *summarize_switches(const LrPairScheduler *scheduler)
{
    Switch *switches = g_new0(Switch, scheduler->graph->vertex_count);
    for (guint i = 0; i < scheduler->graph->vertex_count; i++) {
        const LrPairVertex *vertex = &scheduler->graph->vertices[i];
        Switch *own = &switches[vertex->switch_index];
        if (own->range.end == 0)
            own->range.first = i;
        own->range.end = i + 1;
        own->inconclusive_count += vertex->inconclusive_count;
        if (vertex->pass_count)
            own->known_good_count++;
        if (is_healthy(vertex) && !scheduler->is_busy[i])
            own->free_healthy_count++;
    }
    return switches;
}

void lr_pair_scheduler_add_search_pairs(LrPairScheduler *scheduler)
{
    const LrPairGraph *graph = scheduler->graph;
    LR_FOREACH (LrPairEdge, edge, graph->edges)
        if (edge->needs_retest)
            lr_pair_scheduler_add_pair(scheduler, edge->ends[0], edge->ends[1]);

    g_autofree Switch *switches = summarize_switches(scheduler);
    const Round round = {scheduler, graph, graph->vertices, switches};
    g_autoptr(GArray) pending = g_array_new(false, false, sizeof(guint));
    for (guint i = 0; i < graph->vertex_count; i++)
        if (graph->vertices[i].needs_partner)
            g_array_append_val(pending, i);
    g_array_sort_with_data(pending, compare_by_priority, graph->vertices);

    static void (*const steps[])(const Round *, guint) = {pair_with_healthy, pair_with_unclassified,
                                                          pair_with_isolated};
    for (guint step = 0; step < G_N_ELEMENTS(steps); step++)
        for (guint i = 0; i < pending->len; i++)
            if (!scheduler->is_busy[g_array_index(pending, guint, i)])
                steps[step](&round, g_array_index(pending, guint, i));
}

guint lr_round_robin_count_rounds(guint vertex_count)
{
    return vertex_count % 2 ? vertex_count : vertex_count - 1;
}

// The circle method: the last position is fixed, or empty for an odd count, and the others rotate.
void lr_pair_scheduler_add_round_robin(LrPairScheduler *scheduler, guint round_index)
{
    guint vertex_count = scheduler->graph->vertex_count;
    guint rotating_count = lr_round_robin_count_rounds(vertex_count);
    g_assert(round_index < rotating_count);
    if (vertex_count % 2 == 0)
        lr_pair_scheduler_force_pair(scheduler, round_index, vertex_count - 1);
    for (guint i = 1; i <= rotating_count / 2; i++)
        lr_pair_scheduler_force_pair(scheduler, (round_index + i) % rotating_count,
                                     (round_index + rotating_count - i) % rotating_count);
}
