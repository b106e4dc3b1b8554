#include "launch/kubernetes/pod.h"

#include "launch/mpi/openmpi.h"
#include "launch/rank_command.h"
#include "launch/ssh_ranks.h"
#include "secrets/secrets.h"
#include "util/json.h"

constexpr guint DEFAULT_BOOTSTRAP_PORT = 29500;

#define NETWORKS_ANNOTATION "k8s.v1.cni.cncf.io/networks"
#define REQUIRED_AFFINITY "requiredDuringSchedulingIgnoredDuringExecution"
constexpr int TERMINATION_GRACE_SECONDS = 3;

static const char worker_script[] = {
#embed "prologue.sh"
    ,
#embed "start_worker.sh"
    , 0};
static const char launcher_script[] = {
#embed "prologue.sh"
    ,
#embed "start_launcher.sh"
    , 0};

typedef struct {
    const LrManifestInput *input;
    json_t *template;
    json_t *spec;
    json_t *container;
    json_t *secret;
} Pod;

const char *lr_pod_role_to_string(LrPodRole role)
{
    static const char *const names[] = {
        [LR_POD_SINGLE] = "single", [LR_POD_WORKER] = "worker", [LR_POD_LAUNCHER] = "launcher"};
    return names[role];
}

// Takes ownership of `overlay`.
static void merge_new(json_t *base, json_t *overlay)
{
    lr_kube_merge(base, overlay);
    json_decref(overlay);
}

// Takes ownership of `source`, a volume without a name. `key`, if not null, selects one file.
static void add_mount(const Pod *pod, const char *name, json_t *source, const char *path,
                      const char *key)
{
    json_object_set_new(source, "name", json_string(name));
    merge_new(pod->spec, json_pack("{s[o]}", "volumes", source));
    merge_new(pod->container, json_pack("{s[{ss ss ss*}]}", "volumeMounts", "name", name,
                                        "mountPath", path, "subPath", key));
}

static json_t *build_memory_volume(const char *size)
{
    return json_pack("{s{ss ss*}}", "emptyDir", "medium", "Memory", "sizeLimit", size);
}

static json_t *build_secret_volume(const Pod *pod)
{
    return json_pack("{s{ss}}", "secret", "secretName", pod->input->name);
}

// The kubelet would expand $(NAME) in commands and values, and reads $$ as $.
static json_t *escape_variable_references(const char *text)
{
    g_autoptr(GString) escaped = g_string_new(text);
    g_string_replace(escaped, "$", "$$", 0);
    return lr_json_from_string(escaped->str);
}

static bool contains_secret(const Pod *pod, const char *text)
{
    g_autofree char *masked = lr_secrets_mask(pod->input->job->secrets, text);
    return !g_str_equal(masked, text);
}

static void set_variable(const Pod *pod, const char *name, const char *value, bool secret)
{
    json_t *variable = json_pack("{ss}", "name", name);
    g_autofree char *key = g_strconcat("env-", name, nullptr);
    if (secret) {
        json_object_set_new(pod->secret, key, lr_json_from_string(value));
        json_object_set_new(
            variable, "valueFrom",
            json_pack("{s{ss ss}}", "secretKeyRef", "name", pod->input->name, "key", key));
    } else {
        json_object_set_new(variable, "value", escape_variable_references(value));
    }
    json_array_append_new(json_object_get(pod->container, "env"), variable);
}

static void set_environment(const Pod *pod)
{
    for (const char *const *entry = pod->input->job->environment; entry && *entry; entry++) {
        g_auto(GStrv) parts = g_strsplit(*entry, "=", 2);
        if (*parts[1])
            set_variable(pod, parts[0], parts[1],
                         lr_is_secret_name(parts[0]) || contains_secret(pod, *entry));
    }
}

// `key` is "command" or "args". An argument that contains a secret is passed through a variable.
static void set_arguments(const Pod *pod, const char *key, const char *const *argv)
{
    json_t *list = json_array();
    for (guint i = 0; argv[i]; i++) {
        g_autofree char *name = g_strdup_printf("LINERATE_WORD_%u", i);
        bool secret =
            argv[i] != worker_script && argv[i] != launcher_script && contains_secret(pod, argv[i]);
        if (secret)
            set_variable(pod, name, argv[i], true);
        json_array_append_new(list, secret ? json_sprintf("$(%s)", name)
                                           : escape_variable_references(argv[i]));
    }
    json_object_set_new(pod->container, key, list);
}

static char *format_worker_host(const LrManifestInput *input, guint index)
{
    return g_strdup_printf("%s-worker-%u.%s", input->name, index, input->name);
}

