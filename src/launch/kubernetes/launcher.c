// Runs jobs as pods. One watch each of pods, warnings and MPIJobs serves all of a run's jobs.
#include "kube/watch.h"
#include "launch/kubernetes/job.h"
#include "launch/kubernetes/manifest.h"
#include "launch/mpi/arguments.h"
#include "secrets/secrets.h"
#include "util/log.h"
#include "util/subprocess.h"
#include "util/temp_directory.h"

#include <sys/resource.h>

constexpr int OPERATOR_TIMEOUT_SECONDS = 5;
constexpr int POLL_MICROSECONDS = 100000;

typedef struct Cluster Cluster;

typedef struct {
    Cluster *cluster;
    void (*on_object)(LrKubeJob *job, json_t *object, bool deleted);
    const char *name_path; // JSON path of the object name from which the job is derived
    LrKubeWatch *watch;
} Subscription;

struct Cluster {
    LrLauncher base;
    LrKubeSettings settings; // of the top level
    bool default_args;
    char *prefix; // of the names of all objects
    LrKube *kube; // null in a dry run
    LrKubeLease *lease;
    GSource *lease_source;
    GHashTable *jobs; // name -> LrKubeJob
    guint started;
    Subscription pods, warnings, mpijobs;

    // Initialized on first use.
    LrGpuResourceCache gpu_resource_cache;
    json_t *ssh_keys;
    bool operator_probed;
    char *operator_error; // why MPIJobs cannot be used; or null
};

// A job's objects are called PREFIX-NUMBER, with or without a suffix.
static void on_changed(json_t *object, bool deleted, gpointer data)
{
    const Subscription *subscription = data;
    const char *name = lr_json_path_get_string(object, subscription->name_path);
    if (!g_str_has_prefix(name, subscription->cluster->prefix))
        return;
    gsize length = strlen(subscription->cluster->prefix);
    g_autofree char *job_name = g_strndup(name, length + strcspn(name + length, "-"));
    LrKubeJob *job = g_hash_table_lookup(subscription->cluster->jobs, job_name);
    if (job)
        subscription->on_object(job, object, deleted);
}

static void abandon_jobs(const Cluster *cluster, const GError *error)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, cluster->jobs);
    for (gpointer job; g_hash_table_iter_next(&iterator, nullptr, &job);)
        lr_kube_job_abandon(job, error->message);
}

static void on_watch_failed(const GError *error, gpointer data)
{
    abandon_jobs(((const Subscription *)data)->cluster, error);
}

static gboolean on_lease_lost([[maybe_unused]] GCancellable *lost, gpointer data)
{
    const Cluster *cluster = data;
    abandon_jobs(cluster, lr_kube_lease_find_error(cluster->lease));
    return G_SOURCE_REMOVE;
}

static void watch_lease(Cluster *cluster)
{
    cluster->lease_source = g_cancellable_source_new(lr_kube_lease_get_lost_signal(cluster->lease));
    g_source_set_callback(cluster->lease_source, G_SOURCE_FUNC(on_lease_lost), cluster, nullptr);
    g_source_attach(cluster->lease_source, nullptr);
}

// Without a `field` selector, it follows this run's objects.
static bool subscribe(Subscription *subscription, const char *kind, const char *field,
                      GError **error)
{
    LrKube *kube = subscription->cluster->kube;
    g_autofree char *all = lr_kube_build_path(kube, kind, nullptr);
    g_autofree char *selector = g_strconcat(LR_KUBE_RUN_LABEL "=", lr_kube_get_run_id(), nullptr);
    g_autofree char *path =
        lr_kube_append_query(all, field ? "fieldSelector" : "labelSelector", field ?: selector);
    subscription->watch = lr_kube_watch_new(
        kube, path, (LrKubeWatcher){on_changed, on_watch_failed, subscription}, error);
    return subscription->watch != nullptr;
}

