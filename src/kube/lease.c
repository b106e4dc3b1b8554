#include "kube/lease.h"

#include "util/log.h"

#include <sys/auxv.h>

constexpr int RUN_ID_LENGTH = 8;
constexpr int DURATION_SECONDS = 15;
constexpr int RENEW_INTERVAL_SECONDS = 2;
// A Lease that expired less than this long ago is polled for renewals, because clocks may differ.
constexpr int CLOCK_SKEW_SECONDS = 300;
constexpr int POD_DELETION_TIMEOUT_SECONDS = 60;
constexpr int POLL_MICROSECONDS = 250000;

struct LrKubeLease {
    LrKube *kube;
    char *path;
    json_t *object; // as it was created
    GThread *thread;
    GAsyncQueue *stop;
    GCancellable *lost;
    GError *error; // published atomically by the thread before it cancels `lost`
};

// Derived from the process's identity, so that the node provider and the launcher agree on it.
const char *lr_kube_get_run_id()
{
    static const char alphabet[] = "bcdfghjkmnpqrstvwxz";
    // The kernel places 16 random bytes in each process's auxiliary vector. They also seed the
    // stack protector, so only their hash is used.
    const guchar *random_bytes = (const guchar *)getauxval(AT_RANDOM); // NOLINT(*-int-to-ptr)
    g_autofree char *hash = g_compute_checksum_for_data(G_CHECKSUM_SHA256, random_bytes, 16);
    guint64 number = g_ascii_strtoull(hash + strlen(hash) - 16, nullptr, 16);
    char id[RUN_ID_LENGTH + 1] = {};
    for (guint i = 0; i < RUN_ID_LENGTH; i++, number /= strlen(alphabet))
        id[i] = alphabet[number % strlen(alphabet)];
    return lr_intern_string(id);
}

json_t *lr_kube_build_metadata(const LrKubeLease *lease, const char *name)
{
    json_t *metadata = json_pack("{ss* s{ss ss}}", "name", name, "labels", LR_KUBE_MANAGED_LABEL,
                                 "linerate", LR_KUBE_RUN_LABEL, lr_kube_get_run_id());
    if (lease)
        json_object_set_new(
            metadata, "ownerReferences",
            json_pack("[{ss ss ss ss}]", "apiVersion", "coordination.k8s.io/v1", "kind", "Lease",
                      "name", lr_json_path_get_string(lease->object, "metadata.name"), "uid",
                      lr_json_path_get_string(lease->object, "metadata.uid")));
    return metadata;
}

static const char *get_run_id(json_t *lease)
{
    return lr_json_path_find_entry(lease, "metadata.labels", LR_KUBE_RUN_LABEL) ?: "";
}

static json_t *list_labelled(LrKube *kube, const char *kind, const char *selector, GError **error)
{
    g_autofree char *all = lr_kube_build_path(kube, kind, nullptr);
    g_autofree char *path = lr_kube_append_query(all, "labelSelector", selector);
    return lr_kube_list_by_name(kube, path, nullptr, error);
}

// Deletes `lease` unless its `field` ("uid" or "resourceVersion") has changed.
static bool delete_lease(LrKube *kube, json_t *lease, const char *field, GError **error)
{
    g_autofree char *path =
        lr_kube_build_path(kube, "Lease", lr_json_path_get_string(lease, "metadata.name"));
    g_autoptr(json_t) options =
        json_pack("{ss s{ss*}}", "propagationPolicy", "Background", "preconditions", field,
                  lr_json_path_find_entry(lease, "metadata", field));
    g_autoptr(GError) failure = nullptr;
    g_autoptr(json_t) reply = lr_kube_send_request(kube, "DELETE", path, options, &failure);
    return reply || lr_kube_error_has_status(failure, LR_KUBE_NOT_FOUND) ||
           lr_kube_error_has_status(failure, LR_KUBE_CONFLICT) ||
           lr_fail(error, "%s", failure->message);
}

