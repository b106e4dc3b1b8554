#include "history/change_point.h"

#include "util/statistics.h"

#include <math.h>

// Printed values are rounded, so a series may have no noise at all.
constexpr double MIN_NOISE = 0.003;
// The median of seven ignores three adjacent outliers. That of five follows a step sooner, which
// matters at the ends of a series.
constexpr guint INNER_RADIUS = 3;
constexpr guint EDGE_RADIUS = 2;
constexpr double OUTLIER_SIGMAS = 3.5;
// The first or last two values are no outliers if both are this far from the level.
constexpr double CONFIRMED_SIGMAS = 5;
constexpr guint MIN_INNER_LENGTH = 4;
// The squared z-score that a step needs in a long series. The noise of a short one is uncertain.
constexpr double MIN_SQUARED_SCORE = 20;
constexpr double SHORT_SERIES_LENGTH = 12;
// In units of the variance: how much better than one step a ramp must fit, and how much worse it
// may fit for each further step that it replaces.
constexpr double RAMP_ADVANTAGE = 10;
constexpr double STEP_PENALTY = 14;
constexpr guint MIN_RAMP_LENGTH = 5;
constexpr guint POSITION_RADIUS = 12;

// The logarithms of a series without its outliers, as prefix sums.
typedef struct {
    guint count;
    double *values;
    double *sums, *moments; // of the values before an index, and of each times its index
    double variance;        // of the noise
    double min_gain;        // in the residual sum of squares, for a step
} Series;

static double estimate_noise(const double *values, guint count, double *scratch)
{
    for (guint i = 1; i < count; i++)
        scratch[i - 1] = fabs(values[i] - values[i - 1]);
    return fmax(lr_select_median(scratch, count - 1) * LR_MAD_TO_SIGMA / G_SQRT2, MIN_NOISE);
}

static double compute_local_median(const double *values, guint count, guint index)
{
    double window[2 * INNER_RADIUS + 1];
    bool is_inner = index >= INNER_RADIUS && index + INNER_RADIUS < count;
    guint radius = is_inner ? INNER_RADIUS : EDGE_RADIUS, length = 2 * radius + 1;
    guint start = MIN(index - MIN(index, radius), count - length);
    memcpy(window, values + start, length * sizeof *window);
    return lr_select_median(window, length);
}

// Whether the values at `index` and `index + 1` differ from their neighbors in the same direction.
static bool is_pair_confirmed(const double *values, guint count, guint index, double noise)
{
    double level = compute_local_median(values, count, index);
    double first = values[index] - level, second = values[index + 1] - level;
    return fmin(first, second) > CONFIRMED_SIGMAS * noise ||
           fmax(first, second) < -CONFIRMED_SIGMAS * noise;
}

// A value that is far from its neighbors' median is replaced by that.
static void replace_outliers(const double *values, guint count, double noise, double *cleaned)
{
    guint start = is_pair_confirmed(values, count, 0, noise) ? 2 : 0;
    guint end = is_pair_confirmed(values, count, count - 2, noise) ? count - 2 : count;
    memcpy(cleaned, values, count * sizeof *values);
    for (guint i = start; i < end; i++) {
        // Most values are close to both neighbors, and need no median.
        double limit = OUTLIER_SIGMAS * noise;
        if (i > 0 && i + 1 < count && fabs(values[i] - values[i - 1]) < limit &&
            fabs(values[i] - values[i + 1]) < limit)
            continue;
        double median = compute_local_median(values, count, i);
        if (fabs(values[i] - median) > limit)
            cleaned[i] = median;
    }
}

static double get_mean(const Series *series, guint start, guint end)
{
    return (series->sums[end] - series->sums[start]) / (end - start);
}

// How much a step at `index` lowers the residual sum of squares of [start, end).
static double compute_step_gain(const Series *series, guint start, guint index, guint end)
{
    double left_count = index - start, right_count = end - index;
    double imbalance = (series->sums[index] - series->sums[start]) * right_count -
                       (series->sums[end] - series->sums[index]) * left_count;
    return imbalance * imbalance / (left_count * right_count * (end - start));
}

