// The analysis of one rail's matrix: slow results, the fabric's structure, then NICs and links.
#pragma once

#include "isolation/degraded_nodes.h"
#include "isolation/fabric/attribution.h"
#include "isolation/fabric/thresholds.h"

typedef struct {
    const LrFabricLayout *layout;
    guint rail;
    LrFabricMatrix *matrix; // the analysis sets the outcomes of its cells
    const LrFabricCriteria *criteria;
    const bool *is_excluded; // by node: it lacks the rail, or cannot be tested on it
    guint load_round_count;  // of the matrix; later rounds are retests
    bool all_pairs;
} LrRailInput;

typedef struct {
    LrRailInput input;
    LrFabricThresholds *thresholds;
    LrPairMatrix samples; // with the same indexes as the cells
    LrFabricStructure *structure;
    LrAttribution *attribution;
    // The scheduled pairs without a result (guint, two by two), of nodes with too few partners.
    GArray *missing_pairs;
    bool *is_incomplete; // by node: it has too few partners
} LrRailAnalysis;

LrRailAnalysis *lr_rail_analysis_new(const LrRailInput *input);
void lr_rail_analysis_free(LrRailAnalysis *analysis);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LrRailAnalysis, lr_rail_analysis_free)

// True if `node` has no pass, and a split of the fabric explains that.
bool lr_rail_analysis_is_cut_off(const LrRailAnalysis *analysis, guint node);
