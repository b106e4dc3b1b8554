#include "evaluate/regression.h"

#include <math.h>

// tests/unit/regression_simulation.c measures what these give.
constexpr int MIN_WINDOW_WIDTH = 4;      // adjacent sizes that are evaluated together
constexpr int MAX_WINDOW_WIDTH = 16;     // in sweeps of hundreds of sizes
constexpr int MIN_SIZES_FOR_SCATTER = 8; // sizes from which a sweep shows its own noise
constexpr double NOISY_SCATTER = 0.045; // the scatter from which a sweep is expected to have spikes
constexpr double DRIFTING_SCATTER =
    0.033; // the scatter from which a sweep is expected to move as a whole
constexpr double QUIET_FACTOR = 1.6;       // times the scatter is the noise of a window
constexpr double NOISY_FACTOR = 2.0;       // the same in a noisy sweep
constexpr double REPEAT_FACTOR = 3.5;      // times the standard error between repeats
constexpr double SINGLE_FACTOR = 6.0;      // either of them, for one size alone
constexpr double MAX_NOISE = 0.2877;       // -log(0.75): no noise explains the loss of a quarter
constexpr double MIN_PRINTED_STEP = 0.005; // values printed more finely count as exact
constexpr int MAX_REPEATS = 100;           // more would not improve the estimate of their spread

// Losses at one large size that are a regression without repeats: 30%, or 90% in a sweep
// with spikes.
constexpr guint64 MIN_SINGLE_LOSS_BYTES = 1 << 20;
constexpr double QUIET_SINGLE_LOSS = 0.3567;
constexpr double NOISY_SINGLE_LOSS = G_LN10;
constexpr double MIN_SPIKE = 0.12;

// Changes are logarithms of ratios, above 0 for better.
typedef struct {
    const LrSample *current, *baseline;
    double change;
} Pair;

typedef struct {
    const LrSweep *current;
    Pair *pairs;
    guint count;
    double tolerance;
    double scatter;
    double shift; // the change of the sweep as a whole
    gint8 *marks;
    LrSweepDiff diff;
    double loss, possible_loss, gain; // the levels of the ranges in `diff`
} Search;

static double compute_safe_log(double value)
{
    return log(fmax(value, 1e-12));
}

// The step in which a sweep was printed, where that is coarse enough to matter.
static double find_printed_step(const LrSweep *sweep, LrMetric metric)
{
    double step = lr_metrics[metric].higher_is_better ? 0.01 : 0.1;
    for (guint i = 0; i < sweep->length; i++) {
        double value = sweep->samples[i].repeats[0];
        while (step > MIN_PRINTED_STEP && fabs(value - rint(value / step) * step) > 1e-7)
            step /= 10;
    }
    return step > MIN_PRINTED_STEP ? step : 0;
}

// The minimum change that the printed digits prove; NAN where they are too few to prove any.
static double compute_change(LrMetric metric, double current, double baseline, double step)
{
    double high = fmax(current, baseline), low = fmin(current, baseline);
    // nccl-tests prints ten seconds and more with two digits: 1.1e+07.
    if (metric == LR_METRIC_LATENCY && high >= 1e7 && fmod(high, 1e6) == 0)
        step = pow(10, floor(log10(high)) - 1);
    if (high <= 0 || (high < 10 * step && high < 1e7))
        return NAN;
    double change = fmax(0, log((high - step / 2) / fmax(low + step / 2, 1e-12)));
    return (current > baseline) == lr_metrics[metric].higher_is_better ? change : -change;
}

static void join_sweeps(Search *search, LrMetric metric, const LrSweep *baseline)
{
    const LrSweep *current = search->current;
    double step = fmax(find_printed_step(current, metric), find_printed_step(baseline, metric));
    for (const LrSample *sample = current->samples; sample < current->samples + current->length;
         sample++) {
        const LrSample *old = lr_sweep_find_sample(baseline, sample->size);
        if (!old)
            continue;
        search->diff.common_size_count++;
        double change = compute_change(metric, sample->value, old->value, step);
        if (!isnan(change) && (sample->size > 0 || current->length == 1))
            search->pairs[search->count++] = (Pair){sample, old, change};
    }
}

