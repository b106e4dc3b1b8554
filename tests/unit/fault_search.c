// The fault search on simulated fleets. With `-m thorough` it runs 50 times as many, and prints the
// figures in docs/fault-search.md.
#include "fleet_simulator.h"

static const guint sizes[] = {8, 9, 20, 64, 65, 256, 1024, 4095, 4096};

static void healthy_fleet_takes_one_round_per_partner()
{
    for (guint i = 0; i < G_N_ELEMENTS(sizes); i++) {
        Totals totals = simulate("healthy", 500, (Scenario){.count = sizes[i], .noise = 0.02});
        assert_exact(totals);
        g_assert_cmpuint(totals.max_rounds, ==, 3 + sizes[i] % 2);
        totals = simulate("healthy, one partner", 500,
                          (Scenario){.count = sizes[i], .noise = 0.02, .partner_count = 1});
        assert_exact(totals);
        g_assert_cmpuint(totals.max_rounds, ==, 1 + sizes[i] % 2);
    }
}

static void one_faulty_node_takes_three_rounds()
{
    for (guint i = 0; i < G_N_ELEMENTS(sizes); i++)
        for (guint slow = 0; slow < 2; slow++) {
            Scenario scenario = {
                .count = sizes[i], .bad = 1, .bad_speed = 0.6 * slow, .noise = 0.02};
            Totals totals = simulate(slow ? "one slow" : "one crashing", 1000, scenario);
            assert_exact(totals);
            g_assert_cmpuint(totals.max_rounds, <=, sizes[i] % 2 || sizes[i] < 20 ? 4 : 3);
        }
}

static void ten_percent_faulty_nodes_take_few_rounds()
{
    for (guint i = 1; i < G_N_ELEMENTS(sizes); i++) {
        Scenario scenario = {
            .count = sizes[i], .bad = sizes[i] / 10, .bad_speed = 0.5, .noise = 0.02};
        Totals totals = simulate("a tenth slow", 2000, scenario);
        assert_exact(totals);
        g_assert_cmpuint(totals.max_rounds, <=, 7);
        scenario.partner_count = 1;
        totals = simulate("a tenth slow, 1 partner", 2000, scenario);
        assert_exact(totals);
        g_assert_cmpuint(totals.max_rounds, <=, 4);
    }
}

static void chance_failures_rarely_fail_healthy_nodes()
{
    for (guint bad = 0; bad <= 102; bad += 102) {
        Scenario scenario = {.count = 1024, .bad = bad, .chance = 0.02, .noise = 0.02};
        Totals totals = simulate("2% fail by chance", 50000, scenario);
        g_assert_cmpuint(totals.missed, ==, 0);
        g_assert_cmpfloat(totals.falsely_failed, <=, 0.01 * totals.runs);
    }
    Totals totals = simulate("20% fail by chance", 2500, (Scenario){.count = 256, .chance = 0.2});
    g_assert_cmpfloat(totals.falsely_failed, <=, 0.001 * 256 * totals.runs);
}

static void noise_rarely_fails_healthy_nodes()
{
    static const guint counts[] = {4, 8, 64, 1024};
    for (guint i = 0; i < G_N_ELEMENTS(counts); i++) {
        guint count = counts[i];
        Totals mild = simulate("5% noise", 4000, (Scenario){.count = count, .noise = 0.05});
        g_assert_cmpuint(mild.falsely_failed, ==, 0);
        Totals heavy = simulate("30% noise", 4000, (Scenario){.count = count, .noise = 0.3});
        g_assert_cmpfloat(heavy.falsely_failed, <=, 0.003 * count * heavy.runs);
        Scenario scenario = {.count = count, .bad = 1, .bad_speed = 0.25, .noise = 0.1};
        Totals slow = simulate("10% noise, one slow", 4000, scenario);
        g_assert_cmpuint(slow.missed, ==, 0);
        g_assert_cmpuint(slow.not_failed, <=, slow.runs / 10000);
    }
}

static void crashing_nodes_are_found_if_two_nodes_are_healthy()
{
    for (guint count = 3; count <= 11; count++)
        for (guint bad = 1; bad <= count - 2; bad++)
            assert_exact(simulate("small fleet", 150, (Scenario){.count = count, .bad = bad}));
    // If no two healthy nodes are paired in the first rounds, the result is a setup fault.
    Totals totals = simulate("most crash", 2000, (Scenario){.count = 64, .bad = 48});
    guint setup_fault_count = totals.failed_candidates[LR_FAULT_ALL_NODES];
    g_assert_cmpuint(setup_fault_count, <=, totals.runs / 500);
    g_assert_cmpuint(totals.not_failed, ==, 48UL * setup_fault_count);
    g_assert_cmpuint(totals.undecided, ==, 16UL * setup_fault_count);
    g_assert_cmpuint(totals.falsely_failed + totals.flaky, ==, 0);
    assert_exact(simulate("most crash", 2000, (Scenario){.count = 1024, .bad = 768}));
}

