#include "config/plan_private.h"
#include "model/benchmark.h"
#include "secrets/secrets.h"
#include "util/env_expand.h"
#include "util/json_access.h"
#include "util/log.h"

GStrv lr_strv_from_ptr_array(GPtrArray *strings)
{
    g_ptr_array_add(strings, nullptr);
    return (GStrv)g_ptr_array_free(strings, false);
}

static void report_unset_variable(const LrPlanner *planner, json_t *string, const char *name,
                                  char **error_message)
{
    if (!name || !error_message || *error_message)
        return;
    g_autofree char *location = lr_document_format_location(planner->config->document, string, "");
    *error_message = g_strdup_printf("%s: the variable %s is not set", location, name);
}

static char *substitute_axes(const LrTestContext *context, json_t *string)
{
    if (!string)
        return nullptr;
    context->planner->bytes += json_string_length(string) + LR_ENTRY_OVERHEAD_BYTES;
    return lr_matrix_substitute(context->point, json_string_value(string), context->used);
}

char *lr_test_context_expand(const LrTestContext *context, json_t *string, char **error_message)
{
    char *substituted = substitute_axes(context, string);
    if (!substituted || !strpbrk(substituted, "$~"))
        return substituted;
    g_autofree char *unset = nullptr;
    char *expanded =
        lr_env_expand(context->planner->plan->expansion_environment, substituted, &unset);
    g_free(substituted);
    report_unset_variable(context->planner, string, unset, error_message);
    return expanded;
}

static void add_arguments(const LrTestContext *context, json_t *one_or_list, GPtrArray *arguments,
                          char **error_message)
{
    LR_FOREACH_ITEM (item, one_or_list) {
        g_autofree char *text = substitute_axes(context, item), *unset = nullptr;
        g_autoptr(GError) error = nullptr;
        if (!lr_env_expand_arguments(context->planner->plan->expansion_environment, text, arguments,
                                     &unset, &error))
            lr_diagnostics_add(context->planner->diagnostics, item, "", "%s", error->message);
        report_unset_variable(context->planner, item, unset, error_message);
    }
}

char *lr_planner_expand(LrPlanner *planner, json_t *string, char **error_message)
{
    return lr_test_context_expand(&(LrTestContext){.planner = planner}, string, error_message);
}

void lr_planner_add_arguments(LrPlanner *planner, json_t *one_or_list, GPtrArray *arguments,
                              char **error_message)
{
    add_arguments(&(LrTestContext){.planner = planner}, one_or_list, arguments, error_message);
}

json_t *lr_test_context_find_setting(const LrTestContext *context, const char *key)
{
    json_t *value = nullptr;
    for (int level = LR_LEVEL_TEST; level >= 0 && !value; level--)
        value = json_object_get(context->levels[level], key);
    return value;
}

// Returns the value of the matrix axis `key`, else the setting `key`.
static json_t *find_swept_setting(const LrTestContext *context, const char *key)
{
    json_t *value = json_object_get(context->point, key);
    if (value)
        json_object_set(context->used, key, json_true());
    return value ?: lr_test_context_find_setting(context, key);
}

static int parse_count(json_t *value, int default_value)
{
    const char *text = json_string_value(value);
    if (text)
        return g_str_equal(text, "auto") ? LR_AUTO : (int)g_ascii_strtoll(text, nullptr, 10);
    return value ? (int)json_integer_value(value) : default_value;
}

// Variables in the order of their first mention, with the values of their last.
typedef struct {
    GPtrArray *entries;
    GHashTable *indexes; // name to index
} Variables;

static Variables variables_new()
{
    return (Variables){g_ptr_array_new(), g_hash_table_new(g_str_hash, g_str_equal)};
}

static GStrv variables_end(Variables *variables)
{
    g_hash_table_unref(variables->indexes);
    return lr_strv_from_ptr_array(variables->entries);
}

