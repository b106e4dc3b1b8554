#include "model/findings/json.h"

#include "util/json.h"

// In the order of their enums. Stored runs contain these strings.
static const char *const severity_names[] = {"failure",    "inconclusive", "warning",
                                             "not_judged", "note",         nullptr};
static const char *const category_names[] = {"other", "setup",    "exit",    "log",   "wrong",
                                             "speed", "baseline", "outlier", "fleet", nullptr};

// The code of a stored finding that has only its text.
#define UNCODED_FINDING "recorded_message"

const char *lr_severity_to_string(LrSeverity severity)
{
    return severity_names[severity];
}

static json_t *encode_value(const LrValue *value)
{
    switch (value->type) {
    case LR_VALUE_TEXT:
        return lr_json_from_string(value->text);
    case LR_VALUE_INTEGER:
    case LR_VALUE_SIZE:
        return json_integer(value->integer);
    default:
        return lr_json_from_number(value->number);
    }
}

static json_t *encode_values(const LrValue *values)
{
    json_t *object = json_object();
    for (; values->name; values++)
        json_object_set_new(object, values->name, encode_value(values));
    return object;
}

static json_t *encode_optional_text(const char *text)
{
    return text ? lr_json_from_string(text) : nullptr;
}

json_t *lr_findings_export(const GPtrArray *findings)
{
    json_t *array = json_array();
    LR_FOREACH (const LrFinding, finding, findings) {
        json_t *object = json_pack(
            "{s:s, s:s, s:o, s:o*, s:o*}", "code", finding->code, "severity",
            severity_names[finding->severity], "text", lr_json_from_string(finding->text), "cause",
            encode_optional_text(finding->cause), "action", encode_optional_text(finding->action));
        json_object_update_missing_new(object, encode_values(finding->values));
        json_array_append_new(array, object);
    }
    return array;
}

json_t *lr_finding_encode(const LrFinding *finding)
{
    return json_pack("{s:s, s:s, s:o, s:s, s:o*, s:o*, s:o*}", "severity",
                     severity_names[finding->severity], "cause", category_names[finding->category],
                     "text", lr_json_from_string(finding->text), "code", finding->code, "values",
                     finding->values->name ? encode_values(finding->values) : nullptr,
                     "probable_cause", encode_optional_text(finding->cause), "action",
                     encode_optional_text(finding->action));
}

static bool decode_name(const char *name, const char *const *names, guint *index, GError **error)
{
    for (*index = 0; names[*index]; (*index)++)
        if (g_str_equal(name, names[*index]))
            return true;
    return lr_fail(error, "'%s' is unknown", name);
}

static GArray *decode_values(json_t *object)
{
    GArray *values = g_array_sized_new(true, true, sizeof(LrValue), 1);
    const char *key;
    json_t *member;
    json_object_foreach (object, key, member) {
        const char *name = lr_intern_string(key);
        LrValue value = LR_TEXT(name, json_string_value(member));
        if (json_is_integer(member))
            value = (LrValue)LR_INTEGER(name, json_integer_value(member));
        else if (json_is_real(member))
            value = (LrValue)LR_NUMBER(name, json_real_value(member), nullptr);
        g_array_append_val(values, value);
    }
    return values;
}

LrFinding *lr_finding_decode(json_t *object, GError **error)
{
    const char *severity_name, *category_name, *text;
    const char *code = nullptr, *cause = nullptr, *action = nullptr;
    json_t *stored_values = nullptr;
    json_error_t json_error;
    if (json_unpack_ex(object, &json_error, 0, "{s:s, s:s, s:s, s?s, s?o, s?s, s?s}", "severity",
                       &severity_name, "cause", &category_name, "text", &text, "code", &code,
                       "values", &stored_values, "probable_cause", &cause, "action",
                       &action) != 0) {
        lr_fail(error, "%s", json_error.text);
        return nullptr;
    }
    guint severity, category;
    if (!decode_name(severity_name, severity_names, &severity, error) ||
        !decode_name(category_name, category_names, &category, error))
        return nullptr;

    g_autoptr(GArray) values = decode_values(stored_values);
    if (!code)
        g_array_append_val(values, ((LrValue)LR_TEXT("message", text)));
    // The stored texts are kept: the values have lost their units, and templates change.
    LrFindingType type = {.code = lr_intern_string(code ?: UNCODED_FINDING),
                          .severity = severity,
                          .category = category};
    LrFinding *finding = lr_finding_new(&type, (const LrValue *)values->data);
    finding->text = g_strdup(text);
    finding->cause = g_strdup(cause);
    finding->action = g_strdup(action);
    return finding;
}