// The index of the best step in [start, end); 0 for none.
static guint find_best_step(const Series *series, guint start, guint end, double *best_gain)
{
    guint best = 0, last_length = end == series->count ? 2 : MIN_INNER_LENGTH;
    *best_gain = 0;
    for (guint index = start + (start ? MIN_INNER_LENGTH : 2); index + last_length <= end;
         index++) {
        double gain = compute_step_gain(series, start, index, end);
        if (gain > *best_gain) {
            *best_gain = gain;
            best = index;
        }
    }
    return best;
}

// Binary segmentation misses a short dip in a long series, so without a step the halves, and a
// part that overlaps both, are searched too.
static guint find_step(const Series *series, guint start, guint end, guint depth)
{
    double gain;
    guint index = find_best_step(series, start, end, &gain), length = end - start;
    // Each level has twice as many chances of a false step.
    if (gain > series->min_gain + 4 * depth * series->variance)
        return index;
    if (length < 16 * MIN_INNER_LENGTH || depth == 2)
        return 0;
    return find_step(series, start, start + length / 2, depth + 1)
               ?: find_step(series, start + length / 2, end, depth + 1)
                  ?: find_step(series, start + length / 4, end - length / 4, depth + 1);
}

static void split_segment(const Series *series, guint start, guint end, GArray *bounds)
{
    guint index = find_step(series, start, end, 0);
    if (!index)
        return;
    split_segment(series, start, index, bounds);
    g_array_append_val(bounds, index);
    split_segment(series, index, end, bounds);
}

static guint get_bound(const GArray *bounds, guint index)
{
    return g_array_index(bounds, guint, index);
}

// The mean of the position's posterior, which is nearer the truth than its mode.
static guint refine_position(const Series *series, guint start, guint end)
{
    double best_gain, total = 0, weighted = 0;
    guint best = find_best_step(series, start, end, &best_gain);
    for (guint index = MAX(best, start + 1 + POSITION_RADIUS) - POSITION_RADIUS;
         best && index < MIN(end, best + POSITION_RADIUS); index++) {
        double likelihood = exp(fmin(compute_step_gain(series, start, index, end) - best_gain, 0) /
                                (2 * series->variance));
        total += likelihood;
        weighted += likelihood * index;
    }
    return best ? (guint)lround(weighted / total) : 0;
}

// A split that was made before its neighbors were known may be misplaced, or needless.
static void refine_bounds(const Series *series, GArray *bounds)
{
    for (guint i = 1; i + 1 < bounds->len;) {
        guint start = get_bound(bounds, i - 1), end = get_bound(bounds, i + 1);
        guint index = refine_position(series, start, end);
        if (index && compute_step_gain(series, start, index, end) > series->min_gain / 2)
            g_array_index(bounds, guint, i++) = index;
        else
            g_array_remove_index(bounds, i);
    }
}

// Level until `first`, linear until `last`, then level again.
typedef struct {
    guint first, last;
    double before, after, gain;
} Ramp;

static Ramp fit_ramp(const Series *series, guint start, guint end, guint first, guint last)
{
    double length = last - first, tail_count = end - last, count = end - start;
    double ramp_sum = series->sums[last] - series->sums[first];
    // The regressor rises from 0 at `first` to 1 at `last`.
    double x = (length - 1) / 2 + tail_count;
    double xx = (length - 1) * (2 * length - 1) / (6 * length) + tail_count;
    double xy = (series->moments[last] - series->moments[first] - first * ramp_sum) / length +
                series->sums[end] - series->sums[last];
    double mean = get_mean(series, start, end), covariance = xy - x * mean;
    double rise = covariance / (xx - x * x / count), before = mean - rise * x / count;
    return (Ramp){first, last, before, before + rise, rise * covariance};
}

static Ramp find_best_ramp(const Series *series, guint start, guint end)
{
    Ramp best = fit_ramp(series, start, end, start, end - 1);
    for (int pass = 0; pass < 3; pass++) {
        for (guint first = start; first + MIN_RAMP_LENGTH <= best.last; first++) {
            Ramp ramp = fit_ramp(series, start, end, first, best.last);
            best = ramp.gain > best.gain ? ramp : best;
        }
        for (guint last = best.first + MIN_RAMP_LENGTH; last < end; last++) {
            Ramp ramp = fit_ramp(series, start, end, best.first, last);
            best = ramp.gain > best.gain ? ramp : best;
        }
    }
    return best;
}