// A pod holds its GPUs until it is deleted, which never happens on a dead node.
static bool wait_for_pod_deletion(LrKube *kube, const char *run, GError **error)
{
    g_autofree char *selector = g_strconcat(LR_KUBE_RUN_LABEL "=", run, nullptr);
    for (g_autoptr(GTimer) timer = g_timer_new();
         g_timer_elapsed(timer, nullptr) < POD_DELETION_TIMEOUT_SECONDS;
         g_usleep(POLL_MICROSECONDS)) {
        g_autoptr(json_t) pods = list_labelled(kube, "Pod", selector, error);
        if (json_object_size(pods) == 0)
            return pods != nullptr;
    }
    lr_log_message("warning: pods labelled %s are still terminating", selector);
    return true;
}

// Moves expired Leases from `unconfirmed` to `expired`, and drops those that were renewed.
static void classify_leases(json_t *unconfirmed, json_t *present, double watched_seconds,
                            json_t *expired)
{
    const char *name;
    json_t *first;
    void *iterator;
    json_object_foreach_safe (unconfirmed, iterator, name, first) {
        double duration = json_number_value(lr_json_path_get(first, "spec.leaseDurationSeconds"));
        double age = lr_kube_compute_age_seconds(lr_json_path_get_string(first, "spec.renewTime"));
        bool unchanged = json_equal(first, json_object_get(present, name));
        bool has_expired = watched_seconds > duration || age > duration + CLOCK_SKEW_SECONDS;
        if (unchanged && has_expired)
            json_array_append(expired, first);
        if (!unchanged || has_expired)
            json_object_del(unconfirmed, name);
    }
}

static bool collect_expired_leases(LrKube *kube, GError **error)
{
    g_autofree char *others =
        g_strconcat(LR_KUBE_MANAGED_LABEL "=linerate," LR_KUBE_RUN_LABEL "," LR_KUBE_RUN_LABEL "!=",
                    lr_kube_get_run_id(), nullptr);
    g_autoptr(json_t) unconfirmed = list_labelled(kube, "Lease", others, error);
    if (!unconfirmed)
        return false;
    if (json_object_size(unconfirmed))
        lr_log_message("Checking whether the runs with a Lease in namespace %s are alive",
                       lr_kube_get_namespace(kube));
    g_autoptr(json_t) expired = json_array();
    for (g_autoptr(GTimer) timer = g_timer_new(); json_object_size(unconfirmed);) {
        g_usleep(POLL_MICROSECONDS);
        double request_start = g_timer_elapsed(timer, nullptr);
        g_autoptr(json_t) present = list_labelled(kube, "Lease", others, error);
        if (!present)
            return false;
        // No Lease can be renewed while the server is unreachable, so the timer restarts.
        if (g_timer_elapsed(timer, nullptr) - request_start > RENEW_INTERVAL_SECONDS)
            g_timer_start(timer);
        classify_leases(unconfirmed, present, g_timer_elapsed(timer, nullptr), expired);
    }
    size_t i;
    json_t *lease;
    json_array_foreach (expired, i, lease) {
        lr_log_message("Deleting the expired Lease %s and the objects that it owns",
                       lr_json_path_get_string(lease, "metadata.name"));
        if (!delete_lease(kube, lease, "resourceVersion", error))
            return false;
    }
    json_array_foreach (expired, i, lease)
        if (!wait_for_pod_deletion(kube, get_run_id(lease), error))
            return false;
    return true;
}

bool lr_kube_lease_renew(LrKubeLease *lease, GError **error)
{
    // The uid is immutable, so this patch is rejected for another run's Lease of the same name.
    g_autoptr(json_t) patch = json_pack("{s{ss} s{so}}", "metadata", "uid",
                                        lr_json_path_get_string(lease->object, "metadata.uid"),
                                        "spec", "renewTime", lr_kube_build_timestamp());
    g_autoptr(json_t) reply = lr_kube_send_request(lease->kube, "PATCH", lease->path, patch, error);
    if (!reply)
        g_prefix_error(error, "this run lost its Lease: ");
    return reply != nullptr;
}

