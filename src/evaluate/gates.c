// The configured gates: `limits` and `dips`.
#include "evaluate/coverage.h"
#include "model/findings/evaluation.h"

#include <math.h>

typedef struct {
    const char *relation; // null when the limit is met
    double threshold;
} Violation;

static Violation find_violation(const LrCriterion *limit, double value)
{
    // A value printed as exactly 95% of a limit meets it, however the product is rounded.
    const double rounding = 1 + 1e-12;
    if (value * rounding < limit->min * (1 - limit->margin))
        return (Violation){"at least", limit->min * (1 - limit->margin)};
    if (value <= limit->above * (1 - limit->margin))
        return (Violation){"more than", limit->above * (1 - limit->margin)};
    if (value > limit->max * (1 + limit->margin) * rounding)
        return (Violation){"at most", limit->max * (1 + limit->margin)};
    return (Violation){nullptr, NAN};
}

static void fail_limit(const LrSeriesContext *context, const LrCriterion *limit, guint64 size,
                       double value, guint size_count)
{
    const char *unit = lr_metrics[limit->metric].unit;
    Violation violation = find_violation(limit, value);
    g_autofree char *measured = g_strdup_printf("%.7g %s", value, unit);
    g_autofree char *threshold = g_strdup_printf("%.7g %s", violation.threshold, unit);
    lr_test_add_finding(
        context->test,
        limit->kind == LR_CRITERION_AVERAGE ? LR_FINDING(average_limit_missed)
                                            : LR_FINDING(limit_missed),
        LR_VALUES(LR_SERIES(context->series), LR_SIZE("size_bytes", size),
                  LR_NUMBER("measured", value, unit),
                  LR_NUMBER("threshold", violation.threshold, unit),
                  LR_TEXT("bound", violation.relation), LR_TEXT("measured_text", measured),
                  LR_TEXT("threshold_text", threshold),
                  LR_NUMBER("size_count", size_count > 1 ? size_count : NAN, nullptr)));
}

static void report_missing(const LrSeriesContext *context, const LrCriterion *gate,
                           const char *missing)
{
    if (gate->coverage == LR_COVERAGE_NONE)
        return;
    g_autofree char *text = lr_criterion_format(gate);
    lr_coverage_require(context->test, context->series, LR_CHECK_LIMIT);
    lr_test_add_finding(context->test, LR_FINDING(size_not_measured),
                        LR_VALUES(LR_TEXT("criterion", text), LR_SERIES(context->series),
                                  LR_TEXT("missing", missing)));
}

static void check_limit(const LrSeriesContext *context, const LrCriterion *limit)
{
    const LrSweep *sweep = context->sweep;
    const LrSample *primary = lr_sweep_get_primary_sample(sweep, limit->metric),
                   *last_failed = nullptr;
    guint selected_count = 0, failed_count = 0;
    for (const LrSample *sample = sweep->samples; sample < sweep->samples + sweep->length;
         sample++) {
        if (limit->selector.has_size ? !lr_selector_has_size(&limit->selector, sample->size)
                                     : sample != primary)
            continue;
        selected_count++;
        if (find_violation(limit, sample->value).relation) {
            failed_count++;
            last_failed = sample;
        }
    }
    if (!selected_count) {
        report_missing(context, limit, "that size");
        return;
    }
    lr_coverage_mark_applied(context->test, context->series, LR_CHECK_LIMIT);
    if (last_failed)
        fail_limit(context, limit, last_failed->size, last_failed->value, failed_count);
}

static bool is_first_matching_series(const LrSeriesContext *context, const LrCriterion *limit)
{
    LR_FOREACH (const LrSeries, series, context->table->series)
        if (series->point_count && lr_criterion_matches_series(limit, series))
            return series == context->series;
    return false;
}

static void check_average(const LrSeriesContext *context, const LrCriterion *limit)
{
    double average = context->table->printed_average;
    if (!isnan(average))
        lr_coverage_mark_applied(context->test, context->series, LR_CHECK_LIMIT);
    // The average belongs to the table, so it is reported once.
    if (!is_first_matching_series(context, limit))
        return;
    if (isnan(average))
        report_missing(context, limit, "it with a benchmark that prints an average");
    else if (find_violation(limit, average).relation)
        fail_limit(context, limit, LR_NO_SIZE, average, 1);
}

// The samples that a dip gate compares; null if a required one is missing.
static GPtrArray *select_dip_samples(const LrSeriesContext *context, const LrCriterion *dip)
{
    const LrSweep *sweep = context->sweep;
    g_autoptr(GPtrArray) samples = g_ptr_array_new();
    for (guint i = 0; i < (dip->sizes ? dip->sizes->len : sweep->length); i++) {
        guint64 size = dip->sizes ? g_array_index(dip->sizes, guint64, i) : sweep->samples[i].size;
        const LrSample *sample = lr_sweep_find_sample(sweep, size);
        if (!lr_selector_has_size(&dip->selector, size))
            continue;
        if (sample) {
            g_ptr_array_add(samples, (gpointer)sample);
        } else if (dip->coverage != LR_COVERAGE_NONE) {
            report_missing(context, dip, lr_format_size(size).text);
            return nullptr;
        }
    }
    if (!samples->len)
        report_missing(context, dip, "those sizes");
    return g_steal_pointer(&samples);
}

static void check_dip(const LrSeriesContext *context, const LrCriterion *dip)
{
    g_autoptr(GPtrArray) samples = select_dip_samples(context, dip);
    const LrSample *before = nullptr, *after = nullptr;
    guint failed_count = 0;
    const LrSample *peak = nullptr, *smaller = context->sweep->samples;
    for (guint i = 0; samples && i < samples->len; i++) {
        const LrSample *sample = samples->pdata[i], *previous = i ? samples->pdata[i - 1] : nullptr;
        for (; smaller->size < sample->size; smaller++)
            if (!peak || smaller->value > peak->value)
                peak = smaller;
        if (dip->compares_with_peak)
            previous = peak;
        if (!previous || sample->value >= previous->value * (1 - dip->margin))
            continue;
        failed_count++;
        if (!after || sample->value / previous->value < after->value / before->value) {
            before = previous;
            after = sample;
        }
    }
    if (!after)
        return;
    const char *unit = lr_metrics[dip->metric].unit;
    lr_test_add_finding(
        context->test, LR_FINDING(dip_gate_failed),
        LR_VALUES(LR_SERIES(context->series), LR_SIZE("size_bytes", after->size),
                  LR_NUMBER("measured", after->value, unit),
                  LR_NUMBER("expected", before->value, unit),
                  LR_SIZE("reference_size_bytes", before->size),
                  LR_FRACTION("fraction", after->value / before->value),
                  LR_FRACTION("threshold", 1 - dip->margin),
                  LR_NUMBER("size_count", failed_count > 1 ? failed_count : NAN, nullptr)));
}

void lr_check_gate(const LrSeriesContext *context, const LrCriterion *gate)
{
    if (gate->kind == LR_CRITERION_LIMIT)
        check_limit(context, gate);
    else if (gate->kind == LR_CRITERION_AVERAGE)
        check_average(context, gate);
    else
        check_dip(context, gate);
}
