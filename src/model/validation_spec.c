#include "model/validation_spec.h"

#include "util/json.h"

static const struct {
    const char *name; // in run.json, the journal and configs
    bool is_multi_node;
} scopes[LR_SCOPE_COUNT] = {
    [LR_SCOPE_NONE] = {"none", false},
    [LR_SCOPE_REACHABILITY] = {"reach", false},
    [LR_SCOPE_INVENTORY] = {"inventory", false},
    [LR_SCOPE_NODE] = {"node", false},
    [LR_SCOPE_PAIR] = {"pair", true},
    [LR_SCOPE_RAIL] = {"rail", true},
    [LR_SCOPE_GROUP] = {"group", true},
    [LR_SCOPE_FABRIC] = {"fabric", true},
};

const char *lr_stage_scope_to_string(LrStageScope scope)
{
    return scopes[scope].name;
}

bool lr_stage_scope_from_string(const char *name, LrStageScope *scope)
{
    for (*scope = 0; *scope < LR_SCOPE_COUNT; (*scope)++)
        if (g_strcmp0(name, scopes[*scope].name) == 0)
            return true;
    return false;
}

bool lr_stage_scope_is_multi_node(LrStageScope scope)
{
    return scopes[scope].is_multi_node;
}

char *lr_stage_context_format_key(const LrStageContext *context, const char *hostlist)
{
    return g_strdup_printf("%s/%u/%s/%u/%s", context->stage, context->test_index,
                           context->rail ?: "", context->round, hostlist);
}

guint lr_stage_key_parse_test_index(const char *key)
{
    const char *separator = key ? strchr(key, '/') : nullptr;
    return separator ? (guint)MIN(g_ascii_strtoull(separator + 1, nullptr, 10), G_MAXUINT) : 0;
}

static void stage_free(gpointer data)
{
    LrStageSpec *stage = data;
    g_ptr_array_unref(stage->test_titles);
    g_ptr_array_unref(stage->rails);
    g_free(stage);
}

LrValidationSpec *lr_validation_spec_new()
{
    LrValidationSpec *spec = g_new0(LrValidationSpec, 1);
    spec->nodes = g_ptr_array_new();
    spec->switches = g_hash_table_new(g_str_hash, g_str_equal);
    spec->excluded_nodes = g_ptr_array_new_with_free_func(g_free);
    spec->stages = g_ptr_array_new_with_free_func(stage_free);
    spec->slow_below = LR_DEFAULT_SLOW_FRACTION;
    spec->partner_count = 1;
    return spec;
}

void lr_validation_spec_free(LrValidationSpec *spec)
{
    g_ptr_array_unref(spec->nodes);
    g_hash_table_unref(spec->switches);
    g_ptr_array_unref(spec->excluded_nodes);
    g_ptr_array_unref(spec->stages);
    g_free(spec);
}

LrStageSpec *lr_validation_spec_add_stage(LrValidationSpec *spec, const char *name,
                                          LrStageScope scope)
{
    LrStageSpec *stage = g_new(LrStageSpec, 1);
    *stage = (LrStageSpec){.name = lr_intern_string(name),
                           .scope = scope,
                           .test_titles = g_ptr_array_new(),
                           .rails = g_ptr_array_new()};
    g_ptr_array_add(spec->stages, stage);
    return stage;
}

void lr_validation_spec_exclude_node(LrValidationSpec *spec, const char *name, const char *reason)
{
    LrExcludedNode *node = g_new(LrExcludedNode, 1);
    *node = (LrExcludedNode){lr_intern_string(name), lr_intern_string(reason)};
    g_ptr_array_add(spec->excluded_nodes, node);
}

// Returns false unless `array` is absent or has only strings.
static bool decode_strings(json_t *array, bool allows_duplicates, GPtrArray *strings)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(nullptr, nullptr);
    for (size_t i = 0; i < json_array_size(array); i++) {
        gpointer string = (gpointer)lr_intern_string(json_string_value(json_array_get(array, i)));
        if (string && (g_hash_table_add(seen, string) || allows_duplicates))
            g_ptr_array_add(strings, string);
    }
    return !array || (json_is_array(array) && strings->len == json_array_size(array));
}

static bool decode_stage(LrValidationSpec *spec, json_t *object)
{
    const char *name, *scope_name;
    json_t *titles, *rails = nullptr;
    int group_size = 0, uses_gpus = false;
    LrStageScope scope;
    if (json_unpack(object, "{s:s, s:s, s:o, s?o, s?i, s?b}", "name", &name, "scope", &scope_name,
                    "tests", &titles, "rails", &rails, "group_size", &group_size, "gpus",
                    &uses_gpus) != 0 ||
        !lr_stage_scope_from_string(scope_name, &scope) || scope == LR_SCOPE_NONE ||
        group_size < 0 || group_size == 1)
        return false;
    LrStageSpec *stage = lr_validation_spec_add_stage(spec, name, scope);
    stage->group_size = group_size;
    stage->uses_gpus = uses_gpus;
    // Two titles are equal if they differ only in a masked secret.
    return decode_strings(titles, true, stage->test_titles) &&
           decode_strings(rails, false, stage->rails);
}

