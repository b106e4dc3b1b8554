// Partitions, contention, degraded nodes and hardware classes, on simulated fleets.
#include "fleet_simulator.h"

static guint count_faults(const Totals *totals, LrFaultKind kind)
{
    return totals->failed_candidates[kind] + totals->suspected_components[kind];
}

static void assert_only_partition_fault(const Totals *totals)
{
    g_assert_cmpuint(totals->failed_candidates[LR_FAULT_PARTITION], ==, totals->runs);
    g_assert_cmpuint(count_faults(totals, LR_FAULT_LINK), ==, 0);
    g_assert_cmpuint(totals->falsely_failed + totals->flaky + totals->missed, ==, 0);
}

static void split_fabric_is_one_fault_with_its_sets()
{
    static const guint shapes[][2] = {{4, 2},   {8, 4},   {8, 5},    {16, 8},
                                      {31, 16}, {54, 18}, {256, 128}};
    for (guint i = 0; i < G_N_ELEMENTS(shapes); i++)
        for (guint variant = 0; variant < 4; variant++) {
            Scenario scenario = {.count = shapes[i][0], .switch_size = shapes[i][1], .noise = 0.02};
            scenario.hides_topology = true;
            scenario.cross_speed = 0.25;
            scenario.has_target = variant % 2;
            scenario.all_pairs = variant >= 2 && scenario.count < 32;
            Totals totals = simulate("split", 100, scenario);
            assert_only_partition_fault(&totals);
            assert_exact(totals);
            guint set_count = (scenario.count + scenario.switch_size - 1) / scenario.switch_size;
            g_assert_cmpuint(totals.partition_count, ==, (guint64)set_count * totals.runs);
        }
}

static void faulty_nodes_are_found_in_split_fabric()
{
    for (guint interleaved = 0; interleaved < 2; interleaved++) {
        Scenario scenario = {
            .count = 32, .switch_size = 8, .bad = 2, .bad_speed = 0.2, .noise = 0.02};
        scenario.hides_topology = scenario.has_target = true;
        scenario.cross_speed = 0.5;
        scenario.interleaved = interleaved;
        Totals totals =
            simulate(interleaved ? "split, interleaved" : "split, 2 slow", 1500, scenario);
        assert_only_partition_fault(&totals);
        g_assert_cmpuint(totals.not_failed, ==, 0);
    }
}

static void node_alone_on_hidden_switch_is_undecided()
{
    Scenario scenario = {.count = 17, .switch_size = 8, .cross_speed = 0.5, .noise = 0.02};
    scenario.hides_topology = true;
    Totals totals = simulate("alone on a switch", 200, scenario);
    assert_only_partition_fault(&totals);
    g_assert_cmpuint(totals.undecided, ==, totals.runs);
}

static void contention_is_measured_and_fails_nothing()
{
    static const guint shapes[][2] = {{16, 8}, {32, 8}, {54, 18}, {65, 13}, {1024, 32}};
    for (guint i = 0; i < G_N_ELEMENTS(shapes); i++)
        for (guint variant = 0; variant < 8; variant++) {
            Scenario scenario = {.count = shapes[i][0], .switch_size = shapes[i][1], .noise = 0.02};
            scenario.uplink_capacity = scenario.switch_size / 2;
            scenario.hides_topology = variant % 2;
            scenario.has_target = variant / 2 % 2;
            scenario.bad = variant / 4;
            scenario.bad_speed = 0.4;
            Totals totals = simulate("2:1 oversubscribed", 100, scenario);
            assert_exact(totals);
            for (LrFaultKind kind = 0; kind < LR_FAULT_KIND_COUNT; kind++)
                g_assert_cmpuint(count_faults(&totals, kind), ==,
                                 kind == LR_FAULT_NODE ? scenario.bad * totals.runs : 0);
            g_assert_cmpuint(totals.contended_run_count, ==, totals.runs);
            g_assert_cmpfloat_with_epsilon(totals.oversubscription / totals.runs, 2, 0.25);
        }
}

