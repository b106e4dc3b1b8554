// Decides which results of a rail are slow: against a target, the link rates, and like hardware.
#pragma once

#include "isolation/fabric/layout.h"
#include "model/fabric/matrix.h"
#include "model/test.h"

// What the criteria of the stage's tests require of each pair.
typedef struct {
    double min_gbs;        // from a configured target, limit or baseline; or NAN
    bool has_target;       // which takes precedence over the link rates
    double min_attainment; // of a link rate
    double slow_below;     // of the bandwidth of like hardware
} LrFabricCriteria;

typedef struct {
    const LrFabricLayout *layout;
    guint rail;
    LrFabricCriteria criteria;
    double *class_gbs; // by hardware class: what its healthy pairs reach; or NAN
    double *node_gbs;  // by node: its threshold; or NAN
} LrFabricThresholds;

// Raises `criteria` to those of an evaluated launch.
void lr_fabric_criteria_add_test(LrFabricCriteria *criteria, const LrTest *test);

// Sets the outcome of each cell that has a result and no data mismatch. Like hardware is compared
// in the first `load_round_count` rounds only, since retests favor the slow pairs.
LrFabricThresholds *lr_fabric_thresholds_apply(const LrFabricLayout *layout, guint rail,
                                               const LrFabricCriteria *criteria, GArray *cells,
                                               guint load_round_count);
void lr_fabric_thresholds_free(LrFabricThresholds *thresholds);

// The bandwidth in GB/s below which a pair is slow; or NAN.
double lr_fabric_thresholds_get(const LrFabricThresholds *thresholds, guint a, guint b);
// Whether a target, limit, baseline or link rate applies to `node`.
bool lr_fabric_thresholds_are_absolute(const LrFabricThresholds *thresholds, guint node);
