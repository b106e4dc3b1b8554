#include "config/plan.h"

#include "config/filter.h"
#include "config/plan_private.h"
#include "util/json_access.h"

// Returns the RCCL checkout that contains `start`, identified by its test runner's directory; or
// null.
static char *find_rccl_checkout(const char *start)
{
    for (char *directory = g_canonicalize_filename(start, nullptr);;) {
        g_autofree char *runner = g_build_filename(directory, "tools/scripts/test_runner", nullptr);
        if (g_file_test(runner, G_FILE_TEST_IS_DIR))
            return directory;
        g_autofree char *searched = directory;
        if (g_str_equal(searched, "/") || g_str_equal(searched, "//"))
            return nullptr;
        directory = g_path_get_dirname(searched);
    }
}

static void set_implicit_variable(LrPlan *plan, const char *name, const char *value)
{
    if (g_environ_getenv(plan->expansion_environment, name))
        return;
    plan->expansion_environment = g_environ_setenv(plan->expansion_environment, name, value, true);
    plan->implicit_variables = g_environ_setenv(plan->implicit_variables, name, value, true);
}

static void set_implicit_tests_directory(LrPlan *plan, const char *base_directory)
{
    g_autofree char *workdir = g_canonicalize_filename(
        g_environ_getenv(plan->expansion_environment, "WORKDIR"), base_directory);
    g_autofree char *sibling = g_canonicalize_filename("../rccl-tests", workdir);
    set_implicit_variable(plan, "RCCL_TESTS_DIR", sibling);
}

// The RCCL test runner's configs rely on WORKDIR and RCCL_TESTS_DIR, which it derives from its own
// location in the checkout.
static void resolve_workdir(LrPlanner *planner, json_t *declared, const char *base_directory)
{
    LrPlan *plan = planner->plan;
    g_autofree char *checkout =
        find_rccl_checkout(planner->config->path) ?: find_rccl_checkout(base_directory);
    planner->is_in_rccl_checkout = checkout != nullptr;
    if (checkout) {
        set_implicit_variable(plan, "WORKDIR", checkout);
        set_implicit_tests_directory(plan, base_directory);
    }
    // `declared` may itself refer to WORKDIR, which then defaults to the base directory.
    g_autofree char *unset_message = nullptr;
    g_free(lr_planner_expand(planner, declared, &unset_message));
    if (unset_message)
        set_implicit_variable(plan, "WORKDIR", base_directory);
    g_autofree char *workdir = lr_planner_expand(planner, declared, &plan->error_message);
    plan->workdir = g_canonicalize_filename(workdir ?: ".", base_directory);
    set_implicit_variable(plan, "WORKDIR", plan->workdir);
    if (json_object_get(planner->config->root, "rccl_tests_build_configuration"))
        set_implicit_tests_directory(plan, base_directory);
}

static char *expand_optional_path(LrPlanner *planner, json_t *declared, char **error_message)
{
    g_autofree char *unset = nullptr;
    g_autofree char *path = lr_planner_expand(planner, declared, &unset);
    if (unset && error_message)
        *error_message = g_strdup(unset);
    return path && *path && !unset ? g_steal_pointer(&path) : nullptr;
}

static bool select_profile(LrPlanner *planner, const char *system, GError **error)
{
    json_t *root = planner->config->root, *mpi_args = json_object_get(root, "mpi_args");
    json_t *profiles = json_object_get(root, "system_env_variables");
    g_autoptr(json_t) known = json_object();
    json_object_update(known, profiles);
    json_object_update(known, mpi_args);
    if (system && !json_object_get(known, system)) {
        g_autoptr(GString) names = g_string_new(nullptr);
        for (void *cursor = json_object_iter(known); cursor;
             cursor = json_object_iter_next(known, cursor))
            g_string_append_printf(names, "%s%s", names->len ? ", " : "",
                                   json_object_iter_key(cursor));
        g_autofree char *hint = lr_format_suggestion(system, known);
        return lr_fail(error, "%s: unknown profile '%s' for --system (it has %s)%s",
                       planner->config->path, system, names->len ? names->str : "none", hint);
    }
    planner->profile = json_object_get(profiles, system);
    planner->plan->environment = lr_planner_build_environment(planner);

    g_autoptr(GPtrArray) arguments = g_ptr_array_new_with_free_func(g_free);
    lr_planner_add_arguments(
        planner, json_is_object(mpi_args) ? json_object_get(mpi_args, system) : mpi_args, arguments,
        &planner->mpi_error_message);
    planner->plan->mpi_args =
        arguments->len ? lr_strv_from_ptr_array(g_steal_pointer(&arguments)) : nullptr;
    return true;
}

