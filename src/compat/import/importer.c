#include "compat/import/importer.h"

static void add_note_valist(LrImporter *importer, const char *prefix, const char *format,
                            va_list arguments) G_GNUC_PRINTF(3, 0);

static void add_note_valist(LrImporter *importer, const char *prefix, const char *format,
                            va_list arguments)
{
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    g_ptr_array_add(importer->notes, g_strconcat(importer->path, ": ", prefix, message, nullptr));
}

void lr_importer_add_note(LrImporter *importer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add_note_valist(importer, "", format, arguments);
    va_end(arguments);
}

void lr_importer_add_lost_threshold(LrImporter *importer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add_note_valist(importer, "lost threshold: ", format, arguments);
    va_end(arguments);
    importer->lost_threshold_count++;
}

void lr_importer_omit_key(LrImporter *importer, const char *key, const char *reason)
{
    static const char threshold_pattern[] =
        "threshold|tolerance|min_(bus_?)?bw|max_lat|^verify_|(^|[._])(sol|gates)($|\\.)";
    if (g_regex_match_simple(threshold_pattern, key, G_REGEX_CASELESS, 0))
        lr_importer_add_lost_threshold(importer, "%s: %s", key, reason);
    else
        lr_importer_add_note(importer, "omitted %s: %s", key, reason);
}

void lr_importer_fail(LrImporter *importer, const char *format, ...)
{
    if (importer->error)
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    lr_fail(&importer->error, "%s: %s", importer->path, message);
}

bool lr_importer_omit_secret(LrImporter *importer, const char *name, const char *value)
{
    g_autofree char *masked = lr_secrets_mask(importer->secrets, value);
    if (!lr_is_secret_name(name) && g_str_equal(masked, value))
        return false;
    lr_importer_add_note(importer, "omitted the secret value of %s: export it before the run",
                         name);
    return true;
}

void lr_importer_set_variable(LrImporter *importer, json_t *variables, const char *name,
                              const char *value)
{
    bool is_secret = lr_importer_omit_secret(importer, name, value);
    json_object_set_new(variables, name,
                        is_secret ? json_sprintf("${%s:-}", name) : json_string(value));
}

static void merge_object(LrImporter *importer, json_t *target, json_t *source, const char *path)
{
    const char *key;
    json_t *value;
    json_object_foreach (source, key, value) {
        g_autofree char *member_path = g_strconcat(path, *path ? "." : "", key, nullptr);
        json_t *existing = json_object_get(target, key);
        if (!existing)
            json_object_set(target, key, value);
        else if (json_is_object(existing) && json_is_object(value))
            merge_object(importer, existing, value, member_path);
        else if (g_strv_contains(LR_STRV("test_suites", "validation.stages"), member_path))
            json_array_extend(existing, value);
        else if (!json_equal(existing, value))
            lr_importer_omit_key(importer, member_path, "an earlier file sets another value");
    }
}

void lr_importer_merge_config(LrImporter *importer, json_t *part)
{
    merge_object(importer, importer->config, part, "");
}

json_t *lr_json_get_or_add_object(json_t *parent, const char *key)
{
    if (!json_object_get(parent, key))
        json_object_set_new(parent, key, json_object());
    return json_object_get(parent, key);
}

json_t *lr_json_get_or_add_array(json_t *parent, const char *key)
{
    if (!json_object_get(parent, key))
        json_object_set_new(parent, key, json_array());
    return json_object_get(parent, key);
}

char *lr_json_format_scalar(json_t *value)
{
    if (json_is_number(value) || json_is_boolean(value))
        return json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    return g_strdup(json_string_value(value));
}
