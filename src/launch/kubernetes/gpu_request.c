#include "launch/kubernetes/gpu_request.h"

#include "kube/node_update.h"
#include "util/json_access.h"

void lr_gpu_resource_cache_clear(LrGpuResourceCache *cache)
{
    json_decref(cache->allocatable);
    json_decref(cache->device_classes);
}

static void add_allocatable(json_t *node, gpointer allocatable)
{
    json_object_set(allocatable, lr_json_path_get_string(node, "metadata.name"),
                    lr_json_path_get(node, "status.allocatable"));
}

// Returns the first of `names` with a nonzero value in `quantities`; or null.
static const char *find_offered_resource(json_t *names, json_t *quantities)
{
    size_t i;
    json_t *name;
    json_array_foreach (names, i, name) {
        json_t *quantity = json_object_get(quantities, json_string_value(name));
        if (quantity && g_strcmp0(json_string_value(quantity), "0") != 0)
            return json_string_value(name);
    }
    return nullptr;
}

static bool load_allocatable(LrKube *kube, LrGpuResourceCache *cache, GError **error)
{
    if (cache->allocatable)
        return true;
    g_autoptr(json_t) allocatable = json_object();
    if (!lr_kube_list(kube, LR_KUBE_NODES, LR_KUBE_NODE_BULK, add_allocatable, allocatable,
                      error)) {
        g_prefix_error(error, "cannot select one of kubernetes.gpu_resources: ");
        return false;
    }
    cache->allocatable = g_steal_pointer(&allocatable);
    return true;
}

// Sets `found` to the first of `names` that exists; leaves it null without DRA or access to it.
static bool find_device_class(LrKube *kube, LrGpuResourceCache *cache, json_t *names,
                              const char **found, GError **error)
{
    if (!cache->device_classes)
        cache->device_classes = json_object();
    LR_FOREACH_ITEM (item, names) {
        const char *name = json_string_value(item);
        if (!json_object_get(cache->device_classes, name)) {
            g_autofree char *path =
                g_strconcat("/apis/" LR_KUBE_DRA_VERSION "/deviceclasses/", name, nullptr);
            g_autoptr(GError) get_error = nullptr;
            g_autoptr(json_t) device_class =
                lr_kube_send_request(kube, "GET", path, nullptr, &get_error);
            if (!device_class && !lr_kube_error_is_inaccessible(get_error))
                return lr_fail(error, "%s", get_error->message);
            json_object_set_new(cache->device_classes, name, json_boolean(device_class));
        }
        if (json_is_true(json_object_get(cache->device_classes, name))) {
            *found = name;
            break;
        }
    }
    return true;
}

// Searches `hosts`, or every node if that is null.
static const char *find_node_resource(const LrGpuResourceCache *cache, json_t *names,
                                      const char *const *hosts)
{
    const char *resource = nullptr, *node;
    for (const char *const *host = hosts; host && *host && !resource; host++)
        resource = find_offered_resource(names, json_object_get(cache->allocatable, *host));
    json_t *quantities;
    json_object_foreach (hosts ? nullptr : cache->allocatable, node, quantities)
        resource = resource ?: find_offered_resource(names, quantities);
    return resource;
}

bool lr_gpu_request_select(LrKube *kube, LrGpuResourceCache *cache, const LrKubeSettings *settings,
                           const char *const *hosts, LrGpuRequest *request, GError **error)
{
    json_t *names = settings->gpu_resources;
    const char *resource = find_offered_resource(names, settings->resources),
               *device_class = nullptr;
    if (!resource && kube) {
        if (!find_device_class(kube, cache, settings->gpu_device_classes, &device_class, error))
            return false;
        bool has_alternatives = device_class || json_array_size(names) > 1;
        if (has_alternatives && !load_allocatable(kube, cache, error))
            return false;
        resource = find_node_resource(cache, names, hosts);
    }
    // If the nodes offer no GPU, one is still requested, so that the scheduler reports the cause.
    if (!resource && !device_class)
        resource = find_node_resource(cache, names, nullptr)
                       ?: json_string_value(json_array_get(names, 0));
    *request = (LrGpuRequest){resource, resource ? nullptr : device_class};
    return true;
}