static bool decode_record(LrValidationSpec *spec, json_t *record)
{
    const char *name;
    json_t *value, *stages;
    json_object_foreach (json_object_get(record, "left_out"), name, value)
        lr_validation_spec_exclude_node(spec, name, json_string_value(value));
    json_object_foreach (json_object_get(record, "switches"), name, value)
        if (json_is_string(value))
            g_hash_table_insert(spec->switches, (gpointer)lr_intern_string(name),
                                (gpointer)lr_intern_string(json_string_value(value)));

    int all_pairs = false, relative = false;
    json_int_t partner_count = 1;
    if (!decode_strings(json_object_get(record, "nodes"), false, spec->nodes) ||
        json_unpack(record, "{s:o, s:{}, s?F, s?b, s?b, s?I, s?F, s?F}", "stages", &stages,
                    "switches", "slow_below", &spec->slow_below, "all_pairs", &all_pairs,
                    "relative", &relative, "partners", &partner_count, "oversubscription",
                    &spec->max_oversubscription, "duration", &spec->duration_seconds) != 0 ||
        partner_count < 1 || partner_count > LR_MAX_PARTNER_COUNT)
        return false;
    spec->all_pairs = all_pairs;
    spec->relative = relative;
    spec->requires_inventory = json_is_true(json_object_get(record, "requires_inventory"));
    spec->partner_count = (guint)partner_count;
    for (size_t i = 0; i < json_array_size(stages); i++)
        if (!decode_stage(spec, json_array_get(stages, i)))
            return false;
    return spec->nodes->len && spec->stages->len && spec->slow_below > 0 && spec->slow_below <= 1;
}

LrValidationSpec *lr_validation_spec_from_json(json_t *record)
{
    LrValidationSpec *spec = lr_validation_spec_new();
    spec->is_corrupt = !decode_record(spec, record);
    return spec;
}

static json_t *encode_strings(const GPtrArray *strings)
{
    return lr_json_from_strv((const char *const *)strings->pdata, strings->len);
}

static json_t *encode_stages(const LrValidationSpec *spec)
{
    json_t *stages = json_array();
    LR_FOREACH (LrStageSpec, stage, spec->stages)
        json_array_append_new(
            stages,
            json_pack("{s:s, s:s, s:o, s:o*, s:o*, s:o*}", "name", stage->name, "scope",
                      lr_stage_scope_to_string(stage->scope), "tests",
                      encode_strings(stage->test_titles), "rails",
                      stage->rails->len ? encode_strings(stage->rails) : nullptr, "group_size",
                      stage->group_size ? json_integer(stage->group_size) : nullptr, "gpus",
                      stage->uses_gpus ? json_true() : nullptr));
    return stages;
}

bool lr_validation_spec_has_same_stages(const LrValidationSpec *a, const LrValidationSpec *b)
{
    g_autoptr(json_t) a_stages = encode_stages(a), b_stages = encode_stages(b);
    return json_equal(a_stages, b_stages);
}

json_t *lr_validation_spec_to_json(const LrValidationSpec *spec)
{
    json_t *switches = json_object(), *excluded = json_object();
    LR_FOREACH (char, node, spec->nodes)
        if (g_hash_table_contains(spec->switches, node))
            json_object_set_new(switches, node,
                                lr_json_from_string(g_hash_table_lookup(spec->switches, node)));
    LR_FOREACH (LrExcludedNode, node, spec->excluded_nodes)
        json_object_set_new(excluded, node->name, lr_json_from_string(node->reason));
    return json_pack(
        "{s:o, s:o, s:o, s:f, s:b, s:b, s:o*, s:i, s:o*, s:o*, s:o}", "nodes",
        encode_strings(spec->nodes), "switches", switches, "left_out", excluded, "slow_below",
        spec->slow_below, "all_pairs", spec->all_pairs, "relative", spec->relative,
        "requires_inventory", spec->requires_inventory ? json_true() : nullptr, "partners",
        (int)spec->partner_count, "oversubscription",
        spec->max_oversubscription > 0 ? json_real(spec->max_oversubscription) : nullptr,
        "duration", spec->duration_seconds > 0 ? json_real(spec->duration_seconds) : nullptr,
        "stages", encode_stages(spec));
}
