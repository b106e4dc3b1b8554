// Seeded simulations of a year of daily runs with 2% noise. `-m thorough --verbose` prints the
// rates.
#include "history/change_point.h"

#include <math.h>

constexpr guint LENGTH = 365;
constexpr double NOISE = 0.02;

static guint get_trial_count()
{
    return g_test_thorough() ? 20000 : 2000;
}

static void fill_noise(GRand *random, double *values, guint count)
{
    for (guint i = 0; i < count; i++)
        values[i] = 100 * (1 + NOISE * sqrt(-2 * log(1 - g_rand_double(random))) *
                                   cos(2 * G_PI * g_rand_double(random)));
}

static void scale_range(double *values, guint start, guint end, double factor)
{
    for (guint i = start; i < end; i++)
        values[i] *= factor;
}

static double measure_false_rate(guint length, double outlier_rate)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(length);
    guint false_count = 0;
    for (guint trial = 0; trial < get_trial_count(); trial++) {
        double values[LENGTH];
        fill_noise(random, values, length);
        for (guint i = 0; i < length; i++)
            if (g_rand_double(random) < outlier_rate)
                values[i] *= g_rand_double_range(random, 0.3, 0.9);
        g_autoptr(GArray) changes = lr_find_change_points(values, length, 1);
        if (changes->len)
            false_count++;
    }
    double rate = (double)false_count / get_trial_count();
    g_test_message("%u runs, %.0f%% outliers: %.2f%% report a change", length, 100 * outlier_rate,
                   100 * rate);
    return rate;
}

static void test_unchanged_series_report_no_change()
{
    g_assert_cmpfloat(measure_false_rate(LENGTH, 0), <=, 0.005);
    g_assert_cmpfloat(measure_false_rate(LENGTH, 0.01), <=, 0.01);
    g_assert_cmpfloat(measure_false_rate(LENGTH, 0.02), <=, 0.01);
    g_assert_cmpfloat(measure_false_rate(30, 0.02), <=, 0.01);
    g_assert_cmpfloat(measure_false_rate(10, 0), <=, 0.01);
}

static void test_five_percent_step_is_located()
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    guint found_count = 0;
    for (guint trial = 0; trial < get_trial_count(); trial++) {
        double values[LENGTH];
        guint position = g_rand_int_range(random, 15, LENGTH - 15);
        fill_noise(random, values, LENGTH);
        scale_range(values, position, LENGTH, 0.95);
        g_autoptr(GArray) changes = lr_find_change_points(values, LENGTH, 1);
        const LrChangePoint *change =
            changes->len == 1 ? &g_array_index(changes, LrChangePoint, 0) : nullptr;
        if (change && change->index == change->end_index &&
            abs((int)(change->index - position)) <= 3)
            found_count++;
    }
    g_test_message("5%% steps located: %.2f%%", 100.0 * found_count / get_trial_count());
    g_assert_cmpfloat(found_count, >=, 0.99 * get_trial_count());
}

// The fraction of series, declining by `loss` from `start` on, that are one drift of about that
// size.
static double measure_drift_rate(guint length, guint start, double loss)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    guint found_count = 0, drift_count = 0;
    for (guint trial = 0; trial < get_trial_count(); trial++) {
        double values[LENGTH];
        fill_noise(random, values, length);
        for (guint i = start; i < length; i++)
            values[i] *= 1 - loss * (i - start) / (length - 1 - start);
        g_autoptr(GArray) changes = lr_find_change_points(values, length, 1);
        if (!(lr_change_points_get_level(changes, length - 1) <
              lr_change_points_get_level(changes, 0)))
            continue;
        found_count++;
        const LrChangePoint *change = &g_array_index(changes, LrChangePoint, 0);
        if (changes->len == 1 && change->end_index > change->index &&
            fabs(1 - change->after / change->before - loss) < 0.045)
            drift_count++;
    }
    g_test_message("%.0f%% over %u runs: %.2f%% found, %.2f%% as one drift", 100 * loss,
                   length - start, 100.0 * found_count / get_trial_count(),
                   100.0 * drift_count / get_trial_count());
    g_assert_cmpfloat(found_count, >=, 0.99 * get_trial_count());
    return (double)drift_count / get_trial_count();
}

static void test_drift_is_found()
{
    g_assert_cmpfloat(measure_drift_rate(LENGTH, 0, 0.10), >=, 0.97);
    g_assert_cmpfloat(measure_drift_rate(LENGTH, 265, 0.10), >=, 0.9);
    g_assert_cmpfloat(measure_drift_rate(30, 0, 0.16), >=, 0.85);
}

static void test_recovered_dip_is_two_steps()
{
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    double values[LENGTH];
    fill_noise(random, values, LENGTH);
    scale_range(values, 150, 160, 0.8);
    g_autoptr(GArray) changes = lr_find_change_points(values, LENGTH, 1);
    g_assert_cmpuint(changes->len, ==, 2);
    g_assert_cmpuint(g_array_index(changes, LrChangePoint, 0).index, ==, 150);
    g_assert_cmpuint(g_array_index(changes, LrChangePoint, 1).index, ==, 160);
    g_assert_cmpfloat_with_epsilon(lr_change_points_get_level(changes, LENGTH - 1), 100, 0.5);
}

static void test_latest_drop_needs_two_runs()
{
    for (guint low_count = 1; low_count <= 2; low_count++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(4);
        double values[30];
        fill_noise(random, values, 30);
        scale_range(values, 30 - low_count, 30, 0.8);
        g_autoptr(GArray) changes = lr_find_change_points(values, 30, 1);
        g_assert_cmpuint(changes->len, ==, low_count - 1);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, nullptr);
    g_test_add_func("/change-point/unchanged", test_unchanged_series_report_no_change);
    g_test_add_func("/change-point/step", test_five_percent_step_is_located);
    g_test_add_func("/change-point/drift", test_drift_is_found);
    g_test_add_func("/change-point/dip", test_recovered_dip_is_two_steps);
    g_test_add_func("/change-point/latest", test_latest_drop_needs_two_runs);
    return g_test_run();
}
