// Runs the fault search against a model of a fleet with injected faults.
#pragma once

#include "isolation/search/fault_search.h"

#include <math.h>
#include <stdio.h>

typedef struct {
    LrStageScope scope;
    guint count;
    guint bad;         // nodes, injected_count at random
    double bad_speed;  // their fraction of full speed; 0 crashes
    double flakiness;  // above 0, how often a bad node fails; else always
    double chance;     // that a healthy test fails
    double noise;      // the deviation of the logarithm of bandwidth
    guint switch_size; // 0 gives no topology
    bool slow_uplink, hides_topology, dead_switch, bad_link, all_pairs;
    guint group_size;
    guint partner_count;     // 0 for the default
    guint fails_from;        // tests of this many nodes fail; 0 for none
    guint breaks_after;      // tests, after which every one fails; 0 for never
    guint uplink_capacity;   // pairs that an uplink carries at full speed; 0 for any number
    bool one_uplink_limited; // only the odd switch's uplink has that uplink_capacity
    bool has_target;         // 80% of full speed
    double cross_speed;      // fraction of full speed between any two switches; 0 for no limit
    bool interleaved;        // adjacent nodes are on different switches; requires `hides_topology`
    double bad_latency;      // factor on a bad node's latency; 0 for none
    guint fast_node_count;   // the first nodes are of a class that is twice as fast
} Scenario;

typedef struct {
    guint runs, max_rounds;
    double rounds, launches;
    guint missed;                                    // bad nodes that passed
    guint not_failed;                                // bad nodes that did not fail
    guint falsely_failed;                            // good nodes that failed
    guint flaky;                                     // good nodes
    guint undecided;                                 // good nodes
    guint failed_candidates[LR_FAULT_KIND_COUNT];    // with the verdict failed
    guint suspected_components[LR_FAULT_KIND_COUNT]; // in candidates that are flaky or undecided
    guint contended_run_count, congested_switch_count;
    double oversubscription; // sum over the contended runs
    guint partition_count;   // sum over all runs
} Totals;

typedef struct {
    const Scenario *scenario;
    GRand *random;
    bool *is_bad;
    guint *switches;
    guint faulty_switch, link[2];
    guint *crossings; // by switch, in this round
    guint test_count;
} Fleet;

static double sample_gaussian(GRand *random)
{
    return sqrt(-2 * log(1 - g_rand_double(random))) * cos(2 * G_PI * g_rand_double(random));
}

static void count_crossings(Fleet *fleet, const GPtrArray *round)
{
    memset(fleet->crossings, 0, fleet->scenario->count * sizeof *fleet->crossings);
    LR_FOREACH (LrObservation, observation, round) {
        guint from = fleet->switches[observation->nodes[0]];
        guint to = fleet->switches[observation->nodes[observation->node_count - 1]];
        fleet->crossings[from] += from != to;
        fleet->crossings[to] += from != to;
    }
}

static double compute_uplink_fraction(const Fleet *fleet, const LrObservation *observation)
{
    const Scenario *scenario = fleet->scenario;
    guint ends[] = {fleet->switches[observation->nodes[0]],
                    fleet->switches[observation->nodes[observation->node_count - 1]]};
    double fraction = 1;
    for (guint i = 0; i < 2 && scenario->uplink_capacity && ends[0] != ends[1]; i++)
        if (!scenario->one_uplink_limited || ends[i] == fleet->faulty_switch)
            fraction =
                fmin(fraction, (double)scenario->uplink_capacity / fleet->crossings[ends[i]]);
    return fraction;
}

