#include "isolation/fabric/attribution.h"

#include "isolation/fabric/layout.h"

#include <math.h>

// The bounds of the estimated probability that a healthy pair fails.
constexpr double MIN_CHANCE_RATE = 0.02;
constexpr double MAX_CHANCE_RATE = 0.2;
// The alternative hypothesis: a faulty component fails this fraction of its tests.
constexpr double FAULTY_RATE = 0.4;
// Natural logarithms of the likelihood ratio. A healthy NIC reaches its bound with a probability
// below 1e-6, and a healthy link below 1e-5 once it has failed by chance.
constexpr double FAULTY_NIC_LOG_RATIO = 13.8;
constexpr double FAULTY_LINK_LOG_RATIO = 11.5;
constexpr double HEALTHY_LINK_LOG_RATIO = -1.4;
// A faulty component that fails at least this fraction of its tests is failed; otherwise flaky.
constexpr double FAILED_FRACTION = 0.8;
// One partner cannot distinguish a NIC from a link.
constexpr int MIN_FAILED_PARTNERS = 2;
constexpr int MIN_PASSES_BESIDE_FAILED_LINK = 3;
// Retests of a link with a data mismatch, which is never chance, only distinguish failed from
// flaky.
constexpr int MISMATCH_SAMPLE_COUNT = 4;

void lr_attribution_free(LrAttribution *attribution)
{
    g_free(attribution->nics);
    g_ptr_array_unref(attribution->links);
    g_hash_table_unref(attribution->links_by_key);
    g_free(attribution);
}

const LrLinkResult *lr_attribution_find_link(const LrAttribution *attribution, guint a, guint b)
{
    return g_hash_table_lookup(attribution->links_by_key,
                               lr_pair_to_key(a, b, attribution->node_count));
}

static LrLinkResult *find_link(const LrAttribution *attribution, const LrFabricCell *cell)
{
    return (LrLinkResult *)lr_attribution_find_link(attribution, cell->nodes[0], cell->nodes[1]);
}

static void add_failure(LrAttribution *attribution, const LrFabricCell *cell)
{
    LrLinkResult *link = find_link(attribution, cell);
    if (!link) {
        guint a = MIN(cell->nodes[0], cell->nodes[1]), b = MAX(cell->nodes[0], cell->nodes[1]);
        link = g_new(LrLinkResult, 1);
        *link = (LrLinkResult){.nodes = {a, b}, .owner = LR_NO_INDEX};
        g_ptr_array_add(attribution->links, link);
        g_hash_table_insert(attribution->links_by_key,
                            lr_pair_to_key(a, b, attribution->node_count), link);
    }
    link->failure_count++;
    if (cell->outcome == LR_MEASUREMENT_NO_RESULT)
        link->no_result_count++;
    link->has_mismatch |= cell->outcome == LR_MEASUREMENT_DATA_MISMATCH;
}

static void count_passes(LrAttribution *attribution, const GArray *cells, const bool *is_excluded)
{
    LR_FOREACH_VALUE (LrFabricCell, cell, cells)
        if (cell->outcome == LR_MEASUREMENT_PASSED) {
            attribution->nics[cell->nodes[0]].pass_count++;
            attribution->nics[cell->nodes[1]].pass_count++;
            if (!is_excluded[cell->nodes[0]] && !is_excluded[cell->nodes[1]])
                attribution->last_pass = cell;
        }
}

static bool is_same_pair(const LrFabricCell *a, const LrFabricCell *b)
{
    return lr_pair_to_key(a->nodes[0], a->nodes[1], LR_MAX_PROBE_NODES) ==
           lr_pair_to_key(b->nodes[0], b->nodes[1], LR_MAX_PROBE_NODES);
}

static void count_failures(LrAttribution *attribution, const GArray *cells,
                           const LrPairCause *causes, const bool *is_excluded)
{
    const LrFabricCell *last_pass = attribution->last_pass;
    guint control_failure_count = 0;
    for (guint i = 0; i < cells->len; i++) {
        const LrFabricCell *cell = &g_array_index(cells, LrFabricCell, i);
        bool is_mismatch = cell->outcome == LR_MEASUREMENT_DATA_MISMATCH;
        if (cell->outcome == LR_MEASUREMENT_PASSED || is_excluded[cell->nodes[0]] ||
            is_excluded[cell->nodes[1]] || (causes[i] != LR_PAIR_CAUSE_NONE && !is_mismatch))
            continue;
        if (!last_pass || cell->round <= last_pass->round || is_mismatch) {
            add_failure(attribution, cell);
            continue;
        }
        attribution->unconfirmed_failure_count++;
        control_failure_count = is_same_pair(cell, last_pass) ? control_failure_count + 1 : 0;
    }
    attribution->is_setup_degraded = control_failure_count >= LR_CONTROL_REPEAT_COUNT;
}

static void count_link_passes(const LrAttribution *attribution, const GArray *cells)
{
    g_autofree bool *has_link = g_new0(bool, attribution->node_count);
    LR_FOREACH (LrLinkResult, link, attribution->links)
        has_link[link->nodes[0]] = has_link[link->nodes[1]] = true;
    LR_FOREACH_VALUE (LrFabricCell, cell, cells) {
        if (cell->outcome != LR_MEASUREMENT_PASSED || !has_link[cell->nodes[0]] ||
            !has_link[cell->nodes[1]])
            continue;
        LrLinkResult *link = find_link(attribution, cell);
        if (link)
            link->pass_count++;
    }
}

static bool have_both_passed(const LrAttribution *attribution, const LrLinkResult *link)
{
    return attribution->nics[link->nodes[0]].pass_count &&
           attribution->nics[link->nodes[1]].pass_count;
}

