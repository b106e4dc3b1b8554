#include "config/inherit.h"
#include "config/plan_private.h"
#include "model/criteria.h"
#include "util/json_access.h"

constexpr int MAX_PLAN_MIB = 256;

static void replace_json(json_t **value, json_t *child_value)
{
    json_decref(*value);
    *value = child_value;
}

// Subtrees that `higher` does not override are shared, so that a large pod template is not copied
// for each test.
static json_t *merge_objects(LrPlanner *planner, json_t *lower, json_t *higher)
{
    if (!json_is_object(lower) || !json_is_object(higher))
        return json_incref(higher ?: lower);
    json_t *merged = json_copy(lower), *value;
    planner->bytes += json_object_size(merged) * LR_ENTRY_OVERHEAD_BYTES;
    const char *key;
    json_object_foreach (higher, key, value)
        json_object_set_new(merged, key,
                            merge_objects(planner, json_object_get(lower, key), value));
    return merged;
}

static json_t *merge_kubernetes(LrPlanner *planner, json_t *lower, json_t *level)
{
    return merge_objects(planner, lower, json_object_get(level, "kubernetes"));
}

// Limits and dips accumulate over the levels, so each level that adds any copies both lists.
static json_t *account_criteria_size(LrPlanner *planner, json_t *lower, json_t *merged)
{
    json_t *gates = json_object_get(merged, "gates");
    if (merged != lower)
        planner->bytes += sizeof(json_t *) * (json_array_size(json_object_get(gates, "limits")) +
                                              json_array_size(json_object_get(gates, "dips")));
    return merged;
}

static bool check_plan_limits(LrPlanner *planner, json_t *test)
{
    json_t *name = json_object_get(test, "name");
    if (planner->count > LR_MAX_TESTS)
        return lr_diagnostics_add(planner->diagnostics, name, "",
                                  "the run has more than the limit of %d tests", LR_MAX_TESTS);
    return planner->bytes <= (gsize)MAX_PLAN_MIB << 20 ||
           lr_diagnostics_add(planner->diagnostics, name, "",
                              "the tests' settings add up to more than the limit of %d MiB",
                              MAX_PLAN_MIB);
}

// An unused axis would give different labels to identical runs.
static void check_axes_used(const LrTestContext *context, bool any_point)
{
    json_t *name = json_object_get(context->levels[LR_LEVEL_TEST], "name");
    LrDiagnostics *diagnostics = context->planner->diagnostics;
    if (!any_point) {
        lr_diagnostics_add(diagnostics, name, "", "every point of this test's matrix is excluded");
        return;
    }
    LR_FOREACH (LrAxis, axis, context->matrix->axes)
        if (!json_object_get(context->used, axis->name))
            lr_diagnostics_add(diagnostics, axis->declared, "",
                               "has no effect on the test '%.80s': write {%.80s} in its arguments, "
                               "or name binary, num_ranks, num_nodes or num_gpus",
                               json_string_value(name), axis->name);
}

static bool add_points(LrTestContext context)
{
    LrPlanner *planner = context.planner;
    json_t *test = context.levels[LR_LEVEL_TEST];
    guint repeats =
        (guint)json_integer_value(lr_test_context_find_setting(&context, "repeat")) ?: 1;
    planner->count += context.matrix->size * repeats;
    g_autoptr(json_t) used = json_object();
    context.used = used;
    guint before = planner->plan->tests->len;
    for (gsize index = 0; index < context.matrix->size; index++) {
        g_autoptr(json_t) point = lr_matrix_build_point(context.matrix, index);
        context.point = point;
        for (guint repeat = 1; point && repeat <= repeats; repeat++) {
            if (!check_plan_limits(planner, test))
                return false;
            LrPlannedTest *planned = lr_planned_test_new(&context, repeats > 1 ? repeat : 0);
            if (planned->kind != LR_KIND_PYTEST)
                planned->container =
                    lr_test_context_resolve_container(&context, &planned->error_message);
            g_ptr_array_add(planner->plan->tests, planned);
        }
    }
    check_axes_used(&context, planner->plan->tests->len > before);
    return check_plan_limits(planner, test);
}

// `above` lists the levels from the config's root to the suite.
static bool add_test(LrTestContext context, json_t *above, json_t *test)
{
    g_autoptr(json_t) criteria = account_criteria_size(
        context.planner, context.criteria, lr_criteria_merge_test(context.criteria, test));
    g_autoptr(json_t) kubernetes = merge_kubernetes(context.planner, context.kubernetes, test);
    g_autoptr(LrMatrix) matrix = nullptr;
    if (json_object_get(test, "matrix")) {
        g_autoptr(json_t) levels = json_copy(above);
        json_array_append(levels, test);
        matrix = lr_matrix_new(levels, context.planner->diagnostics);
        context.matrix = matrix;
    }
    context.levels[LR_LEVEL_TEST] = test;
    context.criteria = criteria;
    context.kubernetes = kubernetes;
    return !context.matrix || add_points(context);
}

bool lr_planner_add_suite(LrPlanner *planner, json_t *suite)
{
    json_t *configuration =
        json_object_get(planner->config->configurations, lr_json_get_string(suite, "config"));
    g_autoptr(json_t) levels = json_pack("[O]", planner->config->root);
    json_array_extend(levels, json_object_get(configuration, LR_LINEAGE));
    json_array_append(levels, suite);

    g_autoptr(json_t) criteria = nullptr;
    g_autoptr(json_t) kubernetes = nullptr;
    LR_FOREACH_ITEM (level, levels) {
        replace_json(&criteria,
                     account_criteria_size(planner, criteria, lr_criteria_merge(criteria, level)));
        replace_json(&kubernetes, merge_kubernetes(planner, kubernetes, level));
    }
    g_autoptr(LrMatrix) matrix = lr_matrix_new(levels, planner->diagnostics);
    LrTestContext context = {planner, {configuration, suite}, criteria, kubernetes, matrix, nullptr,
                             nullptr};
    LR_FOREACH_ITEM (test, json_object_get(configuration, "tests"))
        if (!add_test(context, levels, test))
            return false;
    return true;
}
