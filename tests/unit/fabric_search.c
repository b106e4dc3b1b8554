// The fabric stage's search and verdicts, on a seeded simulation of the probe.
#include "isolation/fabric/verdicts.h"
#include "model/fabric/pair_schedule.h"

#include <math.h>

constexpr double HEALTHY_GBS = 48;

typedef struct Fleet Fleet;
struct Fleet {
    guint node_count, rail_count;
    bool all_pairs;
    double chance_rate; // of a slow result
    // The bandwidth from `sender` to `receiver` as a fraction of HEALTHY_GBS; or null.
    double (*get_fraction)(Fleet *fleet, guint sender, guint receiver, guint rail);
    // Whether that pair hangs; or null.
    bool (*hangs)(const Fleet *fleet, guint a, guint b, guint rail);
    guint dead_node, death_round; // from 1; 0 if no node dies. Its ranks print nothing after that
    guint faulty_node;

    GRand *random;
    guint round, crossing_count, launch_count; // `crossing_count` is that of the current round
    LrValidationSpec *validation;
    LrReport *report;
};

static void fleet_clear(Fleet *fleet)
{
    g_clear_pointer(&fleet->random, g_rand_free);
    g_clear_pointer(&fleet->report, lr_report_free);
    g_clear_pointer(&fleet->validation, lr_validation_spec_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Fleet, fleet_clear)

static void add_event(LrPairLog *log, LrRankEvent event)
{
    g_array_append_val(log->events, event);
}

static float measure(Fleet *fleet, guint sender, guint receiver, guint rail)
{
    double fraction = fleet->get_fraction ? fleet->get_fraction(fleet, sender, receiver, rail) : 1;
    return (float)(HEALTHY_GBS * fraction * g_rand_double_range(fleet->random, 0.98, 1));
}

// The pairs of one round, in the stage's indexes.
static GArray *list_pairs(const Fleet *fleet, const LrLaunchPlan *plan, guint round,
                          const guint *job_indexes)
{
    if (plan->rounds)
        return g_array_ref(plan->rounds->pdata[round]);
    GArray *pairs = g_array_new(false, false, sizeof(guint));
    const LrPairSchedule schedule = {(int)fleet->node_count, fleet->all_pairs};
    LR_FOREACH_VALUE (guint, node, plan->nodes) {
        int partner =
            lr_pair_schedule_get_partner(&schedule, (int)(plan->first_round + round), (int)*node);
        if (partner > (int)*node && job_indexes[partner] != LR_NO_INDEX)
            g_array_append_vals(pairs, ((guint[]){*node, partner}), 2);
    }
    return pairs;
}

// Returns false if a pair hung.
static bool simulate_round(Fleet *fleet, const GArray *pairs, guint round, const guint *job_indexes,
                           LrPairLog *log)
{
    const guint *nodes = (const guint *)pairs->data;
    bool is_finished = true;
    fleet->crossing_count = 0;
    for (guint i = 0; i < pairs->len; i += 2)
        if (2 * nodes[i] / fleet->node_count != 2 * nodes[i + 1] / fleet->node_count)
            fleet->crossing_count++;
    for (guint i = 0; i < pairs->len; i += 2)
        for (guint rail = 0; rail < fleet->rail_count; rail++) {
            guint a = nodes[i], b = nodes[i + 1], first = job_indexes[a], second = job_indexes[b];
            if (fleet->hangs && fleet->hangs(fleet, a, b, rail)) {
                add_event(
                    log, (LrRankEvent){LR_RANK_STALLED, first, rail, nullptr, round, second, rail});
                add_event(
                    log, (LrRankEvent){LR_RANK_STALLED, second, rail, nullptr, round, first, rail});
                is_finished = false;
                continue;
            }
            LrPairMeasurement measurement = {
                .nodes = {first, second},
                .sent_gbs = {measure(fleet, a, b, rail), measure(fleet, b, a, rail)},
                .latency_us = 2,
                .round = round,
                .rail = rail};
            if (g_rand_double(fleet->random) < fleet->chance_rate)
                measurement.sent_gbs[0] /= 2;
            g_array_append_val(log->measurements, measurement);
        }
    return is_finished;
}

static void simulate_job(Fleet *fleet, const LrLaunchPlan *plan, LrPairLog *log)
{
    g_autofree guint *job_indexes = g_new(guint, fleet->node_count);
    for (guint node = 0; node < fleet->node_count; node++)
        job_indexes[node] = LR_NO_INDEX;
    for (guint i = 0; i < plan->nodes->len; i++) {
        guint node = g_array_index(plan->nodes, guint, i);
        job_indexes[node] = i;
        for (guint rail = 0; rail < fleet->rail_count; rail++) {
            add_event(log, (LrRankEvent){LR_RANK_STARTED, i, rail,
                                         .host = fleet->validation->nodes->pdata[node]});
            add_event(log, (LrRankEvent){LR_RANK_NIC_CONFIRMED, i, .rail = rail});
        }
    }
    log->follows_schedule = !plan->rounds;
    log->first_round = plan->first_round;
    const LrPairSchedule schedule = {(int)fleet->node_count, fleet->all_pairs};
    guint round_count = plan->rounds ? plan->rounds->len
                                     : lr_pair_schedule_count_rounds(&schedule) - plan->first_round;
    for (guint round = 0; round < round_count; round++) {
        guint dead = job_indexes[fleet->dead_node];
        if (fleet->death_round && ++fleet->round >= fleet->death_round && dead != LR_NO_INDEX) {
            add_event(log,
                      (LrRankEvent){LR_RANK_STALLED, dead ? 0 : 1, 0, nullptr, round, dead, 0});
            return;
        }
        g_autoptr(GArray) pairs = list_pairs(fleet, plan, round, job_indexes);
        if (!simulate_round(fleet, pairs, round, job_indexes, log))
            return;
    }
    log->is_complete = true;
}

static LrTest *simulate_launch(Fleet *fleet, const LrLaunchPlan *plan, guint step)
{
    LrTest *test = lr_test_new("fabric", "pairs");
    test->stage = (LrStageContext){LR_SCOPE_FABRIC, lr_intern_string("fabric"), .round = step,
                                   .validation = fleet->validation};
    test->hosts = g_new0(char *, plan->nodes->len + 1);
    for (guint i = 0; i < plan->nodes->len; i++)
        test->hosts[i] =
            g_strdup(fleet->validation->nodes->pdata[g_array_index(plan->nodes, guint, i)]);
    LrTable *table = lr_table_new();
    g_ptr_array_add(test->tables, table);
    table->pair_log = lr_pair_log_new();
    simulate_job(fleet, plan, table->pair_log);
    fleet->launch_count++;
    g_ptr_array_add(fleet->report->tests, test);
    return test;
}

static const char *format_name(const char *prefix, guint index)
{
    g_autofree char *name = g_strdup_printf("%s%u", prefix, index);
    return lr_intern_string(name);
}

// The verdicts come from a second search over the recorded tests, as in `report`.
static void run_stage(Fleet *fleet, guint32 seed)
{
    fleet->random = g_rand_new_with_seed(seed);
    fleet->report = lr_report_new();
    fleet->report->fleet = lr_fleet_new();
    LrValidationSpec *validation = fleet->validation = lr_validation_spec_new();
    validation->all_pairs = fleet->all_pairs;
    LrStageSpec *spec = lr_validation_spec_add_stage(validation, "fabric", LR_SCOPE_FABRIC);
    for (guint rail = 0; rail < fleet->rail_count; rail++)
        g_ptr_array_add(spec->rails, (gpointer)format_name("nic", rail));
    for (guint node = 0; node < fleet->node_count; node++)
        g_ptr_array_add(validation->nodes, (gpointer)format_name("n", node));
    g_autoptr(LrFabricSearch) search =
        lr_fabric_search_new(validation, spec, nullptr, validation->nodes);
    for (guint step = 1;; step++) {
        g_autoptr(GPtrArray) plans = lr_fabric_search_plan_step(search);
        if (plans->len == 0)
            break;
        LR_FOREACH (LrLaunchPlan, plan, plans)
            lr_fabric_search_add_test(search, simulate_launch(fleet, plan, step));
    }
    g_ptr_array_unref(lr_fabric_stage_evaluate(
        &(LrStageInput){fleet->report, validation, spec, validation->nodes}));
}

static guint count_verdicts(const Fleet *fleet, LrNodeVerdict verdict)
{
    guint count = 0;
    LR_FOREACH (LrNode, node, fleet->report->fleet->nodes)
        if (node->verdict == verdict)
            count++;
    return count;
}

// `expected` has "part name verdict" for each fault, joined by "; ".
static void assert_faults(const Fleet *fleet, const char *expected, guint not_passed_count)
{
    g_autoptr(GString) text = g_string_new(nullptr);
    LR_FOREACH (LrFault, fault, fleet->report->fleet->faults)
        g_string_append_printf(text, "%s%s %s %s", fault_index ? "; " : "",
                               lr_component_kind_to_string(fault->component), fault->name,
                               lr_node_verdict_to_string(fault->verdict));
    g_assert_cmpstr(text->str, ==, expected);
    g_assert_cmpuint(fleet->node_count - count_verdicts(fleet, LR_NODE_PASSED), ==,
                     not_passed_count);
}

static void test_healthy_fleet_takes_one_launch()
{
    static const guint sizes[] = {2, 3, 7, 64, 65, 1024};
    for (guint i = 0; i < G_N_ELEMENTS(sizes); i++) {
        g_auto(Fleet) fleet = {.node_count = sizes[i], .rail_count = 8};
        run_stage(&fleet, i);
        assert_faults(&fleet, "", 0);
        g_assert_cmpuint(fleet.launch_count, ==, 1);
    }
}

static void test_dead_node_takes_at_most_ten_launches()
{
    static const guint sizes[] = {3, 16, 1024}, rounds[] = {1, 2, 3};
    for (guint i = 0; i < G_N_ELEMENTS(sizes) * G_N_ELEMENTS(rounds); i++) {
        g_auto(Fleet) fleet = {.node_count = sizes[i / 3],
                               .rail_count = 8,
                               .dead_node = 2,
                               .death_round = rounds[i % 3]};
        run_stage(&fleet, i);
        assert_faults(&fleet, "node n2 failed", 1);
        g_test_message("%u nodes: %u launches", fleet.node_count, fleet.launch_count);
        g_assert_cmpuint(fleet.launch_count, <=, 10);
    }
}

static bool hangs_on_dead_nic(const Fleet *fleet, guint a, guint b, guint rail)
{
    return rail == 1 && (a == fleet->faulty_node || b == fleet->faulty_node);
}

static void test_hanging_nic_is_told_from_its_partner()
{
    g_auto(Fleet) fleet = {
        .node_count = 1024, .rail_count = 8, .hangs = hangs_on_dead_nic, .faulty_node = 5};
    run_stage(&fleet, 1);
    assert_faults(&fleet, "nic n5 nic1 failed", 1);
    const LrFault *fault = fleet.report->fleet->faults->pdata[0];
    g_assert_cmpstr(lr_finding_get_text(fault->finding, "detail_code"), ==, "ranks_stalled");
    g_assert_cmpuint(fleet.launch_count, <=, 10);
}

static bool hangs_on_dead_link([[maybe_unused]] const Fleet *fleet, guint a, guint b, guint rail)
{
    return rail == 0 && MIN(a, b) == 3 && MAX(a, b) == 9;
}

static void test_hanging_link_fails_no_node()
{
    g_auto(Fleet) fleet = {.node_count = 16, .rail_count = 2, .hangs = hangs_on_dead_link};
    run_stage(&fleet, 1);
    assert_faults(&fleet, "link n3 - n9 nic0 failed", 0);
}

static bool is_crossing(const Fleet *fleet, guint a, guint b)
{
    return 2 * a / fleet->node_count != 2 * b / fleet->node_count;
}

static bool hangs_across_halves(const Fleet *fleet, guint a, guint b, [[maybe_unused]] guint rail)
{
    return is_crossing(fleet, a, b);
}

static void test_disconnected_halves_fail_no_node()
{
    g_auto(Fleet) fleet = {.node_count = 16, .rail_count = 1, .hangs = hangs_across_halves};
    run_stage(&fleet, 1);
    g_assert_cmpuint(count_verdicts(&fleet, LR_NODE_FAILED) + count_verdicts(&fleet, LR_NODE_FLAKY),
                     ==, 0);
    g_assert_cmpuint(fleet.report->fleet->faults->len, >, 0);
}

static bool hangs_always([[maybe_unused]] const Fleet *fleet, [[maybe_unused]] guint a,
                         [[maybe_unused]] guint b, [[maybe_unused]] guint rail)
{
    return true;
}

static void test_broken_setup_fails_no_node()
{
    g_auto(Fleet) fleet = {.node_count = 16, .rail_count = 2, .hangs = hangs_always};
    run_stage(&fleet, 1);
    assert_faults(&fleet, "setup set-up failed", 16);
    g_assert_cmpuint(count_verdicts(&fleet, LR_NODE_UNDECIDED), ==, 16);
}

static double slow_one_direction(Fleet *fleet, guint sender, [[maybe_unused]] guint receiver,
                                 guint rail)
{
    return sender == fleet->faulty_node && rail == 1 ? 0.5 : 1;
}

static void test_slow_direction_names_nic()
{
    for (guint node_count = 3; node_count <= 80; node_count += node_count < 8 ? 1 : 24) {
        g_auto(Fleet) fleet = {.node_count = node_count,
                               .rail_count = 2,
                               .get_fraction = slow_one_direction,
                               .faulty_node = 1};
        run_stage(&fleet, node_count);
        assert_faults(&fleet, "nic n1 nic1 failed", 1);
        const LrFault *fault = fleet.report->fleet->faults->pdata[0];
        g_assert_cmpstr(lr_finding_get_text(fault->finding, "direction"), ==, "send");
        g_assert_cmpfloat_with_epsilon(lr_finding_get_number(fault->finding, "measured"),
                                       HEALTHY_GBS / 2, 0.5);
    }
}

static double slow_most_nodes([[maybe_unused]] Fleet *fleet, guint sender, guint receiver,
                              [[maybe_unused]] guint rail)
{
    return sender % 3 || receiver % 3 ? 0.4 : 1;
}

static void test_slow_majority_does_not_set_reference()
{
    g_auto(Fleet) fleet = {.node_count = 24, .rail_count = 2, .get_fraction = slow_most_nodes};
    run_stage(&fleet, 1);
    g_assert_cmpuint(count_verdicts(&fleet, LR_NODE_FAILED), ==, 16);
    g_assert_cmpuint(count_verdicts(&fleet, LR_NODE_PASSED), ==, 8);
}

static double slow_one_link([[maybe_unused]] Fleet *fleet, guint sender, guint receiver,
                            [[maybe_unused]] guint rail)
{
    return MIN(sender, receiver) == 0 && MAX(sender, receiver) == 3 ? 0.3 : 1;
}

static void test_slow_link_fails_no_node()
{
    for (guint node_count = 4; node_count <= 16; node_count *= 2) {
        g_auto(Fleet) fleet = {
            .node_count = node_count, .rail_count = 1, .get_fraction = slow_one_link};
        run_stage(&fleet, 1);
        assert_faults(&fleet, "link n0 - n3 failed", 0);
    }
}

static double slow_across_halves(Fleet *fleet, guint sender, guint receiver,
                                 [[maybe_unused]] guint rail)
{
    return is_crossing(fleet, sender, receiver) ? 0.3 : 1;
}

static void test_partition_is_one_fault()
{
    g_auto(Fleet) small = {.node_count = 16, .rail_count = 2, .get_fraction = slow_across_halves};
    run_stage(&small, 1);
    assert_faults(&small, "partition n[0-7] | n[8-15] failed", 0);
    g_auto(Fleet) large = {.node_count = 256, .rail_count = 2, .get_fraction = slow_across_halves};
    run_stage(&large, 1);
    assert_faults(&large, "partition n[0-127] | n[128-255] failed", 0);
}

// The uplink between the halves carries two pairs at full rate.
static double share_uplink(Fleet *fleet, guint sender, guint receiver, [[maybe_unused]] guint rail)
{
    return is_crossing(fleet, sender, receiver) ? fmin(1, 2.0 / fleet->crossing_count) : 1;
}

static void test_contention_is_no_fault()
{
    g_auto(Fleet) fleet = {.node_count = 32, .rail_count = 2, .get_fraction = share_uplink};
    run_stage(&fleet, 1);
    assert_faults(&fleet, "", 0);
}

static double share_uplink_with_slow_nic(Fleet *fleet, guint sender, guint receiver, guint rail)
{
    return fmin(share_uplink(fleet, sender, receiver, rail),
                slow_one_direction(fleet, sender, receiver, rail));
}

static void test_contention_does_not_hide_slow_nic()
{
    for (guint node = 0; node < 32; node += 5) {
        g_auto(Fleet) fleet = {.node_count = 32,
                               .rail_count = 2,
                               .get_fraction = share_uplink_with_slow_nic,
                               .faulty_node = node};
        run_stage(&fleet, node);
        g_autofree char *expected = g_strdup_printf("nic n%u nic1 failed", node);
        assert_faults(&fleet, expected, 1);
    }
}

static double fail_half_of_tests(Fleet *fleet, guint sender, [[maybe_unused]] guint receiver,
                                 guint rail)
{
    return sender == fleet->faulty_node && rail == 3 && g_rand_boolean(fleet->random) ? 0.5 : 1;
}

// Also the measurement of false verdicts: `-m thorough` has enough runs for the rates in the docs.
static void test_intermittent_nic_among_chance_failures()
{
    guint run_count = g_test_thorough() ? 300 : 2, missed_count = 0, false_count = 0;
    guint failed_count = 0, launch_count = 0, link_count = 0;
    for (guint seed = 0; seed < run_count; seed++) {
        g_auto(Fleet) fleet = {.node_count = 1024,
                               .rail_count = 8,
                               .chance_rate = 0.02,
                               .get_fraction = fail_half_of_tests,
                               .faulty_node = seed % 1024};
        run_stage(&fleet, seed);
        LR_FOREACH (LrNode, node, fleet.report->fleet->nodes) {
            bool is_faulty = node->name == format_name("n", fleet.faulty_node),
                 has_passed = node->verdict == LR_NODE_PASSED;
            if (is_faulty && has_passed)
                missed_count++;
            if (!is_faulty && !has_passed)
                false_count++;
            if (!is_faulty && node->verdict == LR_NODE_FAILED)
                failed_count++;
        }
        LR_FOREACH (LrFault, fault, fleet.report->fleet->faults)
            if (fault->component == LR_COMPONENT_LINK)
                link_count++;
        launch_count += fleet.launch_count;
    }
    g_test_message(
        "%u runs: %u missed; healthy nodes: %u not passed, %u failed; %u link faults; %u launches",
        run_count, missed_count, false_count, failed_count, link_count, launch_count);
    g_assert_cmpuint(missed_count, <=, run_count / 100);
    g_assert_cmpuint(false_count, <=, run_count / 100);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, nullptr);
    g_test_add_func("/fabric/healthy", test_healthy_fleet_takes_one_launch);
    g_test_add_func("/fabric/dead_node", test_dead_node_takes_at_most_ten_launches);
    g_test_add_func("/fabric/hanging_nic", test_hanging_nic_is_told_from_its_partner);
    g_test_add_func("/fabric/hanging_link", test_hanging_link_fails_no_node);
    g_test_add_func("/fabric/disconnected_halves", test_disconnected_halves_fail_no_node);
    g_test_add_func("/fabric/broken_setup", test_broken_setup_fails_no_node);
    g_test_add_func("/fabric/slow_direction", test_slow_direction_names_nic);
    g_test_add_func("/fabric/slow_majority", test_slow_majority_does_not_set_reference);
    g_test_add_func("/fabric/slow_link", test_slow_link_fails_no_node);
    g_test_add_func("/fabric/partition", test_partition_is_one_fault);
    g_test_add_func("/fabric/contention", test_contention_is_no_fault);
    g_test_add_func("/fabric/contention_with_slow_nic", test_contention_does_not_hide_slow_nic);
    g_test_add_func("/fabric/intermittent_nic", test_intermittent_nic_among_chance_failures);
    return g_test_run();
}