// For an image without MPI.
static GPtrArray *build_ssh_command(const LrManifestInput *input)
{
    LrJob job = *input->job;
    job.bootstrap_port = job.bootstrap_port ?: DEFAULT_BOOTSTRAP_PORT;
    guint node_count = lr_job_count_nodes(&job);
    g_autoptr(GString) slots = g_string_new(nullptr);
    for (guint i = 0; i < node_count; i++) {
        g_autofree char *host = node_count > 1 ? format_worker_host(input, i) : nullptr;
        g_string_append_printf(slots, "%s:%u ", host ?: "",
                               lr_job_count_ranks_on_node(&job, node_count, i));
    }
    GPtrArray *argv = lr_argv_new();
    lr_ssh_ranks_append_command(argv, "ssh -F " LR_POD_RUN_DIRECTORY "/ssh_config", slots->str,
                                input->name);
    g_autofree char *first_host = format_worker_host(input, 0);
    lr_rank_command_append(
        argv, &job, &(LrRankCommandOptions){.source = LR_RANKS_FROM_SSH, .first_host = first_host});
    return argv;
}

static GPtrArray *build_mpirun_command(const LrManifestInput *input)
{
    const LrJob *job = input->job;
    g_autofree char *local_slots = g_strdup_printf("localhost:%u", job->rank_count);
    const LrOpenMpiOptions options = {
        .allows_root = true,
        .default_args = input->default_args,
        .environment = job->environment,
        .placement = lr_job_count_nodes(job) > 1
                         ? LR_STRV("--hostfile", LR_POD_RUN_DIRECTORY "/hostfile")
                         : LR_STRV("--host", local_slots),
    };
    GPtrArray *argv = lr_argv_new();
    lr_argv_add(argv, "%s", input->settings->mpirun);
    lr_openmpi_append_arguments(argv, job, &options);
    g_autofree char *first_host = format_worker_host(input, 0);
    lr_rank_command_append(argv, job, &(LrRankCommandOptions){.first_host = first_host});
    return argv;
}

GPtrArray *lr_manifest_build_command(const LrManifestInput *input)
{
    const LrJob *job = input->job;
    if (!input->settings->uses_entrypoint && (job->rank_count > 1 || lr_job_count_nodes(job) > 1))
        return g_str_equal(input->settings->mpirun, "none") ? build_ssh_command(input)
                                                            : build_mpirun_command(input);
    GPtrArray *argv = lr_argv_new();
    for (const char *const *entry = job->environment; entry && *entry; entry++)
        if (!input->settings->uses_entrypoint && !strchr(*entry, '=')[1]) {
            lr_argv_extend(argv, *lr_argv_get_strv(argv) ? LR_STRV("-u") : LR_STRV("env", "-u"));
            lr_argv_add(argv, "%.*s", (int)strlen(*entry) - 1, *entry);
        }
    lr_argv_extend(argv, input->settings->uses_entrypoint ? job->argv + 1 : job->argv);
    return argv;
}

static void prepare_ssh(const Pod *pod)
{
    g_autofree char *port = g_strdup_printf("%d", (int)pod->input->settings->ssh_port);
    set_variable(pod, "LINERATE_SSH_PORT", port, false);
    add_mount(pod, "linerate-run", build_memory_volume(nullptr), LR_POD_RUN_DIRECTORY, nullptr);
    if (pod->input->ssh_keys)
        add_mount(pod, "linerate-secret", build_secret_volume(pod), LR_POD_SSH_DIRECTORY, nullptr);
}

static void add_capability(const Pod *pod, const char *name)
{
    merge_new(pod->container,
              json_pack("{s{s{s[s]}}}", "securityContext", "capabilities", "add", name));
}

static void configure_worker(const Pod *pod)
{
    prepare_ssh(pod);
    set_arguments(pod, "command", LR_STRV("/bin/sh", "-c", worker_script));
    // sshd needs this when it runs as root, and CRI-O does not grant it by default.
    if (!lr_json_path_get(pod->container, "securityContext.capabilities.drop"))
        add_capability(pod, "SYS_CHROOT");
    json_t *labels = json_pack("{ss ss}", LR_KUBE_DOMAIN "job", pod->input->name, LR_POD_ROLE_LABEL,
                               lr_pod_role_to_string(LR_POD_WORKER));
    merge_new(pod->spec, json_pack("{s{s{s[{s{so} ss}]}}}", "affinity", "podAntiAffinity",
                                   REQUIRED_AFFINITY, "labelSelector", "matchLabels", labels,
                                   "topologyKey", "kubernetes.io/hostname"));
    if (json_is_true(json_object_get(pod->spec, "hostNetwork")))
        json_object_set_new(pod->spec, "dnsPolicy", json_string("ClusterFirstWithHostNet"));
}

