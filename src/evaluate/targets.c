// Enforces the minimum attainment of speed-of-light targets, or reports why it cannot.
#include "evaluate/ceiling_message.h"
#include "evaluate/coverage.h"
#include "evaluate/curve.h"
#include "evaluate/derived_check.h"
#include "evaluate/target_sources.h"
#include "model/findings/evaluation.h"

#include <math.h>

// Up to this size the time of a message is the base latency.
constexpr guint64 SMALL_MESSAGE_BYTES = 4 * LR_KIB;
// A result this far above a ceiling is explained.
constexpr double EXCESS_MARGIN = 1.05;

static bool is_bandwidth_metric(const LrTargetSources *sources)
{
    return lr_metric_is_best_at_largest_size(sources->context->series->metric);
}

static guint64 get_large_message_size(const LrTargetSources *sources)
{
    return lr_get_large_message_size(sources->context->criteria, sources->context->series->dims);
}

// Whether a target without a size is meant for the size of the primary sample.
static bool is_in_target_range(const LrTargetSources *sources, const LrSample *primary)
{
    if (is_bandwidth_metric(sources))
        return lr_size_reaches(primary->size, get_large_message_size(sources));
    return primary->size <= SMALL_MESSAGE_BYTES || primary->size == LR_NO_SIZE;
}

static double compute_attainment(const LrTargetSources *sources, double value, LrTarget target)
{
    return lr_metric_compute_attainment(sources->context->series->metric, value, target.value);
}

static bool misses_target(const LrTargetSources *sources, double value, LrTarget target)
{
    return compute_attainment(sources, value, target) < target.min_attainment - 1e-12;
}

static void add_gap(const LrTargetSources *sources, const LrFindingType *type,
                    const LrValue *values)
{
    lr_coverage_add_gap(sources->context->test, sources->is_covered, type, values);
}

static void mark_applied(const LrTargetSources *sources, LrTarget target)
{
    const LrSeriesContext *context = sources->context;
    if (!target.is_ceiling || lr_criteria_requests_general_target(context->criteria)) {
        lr_coverage_require(context->test, context->series, LR_CHECK_TARGET);
        lr_coverage_mark_applied(context->test, context->series, LR_CHECK_TARGET);
    } else {
        lr_coverage_mark_applied(context->test, context->series, LR_CHECK_DERIVED);
    }
}

static void add_miss(const LrTargetSources *sources, const LrFindingType *type,
                     const LrSample *sample, LrTarget target, guint size_count)
{
    const LrSeries *series = sources->context->series;
    const char *unit = lr_metrics[series->metric].unit;
    mark_applied(sources, target);
    lr_test_add_finding(
        sources->context->test, type,
        LR_VALUES(LR_SERIES(series), LR_SIZE("size_bytes", sample->size),
                  LR_NUMBER("measured", sample->value, unit),
                  LR_NUMBER("expected", target.value, unit),
                  LR_FRACTION("attainment", compute_attainment(sources, sample->value, target)),
                  LR_FRACTION("threshold", target.min_attainment),
                  LR_NUMBER("size_count", size_count > 1 ? size_count : NAN, nullptr)));
}

static void explain_excess(const LrTargetSources *sources, double measured_gbs)
{
    const LrSeriesContext *context = sources->context;
    const LrCeiling *ceiling = &sources->ceiling;
    if (context->series->metric != LR_METRIC_BANDWIDTH ||
        measured_gbs <= ceiling->rate_gbs * EXCESS_MARGIN)
        return;
    if (measured_gbs <= ceiling->max_rate_gbs * EXCESS_MARGIN)
        lr_test_add_finding(
            context->test, LR_FINDING(above_target),
            LR_VALUES(LR_NUMBER("expected", ceiling->rate_gbs, "GB/s"),
                      LR_NUMBER("limit", ceiling->max_rate_gbs, "GB/s"),
                      LR_TEXT("explanation", lr_excess_cause_to_string(ceiling->excess_cause))));
    else if (context->criteria->hardware.is_configured)
        lr_test_add_finding(context->test, LR_FINDING(above_hardware_limit),
                            LR_VALUES(LR_NUMBER("expected", ceiling->max_rate_gbs, "GB/s")));
}

static bool is_enforced(const LrTargetSources *sources, LrTarget target)
{
    const char *exemption = sources->context->criteria->min_attainment <= 0 ? "min_attainment=0"
                            : target.is_ceiling ? sources->ceiling_exemption
                                                : nullptr;
    if (exemption)
        lr_test_add_finding(sources->context->test, LR_FINDING(target_shown_only),
                            LR_VALUES(LR_TEXT("reason", exemption)));
    return !exemption;
}