static json_t *expand_launcher_setting(LrPlanner *planner, const char *key, json_t *declared)
{
    char **error_message = &planner->plan->error_message;
    g_autoptr(GPtrArray) arguments = g_ptr_array_new_with_free_func(g_free);
    if (g_str_equal(key, "srun_args")) {
        lr_planner_add_arguments(planner, declared, arguments, error_message);
        json_t *array = json_array();
        LR_FOREACH (char, argument, arguments)
            json_array_append_new(array, json_string_nocheck(argument));
        return array;
    }
    LR_FOREACH_ITEM (item, declared)
        g_ptr_array_add(arguments, lr_planner_expand(planner, item, error_message));
    g_ptr_array_add(arguments, nullptr);
    g_autofree char *text = g_strjoinv(",", (GStrv)arguments->pdata);
    return *text ? json_string_nocheck(text) : nullptr;
}

static json_t *build_launcher_settings(LrPlanner *planner)
{
    json_t *declared = json_object_get(planner->config->root, "launcher"), *value;
    json_t *launcher =
        json_is_string(declared) ? json_pack("{sO}", "name", declared) : json_object();
    const char *key;
    json_object_foreach (declared, key, value)
        json_object_set_new(launcher, key, expand_launcher_setting(planner, key, value));
    return launcher;
}

static bool is_enabled(json_t *suite)
{
    return !json_is_false(json_object_get(suite, "enabled"));
}

static json_t *select_suites(const LrConfig *config, const LrPlanOptions *options)
{
    json_t *suites = json_object_get(config->root, "test_suites"), *selected = json_array();
    g_autoptr(json_t) names = json_object();
    LR_FOREACH_ITEM (suite, suites)
        if (is_enabled(suite) || !json_object_get(names, lr_suite_get_name(suite)))
            json_object_set(names, lr_suite_get_name(suite), json_boolean(is_enabled(suite)));
    g_autoptr(LrFilter) filter = lr_filter_new("suite", options->suite_filter, names);
    LR_FOREACH_ITEM (suite, suites)
        if (lr_filter_selects(filter, lr_suite_get_name(suite), nullptr,
                              is_enabled(suite) || options->check_only) &&
            (!options->smoke_only || json_is_true(json_object_get(suite, "smoke"))))
            json_array_append(selected, suite);
    json_t *stages = json_object_get(json_object_get(config->root, "validation"), "stages");
    LR_FOREACH_ITEM (stage, options->check_only ? stages : nullptr)
        json_array_append_new(selected,
                              json_pack("{ssss}", "name", lr_json_get_string(stage, "name"),
                                        "config", lr_json_get_string(stage, "config")));
    return selected;
}

static json_t *build_configuration_suites(const char *const *configurations)
{
    json_t *suites = json_array();
    for (const char *const *name = configurations; *name; name++)
        json_array_append_new(suites, json_pack("{ss}", "config", *name));
    return suites;
}

static char *format_test_title(const LrPlannedTest *test)
{
    g_autofree char *parameters = g_strjoinv(" ", test->parameters);
    return g_strconcat(test->name, *parameters ? " " : "", parameters, nullptr);
}

