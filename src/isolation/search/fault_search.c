#include "isolation/search/fault_search.h"

#include "isolation/search/control_test.h"
#include "isolation/search/host_errors.h"
#include "isolation/search/load_rounds.h"
#include "isolation/search/search_strategies.h"

#include <math.h>

// In addition to the load rounds. Suspects that remain after these rounds are undecided.
constexpr int MAX_ROUNDS = 64;
// Limits on the tests that confirm a tentative reference.
constexpr int MAX_CONFIRMATIONS_PER_ROUND = 4;
constexpr int MAX_CONFIRMATION_ROUNDS = 24;

static void add_reference(LrFaultSearch *search, const LrObservation *example)
{
    const LrFaultSearchOptions *options = &search->options;
    LrReferenceBandwidth reference = lr_reference_bandwidth_compute(
        search->observations, example, options->node_count, options->slow_fraction);
    const LrReferenceBandwidth *best_rail = lr_reference_bandwidth_find(
        search->best_rail_references, example->node_count, example->hardware_class);
    if (best_rail && !example->has_target)
        reference = lr_reference_bandwidth_select(reference, *best_rail, options->node_count);
    g_array_append_val(search->references, reference);
}

// A test on mixed or unknown hardware may be as slow as the slowest known class.
static void lower_classless_reference(LrReferenceBandwidth *classless, const GArray *references)
{
    LR_FOREACH_VALUE (const LrReferenceBandwidth, other, references)
        if (other->nodes_per_test == classless->nodes_per_test &&
            (isnan(classless->bandwidth_gbs) || other->bandwidth_gbs < classless->bandwidth_gbs)) {
            *classless = *other;
            classless->hardware_class = nullptr;
        }
}

static void compute_references(LrFaultSearch *search)
{
    LR_FOREACH (LrObservation, observation, search->observations)
        if (!lr_reference_bandwidth_find(search->references, observation->node_count,
                                         observation->hardware_class))
            add_reference(search, observation);
    LR_FOREACH_VALUE (LrReferenceBandwidth, reference, search->references)
        if (!reference->hardware_class)
            lower_classless_reference(reference, search->references);
}

static void mark_slow_observations(LrFaultSearch *search)
{
    LR_FOREACH (LrObservation, observation, search->observations) {
        double threshold = lr_fault_search_get_reference(search, observation)->slow_threshold_gbs;
        // A test without a bandwidth does not pass if other tests measured one.
        bool is_below = isnan(observation->bandwidth_gbs) || observation->bandwidth_gbs < threshold;
        observation->slow_threshold_gbs = threshold;
        observation->is_slow =
            observation->result == LR_OBSERVATION_PASSED && !isnan(threshold) && is_below;
    }
}

// Repeats passed tests whose reference is tentative and has the given `is_set_by_minority`.
static void schedule_confirmations(LrFaultSearch *search, bool is_set_by_minority)
{
    if (search->round_count >= MAX_CONFIRMATION_ROUNDS)
        return;
    guint max_test_count = search->next_round->len + MAX_CONFIRMATIONS_PER_ROUND;
    LR_FOREACH (LrObservation, observation, search->observations) {
        const LrReferenceBandwidth *reference = lr_fault_search_get_reference(search, observation);
        if (lr_observation_has_passed(observation) && reference->is_tentative &&
            reference->is_set_by_minority == is_set_by_minority &&
            search->next_round->len < max_test_count)
            lr_fault_search_schedule_test(search, observation->nodes, observation->node_count);
    }
}

// A tentative reference may be an outlier, and a disputed one may be faster hardware.
static bool depends_on_uncertain_reference(const LrFaultSearch *search,
                                           const LrFaultCandidate *candidate)
{
    LR_FOREACH (LrObservation, observation, candidate->evidence) {
        if (!observation->is_slow)
            continue;
        const LrReferenceBandwidth *reference = lr_fault_search_get_reference(search, observation);
        if (reference->is_tentative || reference->is_disputed)
            return true;
    }
    return false;
}

static int compare_by_round(gconstpointer a, gconstpointer b)
{
    const LrObservation *x = *(LrObservation *const *)a, *y = *(LrObservation *const *)b;
    return LR_COMPARE(x->round, y->round) ?: LR_COMPARE(x->nodes[0], y->nodes[0]);
}

static void reset_results(LrFaultSearch *search)
{
    g_ptr_array_sort(search->observations, compare_by_round);
    LR_FOREACH (LrObservation, observation, search->observations)
        search->round_count = observation->round;
    for (guint i = 0; i < search->options.node_count; i++)
        search->verdicts[i] = LR_NODE_UNDECIDED;
    g_array_set_size(search->references, 0);
    g_clear_pointer(&search->analysis, lr_pair_analysis_free);
    g_ptr_array_set_size(search->candidates, 0);
    lr_fault_search_cancel_round(search);
}

static void apply_strategy(LrFaultSearch *search)
{
    switch (search->options.scope) {
    case LR_SCOPE_REACHABILITY:
    case LR_SCOPE_NODE:
        lr_fault_search_update_nodes(search);
        break;
    case LR_SCOPE_PAIR:
    case LR_SCOPE_RAIL:
        lr_fault_search_update_pairs(search);
        break;
    case LR_SCOPE_GROUP:
        lr_fault_search_update_groups(search);
        break;
    default:
        g_assert_not_reached();
    }
}

void lr_fault_search_update(LrFaultSearch *search)
{
    const LrFaultSearchOptions *options = &search->options;
    reset_results(search);
    compute_references(search);
    mark_slow_observations(search);
    // A reference that makes most nodes suspects is confirmed first; any other, on idle nodes.
    schedule_confirmations(search, true);
    apply_strategy(search);
    lr_fault_search_apply_host_errors(search);
    schedule_confirmations(search, false);
    LR_FOREACH (LrFaultCandidate, candidate, search->candidates)
        if (candidate->verdict == LR_NODE_FAILED &&
            depends_on_uncertain_reference(search, candidate))
            lr_fault_search_suspend_candidate(search, candidate);
    lr_fault_search_apply_control_test(search);
    if (search->round_count >= MAX_ROUNDS + lr_load_rounds_count(options))
        lr_fault_search_cancel_round(search);
}