// A link that always fails between working NICs is one piece of evidence, however often it is
// retested.
static guint count_evidence(const LrAttribution *attribution, const LrLinkResult *link)
{
    return link->pass_count == 0 && have_both_passed(attribution, link) ? 1 : link->failure_count;
}

// A link's failures count against the end that fails more often, if the other end has passed.
static void assign_owners(const LrAttribution *attribution)
{
    g_autofree double *failure_counts = g_new0(double, attribution->node_count);
    LR_FOREACH (LrLinkResult, link, attribution->links)
        for (guint side = 0; side < 2; side++)
            if (attribution->nics[link->nodes[1 - side]].pass_count)
                failure_counts[link->nodes[side]] += count_evidence(attribution, link);
    LR_FOREACH (LrLinkResult, link, attribution->links) {
        guint a = link->nodes[0], b = link->nodes[1];
        guint a_passes = attribution->nics[a].pass_count,
              b_passes = attribution->nics[b].pass_count;
        if (a_passes == 0 && b_passes == 0)
            continue;
        bool is_a_worse = failure_counts[a] * b_passes > failure_counts[b] * a_passes;
        link->owner = is_a_worse ? a : b;
        LrNicResult *owner = &attribution->nics[link->owner];
        owner->failure_count += count_evidence(attribution, link);
        owner->failed_partner_count++;
        if (link->has_mismatch)
            owner->mismatch_partner_count++;
    }
}

// From the NICs that fail less often than a faulty one would. Each pass is counted at both ends.
static double estimate_chance_rate(const LrAttribution *attribution)
{
    double failure_count = 0, pass_count = 0;
    for (guint node = 0; node < attribution->node_count; node++) {
        const LrNicResult *nic = &attribution->nics[node];
        if (nic->failure_count < FAULTY_RATE * (nic->failure_count + nic->pass_count)) {
            failure_count += nic->failure_count;
            pass_count += nic->pass_count / 2.0;
        }
    }
    double rate = failure_count / MAX(failure_count + pass_count, 1);
    return CLAMP(rate, MIN_CHANCE_RATE, MAX_CHANCE_RATE);
}

static double compute_log_ratio(const LrAttribution *attribution, guint failure_count,
                                guint pass_count)
{
    return failure_count * log(FAULTY_RATE / attribution->chance_rate) +
           pass_count * log((1 - FAULTY_RATE) / (1 - attribution->chance_rate));
}

static LrNodeVerdict select_fault_verdict(guint failure_count, guint pass_count)
{
    return failure_count >= FAILED_FRACTION * (failure_count + pass_count) ? LR_NODE_FAILED
                                                                           : LR_NODE_FLAKY;
}

static LrNodeVerdict decide_nic(const LrAttribution *attribution, const LrNicResult *nic)
{
    if (nic->mismatch_partner_count >= MIN_FAILED_PARTNERS)
        return LR_NODE_FAILED;
    double log_ratio = compute_log_ratio(attribution, nic->failure_count, nic->pass_count);
    if (log_ratio < 0)
        return LR_NODE_PASSED;
    if (nic->failed_partner_count < MIN_FAILED_PARTNERS)
        return nic->pass_count >= MIN_PASSES_BESIDE_FAILED_LINK ? LR_NODE_PASSED
                                                                : LR_NODE_UNDECIDED;
    return log_ratio < FAULTY_NIC_LOG_RATIO
               ? LR_NODE_UNDECIDED
               : select_fault_verdict(nic->failure_count, nic->pass_count);
}

static LrNodeVerdict decide_link(const LrAttribution *attribution, const LrLinkResult *link)
{
    if (link->has_mismatch)
        return link->failure_count + link->pass_count < MISMATCH_SAMPLE_COUNT
                   ? LR_NODE_UNDECIDED
                   : select_fault_verdict(link->failure_count, link->pass_count);
    // The first failure only selected the link. A hang counts twice, since a retest is expensive.
    double log_ratio = compute_log_ratio(attribution,
                                         link->failure_count + link->no_result_count - 1 -
                                             MIN(link->no_result_count, 1),
                                         link->pass_count);
    if (log_ratio <= HEALTHY_LINK_LOG_RATIO)
        return LR_NODE_PASSED;
    return log_ratio < FAULTY_LINK_LOG_RATIO
               ? LR_NODE_UNDECIDED
               : select_fault_verdict(link->failure_count, link->pass_count);
}

static bool is_faulty(const LrNicResult *nic)
{
    return nic->verdict == LR_NODE_FAILED || nic->verdict == LR_NODE_FLAKY;
}

LrAttribution *lr_attribution_new(const LrFabricMatrix *matrix, const LrPairCause *causes,
                                  const bool *is_excluded)
{
    LrAttribution *attribution = g_new(LrAttribution, 1);
    *attribution = (LrAttribution){
        .node_count = matrix->nodes->len,
        .nics = g_new0(LrNicResult, matrix->nodes->len),
        .links = g_ptr_array_new_with_free_func(g_free),
        .links_by_key = g_hash_table_new(nullptr, nullptr),
    };
    count_passes(attribution, matrix->cells, is_excluded);
    count_failures(attribution, matrix->cells, causes, is_excluded);
    count_link_passes(attribution, matrix->cells);
    assign_owners(attribution);
    attribution->chance_rate = estimate_chance_rate(attribution);
    for (guint node = 0; node < attribution->node_count; node++)
        attribution->nics[node].verdict = decide_nic(attribution, &attribution->nics[node]);
    LR_FOREACH (LrLinkResult, link, attribution->links) {
        link->is_suspect = have_both_passed(attribution, link) &&
                           !is_faulty(&attribution->nics[link->nodes[0]]) &&
                           !is_faulty(&attribution->nics[link->nodes[1]]);
        link->verdict = decide_link(attribution, link);
    }
    return attribution;
}