static void set_variable(const LrTestContext *context, Variables *variables, const char *name,
                         const char *value)
{
    char *entry = g_strconcat(name, "=", value, nullptr);
    context->planner->bytes += strlen(name);
    guint position = GPOINTER_TO_UINT(g_hash_table_lookup(variables->indexes, name));
    if (position) {
        g_free(variables->entries->pdata[position - 1]);
        variables->entries->pdata[position - 1] = entry;
    } else {
        g_ptr_array_add(variables->entries, entry);
        g_hash_table_insert(variables->indexes, (char *)name,
                            GUINT_TO_POINTER(variables->entries->len));
    }
}

// An unset variable is only a warning here, although the test may then lack a plugin or tuning
// file.
static char *expand_value(const LrTestContext *context, const char *name, json_t *string)
{
    const char *text = json_string_value(string);
    g_autofree char *error_message = nullptr;
    // In a secret, what follows a '$' may be part of the secret.
    bool should_warn = strchr(text, '$') &&
                       !g_hash_table_contains(context->planner->warned, string) &&
                       (g_str_has_prefix(text, "${") || !lr_is_secret_name(name));
    char *value = lr_test_context_expand(context, string, should_warn ? &error_message : nullptr);
    if (error_message) {
        g_hash_table_add(context->planner->warned, string);
        lr_log_message("warning: %s, so the value is passed as written", error_message);
    }
    return value;
}

static void set_variables(const LrTestContext *context, Variables *variables, json_t *declared)
{
    const char *name;
    json_t *string;
    json_object_foreach (declared, name, string) {
        g_autofree char *value = expand_value(context, name, string);
        set_variable(context, variables, name, value);
    }
}

static void export_variables(const LrTestContext *context, Variables *variables, json_t *level)
{
    LR_FOREACH_ITEM (item, json_object_get(level, "mpi_export_env")) {
        g_autofree char *list = substitute_axes(context, item);
        g_auto(GStrv) names = g_strsplit_set(list, ", \t\n", -1);
        for (char **name = names; *name; name++) {
            const char *value =
                g_environ_getenv(context->planner->plan->expansion_environment, *name);
            if (value && !g_str_equal(*name, "LD_LIBRARY_PATH"))
                set_variable(context, variables, lr_intern_string(*name), value);
        }
    }
}

static GStrv build_environment(const LrTestContext *context)
{
    json_t *root = context->planner->config->root;
    Variables variables = variables_new();
    export_variables(context, &variables, root);
    for (int level = 0; level < LR_LEVEL_COUNT; level++)
        export_variables(context, &variables, context->levels[level]);
    set_variables(context, &variables, json_object_get(root, "env_variables"));
    set_variables(context, &variables, context->planner->profile);
    for (int level = 0; level < LR_LEVEL_COUNT; level++)
        set_variables(context, &variables,
                      json_object_get(context->levels[level], "env_variables"));
    for (guint i = 0; context->matrix && i < context->matrix->axes->len; i++) {
        const LrAxis *axis = context->matrix->axes->pdata[i];
        g_autofree char *value =
            axis->is_variable
                ? lr_test_context_expand(context, find_swept_setting(context, axis->name), nullptr)
                : nullptr;
        if (value)
            set_variable(context, &variables, axis->name, value);
    }
    return variables_end(&variables);
}

GStrv lr_planner_build_environment(LrPlanner *planner)
{
    return build_environment(&(LrTestContext){.planner = planner});
}

static GStrv build_rerun_environment(const LrTestContext *context)
{
    Variables variables = variables_new();
    for (int level = 0; level < LR_LEVEL_COUNT; level++)
        set_variables(context, &variables,
                      json_object_get(context->levels[level], "rerun_env_variables"));
    return variables_end(&variables);
}