static void contention_between_interleaved_switches_fails_no_node()
{
    for (guint all_pairs = 0; all_pairs < 2; all_pairs++) {
        Scenario scenario = {.count = 32, .switch_size = 8, .uplink_capacity = 3, .noise = 0.02};
        scenario.hides_topology = scenario.interleaved = scenario.has_target = true;
        scenario.all_pairs = all_pairs;
        Totals totals = simulate("contention, interleaved", 200, scenario);
        assert_exact(totals);
        g_assert_cmpuint(count_faults(&totals, LR_FAULT_LINK), ==, 0);
        g_assert_cmpuint(totals.contended_run_count, ==, totals.runs);
    }
}

static void contention_does_not_hide_slow_uplink()
{
    for (guint hides_topology = 0; hides_topology < 2; hides_topology++) {
        Scenario scenario = {.count = 64, .switch_size = 8, .uplink_capacity = 4, .noise = 0.02};
        scenario.slow_uplink = true;
        scenario.hides_topology = hides_topology;
        Totals totals = simulate("contention, slow uplink", 1000, scenario);
        assert_exact(totals);
        LrFaultKind kind = hides_topology ? LR_FAULT_PARTITION : LR_FAULT_UPLINKS;
        g_assert_cmpuint(totals.failed_candidates[kind], ==, totals.runs);
    }
}

static void degraded_node_is_undecided()
{
    static const double speeds[] = {0.84, 0.9, 0.93};
    for (guint i = 0; i < G_N_ELEMENTS(speeds); i++) {
        Scenario scenario = {.count = 32, .bad = 1, .bad_speed = speeds[i], .noise = 0.005};
        Totals totals = simulate("degraded", 1000, scenario);
        g_assert_cmpuint(totals.missed + totals.undecided + totals.falsely_failed, ==, 0);
        g_assert_cmpuint(totals.not_failed, ==, totals.runs);
    }
    Scenario scenario = {.count = 32, .bad = 1, .bad_speed = 0.97, .noise = 0.005};
    Totals totals = simulate("3% slower", 1000, scenario);
    g_assert_cmpuint(totals.missed, ==, totals.runs);
}

static void latency_outlier_is_undecided()
{
    Scenario scenario = {.count = 16, .bad = 1, .bad_speed = 1, .bad_latency = 3, .noise = 0.02};
    Totals totals = simulate("3 times the latency", 500, scenario);
    g_assert_cmpuint(totals.missed + totals.undecided + totals.falsely_failed, ==, 0);
    g_assert_cmpuint(totals.not_failed, ==, totals.runs);
}

static void only_like_hardware_is_compared()
{
    static const guint fast_counts[] = {1, 4, 7, 28, 31};
    for (guint i = 0; i < G_N_ELEMENTS(fast_counts); i++)
        for (guint bad = 0; bad < 2; bad++) {
            Scenario scenario = {.count = 32, .bad = bad, .bad_speed = 0.25, .noise = 0.02};
            scenario.fast_node_count = fast_counts[i];
            assert_exact(simulate("two classes", 500, scenario));
        }
}

#define ADD(test) g_test_add_func("/fabric_structure/" #test, test)

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, nullptr);
    g_test_set_nonfatal_assertions();
    ADD(split_fabric_is_one_fault_with_its_sets);
    ADD(faulty_nodes_are_found_in_split_fabric);
    ADD(node_alone_on_hidden_switch_is_undecided);
    ADD(contention_is_measured_and_fails_nothing);
    ADD(contention_between_interleaved_switches_fails_no_node);
    ADD(contention_does_not_hide_slow_uplink);
    ADD(degraded_node_is_undecided);
    ADD(latency_outlier_is_undecided);
    ADD(only_like_hardware_is_compared);
    return g_test_run();
}