static void slow_majority_is_found()
{
    Scenario scenario = {.count = 256, .bad = 160, .bad_speed = 0.25, .noise = 0.02};
    assert_exact(simulate("most slow", 2000, scenario));
}

static void uniform_failure_fails_no_node()
{
    static const guint counts[] = {2, 3, 8, 1024};
    static const LrStageScope scopes[] = {LR_SCOPE_REACHABILITY, LR_SCOPE_NODE, LR_SCOPE_PAIR,
                                          LR_SCOPE_GROUP};
    for (guint i = 0; i < G_N_ELEMENTS(counts); i++)
        for (guint j = 0; j < G_N_ELEMENTS(scopes); j++) {
            Scenario scenario = {.scope = scopes[j], .count = counts[i], .fails_from = 1};
            Totals totals = simulate("all fail", 1, scenario);
            g_assert_cmpuint(totals.undecided, ==, (guint64)counts[i] * totals.runs);
            g_assert_cmpuint(totals.failed_candidates[LR_FAULT_ALL_NODES], ==, totals.runs);
            g_assert_cmpuint(totals.max_rounds, <=, 14);
        }
}

static void flaky_node_affects_no_other_verdict()
{
    Totals totals = simulate("flaky", 10000, (Scenario){.count = 16, .bad = 1, .flakiness = 0.5});
    g_assert_cmpuint(totals.falsely_failed + totals.flaky + totals.undecided, ==, 0);
    // One in eight passes all three tests.
    g_assert_cmpfloat(totals.missed, <=, 0.2 * totals.runs);
    g_assert_cmpfloat(totals.failed_candidates[LR_FAULT_LINK], <, 0.02 * totals.runs);
    if (g_test_thorough()) {
        totals = simulate("flaky", 40000, (Scenario){.count = 1024, .bad = 1, .flakiness = 0.5});
        g_assert_cmpfloat(totals.missed, <=, 0.2 * totals.runs);
    }
    Scenario scenario = {.count = 16, .bad = 1, .flakiness = 0.5, .all_pairs = true};
    totals = simulate("flaky, all pairs", 1000, scenario);
    g_assert_cmpuint(totals.falsely_failed, ==, 0);
    g_assert_cmpfloat(totals.missed, <, 0.05 * totals.runs);
}

static void setup_failure_during_search_fails_no_node()
{
    static const guint counts[] = {5, 8, 64, 256};
    static const LrStageScope scopes[] = {LR_SCOPE_REACHABILITY, LR_SCOPE_NODE, LR_SCOPE_PAIR,
                                          LR_SCOPE_GROUP};
    for (guint i = 0; i < G_N_ELEMENTS(counts); i++)
        for (guint j = 0; j < G_N_ELEMENTS(scopes); j++) {
            Scenario scenario = {scopes[j], counts[i], .breaks_after = 2,
                                 .group_size = counts[i] > 8 ? 4 : 2};
            Totals totals = simulate("setup breaks", 1, scenario);
            g_assert_cmpuint(totals.falsely_failed + totals.flaky, ==, 0);
            g_assert_cmpuint(totals.failed_candidates[LR_FAULT_SETUP_DEGRADED], ==, totals.runs);
            g_assert_cmpuint(totals.max_rounds, <=, 8);
        }
}

static void slow_node_among_three_is_found_at_any_index()
{
    assert_exact(simulate("three", 300, (Scenario){.count = 3, .bad = 1, .bad_speed = 0.25}));
}

static void many_slightly_slow_nodes_do_not_pass()
{
    Scenario scenario = {.count = 64, .bad = 22, .bad_speed = 0.7, .noise = 0.02};
    assert_exact(simulate("a third at 70%", 2000, scenario));
    scenario.bad = 34;
    Totals totals = simulate("most at 70%", 2000, scenario);
    g_assert_cmpfloat(totals.missed, <=, 0.05 * scenario.bad * totals.runs);
    g_assert_cmpuint(totals.falsely_failed + totals.undecided, ==, 0);
}

static void results_near_target_rarely_fail_nodes()
{
    Scenario scenario = {
        .count = 64, .bad = 64, .bad_speed = 0.82, .noise = 0.02, .has_target = true};
    Totals totals = simulate("at the edge", 2000, scenario);
    g_assert_cmpfloat(totals.not_failed, >=, 0.995 * 64 * totals.runs);
}