// The MPIJob CRD may be installed without a running operator. An operator sets a condition even on
// a suspended MPIJob, which starts no pod. Versions before 0.5 name pods differently; their schema
// rejects launcherCreationPolicy.
static bool probe_operator(const Cluster *cluster, GError **error)
{
    g_autofree char *name = g_strconcat(cluster->prefix, "trial", nullptr);
    g_autofree char *all = lr_kube_build_path(cluster->kube, "MPIJob", nullptr);
    g_autofree char *strict = lr_kube_append_query(all, "fieldValidation", "Strict");
    g_autofree char *path = lr_kube_build_path(cluster->kube, "MPIJob", name);
    g_autoptr(json_t) manifest = json_pack(
        "{ss ss so s{ss s{sb} s{s{si s{s{s[{ss ss}]}}}}}}", "apiVersion", "kubeflow.org/v2beta1",
        "kind", "MPIJob", "metadata", lr_kube_build_metadata(cluster->lease, name), "spec",
        "launcherCreationPolicy", "WaitForWorkersReady", "runPolicy", "suspend", true,
        "mpiReplicaSpecs", "Launcher", "replicas", 1, "template", "spec", "containers", "name",
        LR_POD_CONTAINER, "image", "linerate.invalid/none");
    g_autoptr(json_t) state = lr_kube_send_request(cluster->kube, "POST", strict, manifest, error);
    for (g_autoptr(GTimer) timer = g_timer_new();
         state && !lr_json_path_get(state, "status.conditions") &&
         g_timer_elapsed(timer, nullptr) < OPERATOR_TIMEOUT_SECONDS;) {
        g_usleep(POLL_MICROSECONDS);
        json_decref(state);
        state = lr_kube_send_request(cluster->kube, "GET", path, nullptr, error);
    }
    json_decref(lr_kube_send_request(cluster->kube, "DELETE", path, nullptr, nullptr));
    return state &&
           (lr_json_path_get(state, "status.conditions") ||
            lr_fail(error, "no MPI operator responded within %d s", OPERATOR_TIMEOUT_SECONDS));
}

static bool has_operator(Cluster *cluster)
{
    g_autoptr(GError) error = nullptr;
    if (cluster->operator_probed || !cluster->kube)
        return !cluster->operator_error;
    cluster->operator_probed = true;
    if (probe_operator(cluster, &error))
        return true;
    cluster->operator_error =
        g_strdup(lr_kube_error_has_status(error, LR_KUBE_NOT_FOUND) ? "the cluster has no MPIJobs"
                                                                    : error->message);
    lr_log_message("Using plain Jobs: %s", cluster->operator_error);
    return false;
}

static json_t *generate_ssh_keys(GError **error)
{
    g_autoptr(LrTempDirectory) directory = lr_temp_directory_new(error);
    if (!directory)
        return nullptr;
    g_autofree char *private_path = g_build_filename(directory, "key", nullptr);
    g_autofree char *public_path = g_strconcat(private_path, ".pub", nullptr);
    g_autofree char *private = nullptr, *public = nullptr;
    g_autofree char *output = lr_subprocess_capture(
        LR_STRV("ssh-keygen", "-q", "-t", "ecdsa", "-N", "", "-C", "linerate", "-f", private_path),
        60, error);
    bool generated = output && g_file_get_contents(private_path, &private, nullptr, error) &&
                     g_file_get_contents(public_path, &public, nullptr, error);
    return generated ? json_pack("{ss ss}", LR_POD_PRIVATE_KEY, private, LR_POD_PUBLIC_KEY, public)
                     : nullptr;
}

static bool select_mechanism(Cluster *cluster, LrManifestInput *input, GError **error)
{
    LrKubeOperator mpi_operator = input->settings->mpi_operator;
    if (mpi_operator == LR_KUBE_OPERATOR_MPIJOB ||
        (mpi_operator == LR_KUBE_OPERATOR_AUTO && has_operator(cluster)))
        return !cluster->kube || cluster->mpijobs.watch ||
               subscribe(&cluster->mpijobs, "MPIJob", nullptr, error);
    if (!cluster->ssh_keys)
        cluster->ssh_keys =
            cluster->kube ? generate_ssh_keys(error)
                          : json_pack("{ss ss}", LR_POD_PRIVATE_KEY, "", LR_POD_PUBLIC_KEY, "");
    input->ssh_keys = cluster->ssh_keys;
    return input->ssh_keys != nullptr;
}