static double get_rise(const Series *series, const GArray *bounds, guint index)
{
    guint bound = get_bound(bounds, index);
    return get_mean(series, bound, get_bound(bounds, index + 1)) -
           get_mean(series, get_bound(bounds, index - 1), bound);
}

static void add_change(GArray *changes, guint index, guint end_index, double before, double after)
{
    if (fabs(after - before) >= log1p(LR_MIN_CHANGE))
        g_array_append_vals(changes, &(LrChangePoint){index, end_index, exp(before), exp(after)},
                            1);
}

// The steps at the bounds from `first` to `last` have one direction, and may be one drift.
static void add_steps_or_drift(const Series *series, const GArray *bounds, guint first, guint last,
                               GArray *changes)
{
    guint start = get_bound(bounds, first - 1), end = get_bound(bounds, last + 1);
    double steps_gain = 0, largest_rise = 0;
    for (guint i = first; i <= last; i++) {
        steps_gain +=
            compute_step_gain(series, start, get_bound(bounds, i), get_bound(bounds, i + 1));
        largest_rise = fmax(largest_rise, fabs(get_rise(series, bounds, i)));
    }
    // Steps that are each too small to report may add up.
    bool are_steps_small = last > first && largest_rise < log1p(LR_MIN_CHANGE);
    Ramp ramp = end - start > MIN_RAMP_LENGTH ? find_best_ramp(series, start, end) : (Ramp){};
    if (are_steps_small ||
        ramp.gain >
            steps_gain + (RAMP_ADVANTAGE - STEP_PENALTY * (last - first)) * series->variance) {
        add_change(changes, ramp.first + 1, ramp.last, ramp.before, ramp.after);
        return;
    }
    for (guint i = first; i <= last; i++) {
        guint bound = get_bound(bounds, i);
        add_change(changes, bound, bound, get_mean(series, get_bound(bounds, i - 1), bound),
                   get_mean(series, bound, get_bound(bounds, i + 1)));
    }
}

GArray *lr_find_change_points(const double *values, guint count, guint series_count)
{
    GArray *changes = g_array_new(false, false, sizeof(LrChangePoint));
    if (count < LR_MIN_SERIES_LENGTH)
        return changes;
    g_autofree double *memory = g_new(double, 3 * (count + 1));
    Series series = {count, memory, memory + count + 1, memory + 2 * (count + 1), 0, 0};
    double *logarithms = series.sums;
    for (guint i = 0; i < count; i++)
        logarithms[i] = log(values[i]);
    double noise = estimate_noise(logarithms, count, series.moments);
    replace_outliers(logarithms, count, noise, series.values);
    series.variance = noise * noise;
    series.min_gain = (MIN_SQUARED_SCORE + 2 * log(series_count)) *
                      (1 + SHORT_SERIES_LENGTH / count) * series.variance;
    series.sums[0] = series.moments[0] = 0;
    for (guint i = 0; i < count; i++) {
        series.sums[i + 1] = series.sums[i] + series.values[i];
        series.moments[i + 1] = series.moments[i] + i * series.values[i];
    }

    g_autoptr(GArray) bounds = g_array_new(false, true, sizeof(guint));
    g_array_set_size(bounds, 1);
    split_segment(&series, 0, count, bounds);
    g_array_append_val(bounds, count);
    refine_bounds(&series, bounds);
    for (guint first = 1, last; first + 1 < bounds->len; first = last + 1) {
        for (last = first;
             last + 2 < bounds->len &&
             get_rise(&series, bounds, last + 1) * get_rise(&series, bounds, first) > 0;)
            last++;
        add_steps_or_drift(&series, bounds, first, last, changes);
    }
    return changes;
}

double lr_change_points_get_level(const GArray *changes, guint index)
{
    double level = changes->len ? g_array_index(changes, LrChangePoint, 0).before : NAN;
    LR_FOREACH_VALUE (LrChangePoint, change, changes) {
        if (index < change->index)
            break;
        double progress =
            fmin((index - change->index + 1.0) / (change->end_index - change->index + 1), 1);
        level = change->before * pow(change->after / change->before, progress);
    }
    return level;
}
