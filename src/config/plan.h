// The tests of a config, with inheritance, defaults, sweeps and variables resolved. Executables,
// GPUs and hosts are resolved later, by the runner.
#pragma once

#include "config/config.h"
#include "config/plan_types.h"

typedef struct {
    const char *suite_filter;
    const char *test_filter;
    const char *system;
    bool smoke_only;
    // Instead of the suites: the tests of these configurations, each named as its own suite.
    const char *const *configurations;
    // For `check`: disabled suites and the stages' configurations too, and no unset variable fails.
    bool check_only;
    // What a relative `workdir` and the default WORKDIR resolve against; null for the current
    // directory.
    const char *base_directory;
    const char *container_image; // --container, which replaces the config's image; or null
} LrPlanOptions;

LrPlan *lr_plan_new(const LrConfig *config, const LrPlanOptions *options, GError **error);
void lr_plan_free(LrPlan *plan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LrPlan, lr_plan_free)
