#include "config/schema.h"

#include <math.h>

#define TEXT_TYPES (LR_TYPE_STRING | LR_TYPE_NUMBER | LR_TYPE_BOOLEAN)

// Both are null when only the boolean result is needed.
typedef struct {
    LrDocument *document;
    LrDiagnostics *diagnostics;
} Validator;

// A value and its position. The root value has no parent.
typedef struct {
    json_t *value;
    json_t *parent;
    const char *key;
    gsize index;
} ValueRef;

static bool check_value(const Validator *validator, LrSchemaRule *rule, const ValueRef *ref);

static bool is_reporting(const Validator *validator)
{
    return validator->diagnostics && !lr_diagnostics_is_full(validator->diagnostics);
}

G_GNUC_PRINTF(3, 4)
static bool report_error(const Validator *validator, const ValueRef *ref, const char *format, ...)
{
    if (!is_reporting(validator))
        return false;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (!ref->parent)
        return lr_diagnostics_add(validator->diagnostics, ref->value, "", "%s", message);
    g_autoptr(GString) pointer = g_string_new(ref->key);
    if (!ref->key)
        g_string_printf(pointer, "%zu", ref->index);
    g_string_replace(pointer, "~", "~0", 0);
    g_string_replace(pointer, "/", "~1", 0);
    g_string_prepend_c(pointer, '/');
    return lr_diagnostics_add(validator->diagnostics, ref->parent, pointer->str, "%s", message);
}

static guint get_types(json_t *value)
{
    if (json_is_number(value))
        return LR_TYPE_NUMBER | (fmod(json_number_value(value), 1) == 0 ? LR_TYPE_INTEGER : 0);
    return json_is_object(value)   ? LR_TYPE_OBJECT
           : json_is_array(value)  ? LR_TYPE_ARRAY
           : json_is_string(value) ? LR_TYPE_STRING
           : json_is_null(value)   ? LR_TYPE_NULL
                                   : LR_TYPE_BOOLEAN;
}

static void append_types(GString *text, guint types)
{
    static const char *const names[] = {"an object",  "a list",        "a string", "a number",
                                        "an integer", "true or false", "empty"};
    types &= types & LR_TYPE_NUMBER ? ~LR_TYPE_INTEGER : ~0;
    for (guint i = 0; i < G_N_ELEMENTS(names); i++)
        if (types & 1u << i)
            g_string_append_printf(text, "%s%s", text->len ? " or " : "", names[i]);
}

// Describes the accepted values, such as: an integer or "auto".
static void append_expected(GString *text, const LrSchemaRule *rule)
{
    if (rule->branches) {
        LR_FOREACH (LrSchemaRule, branch, rule->branches)
            append_expected(text, branch);
    } else if (!rule->choices) {
        append_types(text, rule->types == TEXT_TYPES ? LR_TYPE_STRING : rule->types);
    }
    for (gsize i = 0; i < json_array_size(rule->choices); i++) {
        g_autofree char *choice = json_dumps(json_array_get(rule->choices, i), JSON_ENCODE_ANY);
        g_string_append_printf(text, "%s%s", text->len ? " or " : "", choice);
    }
}

static bool report_type_mismatch(const Validator *validator, const LrSchemaRule *rule,
                                 const ValueRef *ref)
{
    g_autoptr(GString) expected = g_string_new(nullptr);
    g_autoptr(GString) found = g_string_new(nullptr);
    append_expected(expected, rule);
    if (json_is_string(ref->value))
        g_string_printf(found, "the string \"%.80s\"", json_string_value(ref->value));
    else if (json_is_boolean(ref->value))
        g_string_assign(found, json_is_true(ref->value) ? "true" : "false");
    else if (json_is_number(ref->value))
        g_string_printf(found, "the number %.15g", json_number_value(ref->value));
    else
        append_types(found, get_types(ref->value));

    g_autoptr(json_t) known = json_object();
    for (gsize i = 0; i < json_array_size(rule->choices); i++)
        json_object_set(known, json_string_value(json_array_get(rule->choices, i)), json_null());
    g_autofree char *hint = lr_format_suggestion(json_string_value(ref->value) ?: "", known);
    return report_error(validator, ref, "must be %s, not %s%s", expected->str, found->str, hint);
}

static bool is_choice(const LrSchemaRule *rule, json_t *value)
{
    for (gsize i = 0; i < json_array_size(rule->choices); i++) {
        json_t *choice = json_array_get(rule->choices, i);
        if (json_equal(choice, value) || (json_is_number(choice) && json_is_number(value) &&
                                          json_number_value(choice) == json_number_value(value)))
            return true;
    }
    return !rule->choices;
}

static bool check_number(const Validator *validator, const LrSchemaRule *rule, const ValueRef *ref)
{
    double number = json_number_value(ref->value);
    if (number < rule->minimum)
        return report_error(validator, ref, "must be at least %.15g", rule->minimum);
    if (number <= rule->above)
        return report_error(validator, ref, "must be above %.15g", rule->above);
    return number <= rule->maximum ||
           report_error(validator, ref, "must be at most %.15g", rule->maximum);
}