static void simulate_test(Fleet *fleet, LrObservation *observation)
{
    const Scenario *scenario = fleet->scenario;
    double speed = scenario->fails_from && observation->node_count >= scenario->fails_from
                       ? 0
                       : compute_uplink_fraction(fleet, observation);
    if (scenario->breaks_after && fleet->test_count++ >= scenario->breaks_after)
        speed = 0;
    if (scenario->cross_speed > 0 && fleet->switches[observation->nodes[0]] !=
                                         fleet->switches[lr_observation_get_last_node(observation)])
        speed = fmin(speed, scenario->cross_speed);
    observation->latency_us = 2 * exp(scenario->noise * sample_gaussian(fleet->random));
    guint on_link = 0, on_switch = 0;
    for (guint i = 0; i < observation->node_count; i++) {
        guint node = observation->nodes[i];
        if (fleet->is_bad[node] &&
            (!scenario->flakiness || g_rand_double(fleet->random) < scenario->flakiness))
            speed = fmin(speed, scenario->bad_speed);
        if (fleet->is_bad[node] && scenario->bad_latency > 0)
            observation->latency_us *= scenario->bad_latency;
        on_link += node == fleet->link[0] || node == fleet->link[1];
        on_switch += fleet->switches[node] == fleet->faulty_switch;
    }
    if (on_link == 2 || (scenario->dead_switch && on_switch) ||
        (scenario->slow_uplink && on_switch && on_switch < observation->node_count))
        speed = fmin(speed, 0.25);
    if (scenario->fast_node_count) {
        bool is_fast = lr_observation_get_last_node(observation) < scenario->fast_node_count;
        observation->has_mixed_hardware =
            !is_fast && observation->nodes[0] < scenario->fast_node_count;
        if (!observation->has_mixed_hardware)
            observation->hardware_class = lr_intern_string(is_fast ? "fast" : "slow");
        speed *= is_fast ? 2 : 1;
    }
    bool crashed = speed == 0 || g_rand_double(fleet->random) < scenario->chance;
    observation->result = crashed ? LR_OBSERVATION_FAILED : LR_OBSERVATION_PASSED;
    observation->bandwidth_gbs =
        crashed ? NAN : 50 * speed * exp(scenario->noise * sample_gaussian(fleet->random));
    observation->has_target = scenario->has_target;
    if (scenario->has_target && observation->bandwidth_gbs < 40)
        observation->result = LR_OBSERVATION_FAILED;
}

static void inject_faults(Fleet *fleet)
{
    const Scenario *scenario = fleet->scenario;
    for (guint injected_count = 0; injected_count < scenario->bad;) {
        bool *is_bad = &fleet->is_bad[g_rand_int_range(fleet->random, 0, (int)scenario->count)];
        injected_count += !*is_bad;
        *is_bad = true;
    }
    for (guint i = 0; scenario->switch_size && i < scenario->count; i++)
        fleet->switches[i] = scenario->interleaved ? i % (scenario->count / scenario->switch_size)
                                                   : i / scenario->switch_size;
    fleet->faulty_switch =
        fleet->switches[g_rand_int_range(fleet->random, 0, (int)scenario->count)];
    fleet->link[0] = fleet->link[1] = LR_NO_NODE;
    while (scenario->bad_link && fleet->link[0] == fleet->link[1])
        for (guint end = 0; end < 2; end++)
            fleet->link[end] = g_rand_int_range(fleet->random, 0, (int)scenario->count);
}

