#include "config/stage_check.h"

#include "util/json_access.h"

static bool has_scope(json_t *stage, const char *scope)
{
    return g_strcmp0(lr_json_get_string(stage, "scope"), scope) == 0;
}

static void check_key_scope(json_t *stage, const char *key, const char *scope,
                            LrDiagnostics *diagnostics)
{
    if (json_object_get(stage, key) && !has_scope(stage, scope))
        lr_diagnostics_add(diagnostics, json_object_get(stage, key), "",
                           "%s is only for a stage of scope %s", key, scope);
}

// Without these keys, every rail would be tested on the same NIC.
static void check_rails(json_t *stage, LrDiagnostics *diagnostics)
{
    bool has_placeholder = false;
    const char *name;
    json_t *value;
    json_object_foreach (json_object_get(stage, "rail_env_variables"), name, value)
        has_placeholder |= strstr(json_string_value(value) ?: "", LR_RAIL_PLACEHOLDER) != nullptr;
    if (!json_object_get(stage, "rails"))
        lr_diagnostics_add(diagnostics, stage, "",
                           "a stage of scope rail needs rails, its NICs' names");
    if (!has_placeholder)
        lr_diagnostics_add(
            diagnostics, stage, "",
            "a stage of scope rail needs rail_env_variables with " LR_RAIL_PLACEHOLDER
            " in a value, to restrict its tests to one NIC");
}

static void check_gpu_stage(json_t *stage, LrDiagnostics *diagnostics)
{
    if (has_scope(stage, "fabric") || json_object_get(stage, "rails") ||
        json_object_get(stage, "rail_env_variables"))
        lr_diagnostics_add(
            diagnostics, stage, "/gpus",
            "gpus cannot be combined with scope fabric, rails or rail_env_variables");
}

void lr_stages_check(json_t *stages, LrDiagnostics *diagnostics)
{
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    g_hash_table_add(names, LR_REACH_STAGE);
    LR_FOREACH_ITEM (stage, stages) {
        const char *name = lr_json_get_string(stage, "name");
        if (name && !g_hash_table_add(names, (gpointer)name))
            lr_diagnostics_add(
                diagnostics, stage, "/name", "the name '%.80s' is already used by %s", name,
                g_str_equal(name, LR_REACH_STAGE) ? "the reachability check" : "an earlier stage");
        if (!has_scope(stage, "fabric"))
            check_key_scope(stage, "rails", "rail", diagnostics);
        check_key_scope(stage, "rail_env_variables", "rail", diagnostics);
        check_key_scope(stage, "group_size", "group", diagnostics);
        if (json_is_true(json_object_get(stage, "gpus")))
            check_gpu_stage(stage, diagnostics);
        else if (has_scope(stage, "rail"))
            check_rails(stage, diagnostics);
    }
}