// A median that passes would hide a link that is slow intermittently.
static void warn_of_slow_cycles(const LrTargetSources *sources, const LrSample *sample,
                                LrTarget target)
{
    guint slow_count = 0;
    for (guint i = 0; i < sample->count; i++)
        if (misses_target(sources, sample->repeats[i], target))
            slow_count++;
    if (slow_count)
        lr_test_add_finding(sources->context->test, LR_FINDING(slow_cycles),
                            LR_VALUES(LR_SERIES(sources->context->series),
                                      LR_SIZE("size_bytes", sample->size),
                                      LR_FRACTION("threshold", target.min_attainment),
                                      LR_INTEGER("slow_count", slow_count),
                                      LR_INTEGER("cycle_count", sample->count)));
}

// MPI's algorithms and the caches shape the curve of a collective in host memory.
static bool fail_dips(const LrTargetSources *sources, LrTarget target)
{
    const LrSeriesContext *context = sources->context;
    bool is_host_collective =
        sources->layout.benchmark->is_collective && !sources->layout.is_on_gpu;
    if (context->series->metric != LR_METRIC_BANDWIDTH || is_host_collective ||
        context->criteria->collapse_fraction == 0)
        return false;
    return lr_check_dips_below_target(context, target.value * target.min_attainment);
}

// A bandwidth sweep that ends before the large messages. Returns whether it meets the target.
static bool evaluate_short_sweep(const LrTargetSources *sources, const LrSample *last,
                                 LrTarget target)
{
    const LrSeriesContext *context = sources->context;
    // The curve of `latency_us` is so low at small sizes that it is not evidence of bandwidth.
    if (target.is_ceiling)
        target.value = sources->ceiling.rate_gbs;
    if (!misses_target(sources, last->value, target))
        return true;
    if (fail_dips(sources, target)) {
        mark_applied(sources, target);
        return false;
    }
    LrTarget plateau_target = target, floor_target = target;
    plateau_target.min_attainment *= lr_layout_get_min_plateau_fraction(&sources->layout);
    floor_target.min_attainment *=
        lr_compute_size_floor(last->size, get_large_message_size(sources));
    bool is_gpu_collective = lr_dims_is_gpu_collective(context->series->dims);
    if (is_gpu_collective && lr_sweep_ends_on_plateau(context->sweep) &&
        misses_target(sources, last->value, plateau_target))
        add_miss(sources, LR_FINDING(plateau_below_target), last, plateau_target, 1);
    else if (is_gpu_collective &&
             misses_target(sources, lr_sweep_find_peak(context->sweep)->value, floor_target))
        add_miss(sources, LR_FINDING(below_size_floor), last, floor_target, 1);
    else
        add_gap(sources, LR_FINDING(sweep_too_short),
                LR_VALUES(LR_SIZE("size_bytes", last->size),
                          LR_SIZE("large_message_bytes", get_large_message_size(sources))));
    return false;
}

// Nodes in different racks are limited by their NICs, and only debug output shows the racks.
static bool is_normal_between_domains(const LrTargetSources *sources, const LrSample *sample,
                                      LrTarget target)
{
    LrLayout layout = sources->layout;
    if (!target.is_ceiling || !layout.is_domain_assumed || layout.domain_count != 1 ||
        layout.node_count < 2)
        return false;
    layout.domain_count = 0;
    double min_gbs = lr_ceiling_compute(&layout).rate_gbs * target.min_attainment;
    layout.domain_count = 2;
    layout.nodes_per_domain = 1;
    return sample->value >= min_gbs &&
           sample->value <= lr_ceiling_compute(&layout).max_rate_gbs * EXCESS_MARGIN;
}

// Returns whether the sample can be compared with the target; reports the reason if not.
static bool can_evaluate(const LrTargetSources *sources, const LrSample *sample, LrTarget target,
                         bool is_sized)
{
    const char *metric = lr_metrics[sources->context->series->metric].name;
    if (!is_sized && !is_in_target_range(sources, sample)) {
        if (is_bandwidth_metric(sources))
            return evaluate_short_sweep(sources, sample, target);
        add_gap(sources, LR_FINDING(sweep_starts_too_large),
                LR_VALUES(LR_TEXT("metric", metric), LR_SIZE("size_bytes", sample->size),
                          LR_SIZE("small_message_bytes", SMALL_MESSAGE_BYTES)));
    } else if (isnan(compute_attainment(sources, sample->value, target))) {
        add_gap(sources, LR_FINDING(zero_measurement), LR_VALUES(LR_TEXT("metric", metric)));
    } else if (is_bandwidth_metric(sources) && misses_target(sources, sample->value, target) &&
               is_normal_between_domains(sources, sample, target)) {
        add_gap(sources, LR_FINDING(nvlink_domain_unconfirmed),
                LR_VALUES(LR_SERIES(sources->context->series),
                          LR_NUMBER("measured", sample->value, "GB/s"),
                          LR_NUMBER("expected", target.value, "GB/s")));
    } else {
        return true;
    }
    return false;
}

