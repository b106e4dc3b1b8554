#include "kube/node_selection.h"

#include "kube/node_update.h"

#include "util/log.h"

#include <math.h>

#define LIVE_PODS "spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed"
#define UNUSED_POD_FIELDS                                                                          \
    LR_STRV("managedFields", "annotations", "labels", "ownerReferences", "status", "volumes",      \
            "volumeMounts", "env", "command", "args", "affinity", "tolerations")
// A timestamp further in the future is invalid, and must not postpone the node's validation.
constexpr int CLOCK_SKEW_SECONDS = 300;
constexpr int OVERDUE_INTERVAL_COUNT = 3;

typedef struct {
    const LrKubeSettings *settings;
    const char *namespace;
    json_t *tolerations;
    GPtrArray *devices; // GPatternSpec: the resources that make a node busy
    GHashTable *hosts;  // or null
    GHashTable *by_name;
    GPtrArray *nodes;
    json_t *claim_consumers; // pod uid -> the pod, for pods with claims on selected nodes
} Selection;

const char *lr_kube_eligibility_to_string(LrKubeNodeEligibility eligibility)
{
    static const char *const names[] = {"chosen",        "over the limit", "not due",     "busy",
                                        "unschedulable", "not ready",      "not selected"};
    return names[eligibility];
}

static void node_free(gpointer data)
{
    LrKubeNode *node = data;
    g_free(node->name);
    g_free(node->detail);
    g_free(node->switch_name);
    g_free(node);
}

// Takes ownership of `detail`.
static void set_eligibility(LrKubeNode *node, LrKubeNodeEligibility eligibility, char *detail)
{
    node->eligibility = eligibility;
    g_free(node->detail);
    node->detail = detail;
}

static bool tolerates(json_t *toleration, json_t *taint)
{
    const char *key = lr_json_path_get_string(toleration, "key");
    const char *effect = lr_json_path_get_string(toleration, "effect");
    return (!*key || g_str_equal(key, lr_json_path_get_string(taint, "key"))) &&
           (!*effect || g_str_equal(effect, lr_json_path_get_string(taint, "effect"))) &&
           (g_str_equal(lr_json_path_get_string(toleration, "operator"), "Exists") ||
            g_str_equal(lr_json_path_get_string(toleration, "value"),
                        lr_json_path_get_string(taint, "value")));
}

static bool blocks_scheduling(json_t *taint, json_t *tolerations)
{
    size_t i;
    json_t *toleration;
    json_array_foreach (tolerations, i, toleration)
        if (tolerates(toleration, taint))
            return false;
    return !g_str_equal(lr_json_path_get_string(taint, "effect"), "PreferNoSchedule");
}

static const char *find_blocking_taint(json_t *object, json_t *tolerations)
{
    size_t i;
    json_t *taint;
    json_array_foreach (lr_json_path_get(object, "spec.taints"), i, taint)
        if (blocks_scheduling(taint, tolerations))
            return lr_json_path_get_string(taint, "key");
    return nullptr;
}

static double compute_annotation_age(json_t *object, const char *annotation)
{
    double age = lr_kube_compute_age_seconds(
        lr_json_path_find_entry(object, "metadata.annotations", annotation));
    return age > -CLOCK_SKEW_SECONDS ? MAX(age, 0) : INFINITY;
}

