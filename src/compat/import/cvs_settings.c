#include "compat/import/cvs_settings.h"

#include "util/json_access.h"

#include <math.h>

// The lists are axes of a matrix, so their lengths multiply.
constexpr guint MAX_LIST_LENGTH = 256;

#define UNFILLED_PLACEHOLDER "<changeme>"

static const struct {
    const char *key;
    const char *reason;
} omission_reasons[] = {
    {"username", "ssh takes the user from ~/.ssh/config"},
    {"priv_key_file", "ssh takes the key from ~/.ssh/config or its agent"},
    {"head_node_dict", "run linerate on the head node"},
    {"racks", "for validate, list each node's switch in the file validation.topology"},
    {"env_source_script", "move the script's variables to env_variables, or source it before "
                          "linerate and name them in mpi_export_env"},
    {"golden_reference_json_file", "pass that file as --baseline"},
    {"rccl_result_file", "results go to the output directory"},
    {"pairwise_results_file", "verdicts go to summary.json"},
    {"topology_check", "a test always fails if its ranks ran on too few hosts"},
    {"disable_firewall", "linerate does not change the nodes' settings"},
};

void lr_cvs_report_unused_keys(LrCvsSettings *settings)
{
    const char *key;
    json_t *value;
    json_object_foreach (settings->unused, key, value) {
        const char *reason = "linerate has no such setting";
        for (guint i = 0; i < G_N_ELEMENTS(omission_reasons); i++)
            if (g_str_equal(key, omission_reasons[i].key))
                reason = omission_reasons[i].reason;
        if (*key != '_')
            lr_importer_omit_key(settings->importer, key, reason);
    }
}

// Values that the user must supply become variables, so that `run` names them while they are unset.
static void convert_placeholders(LrCvsSettings *settings, const char *key, GString *text)
{
    g_autofree char *user = g_strdup_printf("${USER:-%s}", g_get_user_name());
    g_string_replace(text, "{user-id}", user, 0);
    g_string_replace(text, "{user}", user, 0);
    g_string_replace(text, "{home}", "${HOME}", 0);
    g_autofree char *upper_key = g_ascii_strup(key, -1);
    g_autofree char *reference = g_strdup_printf("${CVS_%s}", upper_key);
    guint variable_count = g_string_replace(text, "{home-mount-dir}", "${HOME_MOUNT_DIR}", 0) +
                           g_string_replace(text, "{node-dir-name}", "${NODE_DIR_NAME}", 0) +
                           g_string_replace(text, UNFILLED_PLACEHOLDER, reference, 0);
    if (variable_count)
        lr_importer_add_note(settings->importer, "%s needs a variable that you must set: %s", key,
                             text->str);
}

const char *lr_cvs_parse_string(LrCvsSettings *settings, const char *key, json_t *value)
{
    if (json_is_object(value) || json_is_array(value))
        lr_importer_fail(settings->importer, "%s must be a single value", key);
    g_autofree char *scalar = lr_json_format_scalar(value);
    if (!scalar)
        return nullptr;
    g_autoptr(GString) text = g_string_new(g_strstrip(scalar));
    convert_placeholders(settings, key, text);
    return text->len ? lr_intern_string(text->str) : nullptr;
}

double lr_cvs_parse_number(LrCvsSettings *settings, const char *key, json_t *value, double minimum)
{
    g_autofree char *text = lr_json_format_scalar(value) ?: g_strdup("");
    char *end;
    double number = g_ascii_strtod(g_strstrip(text), &end);
    if (*text && !*end && isfinite(number) && number >= minimum)
        return number;
    lr_importer_fail(settings->importer, "%s must be a number, at least %g, not '%.40s'", key,
                     minimum, text);
    return minimum;
}

json_t *lr_cvs_consume_key(LrCvsSettings *settings, const char *key)
{
    json_t *value = json_object_get(settings->unused, key); // the document keeps a reference
    json_object_del(settings->unused, key);
    return value;
}

const char *lr_cvs_consume_string(LrCvsSettings *settings, const char *key,
                                  const char *default_value)
{
    return lr_cvs_parse_string(settings, key, lr_cvs_consume_key(settings, key)) ?: default_value;
}

double lr_cvs_consume_number(LrCvsSettings *settings, const char *key, double minimum,
                             double default_value)
{
    json_t *value = lr_cvs_consume_key(settings, key);
    return value ? lr_cvs_parse_number(settings, key, value, minimum) : default_value;
}

int lr_cvs_consume_count(LrCvsSettings *settings, const char *key, int default_value)
{
    return (int)fmin(lr_cvs_consume_number(settings, key, 1, default_value), G_MAXINT);
}

bool lr_cvs_consume_boolean(LrCvsSettings *settings, const char *key, bool default_value)
{
    const char *text = lr_cvs_consume_string(settings, key, default_value ? "true" : "false");
    bool is_true = g_ascii_strcasecmp(text, "true") == 0;
    if (!is_true && g_ascii_strcasecmp(text, "false") != 0)
        lr_importer_fail(settings->importer, "%s must be True or False", key);
    return is_true;
}

json_t *lr_cvs_consume_list(LrCvsSettings *settings, const char *key)
{
    json_t *value = lr_cvs_consume_key(settings, key);
    g_autoptr(json_t) items = json_is_array(value) ? json_incref(value) : json_pack("[O*]", value);
    if (json_array_size(items) > MAX_LIST_LENGTH) {
        lr_importer_fail(settings->importer, "%.40s has more entries than the limit of %u", key,
                         MAX_LIST_LENGTH);
        return nullptr;
    }
    g_autoptr(json_t) list = json_array();
    LR_FOREACH_ITEM (item, items)
        json_array_append_new(list, json_string(lr_cvs_parse_string(settings, key, item)));
    return json_array_size(list) ? g_steal_pointer(&list) : nullptr;
}
