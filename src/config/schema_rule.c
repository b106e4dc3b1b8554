#include "config/schema_rule.h"

#include <math.h>

static const char config_part[] = {
#embed "schema/config.json"
    , 0};
static const char criteria_part[] = {
#embed "schema/criteria.json"
    , 0};
static const char validation_part[] = {
#embed "schema/validation.json"
    , 0};
static const char container_part[] = {
#embed "schema/container.json"
    , 0};
static const char kubernetes_part[] = {
#embed "schema/kubernetes.json"
    , 0};

static json_t *load_part(const char *text)
{
    json_t *part = json_loads(text, JSON_REJECT_DUPLICATES, nullptr);
    g_assert(part);
    return part;
}

json_t *lr_schema_get_root()
{
    static json_t *schema;
    if (schema)
        return schema;
    schema = load_part(config_part);
    const char *parts[] = {criteria_part, validation_part, container_part, kubernetes_part};
    json_t *definitions = json_object_get(schema, "$defs");
    for (guint i = 0; i < G_N_ELEMENTS(parts); i++) {
        g_autoptr(json_t) part = load_part(parts[i]);
        json_t *added = json_object_get(part, "$defs");
        gsize expected = json_object_size(definitions) + json_object_size(added);
        json_object_update(definitions, added);
        g_assert(json_object_size(definitions) == expected);
    }
    return schema;
}

static guint parse_types(json_t *type)
{
    static const char *const names[] = {"object",  "array",   "string", "number",
                                        "integer", "boolean", "null"};
    guint types = type ? 0 : G_MAXUINT;
    for (guint i = 0; i < G_N_ELEMENTS(names); i++)
        if (g_strcmp0(json_string_value(type), names[i]) == 0)
            types = 1u << i;
    for (gsize i = 0; i < json_array_size(type); i++)
        types |= parse_types(json_array_get(type, i));
    return types;
}

static double get_bound(json_t *schema, const char *keyword, double default_value)
{
    json_t *value = json_object_get(schema, keyword);
    return value ? json_number_value(value) : default_value;
}

static LrSchemaRule *compile_rule(json_t *schema);

static void compile_branches(LrSchemaRule *rule, json_t *branches)
{
    rule->branches = g_ptr_array_new();
    guint types = 0;
    for (gsize i = 0; i < json_array_size(branches); i++) {
        LrSchemaRule *branch = compile_rule(json_array_get(branches, i));
        g_ptr_array_add(rule->branches, branch);
        types |= branch->types;
    }
    rule->types = rule->types == G_MAXUINT ? types : rule->types;
}

static LrSchemaRule *compile_rule(json_t *schema)
{
    if (!json_is_object(schema))
        return nullptr;
    const char *reference = json_string_value(json_object_get(schema, "$ref"));
    if (reference)
        return lr_schema_get_rule(reference + strlen("#/$defs/"));

    LrSchemaRule *rule = g_new(LrSchemaRule, 1);
    *rule = (LrSchemaRule){
        .schema = schema,
        .types = parse_types(json_object_get(schema, "type")),
        .choices = json_object_get(schema, "enum"),
        .minimum = get_bound(schema, "minimum", -INFINITY),
        .above = get_bound(schema, "exclusiveMinimum", -INFINITY),
        .maximum = get_bound(schema, "maximum", INFINITY),
        .min_length = (gsize)get_bound(schema, "minLength", 0),
        .min_items = (gsize)get_bound(schema, "minItems", 0),
        .pattern = json_string_value(json_object_get(schema, "pattern")),
        .required = json_object_get(schema, "required"),
        .properties = g_hash_table_new(g_str_hash, g_str_equal),
        .closed = json_is_false(json_object_get(schema, "additionalProperties")),
        .others = compile_rule(json_object_get(schema, "additionalProperties")),
        .items = compile_rule(json_object_get(schema, "items")),
        .exclusive = json_object_get(schema, "oneOf") != nullptr,
    };
    const char *key;
    json_t *property;
    json_object_foreach (json_object_get(schema, "properties"), key, property)
        g_hash_table_insert(rule->properties, (char *)key, compile_rule(property));
    json_t *branches = json_object_get(schema, rule->exclusive ? "oneOf" : "anyOf");
    if (branches)
        compile_branches(rule, branches);
    return rule;
}

LrSchemaRule *lr_schema_get_rule(const char *definition)
{
    static GHashTable *rules;
    if (!rules)
        rules = g_hash_table_new(nullptr, nullptr);
    json_t *schema = lr_schema_get_root();
    if (definition)
        schema = json_object_get(json_object_get(schema, "$defs"), definition);
    g_assert(schema);
    if (!g_hash_table_contains(rules, schema))
        g_hash_table_insert(rules, schema, compile_rule(schema));
    return g_hash_table_lookup(rules, schema);
}
