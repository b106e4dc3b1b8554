#include "compat/import/amd.h"

#include "secrets/secrets.h"
#include "util/json_access.h"

const char *lr_amd_get_string(LrAmdImporter *amd, const char *key, const char *default_value)
{
    json_object_del(amd->unused_keys, key);
    const char *value = lr_json_get_string(amd->data, key);
    if (!(value && *value) && !default_value)
        lr_importer_fail(amd->importer, "data.%s is missing", key);
    return value && *value ? value : default_value ?: "";
}

int lr_amd_get_integer(LrAmdImporter *amd, const char *key, const char *default_value)
{
    g_autofree char *value = g_strstrip(g_strdup(lr_amd_get_string(amd, key, default_value)));
    guint64 result = 0;
    if (!g_ascii_string_to_unsigned(value, 10, 0, G_MAXINT, &result, nullptr))
        lr_importer_fail(amd->importer, "data.%s is '%s', not a non-negative integer", key, value);
    return (int)result;
}

double lr_amd_get_real(LrAmdImporter *amd, const char *key, const char *default_value)
{
    const char *text = lr_amd_get_string(amd, key, default_value);
    g_autoptr(json_t) value = json_loads(text, JSON_DECODE_ANY, nullptr);
    if (!json_is_number(value))
        lr_importer_fail(amd->importer, "data.%s is '%s', not a number", key, text);
    return json_number_value(value);
}

bool lr_amd_get_boolean(LrAmdImporter *amd, const char *key, const char *default_value)
{
    return g_ascii_strcasecmp(lr_amd_get_string(amd, key, default_value), "true") == 0;
}

json_t *lr_amd_get_json(LrAmdImporter *amd, const char *key)
{
    json_error_t parse_error;
    json_t *value = json_loads(lr_amd_get_string(amd, key, nullptr), 0, &parse_error);
    if (!value)
        lr_importer_fail(amd->importer, "data.%s, line %d: %s", key, parse_error.line,
                         parse_error.text);
    return value;
}

GStrv lr_amd_get_lines(LrAmdImporter *amd, const char *key)
{
    g_auto(GStrv) all = g_strsplit(lr_amd_get_string(amd, key, ""), "\n", -1);
    g_autoptr(GStrvBuilder) lines = g_strv_builder_new();
    for (char **line = all; *line; line++)
        if (*g_strstrip(*line) && **line != '#')
            g_strv_builder_add(lines, *line);
    return g_strv_builder_end(lines);
}

static gboolean substitute_variable(const GMatchInfo *match, GString *out, gpointer data)
{
    g_autofree char *matched_text = g_match_info_fetch(match, 0);
    g_autofree char *name = g_match_info_fetch(match, 1);
    g_string_append(out, g_str_equal(name, "RCCL_ENV") ? "" : lr_json_get_string(data, name) ?: matched_text);
    return false;
}

GStrv lr_amd_parse_assignment(LrAmdImporter *amd, const char *line)
{
    g_auto(GStrv) argv = nullptr;
    if (!g_shell_parse_argv(line, nullptr, &argv, nullptr))
        return nullptr;
    char **argument = argv + g_str_equal(argv[0], "export");
    if (!argument[0] || argument[1] || !g_regex_match_simple("^\\w+\\+?=", *argument, 0, 0))
        return nullptr;
    g_autoptr(GRegex) reference = g_regex_new("\\$(?|\\{(\\w+)\\}|(\\w+))", 0, 0, nullptr);
    g_autofree char *matched_text = g_regex_replace_eval(reference, *argument, -1, 0, 0,
                                                         substitute_variable, amd->data, nullptr);
    return strpbrk(matched_text, "$`") ? nullptr : g_strsplit(matched_text, "=", 2);
}

void lr_amd_skip_line(LrAmdImporter *amd, const char *key, const char *line)
{
    g_autofree char *masked = lr_secrets_mask(amd->importer->secrets, line);
    lr_importer_add_note(amd->importer, "omitted a line of %s, which needs a shell: %s", key,
                         masked);
}

void lr_amd_export_variable(LrAmdImporter *amd, json_t *environment, const char *name,
                            const char *value)
{
    if (*value && lr_is_secret_name(name)) {
        lr_importer_add_note(amd->importer,
                             "omitted the value of %s: set it in linerate's environment", name);
        json_object_set_new(environment, name, json_sprintf("${%s}", name));
    } else if (*value) {
        json_object_set_new(environment, name, json_string(value));
    }
}

json_t *lr_amd_build_rccl_test(const char *name, double threshold)
{
    return json_pack("{ss ss s{s[{ss sf sb}]}}", "name", name, "binary", name, "gates", "limits",
                     "metric", "average_bandwidth", "above", threshold, "required", true);
}

json_t *lr_amd_add_stage(LrAmdImporter *amd, const char *name, const char *scope, bool enabled,
                         json_t *configuration)
{
    json_object_set_new(json_object_get(amd->config, "test_configurations"), name, configuration);
    json_t *stage = json_pack("{ss ss ss sb}", "name", name, "scope", scope, "config", name,
                              "enabled", enabled);
    json_array_append_new(json_object_get(json_object_get(amd->config, "validation"), "stages"),
                          stage);
    return stage;
}

void lr_amd_label_stage(LrAmdImporter *amd, const char *name, json_t *passed, json_t *failed)
{
    g_autoptr(json_t) labels =
        json_pack("{s{s{s{so so}}}}", "labels", "stages", name, "passed", passed, "failed", failed);
    json_object_update_recursive(json_object_get(amd->config, "kubernetes"), labels);
}

void lr_amd_label_phase(LrAmdImporter *amd, const char *name, const char *key,
                        const char *default_value)
{
    const char *label = lr_amd_get_string(amd, key, default_value);
    lr_amd_label_stage(amd, name, json_sprintf("%s=passed", label),
                       json_sprintf("%s=failed", label));
}