static LrKubeSettings get_job_settings(const Cluster *cluster, const LrJob *job)
{
    LrKubeSettings settings =
        job->kubernetes ? lr_kube_settings_from_json(job->kubernetes) : cluster->settings;
    if (job->container)
        settings.image = job->container->image;
    return settings;
}

static json_t *build_objects(Cluster *cluster, const LrJob *job, const LrKubeSettings *settings,
                             const char *name, GError **error)
{
    LrManifestInput input = {.job = job,
                             .name = name,
                             .settings = settings,
                             .lease = cluster->lease,
                             .default_args = cluster->default_args};
    bool is_multi_node = lr_job_count_nodes(job) > 1;
    const GError *lease_error = cluster->lease ? lr_kube_lease_find_error(cluster->lease) : nullptr;
    if (lease_error)
        lr_fail(error, "%s", lease_error->message);
    else if (!settings->image)
        lr_fail(error, "kubernetes.image is not set");
    else if (lr_container_image_is_path(settings->image))
        lr_fail(error, "Kubernetes needs an image in a registry, not the file %s", settings->image);
    else if (is_multi_node && settings->uses_entrypoint)
        lr_fail(error, "kubernetes.entrypoint is for tests on one node");
    else if (lr_mpi_args_has_host_option(job->mpi_args))
        lr_fail(error, "the MPI arguments name hosts, but on Kubernetes ranks run in pods");
    else if ((!job->gpus_per_node ||
              lr_gpu_request_select(cluster->kube, &cluster->gpu_resource_cache, settings,
                                    job->hosts, &input.gpu_request, error)) &&
             (!is_multi_node || select_mechanism(cluster, &input, error)))
        return lr_manifest_build_objects(&input);
    return nullptr;
}

static char *allocate_job_name(Cluster *cluster)
{
    return g_strdup_printf("%s%u", cluster->prefix, ++cluster->started);
}

static char *describe_objects(Cluster *cluster, const LrJob *job, const LrKubeSettings *settings)
{
    g_autofree char *name = allocate_job_name(cluster);
    g_autoptr(GError) error = nullptr;
    g_autoptr(json_t) objects = build_objects(cluster, job, settings, name, &error);
    if (!objects)
        return g_strconcat("# cannot start: ", error->message, nullptr);
    const char *key;
    json_t *value;
    json_object_foreach (json_object_get(json_array_get(objects, 0), "stringData"), key, value)
        json_string_set(value, LR_MASK);
    g_autoptr(GString) text = g_string_new("kubectl create -f - <<'END'\n");
    size_t i;
    json_array_foreach (objects, i, value) {
        g_autofree char *line = json_dumps(value, JSON_COMPACT);
        g_string_append_printf(text, "%s\n", line);
    }
    return g_strconcat(text->str, "END", nullptr);
}

// The journal records only the command, because manifests would dominate its size.
static char *cluster_describe(LrLauncher *launcher, const LrJob *job)
{
    Cluster *cluster = (Cluster *)launcher;
    const LrKubeSettings settings = get_job_settings(cluster, job);
    if (!cluster->kube)
        return describe_objects(cluster, job, &settings);
    const LrManifestInput input = {
        .job = job, .settings = &settings, .default_args = cluster->default_args};
    g_autoptr(GPtrArray) argv = lr_manifest_build_command(&input);
    g_autofree char *command = lr_argv_format(lr_argv_get_strv(argv));
    return g_strdup_printf("%s # in %s", command, settings.image ?: "");
}

