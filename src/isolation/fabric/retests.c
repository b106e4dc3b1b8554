#include "isolation/fabric/retests.h"

#include "isolation/structure_retests.h"

// Enough for one launch to decide a link, or a NIC that always fails.
constexpr int REPEAT_COUNT = 4;
// A suspect is retested with partners in turn from this many of its nearest.
constexpr int NEAR_PARTNER_COUNT = 8;
// The pairs are one argument of the probe, and Linux limits an argument to 128 KiB.
constexpr int MAX_PAIRS_PER_LAUNCH = 8000;

struct LrRetests {
    guint node_count;
    GHashTable *repeat_counts; // pair -> how often it is in `shared_rounds`
    guint pair_count;
    guint max_round_pairs; // more could contend for an uplink
    GPtrArray *shared_rounds;
    GPtrArray *busy_nodes;       // by shared round: a set of nodes
    GPtrArray *exclusive_rounds; // each must run with no other pairs, after the shared ones
    GArray *separate_pairs;
    bool *is_in_separate_pair; // by node
};

LrRetests *lr_retests_new(guint node_count)
{
    LrRetests *retests = g_new(LrRetests, 1);
    *retests = (LrRetests){
        .node_count = node_count,
        .max_round_pairs = G_MAXUINT,
        .repeat_counts = g_hash_table_new(nullptr, nullptr),
        .shared_rounds = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref),
        .busy_nodes = g_ptr_array_new_with_free_func((GDestroyNotify)g_hash_table_unref),
        .exclusive_rounds = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref),
        .separate_pairs = g_array_new(false, false, sizeof(guint)),
        .is_in_separate_pair = g_new0(bool, node_count),
    };
    return retests;
}

void lr_retests_free(LrRetests *retests)
{
    g_hash_table_unref(retests->repeat_counts);
    g_ptr_array_unref(retests->shared_rounds);
    g_ptr_array_unref(retests->busy_nodes);
    g_ptr_array_unref(retests->exclusive_rounds);
    g_array_unref(retests->separate_pairs);
    g_free(retests->is_in_separate_pair);
    g_free(retests);
}

static GArray *append_pair(GArray *pairs, guint a, guint b)
{
    return g_array_append_vals(pairs, ((guint[]){a, b}), 2);
}

static bool is_round_free(const LrRetests *retests, guint round, guint a, guint b)
{
    GHashTable *busy = retests->busy_nodes->pdata[round];
    return g_hash_table_size(busy) / 2 < retests->max_round_pairs &&
           !g_hash_table_contains(busy, GUINT_TO_POINTER(a)) &&
           !g_hash_table_contains(busy, GUINT_TO_POINTER(b));
}

static void add_to_first_free_round(LrRetests *retests, guint a, guint b)
{
    guint round = 0;
    while (round < retests->shared_rounds->len && !is_round_free(retests, round, a, b))
        round++;
    if (round == retests->shared_rounds->len) {
        g_ptr_array_add(retests->shared_rounds, g_array_new(false, false, sizeof(guint)));
        g_ptr_array_add(retests->busy_nodes, g_hash_table_new(nullptr, nullptr));
    }
    append_pair(retests->shared_rounds->pdata[round], a, b);
    g_hash_table_add(retests->busy_nodes->pdata[round], GUINT_TO_POINTER(a));
    g_hash_table_add(retests->busy_nodes->pdata[round], GUINT_TO_POINTER(b));
    retests->pair_count++;
}

// Every pair runs on all rails, so the requests of several rails overlap and do not add up.
static void request_pair(LrRetests *retests, guint a, guint b, guint repeat_count)
{
    gpointer key = lr_pair_to_key(a, b, retests->node_count);
    guint count = GPOINTER_TO_UINT(g_hash_table_lookup(retests->repeat_counts, key));
    for (; count < repeat_count && retests->pair_count < MAX_PAIRS_PER_LAUNCH; count++) {
        add_to_first_free_round(retests, a, b);
        g_hash_table_insert(retests->repeat_counts, key, GUINT_TO_POINTER(count + 1));
    }
}

static bool has_hung(const LrRailAnalysis *analysis, guint a, guint b)
{
    const LrLinkResult *link = lr_attribution_find_link(analysis->attribution, a, b);
    return link && link->no_result_count > 0;
}

static void request_separate_pair(LrRetests *retests, guint a, guint b)
{
    if (retests->is_in_separate_pair[a] || retests->is_in_separate_pair[b])
        return;
    retests->is_in_separate_pair[a] = retests->is_in_separate_pair[b] = true;
    append_pair(retests->separate_pairs, MIN(a, b), MAX(a, b));
}

// Takes ownership of `pairs`.
static void request_exclusive_round(LrRetests *retests, GArray *pairs, guint repeat_count)
{
    g_autoptr(GArray) owned = pairs;
    LR_FOREACH (GArray, round, retests->exclusive_rounds)
        if (round->len == pairs->len &&
            memcmp(round->data, pairs->data, pairs->len * sizeof(guint)) == 0)
            return;
    for (guint i = 0; i < repeat_count && retests->pair_count < MAX_PAIRS_PER_LAUNCH; i++) {
        g_ptr_array_add(retests->exclusive_rounds, g_array_ref(pairs));
        retests->pair_count += pairs->len / 2;
    }
}

static void request_pair_alone(LrRetests *retests, const guint *nodes, guint repeat_count)
{
    request_exclusive_round(
        retests, append_pair(g_array_new(false, false, sizeof(guint)), nodes[0], nodes[1]),
        repeat_count);
}

