#include "evaluate/target_sources.h"

#include "evaluate/ceiling_message.h"

#include <math.h>

static double compute_ceiling_target(const LrTargetSources *sources, guint64 size)
{
    bool is_bandwidth = sources->context->series->metric == LR_METRIC_BANDWIDTH;
    double latency_us = sources->context->criteria->hardware.latency_us;
    if (latency_us <= 0 || size == LR_NO_SIZE)
        return is_bandwidth ? sources->ceiling.rate_gbs : NAN;
    if (size == 0)
        return NAN;
    double kilobytes = (double)size * sources->ceiling.bus_factor / 1e3;
    double time_us = latency_us + kilobytes / sources->ceiling.rate_gbs;
    return is_bandwidth ? kilobytes / time_us : time_us;
}

LrTarget lr_target_sources_select(const LrTargetSources *sources, guint64 size)
{
    double min_attainment = sources->context->criteria->min_attainment;
    const LrCriterion *best = nullptr;
    LR_FOREACH (const LrCriterion, criterion, sources->explicit_targets)
        if (lr_selector_has_size(&criterion->selector, size) &&
            (!best || criterion->selector.key_count > best->selector.key_count))
            best = criterion;
    if (best)
        return (LrTarget){best->value, best, false, min_attainment};
    if (!isnan(sources->flat_gbs))
        return (LrTarget){sources->flat_gbs, nullptr, false, min_attainment};
    return (LrTarget){compute_ceiling_target(sources, size), nullptr, true,
                      min_attainment * sources->ceiling.efficiency};
}

static const char *format_origin(const LrTargetSources *sources, LrTarget target)
{
    if (target.is_ceiling)
        return lr_ceiling_format(&sources->ceiling, &sources->layout);
    if (!target.criterion)
        return "The flat bandwidth target, as configured.";
    g_autofree char *criterion = lr_criterion_format(target.criterion);
    g_autofree char *origin = g_strdup_printf("The %s, as configured.", criterion);
    return lr_intern_string(origin);
}

void lr_target_sources_annotate_series(const LrTargetSources *sources)
{
    LrSeries *series = sources->context->series;
    g_autofree double *sol = g_new(double, series->point_count);
    LrTarget last = {.value = NAN};
    for (guint i = 0; i < series->point_count; i++) {
        LrTarget target = lr_target_sources_select(sources, series->sizes[i]);
        sol[i] = target.value;
        if (!isnan(target.value))
            last = target;
    }
    if (isnan(last.value))
        return;
    series->sol = lr_intern_bytes(sol, series->point_count * sizeof *sol);
    series->sol_origin = format_origin(sources, last);
}
