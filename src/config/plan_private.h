// Planner internals: plan.c selects suites, plan_suite.c expands their matrices, and plan_test.c
// resolves one test.
#pragma once

#include "config/config.h"
#include "config/matrix.h"
#include "config/plan_types.h"

// Per-setting overhead that counts towards the plan's size limit.
constexpr int LR_ENTRY_OVERHEAD_BYTES = 64;

typedef struct {
    const LrConfig *config;
    LrPlan *plan;
    LrDiagnostics *diagnostics;
    json_t *profile;             // the variables of --system; or null
    char *mpi_error_message;     // describes an unset variable that multi-rank tests need; or null
    GHashTable *warned;          // the strings whose unset variable has been reported
    const char *container_image; // --container, with a path made absolute; or null
    bool is_in_rccl_checkout;
    gsize count; // of tests so far, excluded points included
    gsize bytes; // their estimated size
} LrPlanner;

enum {
    LR_LEVEL_CONFIGURATION,
    LR_LEVEL_SUITE,
    LR_LEVEL_TEST,
    LR_LEVEL_COUNT
};

// One test at one point of its matrix.
typedef struct {
    LrPlanner *planner;
    json_t *levels[LR_LEVEL_COUNT];
    json_t *criteria;
    json_t *kubernetes;
    const LrMatrix *matrix;
    json_t *point;
    json_t *used; // the names of the axes that had an effect
} LrTestContext;

// Appends the suite's tests to the plan. false once the plan is past a limit.
bool lr_planner_add_suite(LrPlanner *planner, json_t *suite);
// The variables of the top level and the profile.
GStrv lr_planner_build_environment(LrPlanner *planner);
// The value from the nearest level that has `key`; or null.
json_t *lr_test_context_find_setting(const LrTestContext *context, const char *key);
// Substitutes matrix axes and expands variables in a config string, like lr_planner_expand().
char *lr_test_context_expand(const LrTestContext *context, json_t *string, char **error_message);
// null for a test that runs on the host.
LrContainer *lr_test_context_resolve_container(const LrTestContext *context, char **error_message);
LrPlannedTest *lr_planned_test_new(const LrTestContext *context, guint repeat);
void lr_planned_test_free(LrPlannedTest *test);

// Expands a config string; returns null for null. Describes an unset variable in `*error_message`,
// unless `error_message` is null or already set.
char *lr_planner_expand(LrPlanner *planner, json_t *string, char **error_message);
// Expands and splits `one_or_list`, and appends the tokens to `arguments`.
void lr_planner_add_arguments(LrPlanner *planner, json_t *one_or_list, GPtrArray *arguments,
                              char **error_message);
// Takes ownership of `strings`.
GStrv lr_strv_from_ptr_array(GPtrArray *strings);