static LrTestKind classify_test(const LrTestContext *context, const char *program,
                                json_t *kubernetes)
{
    json_t *is_gtest = lr_test_context_find_setting(context, "is_gtest");
    if (is_gtest)
        return json_is_true(is_gtest) ? LR_KIND_GTEST : LR_KIND_PROGRAM;
    if (lr_benchmark_find_by_binary(program) || g_str_has_suffix(program, "_perf") ||
        g_str_has_suffix(program, "_perf_mpi"))
        return LR_KIND_PROGRAM;
    return json_is_true(json_object_get(kubernetes, "entrypoint")) ? LR_KIND_PROGRAM
                                                                   : LR_KIND_GTEST;
}

static void resolve_pytest(const LrTestContext *context, LrPlannedTest *test)
{
    test->kind = LR_KIND_PYTEST;
    test->setup_venv = json_is_true(lr_test_context_find_setting(context, "setup_venv"));
    char **venv_error_message = test->setup_venv ? &test->error_message : nullptr;
    test->test_dir = lr_test_context_expand(
        context, lr_test_context_find_setting(context, "test_dir"), &test->error_message);
    test->python = lr_test_context_expand(
        context, lr_test_context_find_setting(context, "python_bin"), &test->error_message);
    test->venv_dir = lr_test_context_expand(
        context, lr_test_context_find_setting(context, "venv_dir"), venv_error_message);
    test->requirements = lr_test_context_expand(
        context, lr_test_context_find_setting(context, "requirements"), venv_error_message);
}

static void resolve_program(const LrTestContext *context, LrPlannedTest *test)
{
    bool is_pytest = json_is_true(lr_test_context_find_setting(context, "is_pytest"));
    test->binary = lr_test_context_expand(context, find_swept_setting(context, "binary"),
                                          is_pytest ? nullptr : &test->error_message)
                       ?: g_strdup("rccl-UnitTestsMPI");
    g_autofree char *program = g_path_get_basename(test->binary);
    bool is_probe = g_str_equal(program, "linerate-probe");
    bool needs_directory = !is_pytest && !is_probe && !g_path_is_absolute(test->binary);
    json_t *paths = json_object_get(context->planner->config->root, "paths");
    test->binary_dir =
        lr_test_context_expand(context,
                               lr_test_context_find_setting(context, "test_binary_dir")
                                   ?: json_object_get(paths, "test_binary_dir"),
                               needs_directory ? &test->error_message : nullptr);
    if (test->binary_dir && !*test->binary_dir)
        g_clear_pointer(&test->binary_dir, g_free);
    if (is_pytest)
        resolve_pytest(context, test);
    else
        test->kind = classify_test(context, program, test->kubernetes);

    test->nodes = parse_count(find_swept_setting(context, "num_nodes"), 1);
    test->ranks = parse_count(find_swept_setting(context, "num_ranks"), test->nodes);
    test->gpus = parse_count(find_swept_setting(context, "num_gpus"),
                             is_probe && test->ranks != LR_AUTO ? 0 : LR_AUTO);
}

static void resolve_arguments(const LrTestContext *context, LrPlannedTest *test)
{
    test->filter = lr_test_context_expand(
        context, lr_test_context_find_setting(context, "test_filter"), &test->error_message);
    if (test->filter && g_strv_contains((const char *[]){"", "*", "ALL", nullptr}, test->filter))
        g_clear_pointer(&test->filter, g_free);

    bool needs_mpi = test->kind != LR_KIND_PYTEST && (test->ranks != 1 || test->nodes > 1);
    if (needs_mpi && !test->error_message)
        test->error_message = g_strdup(context->planner->mpi_error_message);
    GPtrArray *args = g_ptr_array_new(), *mpi_args = g_ptr_array_new();
    GString *text = g_string_new(nullptr);
    for (int level = 0; level < LR_LEVEL_COUNT; level++) {
        LR_FOREACH_ITEM (item, json_object_get(context->levels[level], "args"))
            g_ptr_array_add(args, substitute_axes(context, item));
        add_arguments(context, json_object_get(context->levels[level], "mpi_args"), mpi_args,
                      needs_mpi ? &test->error_message : nullptr);
        g_autofree char *level_arguments =
            substitute_axes(context, json_object_get(context->levels[level], "command_args"));
        // YAML's block scalars end with a line break, which would end the command.
        if (level_arguments && *g_strstrip(level_arguments))
            g_string_append(g_string_append(text, text->len ? " " : ""), level_arguments);
    }
    test->args = lr_strv_from_ptr_array(args);
    test->mpi_args = lr_strv_from_ptr_array(mpi_args);
    test->command_args = g_string_free(text, !text->len);
}

