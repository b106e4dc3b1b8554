#include "kube/settings.h"

static const char *const operator_names[] = {"auto", "mpijob", "none", nullptr};
static const char *const quarantine_mode_names[] = {"none", "taint", "cordon", nullptr};

static const char *find_string(json_t *json, const char *path)
{
    return json_string_value(lr_json_path_get(json, path));
}

static guint get_count(json_t *json, const char *path)
{
    return (guint)json_integer_value(lr_json_path_get(json, path));
}

static bool get_boolean(json_t *json, const char *path)
{
    return json_is_true(lr_json_path_get(json, path));
}

static guint parse_enum(json_t *json, const char *path, const char *const *names)
{
    for (guint index = 0; names[index]; index++)
        if (g_strcmp0(names[index], find_string(json, path)) == 0)
            return index;
    g_return_val_if_reached(0);
}

LrKubeSettings lr_kube_settings_from_json(json_t *json)
{
    return (LrKubeSettings){
        .namespace = find_string(json, "namespace"),
        .context = find_string(json, "context"),
        .image = find_string(json, "image"),
        .mpirun = find_string(json, "mpirun"),
        .shared_memory = find_string(json, "shared_memory"),
        .mpi_operator = parse_enum(json, "operator", operator_names),
        .uses_entrypoint = get_boolean(json, "entrypoint"),
        .ipc_lock = get_boolean(json, "ipc_lock"),
        .privileged = get_boolean(json, "privileged"),
        .ssh_port = get_count(json, "ssh_port"),
        .start_timeout_seconds = get_count(json, "start_timeout"),
        .schedule_timeout_seconds = get_count(json, "schedule_timeout"),
        .gpu_resources = json_object_get(json, "gpu_resources"),
        .nic_resources = json_object_get(json, "nic_resources"),
        .gpu_device_classes = json_object_get(json, "gpu_device_classes"),
        .uses_compute_domain = get_boolean(json, "compute_domain"),
        .job_labels = json_object_get(json, "job_labels"),
        .resources = json_object_get(json, "resources"),
        .networks = json_object_get(json, "networks"),
        .tolerations = json_object_get(json, "tolerations"),
        .files = json_object_get(json, "files"),
        .pod_template = json_object_get(json, "pod_template"),
        .selection.node_selector = find_string(json, "selection.node_selector"),
        .selection.switch_label = find_string(json, "selection.switch_label"),
        .selection.interval_seconds =
            60 * json_number_value(lr_json_path_get(json, "selection.interval_minutes")),
        .selection.min_nodes = get_count(json, "selection.min_nodes"),
        .selection.max_nodes = get_count(json, "selection.max_nodes"),
        .selection.reserve = get_boolean(json, "selection.reserve"),
        .labels.candidate = find_string(json, "labels.candidate"),
        .labels.stage_prefix = find_string(json, "labels.stage_prefix"),
        .labels.by_verdict = json_object_get(json, "labels"),
        .labels.by_stage = lr_json_path_get(json, "labels.stages"),
        .annotations.time = find_string(json, "annotations.time"),
        .annotations.reason = find_string(json, "annotations.reason"),
        .annotations.bandwidth = find_string(json, "annotations.bandwidth"),
        .quarantine_mode = parse_enum(json, "take_out", quarantine_mode_names),
        .keep_report_count = get_count(json, "keep_reports"),
    };
}

const char *lr_kube_quarantine_mode_to_string(LrKubeQuarantineMode mode)
{
    return quarantine_mode_names[mode];
}

static void add_toleration(json_t *tolerations, const char *key)
{
    json_array_append_new(tolerations, json_pack("{ss ss ss}", "key", key, "operator", "Exists",
                                                 "effect", "NoSchedule"));
}

json_t *lr_kube_build_tolerations(const LrKubeSettings *settings, bool is_pinned)
{
    json_t *tolerations = json_array();
    if (is_pinned) {
        add_toleration(tolerations, LR_KUBE_FAILED_TAINT);
        add_toleration(tolerations, LR_KUBE_RESERVED_TAINT);
        add_toleration(tolerations, "node.kubernetes.io/unschedulable");
    }
    size_t i;
    json_t *resource;
    json_array_foreach (settings->gpu_resources, i, resource)
        add_toleration(tolerations, json_string_value(resource));
    json_array_extend(tolerations, settings->tolerations);
    return tolerations;
}
