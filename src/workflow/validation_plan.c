#include "workflow/validation_plan.h"

#include "config/stage_check.h"
#include "execute/executable.h"
#include "model/inventory.h"
#include "util/env_expand.h"
#include "util/json_access.h"

constexpr int DEFAULT_REACHABILITY_TIMEOUT_SECONDS = 20;
constexpr int DEFAULT_RETRY_DELAY_SECONDS = 5;

static const char builtin_config[] = {
#embed "builtin/validate.yaml"
};

LrConfig *lr_validation_load_config(const char *path, GError **error)
{
    if (path)
        return lr_config_load(path, error);
    return lr_config_parse("the built-in config", builtin_config, sizeof builtin_config, error);
}

static json_t *find_setting(const LrConfig *config, const char *key)
{
    return json_object_get(json_object_get(config->root, "validation"), key);
}

static double get_number_setting(const LrConfig *config, const char *key, double default_value)
{
    json_t *value = find_setting(config, key);
    return value ? json_number_value(value) : default_value;
}

static void stage_plan_free(gpointer data)
{
    LrStagePlan *stage = data;
    g_ptr_array_unref(stage->tests);
    g_ptr_array_unref(stage->rails);
    g_ptr_array_unref(stage->rail_environments);
    g_free(stage);
}

void lr_validation_plan_free(LrValidationPlan *plan)
{
    g_clear_pointer(&plan->plan, lr_plan_free);
    g_ptr_array_unref(plan->stages);
    g_free(plan->topology_path);
    g_free(plan);
}

static LrStagePlan *add_stage(LrValidationPlan *plan, const char *name, LrStageScope scope)
{
    LrStagePlan *stage = g_new(LrStagePlan, 1);
    *stage = (LrStagePlan){
        .name = lr_intern_string(name),
        .scope = scope,
        .tests = g_ptr_array_new(),
        .rails = g_ptr_array_new(),
        .rail_environments = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev),
    };
    g_ptr_array_add(plan->stages, stage);
    return stage;
}

// The stages that precede the configured ones.
static void add_builtin_stages(LrValidationPlan *plan)
{
    static char *empty[] = {nullptr};
    plan->reachability_test = (LrPlannedTest){
        .suite = LR_REACH_STAGE,
        .name = LR_REACH_STAGE,
        .description = "A program that does nothing, launched in the same way as the tests.",
        .parameters = empty,
        .binary = "true",
        .args = empty,
        .ranks = 1,
        .nodes = 1,
        .timeout = (guint)get_number_setting(plan->config, "reach_timeout",
                                             DEFAULT_REACHABILITY_TIMEOUT_SECONDS),
        .environment = plan->plan->environment,
        .rerun_environment = empty,
        .mpi_args = empty,
    };
    if (plan->reachability_test.timeout)
        g_ptr_array_add(add_stage(plan, LR_REACH_STAGE, LR_SCOPE_REACHABILITY)->tests,
                        &plan->reachability_test);
    add_stage(plan, LR_INVENTORY_STAGE, LR_SCOPE_INVENTORY);
}

bool lr_validation_plan_select_stages(LrValidationPlan *plan, const char *names, GError **error)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    LR_FOREACH (LrStagePlan, stage, plan->stages)
        if (stage->scope != LR_SCOPE_REACHABILITY)
            g_strv_builder_add(builder, stage->name);
    g_auto(GStrv) available = g_strv_builder_end(builder), selected = g_strsplit(names, ",", -1);
    g_autofree char *available_list = g_strjoinv(", ", available);
    if (!*selected)
        return lr_fail(error, "--stages is empty; the stages are %s", available_list);
    for (char **name = selected; *name; name++)
        if (!g_strv_contains((const char *const *)available, g_strstrip(*name)))
            return lr_fail(error, "--stages: no enabled stage is named '%s'; the stages are %s",
                           *name, available_list);
    plan->requires_inventory = g_strv_contains((const char *const *)selected, LR_INVENTORY_STAGE);
    bool needs_inventory = false;
    for (guint i = plan->stages->len; i-- > 0;) {
        const LrStagePlan *stage = plan->stages->pdata[i];
        bool is_implied = stage->scope == LR_SCOPE_REACHABILITY ||
                          (stage->scope == LR_SCOPE_INVENTORY && needs_inventory);
        if (!is_implied && !g_strv_contains((const char *const *)selected, stage->name))
            g_ptr_array_remove_index(plan->stages, i);
        else if (stage->uses_gpus)
            needs_inventory = true;
    }
    return true;
}

