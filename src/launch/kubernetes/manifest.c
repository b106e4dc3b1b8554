#include "launch/kubernetes/manifest.h"

// If linerate is killed and no run follows, the cluster ends pods this long after their timeout,
// and deletes finished Jobs after a day.
constexpr int DEADLINE_MARGIN_SECONDS = 300;
constexpr int FINISHED_JOB_TTL_SECONDS = 86400;

// Takes ownership of `body`, the value of `key`.
static json_t *object_new(const LrManifestInput *input, const char *version, const char *kind,
                          const char *suffix, const char *key, json_t *body)
{
    g_autofree char *name = g_strconcat(input->name, suffix, nullptr);
    json_t *metadata = lr_kube_build_metadata(input->lease, name);
    if (g_str_equal(kind, "Job") || g_str_equal(kind, "MPIJob"))
        json_object_update_missing(json_object_get(metadata, "labels"),
                                   input->settings->job_labels);
    return json_pack("{ss ss so so}", "apiVersion", version, "kind", kind, "metadata", metadata,
                     key, body);
}

// The fields that a Job's spec and an MPIJob's run policy share.
static json_t *build_run_policy(const LrManifestInput *input)
{
    json_t *policy = json_pack("{si si}", "backoffLimit", 0, "ttlSecondsAfterFinished",
                               FINISHED_JOB_TTL_SECONDS);
    json_int_t start = input->settings->start_timeout_seconds;
    if (input->job->timeout_seconds > 0)
        json_object_set_new(policy, "activeDeadlineSeconds",
                            json_integer(start + (json_int_t)input->job->timeout_seconds +
                                         DEADLINE_MARGIN_SECONDS));
    return policy;
}

static json_t *build_job(const LrManifestInput *input, LrPodRole role, json_t *secret)
{
    json_t *template = lr_manifest_build_pod(input, role, secret);
    json_t *pod = json_object_get(template, "spec");
    json_object_set_new(pod, "restartPolicy", json_string("Never"));
    json_t *spec = build_run_policy(input);
    json_object_set_new(spec, "template", template);
    if (role == LR_POD_WORKER) {
        // The pods of an indexed Job are called JOB-0, JOB-1 and so on.
        guint nodes = lr_job_count_nodes(input->job);
        json_object_update_new(spec, json_pack("{ss si si}", "completionMode", "Indexed",
                                               "completions", nodes, "parallelism", nodes));
        json_object_set_new(pod, "subdomain", json_string(input->name));
    }
    g_autofree char *suffix =
        role == LR_POD_SINGLE ? nullptr : g_strconcat("-", lr_pod_role_to_string(role), nullptr);
    return object_new(input, "batch/v1", "Job", suffix, "spec", spec);
}

static json_t *build_headless_service(const LrManifestInput *input)
{
    return object_new(input, "v1", "Service", nullptr, "spec",
                      json_pack("{ss sb s{ss}}", "clusterIP", "None", "publishNotReadyAddresses",
                                true, "selector", LR_KUBE_DOMAIN "job", input->name));
}

static json_t *build_replica_spec(const LrManifestInput *input, LrPodRole role, guint count,
                                  json_t *secret)
{
    return json_pack("{si ss so}", "replicas", count, "restartPolicy", "Never", "template",
                     lr_manifest_build_pod(input, role, secret));
}

static json_t *build_mpi_job(const LrManifestInput *input, json_t *secret)
{
    guint nodes = lr_job_count_nodes(input->job);
    json_t *policy = build_run_policy(input);
    json_object_set_new(policy, "cleanPodPolicy", json_string("Running"));
    json_t *launcher = build_replica_spec(input, LR_POD_LAUNCHER, 1, secret);
    json_t *spec =
        json_pack("{si ss ss ss so s{so so}}", "slotsPerWorker",
                  lr_job_count_ranks_on_node(input->job, nodes, 0), "mpiImplementation", "OpenMPI",
                  "launcherCreationPolicy", "WaitForWorkersReady", "sshAuthMountPath",
                  LR_POD_SSH_DIRECTORY, "runPolicy", policy, "mpiReplicaSpecs", "Launcher",
                  launcher, "Worker", build_replica_spec(input, LR_POD_WORKER, nodes, secret));
    return object_new(input, "kubeflow.org/v2beta1", "MPIJob", nullptr, "spec", spec);
}

static json_t *build_gpu_claim_template(const LrManifestInput *input)
{
    json_t *request = json_pack("{ss s{ss ss si}}", "name", LR_POD_GPU_CLAIM, "exactly",
                                "deviceClassName", input->gpu_request.device_class,
                                "allocationMode", "ExactCount", "count", input->job->gpus_per_node);
    return object_new(input, LR_KUBE_DRA_VERSION, "ResourceClaimTemplate", "-" LR_POD_GPU_CLAIM,
                      "spec", json_pack("{s{s{s[o]}}}", "spec", "devices", "requests", request));
}

// NVIDIA's controller creates the channel's ResourceClaimTemplate.
static json_t *build_compute_domain(const LrManifestInput *input)
{
    json_t *spec =
        json_pack("{si s{s{ss+}}}", "numNodes", lr_job_count_nodes(input->job), "channel",
                  "resourceClaimTemplate", "name", input->name, "-" LR_POD_CHANNEL_CLAIM);
    return object_new(input, "resource.nvidia.com/v1beta1", "ComputeDomain", nullptr, "spec", spec);
}

json_t *lr_manifest_build_objects(const LrManifestInput *input)
{
    json_t *objects = json_array();
    g_autoptr(json_t) secret = json_object();
    if (input->gpu_request.device_class)
        json_array_append_new(objects, build_gpu_claim_template(input));
    if (lr_manifest_has_compute_domain(input))
        json_array_append_new(objects, build_compute_domain(input));
    if (lr_job_count_nodes(input->job) == 1) {
        json_array_append_new(objects, build_job(input, LR_POD_SINGLE, secret));
    } else if (input->ssh_keys) {
        json_object_update(secret, input->ssh_keys);
        json_array_append_new(objects, build_headless_service(input));
        json_array_append_new(objects, build_job(input, LR_POD_WORKER, secret));
        json_array_append_new(objects, build_job(input, LR_POD_LAUNCHER, secret));
    } else {
        json_array_append_new(objects, build_mpi_job(input, secret));
    }
    if (json_object_size(secret))
        json_array_insert_new(
            objects, 0,
            object_new(input, "v1", "Secret", nullptr, "stringData", json_incref(secret)));
    return objects;
}