// The deviation of one size's change, from how neighbors differ. The largest differences are the
// edges of real changes, so the scale is taken from the others.
static double compute_scatter(const Search *search)
{
    if (search->count < MIN_SIZES_FOR_SCATTER)
        return 0;
    guint count = search->count - 1, kept_count = 0;
    g_autofree double *steps = g_new(double, count);
    for (guint i = 0; i < count; i++)
        steps[i] = fabs(search->pairs[i + 1].change - search->pairs[i].change);
    double max_step = 2.5 * LR_MAD_TO_SIGMA * lr_compute_median(steps, count), squares = 0;
    for (; kept_count < count && steps[kept_count] <= max_step; kept_count++)
        squares += steps[kept_count] * steps[kept_count];
    return sqrt(squares / kept_count / 2);
}

static double compute_shift(const Search *search)
{
    g_autofree double *changes = g_new(double, search->count);
    for (guint i = 0; i < search->count; i++)
        changes[i] = search->pairs[i].change;
    return lr_compute_median(changes, search->count);
}

// What the scatter explains of a window's change. Whatever makes a sweep noisy also moves it as a
// whole, so a window is measured from the sweep's own level, up to one scatter away.
static double compute_scatter_noise(const Search *search, int direction)
{
    double drift = search->scatter > DRIFTING_SCATTER ? search->scatter : 0;
    return (search->scatter > NOISY_SCATTER ? NOISY_FACTOR : QUIET_FACTOR) * search->scatter +
           CLAMP(direction * search->shift, -drift, drift);
}

// Adds the squared deviations of one side's repeats, each averaged over the window, so that noise
// which moves a whole run counts in full. Returns how many repeats there are.
static guint add_squares(const Pair *window, guint width, bool is_baseline, double *squares)
{
    guint repeats = MAX_REPEATS;
    for (guint i = 0; i < width; i++)
        repeats = MIN(repeats, (is_baseline ? window[i].baseline : window[i].current)->count);
    double mean = 0;
    for (guint repeat = 0; repeats > 1 && repeat < repeats; repeat++) {
        double level = 0;
        for (guint i = 0; i < width; i++)
            level += compute_safe_log(
                         (is_baseline ? window[i].baseline : window[i].current)->repeats[repeat]) /
                     width;
        double deviation = level - mean;
        mean += deviation / (repeat + 1);
        *squares += deviation * (level - mean);
    }
    return repeats;
}

// The standard error of a window's change, from the spread of repeats; 0 without any.
static double compute_standard_error(const Pair *window, guint width)
{
    double squares = 0;
    double current = add_squares(window, width, false, &squares);
    double baseline = add_squares(window, width, true, &squares);
    return current + baseline > 2
               ? sqrt(squares / (current + baseline - 2) * (1 / current + 1 / baseline))
               : 0;
}

// The window's change in one direction: the mean without the size that changed most. 0 unless two
// neighbors are beyond the tolerance. Spikes come in pairs where a sweep is noisy, so there it is
// the change that more than half of the sizes reach.
static double compute_window_change(const Search *search, const Pair *window, guint width,
                                    int direction)
{
    double changes[MAX_WINDOW_WIDTH], sum = 0;
    bool has_adjacent_changes = false;
    for (guint i = 0; i < width; i++) {
        sum += changes[i] = direction * window[i].change;
        has_adjacent_changes |= i > 0 && fmin(changes[i - 1], changes[i]) > search->tolerance;
    }
    if (!has_adjacent_changes)
        return width == 1 ? sum : 0;
    lr_compute_median(changes, width);
    return search->scatter > NOISY_SCATTER ? changes[(width - 1) / 2]
                                           : (sum - changes[width - 1]) / (width - 1);
}

// Widens the window over all neighbors that are beyond the tolerance too, and trims those that
// are not.
static LrChangedRange build_range(const Search *search, const Pair *window, guint width,
                                  int direction, double level, double noise)
{
    const Pair *first = window, *last = window + width - 1, *typical = window;
    for (const Pair *pair = first; pair <= last; pair++)
        if (fabs(direction * pair->change - level) < fabs(direction * typical->change - level))
            typical = pair;
    while (first < typical && direction * first->change <= search->tolerance)
        first++;
    while (last > typical && direction * last->change <= search->tolerance)
        last--;
    while (first > search->pairs && direction * first[-1].change > search->tolerance)
        first--;
    while (last + 1 < search->pairs + search->count &&
           direction * last[1].change > search->tolerance)
        last++;
    return (LrChangedRange){(guint)(last - first + 1), first->current->size, last->current->size,
                            typical->current,          typical->baseline,    -expm1(-noise)};
}

