// Properties of the probe's schedule, for many fleet sizes.
#include "model/fabric/pair_schedule.h"

#include <glib.h>

static int find_root(int *parents, int node)
{
    while (parents[node] != node)
        node = parents[node] = parents[parents[node]];
    return node;
}

// Returns the least number of distinct partners of any node.
static int check_schedule(const LrPairSchedule *schedule)
{
    int node_count = schedule->node_count, min_count = G_MAXINT, component_count = node_count;
    g_autofree int *last_seen_by = g_new0(int, node_count), *parents = g_new(int, node_count);
    for (int node = 0; node < node_count; node++)
        parents[node] = node;
    for (int node = 0; node < node_count; node++) {
        int count = 0;
        for (int round = 0; round < lr_pair_schedule_count_rounds(schedule); round++) {
            int partner = lr_pair_schedule_get_partner(schedule, round, node);
            if (partner == LR_NO_PARTNER)
                continue;
            g_assert_true(partner >= 0 && partner < node_count && partner != node);
            g_assert_cmpint(lr_pair_schedule_get_partner(schedule, round, partner), ==, node);
            if (last_seen_by[partner] != node + 1)
                count++;
            last_seen_by[partner] = node + 1;
            if (find_root(parents, node) != find_root(parents, partner))
                component_count--;
            parents[find_root(parents, node)] = find_root(parents, partner);
        }
        min_count = MIN(min_count, count);
    }
    g_assert_cmpint(component_count, ==, 1);
    return min_count;
}

static void test_all_pairs()
{
    for (int node_count = 2; node_count <= 130; node_count++) {
        const LrPairSchedule schedule = {node_count, node_count > LR_MAX_ALL_PAIRS_NODES};
        g_assert_cmpint(check_schedule(&schedule), ==, node_count - 1);
        g_assert_cmpint(lr_pair_schedule_count_rounds(&schedule), <=, node_count);
    }
}

static void test_large_fleet_is_connected_with_enough_partners()
{
    for (int node_count = LR_MAX_ALL_PAIRS_NODES + 1; node_count <= 16384;
         node_count += node_count < 512 ? 1 : 256) {
        const LrPairSchedule schedule = {.node_count = node_count};
        g_assert_cmpint(check_schedule(&schedule), >=, LR_MIN_SCHEDULED_PARTNERS);
        g_assert_cmpint(lr_pair_schedule_count_rounds(&schedule), ==, 20);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, nullptr);
    g_test_add_func("/pair_schedule/all_pairs", test_all_pairs);
    g_test_add_func("/pair_schedule/large_fleet",
                    test_large_fleet_is_connected_with_enough_partners);
    return g_test_run();
}
