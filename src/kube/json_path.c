#include "kube/json_path.h"

#include <math.h>

json_t *lr_json_path_get(json_t *object, const char *path)
{
    for (const char *end; object; path = end + 1) {
        end = strchrnul(path, '.');
        object = json_object_getn(object, path, end - path);
        if (!*end)
            break;
    }
    return object;
}

const char *lr_json_path_get_string(json_t *object, const char *path)
{
    return json_string_value(lr_json_path_get(object, path)) ?: "";
}

const char *lr_json_path_find_entry(json_t *object, const char *path, const char *key)
{
    return json_string_value(json_object_get(lr_json_path_get(object, path), key));
}

json_t *lr_json_path_find_element(json_t *array, const char *path, const char *value)
{
    size_t i;
    json_t *item;
    json_array_foreach (array, i, item)
        if (g_str_equal(lr_json_path_get_string(item, path), value))
            return item;
    return nullptr;
}

json_t *lr_kube_find_condition(json_t *object, const char *type, const char *status)
{
    json_t *condition =
        lr_json_path_find_element(lr_json_path_get(object, "status.conditions"), "type", type);
    return g_str_equal(lr_json_path_get_string(condition, "status"), status) ? condition : nullptr;
}

static void merge_lists(json_t *base, json_t *overlay)
{
    size_t i;
    json_t *item;
    json_array_foreach (overlay, i, item) {
        // A volume may be mounted at several paths, so mounts are keyed by mountPath.
        const char *key = json_object_get(item, "mountPath") ? "mountPath" : "name";
        const char *name = lr_json_path_get_string(item, key);
        json_t *existing = *name ? lr_json_path_find_element(base, key, name) : nullptr;
        if (existing)
            lr_kube_merge(existing, item);
        else
            json_array_append_new(base, json_deep_copy(item));
    }
}

void lr_kube_merge(json_t *base, json_t *overlay)
{
    const char *key;
    json_t *value;
    json_object_foreach (overlay, key, value) {
        json_t *present = json_object_get(base, key);
        if (json_is_object(present) && json_is_object(value))
            lr_kube_merge(present, value);
        else if (json_is_array(present) && json_is_array(value))
            merge_lists(present, value);
        else if (!json_is_null(value))
            json_object_set_new(base, key, json_deep_copy(value));
    }
}

json_t *lr_kube_build_timestamp()
{
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *text = g_date_time_format(now, "%Y-%m-%dT%H:%M:%S.%fZ");
    return json_string(text);
}

double lr_kube_compute_age_seconds(const char *timestamp)
{
    g_autoptr(GTimeZone) local = g_time_zone_new_local();
    g_autoptr(GDateTime) then = g_date_time_new_from_iso8601(timestamp ?: "", local);
    gint64 now = g_get_real_time() / G_USEC_PER_SEC;
    return then ? (double)(now - g_date_time_to_unix(then)) : NAN;
}
