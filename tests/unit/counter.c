// The change of a counter between two readings.
#include "model/inventory/counter.h"

static void test_delta_handles_saturation_wrap_and_reset()
{
    static const struct {
        const char *name;
        guint64 before, after, increase;
        LrDeltaPrecision precision;
    } cases[] = {
        {"link_downed", 3, 3, 0, LR_DELTA_EXACT},
        {"link_downed", 3, 5, 2, LR_DELTA_EXACT},
        {"link_downed", 250, 255, 5, LR_DELTA_LOWER_BOUND},
        {"link_downed", 255, 255, 0, LR_DELTA_UNKNOWN},
        {"link_downed", 255, 256, 1, LR_DELTA_EXACT},
        {"link_downed", 254, 0, 0, LR_DELTA_LOWER_BOUND},
        {"link_downed", 254, 1, 1, LR_DELTA_LOWER_BOUND},
        {"carrier_changes", G_MAXUINT32, 1, 2, LR_DELTA_EXACT},
        {"carrier_changes", 1000, 0, 0, LR_DELTA_LOWER_BOUND},
        {"np_cnp_sent", G_MAXUINT32, 7, 7, LR_DELTA_LOWER_BOUND},
        {"np_cnp_sent", G_MAXUINT64 - 1, 3, 5, LR_DELTA_EXACT},
    };
    for (guint i = 0; i < G_N_ELEMENTS(cases); i++) {
        LrCounterDelta delta = lr_counter_compute_delta(lr_counter_type_find(cases[i].name),
                                                        cases[i].before, cases[i].after);
        g_assert_cmpuint(delta.increase, ==, cases[i].increase);
        g_assert_cmpint(delta.precision, ==, cases[i].precision);
    }
}

static void test_delta_recovers_random_increase_across_wrap()
{
    g_autoptr(GRand) random = g_rand_new_with_seed(14);
    const LrCounterType *type = lr_counter_type_find("packet_seq_err");
    for (guint i = 0; i < 100000; i++) {
        guint32 before = g_rand_int(random), increase = g_rand_int(random) / 8;
        guint32 after = before + increase;
        g_assert_cmpuint(lr_counter_compute_delta(type, before, after).increase, ==, increase);
    }
}

static void test_type_is_null_for_traffic_counters()
{
    g_assert_null(lr_counter_type_find("port_xmit_data"));
    g_assert_null(lr_counter_type_find("lifespan"));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, nullptr);
    g_test_add_func("/counter/saturation-wrap-reset", test_delta_handles_saturation_wrap_and_reset);
    g_test_add_func("/counter/random-wrap", test_delta_recovers_random_increase_across_wrap);
    g_test_add_func("/counter/traffic", test_type_is_null_for_traffic_counters);
    return g_test_run();
}