static bool check_string(const Validator *validator, LrSchemaRule *rule, const ValueRef *ref)
{
    const char *text = json_string_value(ref->value);
    if (rule->min_length && (gsize)g_utf8_strlen(text, -1) < rule->min_length)
        return report_error(validator, ref, "is %s", *text ? "too short" : "empty");
    if (!rule->pattern)
        return true;
    if (!rule->regex)
        rule->regex = g_regex_new(rule->pattern, G_REGEX_DOLLAR_ENDONLY, 0, nullptr);
    return g_regex_match(rule->regex, text, 0, nullptr) ||
           report_error(validator, ref, "\"%.80s\" does not match the pattern %s", text,
                        rule->pattern);
}

static bool check_array(const Validator *validator, const LrSchemaRule *rule, const ValueRef *ref)
{
    bool ok = json_array_size(ref->value) >= rule->min_items ||
              report_error(validator, ref, "must list at least %zu", rule->min_items);
    ValueRef item = {.parent = ref->value};
    json_array_foreach (ref->value, item.index, item.value)
        ok &= check_value(validator, rule->items, &item);
    return ok;
}

static bool report_unknown_key(const Validator *validator, const LrSchemaRule *rule,
                               const ValueRef *member)
{
    if (!is_reporting(validator))
        return false;
    g_autofree char *hint =
        lr_format_suggestion(member->key, json_object_get(rule->schema, "properties"));
    return report_error(validator, member, "unknown key '%.80s'%s", member->key, hint);
}

static bool check_object(const Validator *validator, const LrSchemaRule *rule, const ValueRef *ref)
{
    bool ok = true;
    for (gsize i = 0; i < json_array_size(rule->required); i++) {
        const char *key = json_string_value(json_array_get(rule->required, i));
        if (!json_object_get(ref->value, key))
            ok = report_error(validator, ref, "the key '%s' is missing", key);
    }
    ValueRef member = {.parent = ref->value};
    json_object_foreach (ref->value, member.key, member.value) {
        LrSchemaRule *own = g_hash_table_lookup(rule->properties, member.key);
        if (!own && rule->closed)
            ok = report_unknown_key(validator, rule, &member);
        else
            ok &= check_value(validator, own ?: rule->others, &member);
    }
    return ok;
}

// Errors are reported against the first branch that accepts the value's type.
static bool check_branches(const Validator *validator, const LrSchemaRule *rule,
                           const ValueRef *ref)
{
    LrSchemaRule *type_match = nullptr, *passed = nullptr;
    guint match_count = 0;
    LR_FOREACH (LrSchemaRule, branch, rule->branches) {
        if (!(branch->types & get_types(ref->value)))
            continue;
        type_match = type_match ?: branch;
        if (check_value(&(Validator){}, branch, ref) && !match_count++)
            passed = branch;
    }
    if (match_count > 1 && rule->exclusive)
        return report_error(validator, ref, "mixes forms that exclude each other");
    if (!validator->diagnostics)
        return match_count > 0;
    if (!passed && (!type_match || json_array_size(type_match->choices) == 1))
        return report_type_mismatch(validator, rule, ref);
    return check_value(validator, passed ?: type_match, ref);
}

static void normalize_value(const Validator *validator, const LrSchemaRule *rule,
                            const ValueRef *ref)
{
    json_t *normalized = nullptr;
    if (rule->types == TEXT_TYPES && !json_is_string(ref->value))
        normalized = json_string(
            lr_document_get_source_text(validator->document, ref->parent, ref->key, ref->index));
    else if (!(rule->types & LR_TYPE_NUMBER) && json_is_real(ref->value))
        normalized = json_integer((json_int_t)CLAMP(json_real_value(ref->value), -9e18, 9e18));
    if (normalized)
        lr_document_replace(validator->document, ref->parent, ref->key, ref->index, normalized);
}

static bool check_value(const Validator *validator, LrSchemaRule *rule, const ValueRef *ref)
{
    if (!rule)
        return true;
    if (!(rule->types & get_types(ref->value)) || !is_choice(rule, ref->value))
        return is_reporting(validator) && report_type_mismatch(validator, rule, ref);
    bool ok = json_is_object(ref->value)   ? check_object(validator, rule, ref)
              : json_is_array(ref->value)  ? check_array(validator, rule, ref)
              : json_is_string(ref->value) ? check_string(validator, rule, ref)
              : json_is_number(ref->value) ? check_number(validator, rule, ref)
                                           : true;
    if (rule->branches)
        return check_branches(validator, rule, ref) && ok;
    if (ok && validator->document && ref->parent)
        normalize_value(validator, rule, ref);
    return ok;
}

void lr_schema_check(const char *definition, LrDocument *document, json_t *value,
                     LrDiagnostics *diagnostics)
{
    check_value(&(Validator){document, diagnostics}, lr_schema_get_rule(definition),
                &(ValueRef){.value = value});
}

bool lr_schema_accepts(const char *definition, json_t *value)
{
    return check_value(&(Validator){}, lr_schema_get_rule(definition), &(ValueRef){.value = value});
}

static void apply_defaults(json_t *schema, json_t *object)
{
    const char *key;
    json_t *property;
    json_object_foreach (json_object_get(schema, "properties"), key, property) {
        bool is_nested = json_object_get(property, "properties") != nullptr;
        if (!json_object_get(object, key))
            json_object_set_new(object, key,
                                is_nested ? json_object()
                                          : json_incref(json_object_get(property, "default")));
        if (is_nested)
            apply_defaults(property, json_object_get(object, key));
    }
}

void lr_schema_apply_defaults(const char *definition, json_t *object)
{
    apply_defaults(lr_schema_get_rule(definition)->schema, object);
}