typedef struct {
    Cluster *cluster;
    char *name;
    LrJobDoneFunc done;
    gpointer data;
} Completion;

static void on_job_done(const LrJobOutcome *outcome, gpointer data)
{
    g_autofree Completion *completion = data;
    g_hash_table_remove(completion->cluster->jobs, completion->name);
    completion->done(outcome, completion->data);
}

static void cluster_start(LrLauncher *launcher, const LrJob *job, GCancellable *cancel,
                          LrJobDoneFunc done, gpointer data)
{
    Cluster *cluster = (Cluster *)launcher;
    const LrKubeSettings settings = get_job_settings(cluster, job);
    Completion *completion = g_new(Completion, 1);
    *completion = (Completion){cluster, allocate_job_name(cluster), done, data};
    g_autoptr(GError) error = nullptr;
    g_autoptr(json_t) objects = build_objects(cluster, job, &settings, completion->name, &error);
    LrKubeJob *started =
        lr_kube_job_start(cluster->kube, job, &settings, objects, cancel, on_job_done, completion);
    g_hash_table_insert(cluster->jobs, completion->name, started);
    if (error)
        lr_kube_job_abandon(started, error->message);
}

static void cluster_close(LrLauncher *launcher)
{
    Cluster *cluster = (Cluster *)launcher;
    g_clear_pointer(&cluster->pods.watch, lr_kube_watch_free);
    g_clear_pointer(&cluster->warnings.watch, lr_kube_watch_free);
    g_clear_pointer(&cluster->mpijobs.watch, lr_kube_watch_free);
    if (cluster->lease_source) {
        g_source_destroy(cluster->lease_source);
        g_source_unref(cluster->lease_source);
    }
    g_clear_pointer(&cluster->lease, lr_kube_lease_release);
    g_clear_pointer(&cluster->kube, lr_kube_close);
    g_hash_table_unref(cluster->jobs);
    lr_gpu_resource_cache_clear(&cluster->gpu_resource_cache);
    json_decref(cluster->ssh_keys);
    g_free(cluster->operator_error);
    g_free(cluster->prefix);
    g_free(cluster);
}

static bool connect_cluster(Cluster *cluster, GError **error)
{
    // Each running job holds its log and a connection, and so does the proxy.
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    g_autofree char *lease_name = g_strconcat("linerate-", lr_kube_get_run_id(), nullptr);
    cluster->kube = lr_kube_open(&cluster->settings, error);
    cluster->lease =
        cluster->kube ? lr_kube_lease_acquire(cluster->kube, lease_name, error) : nullptr;
    if (!cluster->lease)
        return false;
    watch_lease(cluster);
    return subscribe(&cluster->pods, "Pod", nullptr, error) &&
           subscribe(&cluster->warnings, "Event", "type=Warning", error);
}

static LrLauncher *cluster_open(const LrLauncherOptions *options, GError **error)
{
    Cluster *cluster = g_new(Cluster, 1);
    *cluster = (Cluster){
        .base.type = &lr_launcher_kubernetes,
        .settings = lr_kube_settings_from_json(options->kubernetes),
        .default_args = options->default_args,
        .prefix = g_strconcat("linerate-", lr_kube_get_run_id(), "-", nullptr),
        .jobs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr),
        .pods = {cluster, lr_kube_job_on_pod, "metadata.name", nullptr},
        .warnings = {cluster, lr_kube_job_on_warning, "involvedObject.name", nullptr},
        .mpijobs = {cluster, lr_kube_job_on_mpijob, "metadata.name", nullptr},
    };
    if (options->describe_only || connect_cluster(cluster, error))
        return &cluster->base;
    cluster_close(&cluster->base);
    return nullptr;
}

const LrLauncherType lr_launcher_kubernetes = {
    .name = "kubernetes",
    .runs_in_pods = true,
    .has_scheduler = true,
    .open = cluster_open,
    .describe = cluster_describe,
    .start = cluster_start,
    .close = cluster_close,
};