void lr_validation_plan_remove_stages(LrValidationPlan *plan, LrStageScope scope)
{
    for (guint i = plan->stages->len; i-- > 0;)
        if (((LrStagePlan *)plan->stages->pdata[i])->scope == scope)
            g_ptr_array_remove_index(plan->stages, i);
}

static char *format_title(const LrPlannedTest *test)
{
    return lr_format_test_title(test->name, (const char *const *)test->parameters, test->repeat);
}

static bool add_tests(const LrValidationPlan *plan, LrStagePlan *stage, const char *configuration,
                      GError **error)
{
    g_autoptr(GHashTable) titles = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    LR_FOREACH (LrPlannedTest, test, plan->plan->tests) {
        if (!g_str_equal(test->suite, configuration))
            continue;
        if (test->kind == LR_KIND_PYTEST)
            return lr_fail(error, "%s is a pytest test, which runs only on the local host",
                           test->name);
        if (!g_hash_table_add(titles, format_title(test)))
            return lr_fail(error, "two tests are named %s", test->name);
        g_ptr_array_add(stage->tests, test);
    }
    return stage->tests->len ||
           lr_fail(error, "configuration %s has no test to run", configuration);
}

static GStrv build_rail_environment(const LrPlan *plan, json_t *variables, const char *rail,
                                    guint rail_index)
{
    g_autofree char *index_text = g_strdup_printf("%u", rail_index);
    g_autoptr(GStrvBuilder) entries = g_strv_builder_new();
    const char *name;
    json_t *value;
    json_object_foreach (variables, name, value) {
        g_autofree char *expanded =
            lr_env_expand(plan->expansion_environment, json_string_value(value), nullptr);
        g_autoptr(GString) entry = g_string_new(nullptr);
        g_string_printf(entry, "%s=%s", name, expanded);
        g_string_replace(entry, LR_RAIL_PLACEHOLDER, rail, 0);
        g_string_replace(entry, LR_RAIL_INDEX_PLACEHOLDER, index_text, 0);
        g_strv_builder_add(entries, entry->str);
    }
    return g_strv_builder_end(entries);
}

static void add_rails(const LrPlan *plan, LrStagePlan *stage, json_t *settings)
{
    json_t *rails = json_object_get(settings, "rails");
    for (guint i = 0; i < json_array_size(rails); i++) {
        const char *rail = lr_intern_string(json_string_value(json_array_get(rails, i)));
        if (g_ptr_array_find(stage->rails, rail, nullptr))
            continue;
        g_ptr_array_add(stage->rails, (gpointer)rail);
        g_ptr_array_add(
            stage->rail_environments,
            build_rail_environment(plan, json_object_get(settings, "rail_env_variables"), rail, i));
    }
}

static bool check_fabric_tests(const LrStagePlan *stage, GError **error)
{
    if (stage->scope != LR_SCOPE_FABRIC ||
        (stage->tests->len == 1 &&
         lr_executable_classify(stage->tests->pdata[0]) == LR_PROGRAM_PROBE))
        return true;
    return lr_fail(error, "scope fabric needs exactly one test, with binary linerate-probe");
}

static bool add_configured_stage(LrValidationPlan *plan, json_t *settings, GError **error)
{
    LrStageScope scope;
    if (!lr_stage_scope_from_string(lr_json_get_string(settings, "scope"), &scope))
        g_assert_not_reached(); // the schema allows no other
    LrStagePlan *stage = add_stage(plan, lr_json_get_string(settings, "name"), scope);
    stage->group_size = (guint)json_number_value(json_object_get(settings, "group_size"));
    stage->uses_gpus = json_is_true(json_object_get(settings, "gpus"));
    add_rails(plan->plan, stage, settings);
    if (add_tests(plan, stage, lr_json_get_string(settings, "config"), error) &&
        check_fabric_tests(stage, error))
        return true;
    g_prefix_error(error, "%s: stage %s: ", plan->config->path, stage->name);
    return false;
}

static char *resolve_topology_path(const LrConfig *config, const LrPlan *plan)
{
    const char *configured = json_string_value(find_setting(config, "topology"));
    if (!configured)
        return nullptr;
    g_autofree char *path = lr_env_expand(plan->expansion_environment, configured, nullptr);
    g_autofree char *config_directory = g_path_get_dirname(config->path);
    return g_path_is_absolute(path) ? g_steal_pointer(&path)
                                    : g_build_filename(config_directory, path, nullptr);
}