static void evaluate_window(Search *search, const Pair *window, guint width, double min_error)
{
    for (int direction = -1; direction <= 1; direction += 2) {
        double level = compute_window_change(search, window, width, direction);
        if (level <= search->tolerance)
            continue;
        double error = fmax(min_error, compute_standard_error(window, width));
        double noise =
            width == 1 && search->count > 1
                ? fmin(SINGLE_FACTOR * fmax(search->scatter, error), G_LN2)
                : fmin(fmax(compute_scatter_noise(search, direction), REPEAT_FACTOR * error),
                       MAX_NOISE);
        bool is_real = level > noise;
        for (guint i = 0; is_real && i < width; i++)
            if (direction * window[i].change > search->tolerance)
                search->marks[window[i].current - search->current->samples] = (gint8)direction;
        if (direction > 0 && !is_real)
            continue;
        double *max_level = direction > 0 ? &search->gain
                            : is_real     ? &search->loss
                                          : &search->possible_loss;
        LrChangedRange *range = direction > 0 ? &search->diff.gain
                                : is_real     ? &search->diff.loss
                                              : &search->diff.possible_loss;
        if (level > *max_level * 1.001) {
            *max_level = level;
            *range = build_range(search, window, width, direction, level, noise);
        }
    }
}

static bool is_repeated(const Pair *pair)
{
    return pair->current->count > 1 && pair->baseline->count > 1;
}

// Spikes in the baseline appear as gains, and those at small sizes are not a loss of bandwidth.
static bool has_spikes(const Search *search)
{
    for (const Pair *pair = search->pairs; pair < search->pairs + search->count; pair++)
        if ((pair->current->size < MIN_SINGLE_LOSS_BYTES ? fabs(pair->change) : pair->change) >
            MIN_SPIKE)
            return true;
    return search->scatter > DRIFTING_SCATTER;
}

// Without repeats, a single size is a regression only if no spike of this sweep could explain it.
static void evaluate_unrepeated_size(Search *search, const Pair *pair, double max_spike)
{
    double loss = -pair->change;
    LrChangedRange range = {
        1, pair->current->size, pair->current->size, pair->current, pair->baseline, NAN};
    if (pair->current->size >= MIN_SINGLE_LOSS_BYTES && loss > fmax(max_spike, search->tolerance)) {
        search->marks[pair->current - search->current->samples] = -1;
        if (!search->diff.loss.size_count)
            search->diff.loss = range;
    } else if (loss > fmax(search->possible_loss, 2 * search->tolerance + 4 * search->scatter)) {
        search->possible_loss = loss;
        search->diff.possible_loss = range;
    }
}

// A few repeats can agree by chance, so a size's error is at least that of the typical size.
static void evaluate_single_sizes(Search *search)
{
    g_autofree double *errors = g_new(double, search->count);
    guint repeated_count = 0;
    for (const Pair *pair = search->pairs; pair < search->pairs + search->count; pair++)
        if (is_repeated(pair))
            errors[repeated_count++] = compute_standard_error(pair, 1);
    double max_spike = has_spikes(search) ? NOISY_SINGLE_LOSS : QUIET_SINGLE_LOSS;
    double typical = repeated_count ? lr_compute_median(errors, repeated_count) : 0;
    for (const Pair *pair = search->pairs; pair < search->pairs + search->count; pair++) {
        if (is_repeated(pair))
            evaluate_window(search, pair, 1, typical);
        else
            evaluate_unrepeated_size(search, pair, max_spike);
    }
}

LrSweepDiff lr_sweep_diff_compute(LrMetric metric, const LrSweep *current, const LrSweep *baseline,
                                  double tolerance, gint8 *marks)
{
    g_autofree Pair *pairs = g_new(Pair, current->length);
    // A tolerance of 5% allows 5% less bandwidth, and 5% more time.
    double allowed = lr_metrics[metric].higher_is_better ? -log1p(-tolerance) : log1p(tolerance);
    Search search = {current, pairs, .tolerance = allowed + 1e-12, .marks = marks};
    join_sweeps(&search, metric, baseline);
    bool exceeds_tolerance = false;
    for (guint i = 0; i < search.count; i++)
        exceeds_tolerance |= fabs(pairs[i].change) > search.tolerance;
    if (!exceeds_tolerance)
        return search.diff;
    guint width = MIN(search.count, CLAMP(search.count / 16, MIN_WINDOW_WIDTH, MAX_WINDOW_WIDTH));
    search.scatter = compute_scatter(&search);
    search.shift = compute_shift(&search);
    for (guint i = 0; i + width <= search.count; i++)
        evaluate_window(&search, pairs + i, width, 0);
    if (width > 1)
        evaluate_single_sizes(&search);
    return search.diff;
}