static void contention_is_attributed_to_uplinks()
{
    for (guint switches = 2; switches <= 4; switches++)
        for (guint variant = 0; variant < 8; variant++) {
            Scenario scenario = {
                .count = 8 * switches, .switch_size = 8, .all_pairs = true, .uplink_capacity = 3};
            scenario.noise = 0.02;
            scenario.one_uplink_limited = variant & 1;
            scenario.has_target = variant >> 1 & 1;
            scenario.bad = variant >> 2;
            scenario.bad_speed = 0.25;
            Totals totals = simulate("narrow uplinks", 1, scenario);
            assert_exact(totals);
            g_assert_cmpuint(totals.failed_candidates[LR_FAULT_LINK] +
                                 totals.suspected_components[LR_FAULT_LINK],
                             ==, 0);
            g_assert_cmpuint(totals.congested_switch_count, >=, totals.runs);
            if (scenario.one_uplink_limited && switches > 2)
                g_assert_cmpuint(totals.congested_switch_count, ==, totals.runs);
        }
}

static void nodes_on_small_switches_are_tested()
{
    for (guint count = 2; count <= 12; count++)
        for (guint size = 1; size <= 3; size++)
            for (guint bad = 0; bad <= (count > 2); bad++) {
                Scenario scenario = {.count = count, .switch_size = size, .bad = bad};
                Totals totals = simulate("scattered", 100, scenario);
                g_assert_cmpuint(totals.missed + totals.falsely_failed + totals.flaky, ==, 0);
                g_assert_cmpuint(totals.undecided, ==, 0);
            }
}

static void all_pairs_finds_faulty_link()
{
    for (guint count = 3; count <= 17; count += 7) {
        Scenario scenario = {.count = count, .bad_link = true, .all_pairs = true};
        Totals totals = simulate("all pairs, a link", 300, scenario);
        assert_exact(totals);
        g_assert_cmpuint(totals.failed_candidates[LR_FAULT_LINK], ==, totals.runs);
    }
    Totals healthy = simulate("all pairs", 1, (Scenario){.count = 16, .all_pairs = true});
    g_assert_cmpfloat(healthy.launches, ==, 120.0 * healthy.runs);
}

static void slow_uplink_fails_no_node()
{
    static const guint shapes[][2] = {{8, 4}, {10, 5}, {9, 3}, {64, 16}, {1024, 32}};
    for (guint i = 0; i < G_N_ELEMENTS(shapes); i++)
        for (guint bad = 0; bad < 2; bad++) {
            Scenario scenario = {.count = shapes[i][0], .switch_size = shapes[i][1], .bad = bad};
            assert_exact(simulate("switches", 500, scenario));
            scenario.slow_uplink = true;
            Totals totals = simulate("a slow uplink", 500, scenario);
            assert_exact(totals);
            g_assert_cmpuint(totals.failed_candidates[LR_FAULT_UPLINKS], ==, totals.runs);
        }
}

static void slow_uplink_without_topology_fails_no_node()
{
    for (guint size = 3; size <= 33; size += 6)
        for (guint all_pairs = 0; all_pairs < 2; all_pairs++) {
            Scenario scenario = {.count = 3 * size, .switch_size = size, .all_pairs = all_pairs};
            scenario.slow_uplink = scenario.hides_topology = true;
            if (!all_pairs || size < 10)
                assert_exact(simulate("uplink, no topology", 100, scenario));
        }
}

static void faulty_node_on_switch_of_two_is_found()
{
    assert_exact(
        simulate("switches of 2", 500, (Scenario){.count = 8, .switch_size = 2, .bad = 1}));
}

static void slow_switch_fails_no_node()
{
    Scenario scenario = {.count = 32, .switch_size = 8, .dead_switch = true};
    Totals totals = simulate("a slow switch", 300, scenario);
    g_assert_cmpuint(totals.falsely_failed, ==, 0);
    g_assert_cmpuint(totals.undecided, ==, 8UL * totals.runs);
    g_assert_cmpuint(totals.failed_candidates[LR_FAULT_SWITCH], ==, totals.runs);
}

static void failed_group_is_bisected_to_faulty_nodes()
{
    static const guint counts[] = {3, 4, 7, 64, 1024};
    for (guint i = 0; i < G_N_ELEMENTS(counts); i++)
        for (guint bad = 0; bad <= MIN(2, counts[i] - 2); bad++) {
            Scenario scenario = {.scope = LR_SCOPE_GROUP, .count = counts[i], .bad = bad};
            Totals totals = simulate("one group", 500, scenario);
            assert_exact(totals);
            if (bad == 0)
                g_assert_cmpfloat(totals.launches, ==, totals.runs);
        }
    Scenario scenario = {LR_SCOPE_GROUP, .count = 65, .bad = 1, .bad_speed = 0.25, .group_size = 8};
    assert_exact(simulate("groups of 8", 4000, scenario));
}