static void assess_node(const Selection *selection, LrKubeNode *node, json_t *object)
{
    const LrKubeSettings *settings = selection->settings;
    const char *taint = find_blocking_taint(object, selection->tolerations);
    const char *holder = lr_json_path_find_entry(object, "metadata.labels", LR_KUBE_HOLDER_LABEL);
    double age = compute_annotation_age(object, settings->annotations.time);
    double interval = settings->selection.interval_seconds;
    // Nodes are ordered by their last attempt, so that undecided nodes do not starve the others.
    node->idle_seconds = MIN(age, compute_annotation_age(object, LR_KUBE_ATTEMPT_ANNOTATION));
    // A node that never had a verdict has been waiting since its creation.
    double waiting_seconds = isinf(age) ? lr_kube_compute_age_seconds(lr_json_path_get_string(
                                              object, "metadata.creationTimestamp"))
                                        : age;
    node->is_overdue = interval > 0 && waiting_seconds >= OVERDUE_INTERVAL_COUNT * interval;
    node->is_quarantined = lr_kube_node_is_quarantined(object);
    g_free(node->switch_name);
    node->switch_name = g_strdup(
        lr_json_path_find_entry(object, "metadata.labels", settings->selection.switch_label ?: ""));

    if (selection->hosts && !node->is_requested)
        set_eligibility(node, LR_KUBE_UNMATCHED, g_strdup("not in --hosts"));
    else if (!lr_kube_find_condition(object, "Ready", "True"))
        set_eligibility(node, LR_KUBE_NOT_READY, g_strdup("its Ready condition is not True"));
    else if (json_is_true(lr_json_path_get(object, "spec.unschedulable")) &&
             !lr_kube_node_has_own_cordon(object))
        set_eligibility(node, LR_KUBE_UNSCHEDULABLE, g_strdup("cordoned"));
    else if (taint)
        set_eligibility(node, LR_KUBE_UNSCHEDULABLE,
                        g_strdup_printf("taint %s is not tolerated", taint));
    else if (holder && !g_str_equal(holder, selection->namespace))
        set_eligibility(node, LR_KUBE_BUSY,
                        g_strdup_printf("labelled " LR_KUBE_HOLDER_LABEL "=%s", holder));
    else
        set_eligibility(node, age < interval ? LR_KUBE_NOT_DUE : LR_KUBE_SELECTED,
                        isinf(age) ? g_strdup("never validated")
                                   : g_strdup_printf("validated %.0f min ago", floor(age / 60)));
}

static LrKubeNode *get_or_add_node(Selection *selection, json_t *object)
{
    const char *name = lr_json_path_get_string(object, "metadata.name");
    LrKubeNode *node = g_hash_table_lookup(selection->by_name, name);
    if (node)
        return node;
    node = g_new0(LrKubeNode, 1);
    node->name = g_strdup(name);
    node->is_requested = selection->hosts && g_hash_table_contains(selection->hosts, name);
    set_eligibility(node, LR_KUBE_UNMATCHED, g_strdup("does not match the selector"));
    g_ptr_array_add(selection->nodes, node);
    g_hash_table_insert(selection->by_name, node->name, node);
    return node;
}

static void visit_matching(json_t *object, gpointer selection)
{
    assess_node(selection, get_or_add_node(selection, object), object);
}

static void visit_any(json_t *object, gpointer selection)
{
    get_or_add_node(selection, object);
}

// A device's request must equal its limit, and the server fills in a request that is omitted.
static const char *find_requested_device(const Selection *selection, json_t *containers)
{
    size_t i;
    json_t *container, *quantity;
    const char *resource;
    json_array_foreach (containers, i, container)
        json_object_foreach (lr_json_path_get(container, "resources.requests"), resource, quantity)
            LR_FOREACH (GPatternSpec, device, selection->devices)
                if (g_pattern_spec_match_string(device, resource) &&
                    g_strcmp0(json_string_value(quantity), "0") != 0)
                    return resource;
    return nullptr;
}

static LrKubeNode *find_selected_node(const Selection *selection, json_t *pod)
{
    LrKubeNode *node =
        g_hash_table_lookup(selection->by_name, lr_json_path_get_string(pod, "spec.nodeName"));
    return node && node->eligibility == LR_KUBE_SELECTED ? node : nullptr;
}

static void mark_busy(const Selection *selection, json_t *pod, const char *device)
{
    LrKubeNode *node = find_selected_node(selection, pod);
    if (node)
        set_eligibility(node, LR_KUBE_BUSY,
                        g_strdup_printf("pod %s/%s requests %s",
                                        lr_json_path_get_string(pod, "metadata.namespace"),
                                        lr_json_path_get_string(pod, "metadata.name"), device));
}