static GStrv build_parameters(const LrTestContext *context)
{
    GPtrArray *parameters = g_ptr_array_new();
    LR_FOREACH (LrAxis, axis, context->matrix->axes)
        g_ptr_array_add(
            parameters,
            g_strconcat(axis->name, "=", lr_json_get_string(context->point, axis->name), nullptr));
    return lr_strv_from_ptr_array(parameters);
}

// A placeholder in `name` or `description` does not count as a use of its axis.
static char *substitute_label(const LrTestContext *context, json_t *string)
{
    LrTestContext untracked = *context;
    untracked.used = nullptr;
    return substitute_axes(&untracked, string);
}

// The RCCL checkout's own test scripts read these variables, and so may bash in `command_args`.
static void export_implicit_variables(const LrPlanner *planner, LrPlannedTest *test)
{
    for (char **entry = planner->plan->implicit_variables; entry && *entry; entry++) {
        g_auto(GStrv) parts = g_strsplit(*entry, "=", 2);
        if (planner->is_in_rccl_checkout || strstr(test->command_args ?: "", parts[0]))
            test->environment = g_environ_setenv(test->environment, parts[0], parts[1], false);
    }
}

LrPlannedTest *lr_planned_test_new(const LrTestContext *context, guint repeat)
{
    LrPlannedTest *test = g_new(LrPlannedTest, 1);
    *test = (LrPlannedTest){
        .suite = g_strdup(lr_suite_get_name(context->levels[LR_LEVEL_SUITE])),
        .name = substitute_label(context, json_object_get(context->levels[LR_LEVEL_TEST], "name")),
        .description = substitute_label(
            context, json_object_get(context->levels[LR_LEVEL_TEST], "description")),
        .parameters = build_parameters(context),
        .repeat = repeat,
        .skip_if_missing = json_is_true(lr_test_context_find_setting(context, "skip_if_missing")),
        .timeout = parse_count(lr_test_context_find_setting(context, "timeout"), 0),
        .serial_only = json_is_true(lr_test_context_find_setting(context, "serial_only")),
        .environment = build_environment(context),
        .rerun_environment = build_rerun_environment(context),
        .criteria = json_incref(context->criteria),
        .kubernetes = json_incref(context->kubernetes),
    };
    context->planner->bytes += strlen(test->suite);
    resolve_program(context, test);
    resolve_arguments(context, test);
    export_implicit_variables(context->planner, test);
    return test;
}

void lr_planned_test_free(LrPlannedTest *test)
{
    char *strings[] = {test->suite,      test->name,     test->description,  test->binary,
                       test->binary_dir, test->filter,   test->command_args, test->test_dir,
                       test->python,     test->venv_dir, test->requirements, test->error_message};
    for (guint i = 0; i < G_N_ELEMENTS(strings); i++)
        g_free(strings[i]);
    GStrv lists[] = {test->parameters, test->args, test->environment, test->rerun_environment,
                     test->mpi_args};
    for (guint i = 0; i < G_N_ELEMENTS(lists); i++)
        g_strfreev(lists[i]);
    json_decref(test->criteria);
    json_decref(test->kubernetes);
    g_clear_pointer(&test->container, lr_container_free);
    g_free(test);
}