static gboolean signal_loss(gpointer lost)
{
    g_cancellable_cancel(lost);
    return G_SOURCE_REMOVE;
}

static gpointer run_renewal_loop(gpointer data)
{
    LrKubeLease *lease = data;
    GError *error = nullptr;
    while (
        !g_async_queue_timeout_pop(lease->stop, (guint64)RENEW_INTERVAL_SECONDS * G_USEC_PER_SEC))
        if (!lr_kube_lease_renew(lease, &error)) {
            g_atomic_pointer_set(&lease->error, error);
            g_idle_add_full(G_PRIORITY_HIGH, signal_loss, g_object_ref(lease->lost),
                            g_object_unref);
            break;
        }
    return nullptr;
}

GCancellable *lr_kube_lease_get_lost_signal(const LrKubeLease *lease)
{
    return lease->lost;
}

const GError *lr_kube_lease_find_error(const LrKubeLease *lease)
{
    return g_atomic_pointer_get(&lease->error);
}

static json_t *create_lease(LrKube *kube, const char *name, const char *path, GError **error)
{
    g_autofree char *all = lr_kube_build_path(kube, "Lease", nullptr);
    g_autofree char *holder = g_strdup_printf("%s_%s", g_get_host_name(), lr_kube_get_run_id());
    g_autoptr(json_t) manifest =
        json_pack("{so s{ss si so so}}", "metadata", lr_kube_build_metadata(nullptr, name), "spec",
                  "holderIdentity", holder, "leaseDurationSeconds", DURATION_SECONDS, "acquireTime",
                  lr_kube_build_timestamp(), "renewTime", lr_kube_build_timestamp());
    g_autoptr(GError) failure = nullptr;
    g_autoptr(json_t) lease = lr_kube_send_request(kube, "POST", all, manifest, &failure);
    // A retried request may conflict with its own first attempt.
    if (lr_kube_error_has_status(failure, LR_KUBE_CONFLICT))
        lease = lr_kube_send_request(kube, "GET", path, nullptr, nullptr);
    if (g_str_equal(get_run_id(lease), lr_kube_get_run_id()))
        return g_steal_pointer(&lease);
    if (lease)
        lr_fail(error, "another run, %s, holds the Lease %s in namespace %s",
                lr_json_path_get_string(lease, "spec.holderIdentity"), name,
                lr_kube_get_namespace(kube));
    else
        g_propagate_error(error, g_steal_pointer(&failure));
    return nullptr;
}

LrKubeLease *lr_kube_lease_acquire(LrKube *kube, const char *name, GError **error)
{
    g_autofree char *path = lr_kube_build_path(kube, "Lease", name);
    json_t *object =
        collect_expired_leases(kube, error) ? create_lease(kube, name, path, error) : nullptr;
    if (!object)
        return nullptr;
    LrKubeLease *lease = g_new0(LrKubeLease, 1);
    lease->kube = kube;
    lease->path = g_steal_pointer(&path);
    lease->object = object;
    lease->lost = g_cancellable_new();
    lease->stop = g_async_queue_new();
    lease->thread = g_thread_new("lease", run_renewal_loop, lease);
    return lease;
}

void lr_kube_lease_release(LrKubeLease *lease)
{
    g_async_queue_push(lease->stop, lease);
    g_thread_join(lease->thread);
    g_autoptr(GError) error = nullptr;
    if (!delete_lease(lease->kube, lease->object, "uid", &error))
        lr_log_message("warning: the next run will have to clean up: %s", error->message);
    g_async_queue_unref(lease->stop);
    g_object_unref(lease->lost);
    g_clear_error(&lease->error);
    json_decref(lease->object);
    g_free(lease->path);
    g_free(lease);
}