static void visit_pod(json_t *pod, gpointer data)
{
    const Selection *selection = data;
    if (!find_selected_node(selection, pod))
        return;
    const char *device =
        find_requested_device(selection, lr_json_path_get(pod, "spec.containers"))
            ?: find_requested_device(selection, lr_json_path_get(pod, "spec.initContainers"));
    if (device)
        mark_busy(selection, pod, device);
    else if (json_array_size(lr_json_path_get(pod, "spec.resourceClaims")))
        json_object_set_new(selection->claim_consumers,
                            lr_json_path_get_string(pod, "metadata.uid"),
                            json_pack("{sO s{sO}}", "metadata", json_object_get(pod, "metadata"),
                                      "spec", "nodeName", lr_json_path_get(pod, "spec.nodeName")));
}

// An adminAccess allocation, which monitoring pods use, leaves the device available to others.
static const char *find_exclusive_driver(json_t *claim)
{
    size_t i;
    json_t *result;
    json_array_foreach (lr_json_path_get(claim, "status.allocation.devices.results"), i, result)
        if (!json_is_true(json_object_get(result, "adminAccess")))
            return lr_json_path_get_string(result, "driver");
    return nullptr;
}

static void visit_claim(json_t *claim, gpointer data)
{
    const Selection *selection = data;
    const char *driver = find_exclusive_driver(claim);
    if (!driver)
        return;
    g_autofree char *device = g_strconcat("a device of ", driver, nullptr);
    size_t i;
    json_t *consumer;
    json_array_foreach (lr_json_path_get(claim, "status.reservedFor"), i, consumer)
        mark_busy(
            selection,
            json_object_get(selection->claim_consumers, lr_json_path_get_string(consumer, "uid")),
            device);
}

static bool mark_claimed_nodes(LrKube *kube, Selection *selection, GError **error)
{
    g_autoptr(GError) list_error = nullptr;
    if (!json_object_size(selection->claim_consumers) ||
        lr_kube_list(kube, "/apis/" LR_KUBE_DRA_VERSION "/resourceclaims",
                     LR_STRV("managedFields", "spec"), visit_claim, selection, &list_error))
        return true;
    if (!lr_kube_error_is_inaccessible(list_error))
        return lr_fail(error, "%s", list_error->message);
    lr_log_message("warning: every pod with a resource claim makes its node busy, because claims "
                   "cannot be listed: %s",
                   list_error->message);
    const char *uid;
    json_t *pod;
    json_object_foreach (selection->claim_consumers, uid, pod)
        mark_busy(selection, pod, "a resource claim");
    return true;
}

static int compare_by_eligibility(gconstpointer left, gconstpointer right)
{
    const LrKubeNode *a = *(LrKubeNode *const *)left, *b = *(LrKubeNode *const *)right;
    return (int)a->eligibility - (int)b->eligibility ?: strverscmp(a->name, b->name);
}

static int compare_by_idle_time(gconstpointer left, gconstpointer right)
{
    const LrKubeNode *a = *(LrKubeNode *const *)left, *b = *(LrKubeNode *const *)right;
    return (a->idle_seconds < b->idle_seconds) - (a->idle_seconds > b->idle_seconds)
               ?: compare_by_eligibility(left, right);
}

static void apply_limit(GPtrArray *nodes, guint max_nodes)
{
    gint64 remaining_count = max_nodes ?: nodes->len;
    g_ptr_array_sort(nodes, compare_by_idle_time);
    LR_FOREACH (LrKubeNode, node, nodes)
        if (node->eligibility == LR_KUBE_SELECTED && remaining_count-- <= 0)
            node->eligibility = LR_KUBE_OVER_LIMIT;
    g_ptr_array_sort(nodes, compare_by_eligibility);
}

