#include "evaluate/curve.h"

#include "evaluate/layout.h"
#include "model/findings/evaluation.h"

#include <math.h>

// Below this size a GPU collective's time is dominated by latency and protocol switches.
constexpr guint64 MEDIUM_MESSAGE_BYTES = 16 * LR_MIB;
constexpr double FAST_LINK_GBS = 500;
constexpr double MAX_PLATEAU_SPREAD = 1.1;

// Fractions of the plateau. Healthy runs that stage through host memory settle as low as 39%.
constexpr double DEFAULT_COLLAPSE_FRACTION = 0.3;
constexpr double COLLAPSE_WARNING_FRACTION = 0.6;

// Below an eighth of a large message, a switch of algorithm drops a healthy curve to as little as
// 38% for two sizes, and to 20% for one.
constexpr guint64 MIN_DIP_BYTES = 8 * LR_MIB;
constexpr double EARLY_WIDE_DIP_FRACTION = 1.0 / 3;
constexpr double EARLY_SINGLE_DIP_FRACTION = 0.15;
constexpr double WIDE_DIP_FRACTION = 0.5;
// No healthy curve has such a drop once it has reached this fraction of its final bandwidth.
constexpr double SETTLED_FRACTION = 0.7;
constexpr double SETTLED_WIDE_DIP_FRACTION = 0.75;
constexpr double SETTLED_SINGLE_DIP_FRACTION = 0.6;

guint64 lr_get_large_message_size(const LrCriteria *criteria, const LrDims *dims)
{
    if (criteria->large_message_bytes != LR_NO_SIZE)
        return criteria->large_message_bytes;
    if (!lr_dims_is_gpu_collective(dims))
        return lr_benchmark_from_dims(dims)->large_message_bytes ?: LR_MIB;
    // A GPU collective divides a message among its ranks, so more ranks peak later.
    guint64 rank_count = (guint64)lr_dims_get_integer(dims, LR_DIM_RANKS);
    if (rank_count > 1024)
        return 8192 * LR_MIB;
    // So do faster links: a healthy NVL72 rack is at 80% of its ceiling at 512 MiB.
    const LrGpuSpec *gpu = lr_gpu_spec_find(dims->value[LR_DIM_GPU]);
    guint64 min_bytes = gpu && gpu->usable_rate_gbs > FAST_LINK_GBS ? 1024 * LR_MIB : 512 * LR_MIB;
    return CLAMP(rank_count * 16 * LR_MIB, min_bytes, 4096 * LR_MIB);
}

bool lr_size_reaches(guint64 size, guint64 threshold)
{
    return size >= threshold - threshold / 16;
}

bool lr_sweep_ends_on_plateau(const LrSweep *sweep)
{
    const LrSample *last = &sweep->samples[sweep->length - 1], *sample = last;
    double min = last->value, max = last->value;
    if (!lr_size_reaches(last->size, MEDIUM_MESSAGE_BYTES))
        return false;
    while (!lr_size_reaches(last->size / 4, sample->size)) {
        if (sample == sweep->samples)
            return false;
        sample--;
        min = fmin(min, sample->value);
        max = fmax(max, sample->value);
    }
    return max <= min * MAX_PLATEAU_SPREAD;
}

const LrSample *lr_sweep_find_peak(const LrSweep *sweep)
{
    const LrSample *peak = sweep->samples;
    for (guint i = 1; i < sweep->length; i++)
        if (sweep->samples[i].value >= peak->value)
            peak = &sweep->samples[i];
    return peak;
}

// Fitted to lie below the public logs, and to fail a tenth of the target from 32 MiB on 64 ranks.
double lr_compute_size_floor(guint64 size, guint64 large_message_bytes)
{
    if (!lr_size_reaches(size, MAX(MEDIUM_MESSAGE_BYTES, large_message_bytes / 64)))
        return 0;
    return 0.4 * cbrt((double)size / (double)large_message_bytes);
}

// `threshold` is the fraction that is required, or NAN for a warning.
static void add_drop(const LrSeriesContext *context, const LrFindingType *type,
                     const LrSample *sample, const LrSample *reference, double threshold,
                     guint size_count)
{
    lr_test_add_finding(
        context->test, type,
        LR_VALUES(LR_SERIES(context->series), LR_SIZE("size_bytes", sample->size),
                  LR_NUMBER("measured", sample->value, "GB/s"),
                  LR_NUMBER("expected", reference->value, "GB/s"),
                  LR_SIZE("reference_size_bytes", reference->size),
                  LR_FRACTION("fraction", sample->value / reference->value),
                  LR_FRACTION("threshold", threshold),
                  LR_NUMBER("size_count", size_count > 1 ? size_count : NAN, nullptr)));
}

// The samples that are low against their references, added in order of size.
typedef struct {
    double wide_fraction;   // two adjacent sizes below it fail
    double single_fraction; // one size below it fails
    const LrSample *previous, *worst, *worst_reference;
    guint size_count;
    bool is_wide;
} Dip;

static void add_to_dip(Dip *dip, const LrSample *sample, const LrSample *reference)
{
    if (sample->value >= reference->value * dip->wide_fraction)
        return;
    dip->size_count++;
    dip->is_wide |= dip->previous && dip->previous + 1 == sample;
    dip->previous = sample;
    if (!dip->worst ||
        sample->value / reference->value < dip->worst->value / dip->worst_reference->value) {
        dip->worst = sample;
        dip->worst_reference = reference;
    }
}

static double get_threshold(const Dip *dip)
{
    return dip->is_wide ? dip->wide_fraction : dip->single_fraction;
}

