// The error rates of the baseline rule, on seeded sweeps of 31 sizes. With --verbose it prints the
// values in docs/baselines.md; -m thorough runs ten times as many trials.
#include "evaluate/evaluate.h"

#include <math.h>

constexpr int SIZES = 31;
constexpr int FIRST_LARGE_SIZE = 17; // the index of 1 MiB
constexpr double SPIKE = 0.32;       // the mean logarithm of a spike

typedef struct {
    double point;  // the deviation of each time, as a fraction
    double run;    // and of all the times of one run together
    double spikes; // the fraction of times that were interrupted
} Noise;

typedef struct {
    const char *name;
    Noise noise;
    guint repeats, baseline_repeats;
    guint halves; // 2 for in place and out of place
    double loss;
    double max_false_rate, min_detection_rate; // what the test allows
} Scenario;

// The probe's noise is that of 19 runs of all_reduce between two ranks of a virtual machine.
#define STEADY {0.02, 0, 0}
#define PROBE {0.04, 0.03, 0.05}

static const Scenario scenarios[] = {
    {"steady", STEADY, 1, 1, 2, 0.1, 0.01, 0.99},
    {"steady-one-placement", STEADY, 1, 1, 1, 0.1, 0.01, 0.99},
    {"steady-3-repeats", STEADY, 3, 3, 2, 0.1, 0.01, 0.99},
    {"steady-5-baselines", STEADY, 1, 5, 2, 0.1, 0.01, 0.99},
    {"probe", PROBE, 1, 1, 2, 0.1, 0.1, 0.35},
    {"probe-large-loss", PROBE, 1, 1, 2, 0.3, 0.1, 0.98},
    {"probe-5-repeats", PROBE, 5, 5, 2, 0.1, 0.04, 0.55},
    {"probe-5-repeats-large-loss", PROBE, 5, 5, 2, 0.3, 0.04, 0.98},
};

static double draw_normal(GRand *random)
{
    return sqrt(-2 * log(1 - g_rand_double(random))) * cos(2 * G_PI * g_rand_double(random));
}

static double round_as_printed(double value)
{
    return round(value * 100) / 100;
}

// Sizes from `first` up to `last` lose the scenario's fraction of their speed.
static LrTable *build_table(const Scenario *scenario, GRand *random, guint first, guint last)
{
    LrTable *table = lr_table_new();
    lr_table_set_dim(table, LR_DIM_TOOL, LR_TOOL_PROBE);
    double shift = exp(scenario->noise.run * draw_normal(random));
    for (guint half = 0; half < scenario->halves; half++) {
        LrDims dims = table->dims;
        lr_dims_set(&dims, LR_DIM_PLACEMENT, half ? "in_place" : "out_of_place");
        for (guint i = 0; i < SIZES; i++) {
            guint64 size = G_GUINT64_CONSTANT(8) << i;
            double time =
                (25 + size / 2e5) * shift * exp(scenario->noise.point * draw_normal(random));
            if (g_rand_double(random) < scenario->noise.spikes)
                time *= pow(1 - g_rand_double(random), -SPIKE);
            if (i >= first && i < last)
                time /= 1 - scenario->loss;
            lr_series_add(lr_table_get_or_add_series(table, LR_METRIC_LATENCY, &dims), size,
                          round_as_printed(time));
            lr_series_add(lr_table_get_or_add_series(table, LR_METRIC_BANDWIDTH, &dims), size,
                          round_as_printed(size * 1.875 / time / 1e3));
        }
    }
    return table;
}

static LrReport *build_report(const Scenario *scenario, GRand *random, guint repeats, guint first,
                              guint last)
{
    LrReport *report = lr_report_new();
    for (guint repeat = 1; repeat <= repeats; repeat++) {
        LrTest *test = lr_test_new("suite", "all_reduce");
        test->repeat = repeats > 1 ? repeat : 0;
        g_ptr_array_add(test->tables, build_table(scenario, random, first, last));
        g_ptr_array_add(report->tests, test);
    }
    return report;
}

// The fraction of trials that regress when `width` adjacent sizes with indexes in [start, end) are
// slower.
static double measure_regression_rate(const Scenario *scenario, guint width, int start, int end)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(width);
    guint trials = g_test_thorough() ? 10000 : 1000, regression_count = 0;
    for (guint trial = 0; trial < trials; trial++) {
        guint first = g_rand_int_range(random, start, end - (int)width + 1);
        g_autoptr(LrReport) baseline =
            build_report(scenario, random, scenario->baseline_repeats, 0, 0);
        g_autoptr(LrReport) report =
            build_report(scenario, random, scenario->repeats, first, first + width);
        lr_evaluate_report(report, baseline);
        regression_count += !lr_report_has_passed(report);
    }
    return (double)regression_count / trials;
}

static void test_scenario(gconstpointer data)
{
    const Scenario *scenario = data;
    double false_alarms = measure_regression_rate(scenario, 0, 0, SIZES),
           detection_rate = measure_regression_rate(scenario, 4, 0, SIZES);
    g_test_message("%s: %.2f%% of unchanged runs, %.2f%% of %.0f%% losses", scenario->name,
                   false_alarms * 100, detection_rate * 100, scenario->loss * 100);
    g_assert_cmpfloat(false_alarms, <=, scenario->max_false_rate);
    g_assert_cmpfloat(detection_rate, >=, scenario->min_detection_rate);
}

static void test_wider_losses()
{
    g_assert_cmpfloat(measure_regression_rate(&scenarios[1], 12, 0, SIZES), >=, 0.99);
    g_assert_cmpfloat(measure_regression_rate(&scenarios[1], SIZES, 0, SIZES), >=, 0.99);
}

static void test_noisy_whole_sweeps()
{
    Scenario slower = {"", PROBE, 1, 1, 2, 0.1, 0, 0};
    double small = measure_regression_rate(&slower, SIZES, 0, SIZES);
    slower.loss = 0.2;
    double large = measure_regression_rate(&slower, SIZES, 0, SIZES);
    g_test_message("probe, every size: %.2f%% of 10%% losses, %.2f%% of 20%% losses", small * 100,
                   large * 100);
    g_assert_cmpfloat(large, >=, 0.95);
}

static void test_one_slow_size()
{
    Scenario halved = scenarios[0];
    halved.loss = 0.5;
    double small = measure_regression_rate(&halved, 1, 0, FIRST_LARGE_SIZE);
    double large = measure_regression_rate(&halved, 1, FIRST_LARGE_SIZE, SIZES);
    g_test_message("one size at half its speed: %.2f%% below 1 MiB, %.2f%% from 1 MiB", small * 100,
                   large * 100);
    g_assert_cmpfloat(small, <=, 0.02);
    g_assert_cmpfloat(large, >=, 0.99);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, nullptr);
    g_test_set_nonfatal_assertions();
    for (guint i = 0; i < G_N_ELEMENTS(scenarios); i++) {
        g_autofree char *path = g_strconcat("/simulation/", scenarios[i].name, nullptr);
        g_test_add_data_func(path, &scenarios[i], test_scenario);
    }
    g_test_add_func("/simulation/wide-losses-are-detected", test_wider_losses);
    g_test_add_func("/simulation/noise-does-not-hide-a-slower-sweep", test_noisy_whole_sweeps);
    g_test_add_func("/simulation/single-size-regresses-only-when-large", test_one_slow_size);
    return g_test_run();
}
