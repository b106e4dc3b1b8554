#include "cli/command.h"
#include "config/plan.h"
#include "util/format.h"
#include "util/json_access.h"
#include "util/log.h"

#include <stdio.h>

static char *system_profile;

static const GOptionEntry flags[] = {
    {"system", 0, 0, G_OPTION_ARG_FILENAME, &system_profile, "Check with this profile", "NAME"},
    {},
};

// These are not errors, since a config is often checked on another machine than it runs on.
static void warn_about_unset_variables(const LrPlan *plan)
{
    g_autoptr(GHashTable) reported = g_hash_table_new(g_str_hash, g_str_equal);
    if (plan->error_message)
        lr_log_message("warning: %s", plan->error_message);
    LR_FOREACH (LrPlannedTest, test, plan->tests)
        if (test->error_message && g_hash_table_add(reported, test->error_message))
            lr_log_message("warning: %s", test->error_message);
}

static void warn_about_empty_suites(const LrConfig *config)
{
    LR_FOREACH_ITEM (suite, json_object_get(config->root, "test_suites")) {
        json_t *configuration =
            json_object_get(config->configurations, lr_json_get_string(suite, "config"));
        if (json_array_size(json_object_get(configuration, "tests")))
            continue;
        g_autofree char *location = lr_document_format_location(config->document, suite, "/config");
        lr_log_message("warning: %s: this configuration has no tests", location);
    }
}

static int execute_check(const char *const *operands, GError **error)
{
    g_autoptr(LrConfig) config = lr_config_load(operands[0], error);
    LrPlanOptions plan_options = {.system = system_profile, .check_only = true};
    g_autoptr(LrPlan) plan = config ? lr_plan_new(config, &plan_options, error) : nullptr;
    if (!plan)
        return LR_EXIT_ERROR;
    warn_about_unset_variables(plan);
    warn_about_empty_suites(config);
    g_autofree char *path = lr_sanitize_text(config->path);
    printf("%s: valid, %u test%s\n", path, plan->tests->len,
           lr_get_plural_suffix(plan->tests->len));
    return LR_EXIT_PASS;
}

const LrCommand lr_command_check = {
    .name = "check",
    .operands = "CONFIG",
    .summary = "List every error in a config, without running anything",
    .description = "Reads a config in JSON, YAML or TOML and resolves all its tests, those of "
                   "disabled suites too. Each error is listed with its line, and the exit status "
                   "is then 2. A variable that is not set locally is only a warning.",
    .flags = {{"Options", flags}},
    .examples = {{"Check a config before a long run", "linerate check examples/probe.yaml"}},
    .run = execute_check,
};