// A target with a size is evaluated at each size that it matches, any other at the primary sample.
static void evaluate_samples(const LrTargetSources *sources, LrAttainments *attainments)
{
    const LrSweep *sweep = sources->context->sweep;
    LrMetric metric = sources->context->series->metric;
    const LrSample *primary = lr_sweep_get_primary_sample(sweep, metric), *worst = nullptr;
    double worst_attainment = INFINITY;
    guint miss_count = 0;
    for (const LrSample *sample = sweep->samples; sample < sweep->samples + sweep->length;
         sample++) {
        LrTarget target = lr_target_sources_select(sources, sample->size);
        bool is_sized = target.criterion && target.criterion->selector.has_size;
        if (isnan(target.value) || !(is_sized || sample == primary))
            continue;
        bool enforced = is_enforced(sources, target);
        bool is_comparable = enforced ? can_evaluate(sources, sample, target, is_sized)
                                      : is_sized || is_in_target_range(sources, sample);
        if (!is_comparable)
            continue;
        double attainment = compute_attainment(sources, sample->value, target);
        double *min = sample == primary && metric == LR_METRIC_BANDWIDTH
                          ? &attainments->large_message
                          : &attainments->other;
        *min = fmin(*min, attainment);
        if (target.is_ceiling)
            explain_excess(sources, sample->value);
        if (!enforced)
            continue;
        mark_applied(sources, target);
        if (!misses_target(sources, sample->value, target)) {
            warn_of_slow_cycles(sources, sample, target);
            if (!is_sized)
                fail_dips(sources, target);
            continue;
        }
        miss_count++;
        if (attainment < worst_attainment) {
            worst = sample;
            worst_attainment = attainment;
        }
    }
    if (worst)
        add_miss(sources, LR_FINDING(below_target), worst,
                 lr_target_sources_select(sources, worst->size), miss_count);
}

// Only nccl-tests' table is known to time one whole message of the size in its row.
static bool has_ceiling_metric(const LrSeriesContext *context)
{
    const LrSeries *series = context->series;
    // The cells of a matrix have link rates as their ceilings; see gpu/matrix_checks.c.
    if (context->table->devices)
        return false;
    return series->metric == LR_METRIC_BANDWIDTH ||
           (series->metric == LR_METRIC_LATENCY && context->criteria->hardware.latency_us > 0 &&
            series->dims->value[LR_DIM_PLACEMENT]);
}

// A bandwidth target does not cover a connectivity test, nor a latency target a bandwidth test.
static bool is_other_kind_of_test(const LrTargetSources *sources, const LrSample *primary)
{
    return !is_in_target_range(sources, primary) &&
           (!is_bandwidth_metric(sources) || primary->size <= LR_MAX_CONNECTIVITY_BYTES);
}

static bool is_ceiling_requested(const LrTargetSources *sources)
{
    LrCeilingGap gap = sources->ceiling.gap;
    return has_ceiling_metric(sources->context) && !sources->ceiling_exemption &&
           lr_criteria_requests_general_target(sources->context->criteria) &&
           gap != LR_GAP_HOST_MEMORY && gap != LR_GAP_STORAGE_BACKEND;
}

// A target that would match the series if its log named the operation; or null.
static const LrCriterion *find_target_needing_operation(const LrSeriesContext *context)
{
    const LrSeries *series = context->series;
    if (series->dims->value[LR_DIM_OPERATION] || context->criteria->min_attainment <= 0)
        return nullptr;
    LR_FOREACH (const LrCriterion, criterion, context->criteria->targets) {
        LrSelector selector = criterion->selector;
        selector.dims.value[LR_DIM_OPERATION] = nullptr;
        if (criterion->metric == series->metric &&
            criterion->selector.dims.value[LR_DIM_OPERATION] &&
            lr_selector_matches_dims(&selector, series->dims))
            return criterion;
    }
    return nullptr;
}

