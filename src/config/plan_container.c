// Resolves a test's `container` from the levels of the config and from --container.
#include "config/inherit.h"
#include "config/plan_private.h"
#include "config/schema.h"
#include "util/json_access.h"

static void merge_level(json_t *merged, json_t *level, bool *runs_on_host)
{
    json_t *value = json_object_get(level, "container");
    if (value)
        *runs_on_host = json_is_false(value);
    if (json_is_string(value))
        json_object_set(merged, "image", value);
    else
        json_object_update(merged, value);
}

// The keys of all levels, the nearest winning; null if the nearest level says `container: false`.
static json_t *merge_levels(const LrTestContext *context)
{
    g_autoptr(json_t) merged = json_object();
    bool runs_on_host = false;
    merge_level(merged, context->planner->config->root, &runs_on_host);
    LR_FOREACH_ITEM (level, json_object_get(context->levels[LR_LEVEL_CONFIGURATION], LR_LINEAGE))
        merge_level(merged, level, &runs_on_host);
    merge_level(merged, context->levels[LR_LEVEL_SUITE], &runs_on_host);
    merge_level(merged, context->levels[LR_LEVEL_TEST], &runs_on_host);
    return runs_on_host ? nullptr : g_steal_pointer(&merged);
}

static GStrv expand_list(const LrTestContext *context, json_t *list, char **error_message)
{
    GPtrArray *strings = g_ptr_array_new();
    LR_FOREACH_ITEM (item, list)
        g_ptr_array_add(strings, lr_test_context_expand(context, item, error_message));
    return lr_strv_from_ptr_array(strings);
}

static char *resolve_image(const LrTestContext *context, json_t *configured, char **error_message)
{
    const LrPlanner *planner = context->planner;
    // Expanded even if --container replaces it, so that a matrix axis in it counts as used.
    g_autofree char *image = lr_test_context_expand(
        context, configured, planner->container_image ? nullptr : error_message);
    if (planner->container_image)
        return g_strdup(planner->container_image);
    if (!image || !*image)
        return nullptr;
    return lr_container_image_is_path(image)
               ? g_canonicalize_filename(image, planner->plan->workdir)
               : g_steal_pointer(&image);
}

static LrContainerRuntime parse_runtime(const char *name)
{
    if (!name)
        return LR_RUNTIME_AUTO;
    return g_str_equal(name, "pyxis") ? LR_RUNTIME_PYXIS : LR_RUNTIME_APPTAINER;
}

LrContainer *lr_test_context_resolve_container(const LrTestContext *context, char **error_message)
{
    g_autoptr(json_t) keys = merge_levels(context);
    char *image =
        keys ? resolve_image(context, json_object_get(keys, "image"), error_message) : nullptr;
    if (!image)
        return nullptr;
    lr_schema_apply_defaults("container", keys);
    g_autofree char *cache =
        lr_test_context_expand(context, json_object_get(keys, "cache_dir"), error_message);
    LrContainer *container = g_new(LrContainer, 1);
    *container = (LrContainer){
        .image = image,
        .runtime = parse_runtime(lr_json_get_string(keys, "runtime")),
        .mounts = expand_list(context, json_object_get(keys, "mounts"), error_message),
        .args = expand_list(context, json_object_get(keys, "args"), error_message),
        .cache_directory =
            cache ? g_canonicalize_filename(cache, context->planner->plan->workdir) : nullptr,
        .import_timeout_seconds = (guint)json_number_value(json_object_get(keys, "import_timeout")),
        .start_timeout_seconds = (guint)json_number_value(json_object_get(keys, "start_timeout")),
    };
    return container;
}