// Returns false if the structure needs no retest.
static bool request_structure(LrRetests *retests, const LrRailAnalysis *analysis)
{
    g_autoptr(GArray) planned =
        lr_fabric_structure_plan_retests(analysis->structure, &analysis->samples);
    g_autoptr(GArray) pairs = g_array_new(false, false, sizeof(guint));
    for (guint i = 0; i < planned->len; i += 2) {
        guint a = g_array_index(planned, guint, i), b = g_array_index(planned, guint, i + 1);
        if (!analysis->input.is_excluded[a] && !analysis->input.is_excluded[b])
            append_pair(pairs, a, b);
    }
    if (pairs->len == 0)
        return false;
    request_exclusive_round(retests, g_steal_pointer(&pairs), LR_MIN_STRUCTURE_EVIDENCE);
    return true;
}

// Near partners are likely to share the suspect's switch, so that no uplink is involved.
static guint find_near_partners(const LrRailAnalysis *analysis, guint node, guint *partners)
{
    guint count = 0, node_count = analysis->attribution->node_count;
    for (guint step = 2; step < 2 * node_count && count < NEAR_PARTNER_COUNT; step++) {
        guint partner = step % 2 ? node - step / 2 : node + step / 2;
        if (partner >= node_count || analysis->input.is_excluded[partner] ||
            has_hung(analysis, node, partner))
            continue;
        const LrNicResult *nic = &analysis->attribution->nics[partner];
        if (nic->verdict == LR_NODE_PASSED)
            partners[count++] = partner;
    }
    return count;
}

static void request_nic(LrRetests *retests, const LrRailAnalysis *analysis, guint node)
{
    guint partners[NEAR_PARTNER_COUNT];
    guint count = find_near_partners(analysis, node, partners);
    const LrNicResult *nic = &analysis->attribution->nics[node];
    for (guint i = 0; count && i < 2 * REPEAT_COUNT; i++)
        request_pair(retests, node, partners[(nic->pass_count + nic->failure_count + i) % count],
                     i / count + 1);
}

static void request_link(LrRetests *retests, const LrLinkResult *link, guint repeat_count)
{
    if (link->no_result_count > 0)
        request_separate_pair(retests, link->nodes[0], link->nodes[1]);
    else
        request_pair(retests, link->nodes[0], link->nodes[1], repeat_count);
}

static void request_suspects(LrRetests *retests, const LrRailAnalysis *analysis)
{
    const LrAttribution *attribution = analysis->attribution;
    for (guint node = 0; node < attribution->node_count; node++) {
        const LrNicResult *nic = &attribution->nics[node];
        bool awaits_schedule = analysis->is_incomplete[node] && nic->failure_count == 0;
        if (nic->verdict == LR_NODE_UNDECIDED && !analysis->input.is_excluded[node] &&
            !awaits_schedule && !lr_rail_analysis_is_cut_off(analysis, node))
            request_nic(retests, analysis, node);
    }
    LR_FOREACH (LrLinkResult, link, attribution->links)
        if (link->is_suspect && link->verdict == LR_NODE_UNDECIDED)
            request_link(retests, link, REPEAT_COUNT);
}

// If nothing has passed, the load itself may be the cause, so one pair runs alone.
static void request_first_link_alone(LrRetests *retests, const LrAttribution *attribution)
{
    const LrLinkResult *link = attribution->links->len ? attribution->links->pdata[0] : nullptr;
    if (!link || link->failure_count >= LR_CONTROL_REPEAT_COUNT)
        return;
    if (link->no_result_count > 0)
        request_link(retests, link, 1);
    else
        request_pair_alone(retests, link->nodes, LR_CONTROL_REPEAT_COUNT);
}

static void request_control(LrRetests *retests, const LrRailAnalysis *analysis)
{
    const LrAttribution *attribution = analysis->attribution;
    if (attribution->unconfirmed_failure_count > 0)
        request_pair_alone(retests, attribution->last_pass->nodes, LR_CONTROL_REPEAT_COUNT);
}

void lr_retests_add_rail(LrRetests *retests, const LrRailAnalysis *analysis)
{
    const LrAttribution *attribution = analysis->attribution;
    if (attribution->is_setup_degraded)
        return;
    retests->max_round_pairs = MIN(retests->max_round_pairs, analysis->structure->max_retest_pairs);
    for (guint i = 0; i < analysis->missing_pairs->len; i += 2)
        request_pair(retests, g_array_index(analysis->missing_pairs, guint, i),
                     g_array_index(analysis->missing_pairs, guint, i + 1), 1);
    if (!attribution->last_pass) {
        request_first_link_alone(retests, attribution);
        return;
    }
    // The structure may explain the failures, which saves the retests of their nodes and links.
    if (!request_structure(retests, analysis))
        request_suspects(retests, analysis);
    request_control(retests, analysis);
}

GPtrArray *lr_retests_list_rounds(const LrRetests *retests)
{
    GPtrArray *rounds = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    LR_FOREACH (GArray, round, retests->shared_rounds)
        g_ptr_array_add(rounds, g_array_ref(round));
    LR_FOREACH (GArray, round, retests->exclusive_rounds)
        g_ptr_array_add(rounds, g_array_ref(round));
    return rounds;
}

const GArray *lr_retests_get_separate_pairs(const LrRetests *retests)
{
    return retests->separate_pairs;
}