static bool has_selected_node(GPtrArray *nodes)
{
    LR_FOREACH (LrKubeNode, node, nodes)
        if (node->eligibility == LR_KUBE_SELECTED)
            return true;
    return false;
}

static GPtrArray *build_device_patterns(const LrKubeSettings *settings)
{
    // Device plugins offer a GPU that is partitioned or shared under other names.
    static const struct {
        const char *resource, *pattern;
    } partitions[] = {
        {"amd.com/gpu", "amd.com/?px_nps*"},
        {"nvidia.com/gpu", "nvidia.com/mig-*"},
        {"nvidia.com/gpu", "nvidia.com/gpu.shared"},
    };
    g_autoptr(json_t) names = json_copy(settings->gpu_resources);
    json_array_extend(names, settings->nic_resources);
    GPtrArray *patterns = g_ptr_array_new_with_free_func((GDestroyNotify)g_pattern_spec_free);
    size_t i;
    json_t *name;
    json_array_foreach (names, i, name) {
        g_ptr_array_add(patterns, g_pattern_spec_new(json_string_value(name)));
        for (guint k = 0; k < G_N_ELEMENTS(partitions); k++)
            if (g_str_equal(partitions[k].resource, json_string_value(name)))
                g_ptr_array_add(patterns, g_pattern_spec_new(partitions[k].pattern));
    }
    return patterns;
}

GPtrArray *lr_kube_select_nodes(LrKube *kube, const LrKubeSettings *settings,
                                const char *const *hosts, bool all, GError **error)
{
    g_autoptr(json_t) tolerations = lr_kube_build_tolerations(settings, true);
    json_array_extend(tolerations, lr_json_path_get(settings->pod_template, "spec.tolerations"));
    // This taint only follows the Ready condition, which is read itself.
    json_array_append_new(tolerations, json_pack("{ss ss}", "key", "node.kubernetes.io/not-ready",
                                                 "operator", "Exists"));
    g_autoptr(GPtrArray) devices = build_device_patterns(settings);
    g_autoptr(GHashTable) requested = hosts ? g_hash_table_new(g_str_hash, g_str_equal) : nullptr;
    for (const char *const *host = hosts; host && *host; host++)
        g_hash_table_add(requested, (gpointer)*host);
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) nodes = g_ptr_array_new_with_free_func(node_free);
    g_autoptr(json_t) claim_consumers = json_object();
    Selection selection = {settings,    lr_kube_get_namespace(kube),
                           tolerations, devices,
                           requested,   by_name,
                           nodes,       claim_consumers};

    const char *selector = settings->selection.node_selector ?: "";
    g_autofree char *matching = lr_kube_append_query(LR_KUBE_NODES, "labelSelector", selector);
    g_autofree char *pods = lr_kube_append_query("/api/v1/pods", "fieldSelector", LIVE_PODS);
    if (!lr_kube_list(kube, matching, LR_KUBE_NODE_BULK, visit_matching, &selection, error))
        return nullptr;
    if ((all || hosts) && *selector &&
        !lr_kube_list(kube, LR_KUBE_NODES, LR_KUBE_NODE_BULK, visit_any, &selection, error))
        return nullptr;
    for (const char *const *host = hosts; host && *host; host++)
        if (!g_hash_table_contains(by_name, *host)) {
            lr_fail(error, "--hosts: the cluster has no node %s", *host);
            return nullptr;
        }
    if (has_selected_node(nodes) &&
        !lr_kube_list(kube, pods, UNUSED_POD_FIELDS, visit_pod, &selection, error))
        return nullptr;
    if (!mark_claimed_nodes(kube, &selection, error))
        return nullptr;
    apply_limit(nodes, settings->selection.max_nodes);
    return g_steal_pointer(&nodes);
}

bool lr_kube_node_is_unavailable(const LrKubeNode *node)
{
    return node->eligibility != LR_KUBE_SELECTED && node->eligibility != LR_KUBE_OVER_LIMIT &&
           node->eligibility != LR_KUBE_NOT_DUE;
}