static void filter_tests(LrPlan *plan, const char *text)
{
    g_autoptr(json_t) names = json_object();
    LR_FOREACH (LrPlannedTest, test, plan->tests) {
        g_autofree char *title = format_test_title(test);
        json_object_set_nocheck(names, test->name, json_true());
        json_object_set_nocheck(names, title, json_true());
    }
    g_autoptr(LrFilter) filter = lr_filter_new("test", text, names);
    gsize count;
    g_autofree gpointer *all = g_ptr_array_steal(plan->tests, &count);
    for (gsize i = 0; i < count; i++) {
        LrPlannedTest *test = all[i];
        g_autofree char *title = format_test_title(test);
        if (lr_filter_selects(filter, test->name, title, true))
            g_ptr_array_add(plan->tests, test);
        else
            lr_planned_test_free(test);
    }
}

static bool fill_plan(LrPlanner *planner, const LrPlanOptions *options, GError **error)
{
    LrPlan *plan = planner->plan;
    json_t *system = json_object_get(planner->config->root, "system_configurations");
    json_t *paths = json_object_get(planner->config->root, "paths");
    plan->name = g_strdup(lr_json_get_string(system, "name"));
    plan->description = g_strdup(lr_json_get_string(system, "description"));
    g_autofree char *base_directory =
        g_canonicalize_filename(options->base_directory ?: ".", nullptr);
    plan->expansion_environment = g_get_environ();
    if (options->base_directory)
        plan->expansion_environment =
            g_environ_setenv(plan->expansion_environment, "PWD", base_directory, true);
    resolve_workdir(planner, json_object_get(paths, "workdir"), base_directory);
    plan->rocm_path = expand_optional_path(planner, json_object_get(paths, "rocm_path"), nullptr);
    plan->mpi_path = expand_optional_path(planner, json_object_get(paths, "mpi_path"),
                                          &planner->mpi_error_message);
    plan->launcher = build_launcher_settings(planner);
    if (plan->error_message && !options->check_only)
        return lr_fail(error, "%s", plan->error_message);
    if (!select_profile(planner, options->system, error))
        return false;

    g_autoptr(json_t) suites = options->configurations
                                   ? build_configuration_suites(options->configurations)
                                   : select_suites(planner->config, options);
    LR_FOREACH_ITEM (suite, suites)
        if (!lr_planner_add_suite(planner, suite))
            break;
    if (!lr_diagnostics_check(planner->diagnostics, error))
        return false;
    if (options->test_filter)
        filter_tests(plan, options->test_filter);
    return true;
}

LrPlan *lr_plan_new(const LrConfig *config, const LrPlanOptions *options, GError **error)
{
    g_autoptr(LrPlan) plan = g_new0(LrPlan, 1);
    plan->tests = g_ptr_array_new_with_free_func((GDestroyNotify)lr_planned_test_free);
    g_autoptr(LrDiagnostics) diagnostics = lr_diagnostics_new(config->document);
    g_autoptr(GHashTable) warned = g_hash_table_new(nullptr, nullptr);
    const char *image = options->container_image;
    if (image && !*image) {
        lr_fail(error, "--container is empty");
        return nullptr;
    }
    g_autofree char *image_path = image && lr_container_image_is_path(image)
                                      ? g_canonicalize_filename(image, options->base_directory)
                                      : nullptr;
    LrPlanner planner = {
        .config = config,
        .plan = plan,
        .diagnostics = diagnostics,
        .warned = warned,
        .container_image = image_path ?: image,
    };
    bool ok = fill_plan(&planner, options, error);
    g_free(planner.mpi_error_message);
    return ok ? g_steal_pointer(&plan) : nullptr;
}

void lr_plan_free(LrPlan *plan)
{
    if (!plan)
        return;
    g_free(plan->name);
    g_free(plan->description);
    g_free(plan->workdir);
    g_free(plan->rocm_path);
    g_free(plan->mpi_path);
    g_strfreev(plan->environment);
    g_strfreev(plan->expansion_environment);
    g_strfreev(plan->implicit_variables);
    g_strfreev(plan->mpi_args);
    json_decref(plan->launcher);
    g_ptr_array_unref(plan->tests);
    g_free(plan->error_message);
    g_free(plan);
}
