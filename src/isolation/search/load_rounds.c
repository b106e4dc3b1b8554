// Rounds 1 and 3 pair near nodes, which forms blocks of four that usually share a switch. Round 2
// pairs the two halves of the host list, and later rounds pair at random.
#include "isolation/search/load_rounds.h"

typedef struct {
    const LrFaultSearchOptions *options;
    LrPairScheduler *scheduler;
    GHashTable *tested_pairs;
    guint *partner_counts; // by node
} Round;

typedef bool (*PartnerFilterFunc)(const Round *round, guint node, guint partner);

static void round_clear(Round *round)
{
    g_hash_table_unref(round->tested_pairs);
    g_free(round->partner_counts);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Round, round_clear)

static Round build_round(const LrFaultSearch *search, LrPairScheduler *scheduler)
{
    guint node_count = search->options.node_count;
    Round round = {&search->options, scheduler, g_hash_table_new(nullptr, nullptr),
                   g_new0(guint, node_count)};
    LR_FOREACH (LrObservation, observation, search->observations) {
        guint a = observation->nodes[0], b = observation->nodes[1];
        if (g_hash_table_add(round.tested_pairs, lr_pair_to_key(a, b, node_count))) {
            round.partner_counts[a]++;
            round.partner_counts[b]++;
        }
    }
    return round;
}

static bool uses_round_robin(const LrFaultSearchOptions *options)
{
    return options->all_pairs ||
           (options->partner_count > 1 && options->partner_count + 1 >= options->node_count);
}

guint lr_load_rounds_count(const LrFaultSearchOptions *options)
{
    if (uses_round_robin(options))
        return lr_round_robin_count_rounds(options->node_count);
    // With one partner, the search itself pairs neighbors.
    return options->partner_count > 1 ? options->partner_count : 0;
}

static bool is_available(const Round *round, guint node, guint partner)
{
    gpointer key = lr_pair_to_key(node, partner, round->options->node_count);
    return partner != node && !round->scheduler->is_busy[partner] &&
           !g_hash_table_contains(round->tested_pairs, key);
}

static bool accept_any(const Round *, guint, guint)
{
    return true;
}

static bool accept_same_switch(const Round *round, guint node, guint partner)
{
    const guint *switches = round->options->switch_indexes;
    return !switches || switches[node] == switches[partner];
}

static bool accept_passed(const Round *round, guint, guint partner)
{
    return round->scheduler->graph->vertices[partner].verdict == LR_NODE_PASSED;
}

static bool lacks_partners(const Round *round, guint node)
{
    return round->partner_counts[node] < round->options->partner_count;
}

static bool accept_passed_lacking_partners(const Round *round, guint node, guint partner)
{
    return accept_passed(round, node, partner) && lacks_partners(round, partner);
}

static guint find_nearest(const Round *round, guint node, PartnerFilterFunc accept)
{
    guint node_count = round->options->node_count;
    for (guint distance = 1; distance < node_count; distance++) {
        // An index below 0 wraps around, and so is past `node_count`.
        const guint partners[] = {node + distance, node - distance};
        for (guint i = 0; i < G_N_ELEMENTS(partners); i++)
            if (partners[i] < node_count && accept(round, node, partners[i]) &&
                is_available(round, node, partners[i]))
                return partners[i];
    }
    return LR_NO_NODE;
}

// Pairs each free node that has at most `max_partner_count` partners.
static void add_nearest_pairs(const Round *round, guint max_partner_count, PartnerFilterFunc accept)
{
    for (guint node = 0; node < round->options->node_count; node++) {
        if (round->scheduler->is_busy[node] || round->partner_counts[node] > max_partner_count)
            continue;
        guint partner = find_nearest(round, node, accept);
        if (partner != LR_NO_NODE)
            lr_pair_scheduler_force_pair(round->scheduler, node, partner);
    }
}

// Nodes that missed an earlier round choose first.
static void add_near_pairs(const Round *round, guint round_index)
{
    if (round_index > 0)
        add_nearest_pairs(round, round_index - 1, accept_same_switch);
    add_nearest_pairs(round, round_index, accept_same_switch);
}

static void shuffle(guint *nodes, guint count, guint seed)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    for (guint i = count; i > 1; i--) {
        guint other = g_rand_int_range(random, 0, (gint32)i), last = nodes[i - 1];
        nodes[i - 1] = nodes[other];
        nodes[other] = last;
    }
}

// In an odd fleet one node is unpaired: one near the end of the list, where the near rounds have an
// incomplete block anyway.
static void add_far_pairs(const Round *round, guint round_index)
{
    guint node_count = round->options->node_count, count = 0, half = node_count / 2;
    g_autofree guint *nodes = g_new0(guint, node_count);
    guint skipped_node = node_count % 2 ? node_count - 1 - round_index : LR_NO_NODE;
    for (guint node = 0; node < node_count; node++)
        if (node != skipped_node)
            nodes[count++] = node;
    guint first_shuffled = round_index == 1 ? half : 0;
    shuffle(nodes + first_shuffled, count - first_shuffled, round_index);
    for (guint i = 0; i < half; i++)
        if (is_available(round, nodes[i], nodes[half + i]))
            lr_pair_scheduler_force_pair(round->scheduler, nodes[i], nodes[half + i]);
}

void lr_load_rounds_add_next(const LrFaultSearch *search, LrPairScheduler *scheduler)
{
    guint round_index = search->round_count;
    g_assert(round_index < lr_load_rounds_count(&search->options) && scheduler->pairs->len == 0);
    if (uses_round_robin(&search->options)) {
        lr_pair_scheduler_add_round_robin(scheduler, round_index);
        return;
    }
    g_auto(Round) round = build_round(search, scheduler);
    if (round_index == 0 || round_index == 2)
        add_near_pairs(&round, round_index);
    else
        add_far_pairs(&round, round_index);
    add_nearest_pairs(&round, round_index, accept_any);
}

void lr_load_rounds_add_missing_partners(const LrFaultSearch *search, LrPairScheduler *scheduler)
{
    if (search->options.partner_count <= 1 || uses_round_robin(&search->options))
        return;
    g_auto(Round) round = build_round(search, scheduler);
    for (guint node = 0; node < search->options.node_count; node++) {
        if (scheduler->is_busy[node] || !accept_passed_lacking_partners(&round, node, node))
            continue;
        guint partner = find_nearest(&round, node, accept_passed_lacking_partners);
        if (partner == LR_NO_NODE)
            partner = find_nearest(&round, node, accept_passed);
        if (partner != LR_NO_NODE)
            lr_pair_scheduler_add_pair(scheduler, node, partner);
    }
}
