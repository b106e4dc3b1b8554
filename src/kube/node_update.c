#include "kube/node_update.h"

#include "model/inventory/node_summary.h"
constexpr int THREAD_COUNT = 8;
constexpr int MAX_CONFLICTS = 10;
// Kubernetes keeps the Events of objects without a namespace here.
#define NODE_EVENTS "/api/v1/namespaces/default/events"

typedef struct {
    LrKube *kube;
    const LrKubeSettings *settings;
    const char *holder;   // set to hold nodes
    const LrFleet *fleet; // set to label nodes; if neither is set, they are released
    const LrKubeNodeUpdate *common;
    GError *error;
} NodeBatch;

static json_t *build_patch(const NodeBatch *batch, json_t *node, const LrNode *verdict)
{
    if (!verdict)
        return lr_kube_build_hold_patch(node, batch->settings, batch->holder);
    LrKubeNodeUpdate outcome = *batch->common;
    g_autofree char *summary = lr_fleet_summarize_node(batch->fleet, verdict);
    outcome.verdict = verdict;
    outcome.summary = summary;
    return lr_kube_build_verdict_patch(node, batch->settings, &outcome);
}

static json_t *patch_node(const NodeBatch *batch, const char *name, const LrNode *verdict,
                          GError **error)
{
    g_autofree char *path = g_strconcat(LR_KUBE_NODES "/", name, nullptr);
    for (guint conflicts = 0;; conflicts++) {
        g_autoptr(json_t) node = lr_kube_send_request(batch->kube, "GET", path, nullptr, error);
        if (!node)
            return nullptr;
        // A Lease excludes only runs in the same namespace.
        const char *holder = lr_json_path_find_entry(node, "metadata.labels", LR_KUBE_HOLDER_LABEL);
        if (batch->holder && holder && !g_str_equal(holder, batch->holder)) {
            lr_fail(error, "a run in namespace %s already holds node %s", holder, name);
            return nullptr;
        }
        g_autoptr(json_t) patch = build_patch(batch, node, verdict);
        json_t *patched = lr_kube_send_request(batch->kube, "PATCH", path, patch, error);
        if (!lr_kube_error_has_status(*error, LR_KUBE_CONFLICT) || conflicts == MAX_CONFLICTS)
            return patched;
        g_clear_error(error);
    }
}

static void update_node(gpointer name, gpointer data)
{
    NodeBatch *batch = data;
    const LrNode *verdict =
        batch->fleet ? g_hash_table_lookup(batch->fleet->by_name, name) : nullptr;
    g_autoptr(GError) error = nullptr;
    g_autoptr(json_t) node = patch_node(batch, name, verdict, &error);
    if (node && verdict) {
        g_autoptr(json_t) event = lr_kube_build_verdict_event(node, verdict);
        json_decref(lr_kube_send_request(batch->kube, "POST", NODE_EVENTS, event, &error));
    }
    if (error && !lr_kube_error_has_status(error, LR_KUBE_NOT_FOUND) &&
        g_atomic_pointer_compare_and_exchange(&batch->error, nullptr, error))
        error = nullptr;
}

static bool update_nodes(NodeBatch batch, const char *const *names, GError **error)
{
    GThreadPool *pool = g_thread_pool_new(update_node, &batch, THREAD_COUNT, false, nullptr);
    for (; *names; names++)
        g_thread_pool_push(pool, (gpointer)*names, nullptr);
    g_thread_pool_free(pool, false, true);
    if (batch.error)
        g_propagate_error(error, batch.error);
    return !batch.error;
}

bool lr_kube_hold_nodes(LrKube *kube, const LrKubeSettings *settings, const char *const *names,
                        GError **error)
{
    return update_nodes((NodeBatch){kube, settings, .holder = lr_kube_get_namespace(kube)}, names,
                        error);
}

static void add_name(json_t *node, gpointer names)
{
    g_strv_builder_add(names, lr_json_path_get_string(node, "metadata.name"));
}

bool lr_kube_release_nodes(LrKube *kube, const LrKubeSettings *settings, GError **error)
{
    g_autofree char *selector =
        g_strconcat(LR_KUBE_HOLDER_LABEL "=", lr_kube_get_namespace(kube), nullptr);
    g_autofree char *path = lr_kube_append_query(LR_KUBE_NODES, "labelSelector", selector);
    g_autoptr(GStrvBuilder) held = g_strv_builder_new();
    if (!lr_kube_list(kube, path, LR_KUBE_NODE_BULK, add_name, held, error))
        return false;
    g_auto(GStrv) names = g_strv_builder_end(held);
    return update_nodes((NodeBatch){kube, settings, .holder = nullptr}, (const char *const *)names,
                        error);
}

bool lr_kube_label_nodes(LrKube *kube, const LrKubeSettings *settings, const char *const *names,
                         const LrFleet *fleet, const LrKubeNodeUpdate *common, GError **error)
{
    return update_nodes((NodeBatch){kube, settings, .fleet = fleet, .common = common}, names,
                        error);
}
