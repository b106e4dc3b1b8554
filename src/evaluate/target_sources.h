// Selects the target of each point: an explicit one, the flat one, or the hardware's ceiling.
#pragma once

#include "evaluate/ceiling.h"
#include "evaluate/evaluate_private.h"

// The sources of one series' targets, in order of precedence.
typedef struct {
    const LrSeriesContext *context;
    GPtrArray *explicit_targets; // LrCriterion: those that match the series
    double flat_gbs;             // or NAN
    LrLayout layout;
    LrCeiling ceiling;
    const char *ceiling_exemption; // why the ceiling is only shown; or null
    bool is_covered;               // by a requested target, so that a gap is inconclusive
} LrTargetSources;

typedef struct {
    double value;                 // NAN for none
    const LrCriterion *criterion; // null unless explicit
    bool is_ceiling;
    double min_attainment;
} LrTarget;

LrTarget lr_target_sources_select(const LrTargetSources *sources, guint64 size);
// Sets `sol` and `sol_origin` of the series, unless no point has a target.
void lr_target_sources_annotate_series(const LrTargetSources *sources);