// The launcher runs no rank and needs no device, but a ResourceQuota may require cpu and memory.
static json_t *build_launcher_quantities(json_t *workers, const char *cpu, const char *memory)
{
    return json_pack("{ss* ss*}", "cpu", json_object_get(workers, "cpu") ? cpu : nullptr, "memory",
                     json_object_get(workers, "memory") ? memory : nullptr);
}

static void configure_launcher(const Pod *pod, const char *const *command)
{
    json_t *requests = lr_json_path_get(pod->container, "resources.requests");
    json_t *limits = lr_json_path_get(pod->container, "resources.limits");
    json_object_set_new(pod->container, "resources",
                        json_pack("{so so}", "requests",
                                  build_launcher_quantities(requests, "50m", "128Mi"), "limits",
                                  build_launcher_quantities(limits, "2", "4Gi")));
    json_object_del(pod->container, "ports");
    json_object_del(pod->spec, "resourceClaims");
    // On a worker's host network, mpirun would treat that worker as the local host.
    json_object_del(pod->spec, "hostNetwork");
    json_object_del(lr_json_path_get(pod->template, "metadata.annotations"), NETWORKS_ANNOTATION);

    const LrJob *job = pod->input->job;
    g_autoptr(GString) slots = g_string_new(nullptr);
    for (guint i = 0, nodes = lr_job_count_nodes(job); i < nodes; i++)
        g_string_append_printf(slots, "%s%u", i ? " " : "",
                               MAX(1, lr_job_count_ranks_on_node(job, nodes, i)));
    prepare_ssh(pod);
    set_variable(pod, "LINERATE_SLOTS", slots->str, false);
    set_variable(pod, "LINERATE_SERVICE", pod->input->name, false);
    set_arguments(pod, "command", LR_STRV("/bin/sh", "-c", launcher_script, "launcher"));
    set_arguments(pod, "args", command);
}

bool lr_manifest_has_compute_domain(const LrManifestInput *input)
{
    return input->settings->uses_compute_domain && lr_job_count_nodes(input->job) > 1;
}

static void add_claim(const Pod *pod, const char *name)
{
    merge_new(pod->spec, json_pack("{s[{ss ss++}]}", "resourceClaims", "name", name,
                                   "resourceClaimTemplateName", pod->input->name, "-", name));
    merge_new(pod->container, json_pack("{s{s[{ss}]}}", "resources", "claims", "name", name));
}

static void request_devices(const Pod *pod)
{
    const LrManifestInput *input = pod->input;
    g_autoptr(json_t) quantities = json_object();
    if (input->gpu_request.resource)
        json_object_set_new(quantities, input->gpu_request.resource,
                            json_integer(input->job->gpus_per_node));
    json_object_update(quantities, input->settings->resources);
    merge_new(pod->container,
              json_pack("{s{sO sO}}", "resources", "requests", quantities, "limits", quantities));

    if (input->gpu_request.device_class)
        add_claim(pod, LR_POD_GPU_CLAIM);
    if (lr_manifest_has_compute_domain(input))
        add_claim(pod, LR_POD_CHANNEL_CLAIM);

    g_autoptr(GString) networks = g_string_new(nullptr);
    const char *name;
    json_t *count;
    json_object_foreach (input->settings->networks, name, count)
        for (json_int_t i = 0; i < json_integer_value(count); i++)
            g_string_append_printf(networks, "%s%s", networks->len ? "," : "", name);
    if (networks->len)
        json_object_set_new(lr_json_path_get(pod->template, "metadata.annotations"),
                            NETWORKS_ANNOTATION, json_string(networks->str));
}

static void set_privileges(const Pod *pod)
{
    const LrKubeSettings *settings = pod->input->settings;
    if (settings->ipc_lock)
        add_capability(pod, "IPC_LOCK");
    if (settings->privileged)
        merge_new(pod->container, json_pack("{s{sb}}", "securityContext", "privileged", true));
    // A test needs the API only if it was given an account.
    json_object_set_new(
        pod->spec, "automountServiceAccountToken",
        json_boolean(lr_json_path_get(settings->pod_template, "spec.serviceAccountName")));
}

static void mount_files(const Pod *pod)
{
    guint count = 0;
    const char *path;
    json_t *content;
    json_object_foreach (pod->input->settings->files, path, content) {
        g_autofree char *key = g_strdup_printf("file-%u", count++);
        g_autofree char *dump = json_dumps(content, JSON_INDENT(2));
        json_object_set_new(pod->secret, key, json_string(json_string_value(content) ?: dump));
        add_mount(pod, "linerate-secret", build_secret_volume(pod), path, key);
    }
}