static void slow_nodes_are_found_in_groups_without_target()
{
    for (guint size = 3; size <= 13; size++)
        for (guint bad = 1; bad <= 2; bad++) {
            Scenario scenario = {LR_SCOPE_GROUP, 4 * size, bad, .bad_speed = 0.25,
                                 .group_size = size};
            Totals totals = simulate("slow in a group", 1000, scenario);
            assert_exact(totals);
            g_assert_cmpuint(totals.failed_candidates[LR_FAULT_GROUP], ==, 0);
        }
}

static void group_with_passing_halves_fails_no_node()
{
    Totals totals =
        simulate("too large", 1, (Scenario){LR_SCOPE_GROUP, .count = 16, .fails_from = 9});
    g_assert_cmpuint(totals.falsely_failed, ==, 0);
    g_assert_cmpuint(totals.failed_candidates[LR_FAULT_GROUP], ==, totals.runs);
}

static Scenario build_random_scenario(GRand *random)
{
    Scenario scenario = {.scope = g_rand_int_range(random, 0, 3) ? LR_SCOPE_PAIR : LR_SCOPE_GROUP};
    scenario.count = g_rand_int_range(random, 2, 25);
    scenario.bad =
        g_rand_int_range(random, 0, g_rand_boolean(random) ? 3 : (int)scenario.count + 1);
    scenario.has_target = g_rand_boolean(random);
    scenario.bad_speed = scenario.has_target ? 0.25 : 0;
    scenario.switch_size = g_rand_boolean(random) ? g_rand_int_range(random, 1, 9) : 0;
    scenario.slow_uplink = scenario.switch_size && !g_rand_int_range(random, 0, 3);
    scenario.bad_link = !g_rand_int_range(random, 0, 4);
    scenario.all_pairs = scenario.count < 12 && !g_rand_int_range(random, 0, 4);
    scenario.partner_count = g_rand_int_range(random, 1, 5);
    scenario.group_size = g_rand_boolean(random) ? g_rand_int_range(random, 2, 9) : 0;
    return scenario;
}

static void random_faults_give_no_false_verdict()
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (guint seed = 0; seed < (g_test_thorough() ? 100000 : 5000); seed++) {
        Scenario scenario = build_random_scenario(random);
        Totals totals = {};
        run_search(&scenario, seed, &totals);
        if (totals.missed + totals.falsely_failed + totals.flaky || totals.max_rounds >= 64)
            g_test_fail_printf("scenario %u: %u missed, %u falsely_failed, %u flaky in %u rounds",
                               seed, totals.missed, totals.falsely_failed, totals.flaky,
                               totals.max_rounds);
    }
}

#define ADD(test) g_test_add_func("/search/" #test, test)

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, nullptr);
    g_test_set_nonfatal_assertions();
    ADD(healthy_fleet_takes_one_round_per_partner);
    ADD(one_faulty_node_takes_three_rounds);
    ADD(ten_percent_faulty_nodes_take_few_rounds);
    ADD(chance_failures_rarely_fail_healthy_nodes);
    ADD(noise_rarely_fails_healthy_nodes);
    ADD(crashing_nodes_are_found_if_two_nodes_are_healthy);
    ADD(slow_majority_is_found);
    ADD(uniform_failure_fails_no_node);
    ADD(flaky_node_affects_no_other_verdict);
    ADD(setup_failure_during_search_fails_no_node);
    ADD(slow_node_among_three_is_found_at_any_index);
    ADD(many_slightly_slow_nodes_do_not_pass);
    ADD(results_near_target_rarely_fail_nodes);
    ADD(contention_is_attributed_to_uplinks);
    ADD(nodes_on_small_switches_are_tested);
    ADD(all_pairs_finds_faulty_link);
    ADD(slow_uplink_fails_no_node);
    ADD(slow_uplink_without_topology_fails_no_node);
    ADD(faulty_node_on_switch_of_two_is_found);
    ADD(slow_switch_fails_no_node);
    ADD(failed_group_is_bisected_to_faulty_nodes);
    ADD(slow_nodes_are_found_in_groups_without_target);
    ADD(group_with_passing_halves_fails_no_node);
    ADD(random_faults_give_no_false_verdict);
    return g_test_run();
}