// The primary sample has no target, and evaluate_samples() has applied those of any other sizes.
static void report_missing_target(const LrTargetSources *sources,
                                  const LrCriterion *needs_operation)
{
    const LrSeriesContext *context = sources->context;
    const LrCriterion *unapplied =
        sources->explicit_targets->len ? sources->explicit_targets->pdata[0] : needs_operation;
    if (sources->ceiling.gap && context->criteria->hardware.is_configured) {
        const LrCeilingGapText *gap = lr_ceiling_gap_get_text(sources->ceiling.gap);
        lr_coverage_add_gap(
            context->test, sources->is_covered && is_ceiling_requested(sources),
            LR_FINDING(ceiling_unavailable),
            LR_VALUES(LR_TEXT("situation", gap->situation), LR_TEXT("missing", gap->missing)));
    } else if (sources->is_covered && is_ceiling_requested(sources)) {
        add_gap(sources, LR_FINDING(attainment_without_target), nullptr);
    }
    if (!unapplied || !sources->is_covered || context->series->sol)
        return;
    g_autofree char *text = lr_criterion_format(unapplied);
    add_gap(sources,
            unapplied == needs_operation ? LR_FINDING(operation_unknown)
                                         : LR_FINDING(size_not_measured),
            LR_VALUES(LR_TEXT("criterion", text), LR_SERIES(context->series),
                      LR_TEXT("missing", "that size")));
}

// A target for other sizes does not cover a series, unless a bandwidth sweep ends too early for it.
static bool covers_series(const LrCriterion *target, const LrSeriesContext *context)
{
    if (!lr_criterion_matches_series(target, context->series))
        return false;
    guint64 max_size = context->sweep->samples[context->sweep->length - 1].size;
    return lr_series_has_selected_size(context->series, &target->selector) ||
           (lr_metric_is_best_at_largest_size(target->metric) &&
            max_size < target->selector.min_size);
}

// A short sweep that fails is represented by the attainment in its finding.
static void record_short_sweep_attainment(const LrTest *test, guint first_index,
                                          LrAttainments *attainments)
{
    for (guint i = first_index; i < test->findings->len; i++) {
        const LrFinding *finding = test->findings->pdata[i];
        if (lr_finding_is(finding, LR_FINDING(plateau_below_target)) ||
            lr_finding_is(finding, LR_FINDING(below_size_floor)))
            attainments->large_message =
                fmin(attainments->large_message, lr_finding_get_number(finding, "attainment"));
    }
}

void lr_check_targets(const LrSeriesContext *context, LrAttainments *attainments)
{
    const LrCriteria *criteria = context->criteria;
    LrSeries *series = context->series;
    if (!criteria->targets->len && !has_ceiling_metric(context))
        return;
    g_autoptr(GPtrArray) explicit_targets = g_ptr_array_new();
    LR_FOREACH (LrCriterion, criterion, criteria->targets)
        if (covers_series(criterion, context))
            g_ptr_array_add(explicit_targets, criterion);
    LrTargetSources sources = {
        .context = context,
        .explicit_targets = explicit_targets,
        .flat_gbs = series->metric == LR_METRIC_BANDWIDTH ? criteria->flat_target_gbs : NAN,
        .layout =
            lr_layout_compute(&criteria->hardware, context->test, context->table, series->dims),
        .ceiling = {.rate_gbs = NAN},
    };
    if (has_ceiling_metric(context)) {
        sources.ceiling = lr_ceiling_compute(&sources.layout);
        sources.ceiling_exemption = lr_find_ceiling_exemption(context, &sources.layout);
    }
    lr_target_sources_annotate_series(&sources);
    if (!context->is_complete)
        return;

    const LrSample *primary = lr_sweep_get_primary_sample(context->sweep, series->metric);
    const LrCriterion *needs_operation = find_target_needing_operation(context);
    bool is_requested = explicit_targets->len || !isnan(sources.flat_gbs) || needs_operation ||
                        is_ceiling_requested(&sources);
    sources.is_covered =
        criteria->min_attainment > 0 && is_requested && !is_other_kind_of_test(&sources, primary);
    if (sources.is_covered)
        lr_coverage_require(context->test, series, LR_CHECK_TARGET);
    guint finding_count = context->test->findings->len;
    evaluate_samples(&sources, attainments);
    record_short_sweep_attainment(context->test, finding_count, attainments);
    if (isnan(lr_target_sources_select(&sources, primary->size).value))
        report_missing_target(&sources, needs_operation);
}
