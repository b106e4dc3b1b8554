// Criteria from the command line, which override those of a config.
#pragma once

#include "util/base.h"

typedef struct {
    GStrv sol_files;      // --sol: ours or CloudAI's; later files win
    char *hardware;       // --hardware
    char *min_attainment; // --min-attainment
    char *tolerance;      // --tolerance, against a baseline
} LrOverrideOptions;

typedef struct LrOverrides LrOverrides;

LrOverrides *lr_overrides_load(const LrOverrideOptions *options, GError **error);
void lr_overrides_free(LrOverrides *overrides);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LrOverrides, lr_overrides_free)

// The criteria for the test called `name`, over `criteria`. A new reference, or null; equal inputs
// share one result.
json_t *lr_overrides_apply(LrOverrides *overrides, const char *name, json_t *criteria);
// Warns of each [[Tests]] entry with targets whose id was the name of no test.
void lr_overrides_report_unused(const LrOverrides *overrides, GPtrArray *findings);