static bool is_failing(const Dip *dip)
{
    return dip->worst && dip->worst->value < dip->worst_reference->value * get_threshold(dip);
}

static void report_dip(const LrSeriesContext *context, const Dip *dip)
{
    if (is_failing(dip))
        add_drop(context, LR_FINDING(bandwidth_dip), dip->worst, dip->worst_reference,
                 get_threshold(dip), dip->size_count);
    else if (dip->worst)
        add_drop(context, LR_FINDING(bandwidth_drop), dip->worst, dip->worst_reference, NAN,
                 dip->size_count);
}

static const LrSample *select_faster(const LrSample *a, const LrSample *b)
{
    return a && a->value >= b->value ? a : b;
}

static const LrSample *select_slower(const LrSample *a, const LrSample *b)
{
    return a->value < b->value ? a : b;
}

// Compares each size with the lower of the peaks before and after it.
static void check_deep_dip(const LrSeriesContext *context, double single_fraction)
{
    const LrSample *samples = context->sweep->samples;
    guint length = context->sweep->length;
    g_autofree const LrSample **peak_from = g_new0(const LrSample *, length + 1);
    for (guint i = length; i > 0; i--)
        peak_from[i - 1] = select_faster(peak_from[i], &samples[i - 1]);
    guint64 late_bytes = lr_get_large_message_size(context->criteria, context->series->dims) / 8;
    Dip early = {EARLY_WIDE_DIP_FRACTION, .single_fraction = EARLY_SINGLE_DIP_FRACTION};
    Dip late = {WIDE_DIP_FRACTION, .single_fraction = fmin(single_fraction, WIDE_DIP_FRACTION)};
    const LrSample *peak_before = samples;
    for (guint i = 1; i + 1 < length; i++) {
        const LrSample *reference = select_slower(peak_before, peak_from[i + 1]);
        if (lr_size_reaches(samples[i].size, MIN_DIP_BYTES))
            add_to_dip(&early, &samples[i], reference);
        if (lr_size_reaches(samples[i].size, MAX(late_bytes, MIN_DIP_BYTES)))
            add_to_dip(&late, &samples[i], reference);
        peak_before = select_faster(peak_before, &samples[i]);
    }
    report_dip(context, is_failing(&early) || !late.worst ? &early : &late);
}

// The highest level that two adjacent sizes reach, among those too large for the caches; or null.
static const LrSample *find_plateau(const LrSeriesContext *context)
{
    const LrSweep *sweep = context->sweep;
    guint64 min_size = lr_get_large_message_size(context->criteria, context->series->dims) / 16;
    const LrSample *plateau = nullptr;
    for (guint i = 1; i < sweep->length; i++)
        if (sweep->samples[i].size >= min_size)
            plateau =
                select_faster(plateau, select_slower(&sweep->samples[i - 1], &sweep->samples[i]));
    return plateau;
}

static void check_collapse(const LrSeriesContext *context, double min_fraction)
{
    const LrSample *plateau = find_plateau(context);
    const LrSample *last = lr_sweep_get_primary_sample(context->sweep, LR_METRIC_BANDWIDTH);
    if (plateau && last->value < plateau->value * min_fraction)
        add_drop(context, LR_FINDING(bandwidth_collapse), last, plateau, min_fraction, 1);
    else if (plateau && last->value < plateau->value * COLLAPSE_WARNING_FRACTION)
        add_drop(context, LR_FINDING(bandwidth_drop), last, plateau, NAN, 1);
}

static bool has_reported_dip(const LrSeriesContext *context)
{
    const GPtrArray *findings = context->test->findings;
    const LrFinding *last = findings->len ? findings->pdata[findings->len - 1] : nullptr;
    return last && last->series == context->series &&
           lr_finding_is(last, LR_FINDING(bandwidth_dip));
}

void lr_check_curve_shape(const LrSeriesContext *context)
{
    double min_fraction = context->criteria->collapse_fraction;
    // In host memory, healthy bandwidth falls as the sizes outgrow the cache.
    if (isnan(min_fraction))
        min_fraction =
            lr_dims_is_gpu_collective(context->series->dims) ? DEFAULT_COLLAPSE_FRACTION : 0;
    if (context->series->metric != LR_METRIC_BANDWIDTH || min_fraction <= 0)
        return;
    if (!has_reported_dip(context))
        check_deep_dip(context, min_fraction);
    check_collapse(context, min_fraction);
}

bool lr_check_dips_below_target(const LrSeriesContext *context, double required_gbs)
{
    const LrSweep *sweep = context->sweep;
    const LrSample *last = &sweep->samples[sweep->length - 1], *peak_before = nullptr;
    guint64 large_message_bytes =
        lr_get_large_message_size(context->criteria, context->series->dims);
    // Unless the last size meets the target, it does not show the final bandwidth.
    double settled_gbs = last->value >= required_gbs
                             ? fmin(required_gbs, last->value * SETTLED_FRACTION)
                             : required_gbs;
    Dip dip = {SETTLED_WIDE_DIP_FRACTION, .single_fraction = SETTLED_SINGLE_DIP_FRACTION};
    for (const LrSample *sample = sweep->samples; sample <= last; sample++) {
        if (sample->value < required_gbs && lr_size_reaches(sample->size, large_message_bytes))
            add_to_dip(&dip, sample, select_faster(peak_before, last));
        else if (sample->value < required_gbs && peak_before && peak_before->value >= settled_gbs)
            add_to_dip(&dip, sample, peak_before);
        if (sample->size > LR_MAX_CONNECTIVITY_BYTES)
            peak_before = select_faster(peak_before, sample);
    }
    report_dip(context, &dip);
    return is_failing(&dip);
}
