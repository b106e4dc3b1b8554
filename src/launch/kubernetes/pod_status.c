#include "launch/kubernetes/pod_status.h"

#include "launch/kubernetes/pod.h"

bool lr_pod_is_worker(json_t *pod)
{
    return g_strcmp0(lr_json_path_find_entry(pod, "metadata.labels", LR_POD_ROLE_LABEL),
                     lr_pod_role_to_string(LR_POD_WORKER)) == 0;
}

json_t *lr_pod_find_state(json_t *pod, const char *state)
{
    json_t *status = lr_json_path_find_element(lr_json_path_get(pod, "status.containerStatuses"),
                                               "name", LR_POD_CONTAINER);
    return json_object_get(json_object_get(status, "state"), state);
}

// `cause` has a reason and a message, or is null.
static char *format_reason(json_t *pod, const char *summary, json_t *cause)
{
    const char *node = lr_json_path_get_string(pod, "spec.nodeName");
    const char *message = lr_json_path_get_string(cause, "message");
    return g_strchomp(g_strdup_printf("pod%s%s %s%s%s%s%.400s", *node ? " on " : "", node, summary,
                                      cause ? ": " : "", lr_json_path_get_string(cause, "reason"),
                                      *message ? ": " : "", message));
}

static json_t *find_blocked_container(json_t *statuses)
{
    size_t i;
    json_t *status;
    json_array_foreach (statuses, i, status)
        if (!g_strv_contains(LR_STRV("", "ContainerCreating", "PodInitializing"),
                             lr_json_path_get_string(status, "state.waiting.reason")))
            return lr_json_path_get(status, "state.waiting");
    return nullptr;
}

char *lr_pod_format_pending_reason(json_t *pod)
{
    json_t *unscheduled = lr_kube_find_condition(pod, "PodScheduled", "False");
    // Scheduling gates belong to a queue, and a nominated node means that preemption is in
    // progress.
    if (g_str_equal(lr_json_path_get_string(unscheduled, "reason"), "Unschedulable") &&
        !lr_json_path_get(pod, "status.nominatedNodeName"))
        return format_reason(pod, "cannot be scheduled", unscheduled);
    json_t *waiting =
        find_blocked_container(lr_json_path_get(pod, "status.initContainerStatuses"))
            ?: find_blocked_container(lr_json_path_get(pod, "status.containerStatuses"));
    return waiting ? format_reason(pod, "cannot start", waiting) : nullptr;
}

char *lr_pod_format_failure_reason(json_t *pod, bool deleted)
{
    json_t *disruption = lr_kube_find_condition(pod, "DisruptionTarget", "True");
    json_t *end = lr_pod_find_state(pod, "terminated");
    bool failed = g_str_equal(lr_json_path_get_string(pod, "status.phase"), "Failed");
    if (disruption)
        return format_reason(pod, "was evicted", disruption);
    if (deleted || lr_json_path_get(pod, "metadata.deletionTimestamp"))
        return format_reason(pod, "was deleted", nullptr);
    if (failed && lr_json_path_get(pod, "status.reason"))
        return format_reason(pod, "was terminated by the kubelet", json_object_get(pod, "status"));
    if (failed && !end)
        return format_reason(pod, "failed before the test's container started", nullptr);
    // Other reasons come from the runtime: a missing executable, an OOM kill, a node restart.
    if (end &&
        !g_strv_contains(LR_STRV("Completed", "Error"), lr_json_path_get_string(end, "reason")))
        return format_reason(pod, "terminated abnormally", end);
    return end && lr_pod_is_worker(pod) ? format_reason(pod, "has no running sshd", end) : nullptr;
}