static void merge_template(const Pod *pod)
{
    g_autoptr(json_t) configured = json_deep_copy(pod->input->settings->pod_template);
    json_t *containers = lr_json_path_get(configured, "spec.containers");
    g_autoptr(json_t) first = json_incref(json_array_get(containers, 0));
    json_array_remove(containers, 0);
    json_object_del(first, "name");
    lr_kube_merge(pod->container, first);
    lr_kube_merge(pod->template, configured);
}

// Terms are ORed, so each host is combined with each of the template's terms.
static void pin_to_hosts(const Pod *pod, const char *const *hosts)
{
    json_t *configured = lr_json_path_get(pod->spec, "affinity.nodeAffinity." REQUIRED_AFFINITY
                                                     ".nodeSelectorTerms");
    json_t *terms = json_array();
    for (; *hosts; hosts++)
        for (size_t i = 0; i < MAX(1, json_array_size(configured)); i++) {
            json_t *term = json_deep_copy(json_array_get(configured, i)) ?: json_object();
            merge_new(term, json_pack("{s[{ss ss s[o]}]}", "matchFields", "key", "metadata.name",
                                      "operator", "In", "values", lr_json_from_string(*hosts)));
            json_array_append_new(terms, term);
        }
    json_array_clear(configured);
    json_object_del(pod->spec, "nodeName");
    merge_new(pod->spec, json_pack("{s{s{s{so}}}}", "affinity", "nodeAffinity", REQUIRED_AFFINITY,
                                   "nodeSelectorTerms", terms));
}

static void set_labels(const Pod *pod, LrPodRole role)
{
    merge_new(pod->template,
              json_pack("{so}", "metadata", lr_kube_build_metadata(nullptr, nullptr)));
    merge_new(pod->template,
              json_pack("{s{s{ss ss}}}", "metadata", "labels", LR_KUBE_DOMAIN "job",
                        pod->input->name, LR_POD_ROLE_LABEL, lr_pod_role_to_string(role)));
}

static void set_command(const Pod *pod, LrPodRole role)
{
    if (!pod->input->settings->uses_entrypoint)
        json_object_del(pod->container, "args");
    if (role == LR_POD_WORKER) {
        configure_worker(pod);
        return;
    }
    g_autoptr(GPtrArray) command = lr_manifest_build_command(pod->input);
    if (role == LR_POD_LAUNCHER)
        configure_launcher(pod, lr_argv_get_strv(command));
    else if (*lr_argv_get_strv(command))
        set_arguments(pod, pod->input->settings->uses_entrypoint ? "args" : "command",
                      lr_argv_get_strv(command));
}

// Accepts the spellings of Apptainer ("docker://REGISTRY/NAME") and Enroot ("REGISTRY#NAME").
static char *format_image_reference(const char *image)
{
    const char *scheme_end = strstr(image, "://");
    return g_strdelimit(g_strdup(scheme_end ? scheme_end + strlen("://") : image), "#", '/');
}

json_t *lr_manifest_build_pod(const LrManifestInput *input, LrPodRole role, json_t *secret)
{
    const LrJob *job = input->job;
    lr_secrets_add(job->secrets, job->environment);
    g_autofree char *image = format_image_reference(input->settings->image);
    g_autoptr(json_t) container =
        json_pack("{ss ss ss* ss s[]}", "name", LR_POD_CONTAINER, "image", image, "workingDir",
                  job->directory, "terminationMessagePolicy", "FallbackToLogsOnError", "env");
    g_autoptr(json_t) spec = json_pack(
        "{s[O] so si sb}", "containers", container, "tolerations",
        lr_kube_build_tolerations(input->settings, job->hosts != nullptr),
        "terminationGracePeriodSeconds", TERMINATION_GRACE_SECONDS, "enableServiceLinks", false);
    json_t *template = json_pack("{s{s{so}} sO}", "metadata", "annotations", LR_KUBE_DOMAIN "test",
                                 lr_json_from_string(job->name), "spec", spec);
    const Pod pod = {input, template, spec, container, secret};

    request_devices(&pod);
    set_privileges(&pod);
    merge_template(&pod);
    // The template cannot override the remaining fields, except the /dev/shm mount.
    if (!lr_json_path_find_element(json_object_get(container, "volumeMounts"), "mountPath",
                                   "/dev/shm"))
        add_mount(&pod, "linerate-shm", build_memory_volume(input->settings->shared_memory),
                  "/dev/shm", nullptr);
    mount_files(&pod);
    set_environment(&pod);
    set_labels(&pod, role);
    set_command(&pod, role);
    json_object_del(spec, "restartPolicy");
    if (job->hosts)
        pin_to_hosts(&pod, job->hosts);
    return template;
}
