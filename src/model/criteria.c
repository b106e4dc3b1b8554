#include "model/criteria.h"

// The gates of `inherited`, then those of `own` that are new. An empty `own` drops them all.
static json_t *merge_gates(json_t *inherited, json_t *own, bool is_test_level)
{
    json_t *gates = json_array();
    if (json_array_size(own))
        json_array_extend(gates, inherited);
    for (size_t i = 0; i < json_array_size(own); i++) {
        g_autoptr(json_t) gate = json_copy(json_array_get(own, i));
        if (is_test_level && !json_object_get(gate, "required"))
            json_object_set_new(gate, "required", json_true());
        bool is_new = true;
        for (size_t j = 0; is_new && j < json_array_size(inherited); j++)
            is_new = !json_equal(gate, json_array_get(inherited, j));
        if (is_new)
            json_array_append(gates, gate);
    }
    return gates;
}

static json_t *merge_section(const char *name, json_t *lower, json_t *higher, bool is_test_level)
{
    json_t *section = json_is_object(lower) ? json_copy(lower) : json_object();
    if (json_is_number(higher))
        json_object_set(section, LR_SOL_FLAT, higher);
    const char *key;
    json_t *value;
    json_object_foreach (higher, key, value) {
        if (g_str_equal(name, "gates") && json_is_array(value))
            json_object_set_new(section, key,
                                merge_gates(json_object_get(lower, key), value, is_test_level));
        else
            json_object_set(section, key, value);
    }
    return section;
}

static json_t *merge(json_t *lower, json_t *higher, bool is_test_level)
{
    static const char *const sections[] = {"sol", "hardware", "gates"};
    json_t *merged = nullptr;
    for (guint i = 0; i < G_N_ELEMENTS(sections); i++) {
        const char *name = sections[i];
        json_t *added = json_object_get(higher, name);
        if (!added)
            continue;
        if (!merged)
            merged = json_is_object(lower) ? json_copy(lower) : json_object();
        json_object_set_new(
            merged, name, merge_section(name, json_object_get(lower, name), added, is_test_level));
    }
    return merged ? merged : json_incref(lower);
}

json_t *lr_criteria_merge(json_t *lower, json_t *higher)
{
    return merge(lower, higher, false);
}

json_t *lr_criteria_merge_test(json_t *lower, json_t *test)
{
    return merge(lower, test, true);
}