static void add_to_totals(const Fleet *fleet, const LrFaultSearch *search, Totals *totals)
{
    totals->runs++;
    const LrFabricStructure *structure = search->analysis ? search->analysis->structure : nullptr;
    totals->partition_count += structure ? structure->partition_count : 0;
    if (structure && !isnan(structure->oversubscription)) {
        totals->contended_run_count++;
        totals->oversubscription += structure->oversubscription;
        for (guint i = 0; i < fleet->scenario->count; i += fleet->scenario->switch_size ?: G_MAXINT)
            if (structure->is_congested[i])
                totals->congested_switch_count++;
    }
    totals->max_rounds = MAX(totals->max_rounds, search->round_count);
    totals->rounds += search->round_count;
    totals->launches += search->observations->len;
    for (guint i = 0; i < fleet->scenario->count; i++) {
        LrNodeVerdict verdict = search->verdicts[i];
        if (fleet->is_bad[i]) {
            totals->missed += verdict == LR_NODE_PASSED;
            totals->not_failed += verdict != LR_NODE_FAILED;
        } else {
            totals->falsely_failed += verdict == LR_NODE_FAILED;
            totals->flaky += verdict == LR_NODE_FLAKY;
            totals->undecided += verdict == LR_NODE_UNDECIDED;
        }
    }
    LR_FOREACH (LrFaultCandidate, candidate, search->candidates) {
        totals->failed_candidates[candidate->kind] += candidate->verdict == LR_NODE_FAILED;
        totals->suspected_components[candidate->kind] +=
            candidate->verdict != LR_NODE_FAILED && candidate->verdict != LR_NODE_PASSED
                ? candidate->indexes->len
                : 0;
    }
}

static void run_search(const Scenario *scenario, guint seed, Totals *totals)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_autofree bool *is_bad = g_new0(bool, scenario->count);
    g_autofree guint *switches = g_new0(guint, scenario->count);
    g_autofree guint *crossings = g_new0(guint, scenario->count);
    Fleet fleet = {scenario, random, is_bad, switches, .crossings = crossings};
    inject_faults(&fleet);

    const LrFaultSearchOptions options = {scenario->scope ?: LR_SCOPE_PAIR,
                                          scenario->count,
                                          scenario->hides_topology ? nullptr : switches,
                                          0.8,
                                          scenario->group_size,
                                          scenario->partner_count ?: LR_DEFAULT_PARTNER_COUNT,
                                          scenario->all_pairs};
    g_autoptr(LrFaultSearch) search = lr_fault_search_new(&options);
    for (lr_fault_search_update(search); search->next_round->len; lr_fault_search_update(search)) {
        g_autofree bool *busy = g_new0(bool, scenario->count);
        count_crossings(&fleet, search->next_round);
        LR_FOREACH (LrObservation, scheduled, search->next_round) {
            for (guint i = 0; i < scheduled->node_count; i++)
                g_assert_false(busy[scheduled->nodes[i]]++);
            LrObservation *observation =
                lr_observation_new(scheduled->nodes, scheduled->node_count, scheduled->round);
            simulate_test(&fleet, observation);
            g_ptr_array_add(search->observations, observation);
        }
    }
    add_to_totals(&fleet, search, totals);
}

// `node_budget` is about the nodes simulated in a quick run, over all its fleets.
static Totals simulate(const char *label, guint node_budget, Scenario scenario)
{
    guint runs = MAX(2, node_budget * (g_test_thorough() ? 50 : 1) / scenario.count);
    Totals totals = {};
    for (guint seed = 1; seed <= runs; seed++)
        run_search(&scenario, seed, &totals);
    double per_1024 = 1024.0 / runs / MAX(scenario.count - scenario.bad, 1);
    if (g_test_thorough() || g_test_verbose())
        printf(
            "# %-22s %4u nodes %3u bad %6u runs: rounds %4.1f max %2u, launches %6.1f, bad "
            "missed %u not_failed %u, good per 1024 falsely_failed %.4f flaky %.3f undecided %.3f, "
            "ends of suspected links %.3f\n",
            label, scenario.count, scenario.bad, runs, totals.rounds / runs, totals.max_rounds,
            totals.launches / runs, totals.missed, totals.not_failed,
            totals.falsely_failed * per_1024, totals.flaky * per_1024, totals.undecided * per_1024,
            totals.suspected_components[LR_FAULT_LINK] * per_1024);
    return totals;
}

static void assert_exact(Totals totals)
{
    g_assert_cmpuint(totals.not_failed, ==, 0);
    g_assert_cmpuint(totals.falsely_failed, ==, 0);
    g_assert_cmpuint(totals.flaky, ==, 0);
    g_assert_cmpuint(totals.undecided, ==, 0);
}
