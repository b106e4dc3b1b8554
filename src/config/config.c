// Semantic checks. They tolerate schema violations, so that one pass reports every error.
#include "config/config.h"

#include "config/inherit.h"
#include "config/matrix.h"
#include "config/schema.h"
#include "config/stage_check.h"
#include "document/loader.h"
#include "model/criteria_parse.h"
#include "util/env_expand.h"
#include "util/hostlist.h"
#include "util/json_access.h"

typedef struct {
    LrConfig *config;
    LrDiagnostics *diagnostics;
    bool matches_schema;
    json_t *level; // the one whose criteria are being checked
} Checker;

static bool is_schema_valid(const Checker *checker, json_t *level, const char *key)
{
    json_t *value = json_object_get(level, key);
    return checker->matches_schema || !value || lr_schema_accepts(key, value);
}

static void check_variable_names(Checker *checker, json_t *variables)
{
    const char *name;
    json_t *value;
    json_object_foreach (variables, name, value)
        if (!*name || g_ascii_isdigit(*name) ||
            name[strspn(name, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_")])
            lr_diagnostics_add(checker->diagnostics, variables, "",
                               "invalid variable name '%.80s': use letters, digits and _", name);
}

static void check_arguments(Checker *checker, json_t *one_or_list)
{
    LR_FOREACH_ITEM (item, one_or_list) {
        const char *text = json_string_value(item) ?: "";
        g_autoptr(GPtrArray) arguments = g_ptr_array_new_with_free_func(g_free);
        g_autoptr(GError) error = nullptr;
        if (strstr(text, "$(") || strchr(text, '`'))
            lr_diagnostics_add(checker->diagnostics, item, "",
                               "command substitution is not supported here; use a variable");
        else if (!lr_env_expand_arguments(nullptr, text, arguments, nullptr, &error))
            lr_diagnostics_add(checker->diagnostics, item, "", "%s", error->message);
    }
}

// Skips text in which quotes can nest, which only bash can parse.
static void check_quotes(Checker *checker, json_t *command_args)
{
    const char *text = json_string_value(command_args);
    if (!text || !strpbrk(text, "'\"") || strpbrk(text, "(`<#") || strstr(text, "$'") ||
        strstr(text, "${"))
        return;
    g_autoptr(GError) error = nullptr;
    if (!g_shell_parse_argv(text, nullptr, nullptr, &error))
        lr_diagnostics_add(checker->diagnostics, command_args, "", "unterminated quote");
}

static void add_criteria_error(const char *pointer, const char *message, gpointer data)
{
    Checker *checker = data;
    lr_diagnostics_add(checker->diagnostics, checker->level, pointer, "%s", message);
}

static void check_criteria(Checker *checker, json_t *level)
{
    const char *keys[] = {"sol", "hardware", "gates"};
    bool any = false;
    for (guint i = 0; i < G_N_ELEMENTS(keys); i++) {
        if (!is_schema_valid(checker, level, keys[i]))
            return;
        any |= json_object_get(level, keys[i]) != nullptr;
    }
    checker->level = level;
    if (any)
        lr_criteria_check(level, add_criteria_error, checker);
}

static void check_matrix(Checker *checker, json_t *level, json_t *configuration)
{
    json_t *matrix = json_object_get(level, "matrix");
    if (!matrix)
        return;
    check_variable_names(checker, json_object_get(matrix, "env_variables"));
    g_autoptr(json_t) levels = json_array();
    LR_FOREACH_ITEM (ancestor, json_object_get(configuration, LR_LINEAGE))
        if (ancestor != level)
            json_array_append(levels, ancestor);
    json_array_append(levels, level);
    LR_FOREACH_ITEM (matrix_level, levels)
        if (!is_schema_valid(checker, matrix_level, "matrix"))
            return;
    LrMatrix *built = lr_matrix_new(levels, checker->diagnostics);
    g_clear_pointer(&built, lr_matrix_free);
}

static void check_level(Checker *checker, json_t *level, json_t *configuration)
{
    check_variable_names(checker, json_object_get(level, "env_variables"));
    check_variable_names(checker, json_object_get(level, "rerun_env_variables"));
    check_arguments(checker, json_object_get(level, "mpi_args"));
    check_quotes(checker, json_object_get(level, "command_args"));
    check_matrix(checker, level, configuration);
    check_criteria(checker, level);
}

static json_t *check_reference(Checker *checker, json_t *referrer)
{
    const char *name = lr_json_get_string(referrer, "config");
    json_t *configuration = json_object_get(checker->config->configurations, name);
    if (name && !configuration)
        lr_diagnostics_add_unknown_name(checker->diagnostics, json_object_get(referrer, "config"),
                                        "configuration", name, checker->config->configurations);
    return configuration;
}

static void check_launcher(Checker *checker, json_t *launcher)
{
    check_arguments(checker, json_object_get(launcher, "srun_args"));
    LR_FOREACH_ITEM (item, json_object_get(launcher, "hosts")) {
        const char *list = json_string_value(item);
        if (!list || strpbrk(list, "@$"))
            continue;
        g_autoptr(GError) error = nullptr;
        g_strfreev(lr_hostlist_expand(list, &error));
        if (error)
            lr_diagnostics_add(checker->diagnostics, item, "", "%s", error->message);
    }
}

static void check_top_level(Checker *checker, json_t *root)
{
    check_level(checker, root, nullptr);
    check_launcher(checker, json_object_get(root, "launcher"));
    const char *name;
    json_t *value;
    json_object_foreach (json_object_get(root, "system_env_variables"), name, value)
        check_variable_names(checker, value);
    json_object_foreach (json_object_get(root, "mpi_args"), name, value)
        check_arguments(checker, value);
    if (!json_array_size(json_object_get(root, "test_suites")) &&
        !json_object_get(root, "validation"))
        lr_diagnostics_add(checker->diagnostics, root, "/test_suites",
                           "nothing to run: list a suite in test_suites, or add validation");
}

static void check_config(LrConfig *config, LrDiagnostics *diagnostics)
{
    json_t *root = config->root, *declared = json_object_get(root, "test_configurations");
    lr_schema_check(nullptr, config->document, root, diagnostics);
    Checker checker = {config, diagnostics, !diagnostics->lines->len, nullptr};
    config->configurations = lr_resolve_inheritance(declared, diagnostics);
    check_top_level(&checker, root);

    const char *name;
    json_t *configuration;
    json_object_foreach (declared, name, configuration) {
        json_t *resolved = json_object_get(config->configurations, name);
        check_level(&checker, configuration, resolved);
        LR_FOREACH_ITEM (test, json_object_get(configuration, "tests"))
            check_level(&checker, test, resolved);
    }
    LR_FOREACH_ITEM (suite, json_object_get(root, "test_suites"))
        check_level(&checker, suite, check_reference(&checker, suite));
    json_t *stages = json_object_get(json_object_get(root, "validation"), "stages");
    lr_stages_check(stages, diagnostics);
    LR_FOREACH_ITEM (stage, stages) {
        check_reference(&checker, stage);
        check_variable_names(&checker, json_object_get(stage, "rail_env_variables"));
    }
}

// On Kubernetes even host jobs, such as the inventory, need an image.
static void apply_kubernetes_defaults(json_t *root)
{
    json_t *container = json_object_get(root, "container");
    const char *declared = json_string_value(container) ?: lr_json_get_string(container, "image");
    g_auto(GStrv) environment = declared ? g_get_environ() : nullptr;
    g_autofree char *image = declared ? lr_env_expand(environment, declared, nullptr) : nullptr;
    json_object_update_missing_new(root, json_pack("{s{}}", "kubernetes"));
    json_t *kubernetes = json_object_get(root, "kubernetes");
    json_object_update_missing_new(kubernetes, json_pack("{ss*}", "image", image));
    lr_schema_apply_defaults("kubernetes", kubernetes);
}

static LrConfig *create_config(const char *path, LrDocument *document, GError **error)
{
    if (!document)
        return nullptr;
    g_autoptr(LrConfig) config = g_new(LrConfig, 1);
    *config = (LrConfig){
        .path = g_strdup(path), .document = document, .root = lr_document_get_root(document)};
    if (!json_is_object(config->root)) {
        lr_fail(error, "%s: %s", path,
                json_is_null(config->root)
                    ? "the config is empty"
                    : "a config must be a single document that contains an object");
        return nullptr;
    }
    g_autoptr(LrDiagnostics) diagnostics = lr_diagnostics_new(document);
    check_config(config, diagnostics);
    if (!lr_diagnostics_check(diagnostics, error))
        return nullptr;
    apply_kubernetes_defaults(config->root);
    return g_steal_pointer(&config);
}

LrConfig *lr_config_load(const char *path, GError **error)
{
    return create_config(path, lr_document_load(path, error), error);
}

LrConfig *lr_config_parse(const char *name, const char *text, gsize length, GError **error)
{
    return create_config(name, lr_document_parse(name, text, length, error), error);
}

void lr_config_free(LrConfig *config)
{
    if (!config)
        return;
    g_free(config->path);
    json_decref(config->configurations);
    lr_document_free(config->document);
    g_free(config);
}