// The config's objects for the stages that will run.
static GPtrArray *list_enabled_stages(const LrConfig *config)
{
    GPtrArray *enabled = g_ptr_array_new();
    LR_FOREACH_ITEM (stage, find_setting(config, "stages"))
        if (!json_is_false(json_object_get(stage, "enabled")))
            g_ptr_array_add(enabled, stage);
    return enabled;
}

static LrPlan *plan_tests(const LrConfig *config, const GPtrArray *stages,
                          const LrRunOptions *flags, GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    LR_FOREACH (json_t, stage, stages) {
        const char *name = lr_json_get_string(stage, "config");
        if (!g_ptr_array_find_with_equal_func(names, name, g_str_equal, nullptr))
            g_ptr_array_add(names, (gpointer)name);
    }
    g_ptr_array_add(names, nullptr);
    const LrPlanOptions options = {.system = flags->system,
                                   .base_directory = flags->base_directory,
                                   .container_image = flags->container,
                                   .configurations = (const char *const *)names->pdata};
    return lr_plan_new(config, &options, error);
}

static LrValidationPlan *plan_stages(const LrConfig *config, const GPtrArray *enabled,
                                     const LrRunOptions *flags, GError **error)
{
    g_autoptr(LrValidationPlan) plan = g_new0(LrValidationPlan, 1);
    plan->config = config;
    plan->stages = g_ptr_array_new_with_free_func(stage_plan_free);
    plan->plan = plan_tests(config, enabled, flags, error);
    if (!plan->plan)
        return nullptr;
    plan->slow_below = get_number_setting(config, "slow_below", LR_DEFAULT_SLOW_FRACTION);
    plan->max_oversubscription = get_number_setting(config, "oversubscription", 0);
    plan->partner_count = (guint)get_number_setting(config, "partners", LR_DEFAULT_PARTNER_COUNT);
    plan->retry_delay_seconds =
        (guint)get_number_setting(config, "retry_delay", DEFAULT_RETRY_DELAY_SECONDS);
    plan->relative = json_is_true(find_setting(config, "relative"));
    plan->topology_path = resolve_topology_path(config, plan->plan);
    add_builtin_stages(plan);
    LR_FOREACH (json_t, stage, enabled)
        if (!add_configured_stage(plan, stage, error))
            return nullptr;
    return g_steal_pointer(&plan);
}

LrValidationPlan *lr_validation_plan_new(const LrConfig *config, const LrRunOptions *flags,
                                         GError **error)
{
    g_autoptr(GPtrArray) enabled = list_enabled_stages(config);
    if (enabled->len)
        return plan_stages(config, enabled, flags, error);
    lr_fail(error, "%s has no enabled stage under validation.stages", config->path);
    return nullptr;
}

LrValidationPlan *lr_validation_plan_new_inventory(const LrConfig *config,
                                                   const LrRunOptions *flags, GError **error)
{
    g_autoptr(GPtrArray) no_stages = g_ptr_array_new();
    LrValidationPlan *plan = plan_stages(config, no_stages, flags, error);
    if (plan)
        lr_validation_plan_remove_stages(plan, LR_SCOPE_REACHABILITY);
    return plan;
}

LrValidationSpec *lr_validation_plan_build_spec(const LrValidationPlan *plan,
                                                const LrSecrets *secrets)
{
    LrValidationSpec *spec = lr_validation_spec_new();
    spec->slow_below = plan->slow_below;
    spec->max_oversubscription = plan->max_oversubscription;
    spec->partner_count = plan->partner_count;
    spec->relative = plan->relative;
    spec->requires_inventory = plan->requires_inventory;
    LR_FOREACH (LrStagePlan, stage, plan->stages) {
        LrStageSpec *stage_spec = lr_validation_spec_add_stage(spec, stage->name, stage->scope);
        stage_spec->uses_gpus = stage->uses_gpus;
        stage_spec->group_size = stage->group_size;
        g_ptr_array_extend(stage_spec->rails, stage->rails, nullptr, nullptr);
        LR_FOREACH (LrPlannedTest, test, stage->tests) {
            g_autofree char *title = format_title(test), *masked = lr_secrets_mask(secrets, title);
            g_ptr_array_add(stage_spec->test_titles, (gpointer)lr_intern_string(masked));
        }
    }
    return spec;
}
