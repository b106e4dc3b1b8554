#include "execute/image_cache.h"

#include "launch/container.h"
#include "util/log.h"
#include "util/main_loop.h"

#include <errno.h>
#include <glib/gstdio.h>

// An import may fail because of the node that ran it, so later tests try again on theirs.
constexpr int MAX_IMPORT_ATTEMPTS = 3;

typedef struct {
    char *path;          // of the cached file
    char *error_message; // of the last import; or null
    guint attempt_count;
    bool is_ready;
} Image;

struct LrImageCache {
    const LrRunResources *resources;
    GHashTable *images; // Image, by its path
    bool has_queried_pyxis, has_pyxis;
};

static void image_free(gpointer data)
{
    Image *image = data;
    g_free(image->path);
    g_free(image->error_message);
    g_free(image);
}

LrImageCache *lr_image_cache_new(const LrRunResources *resources)
{
    LrImageCache *cache = g_new0(LrImageCache, 1);
    cache->resources = resources;
    cache->images = g_hash_table_new_full(g_str_hash, g_str_equal, nullptr, image_free);
    return cache;
}

void lr_image_cache_free(LrImageCache *cache)
{
    g_hash_table_unref(cache->images);
    g_free(cache);
}

static LrContainerRuntime select_runtime(LrImageCache *cache, const LrContainer *container)
{
    if (container->runtime != LR_RUNTIME_AUTO)
        return container->runtime;
    const char *image = container->image;
    if (g_str_has_suffix(image, ".sqsh") || g_str_has_suffix(image, ".squashfs"))
        return LR_RUNTIME_PYXIS;
    if (cache->resources->cluster_type != &lr_launcher_srun || g_str_has_suffix(image, ".sif") ||
        g_file_test(image, G_FILE_TEST_IS_DIR))
        return LR_RUNTIME_APPTAINER;
    if (!cache->has_queried_pyxis)
        cache->has_pyxis = lr_pyxis_is_installed();
    cache->has_queried_pyxis = true;
    return cache->has_pyxis ? LR_RUNTIME_PYXIS : LR_RUNTIME_APPTAINER;
}

// "nvcr.io_nvidia_pytorch_25.01-1a2b3c4d5e6f.sif". The hash keeps similar references apart.
static char *build_cache_path(const LrContainer *container, LrContainerRuntime runtime)
{
    g_autofree char *reference = lr_container_format_reference(container->image, runtime);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, reference, -1);
    const char *scheme_end = strstr(reference, "://");
    g_autofree char *stem = g_strndup(scheme_end ? scheme_end + strlen("://") : reference, 100);
    g_strcanon(stem, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS ".-", '_');
    g_autofree char *name =
        g_strdup_printf("%s-%.12s.%s", stem, hash, runtime == LR_RUNTIME_PYXIS ? "sqsh" : "sif");
    return container->cache_directory
               ? g_build_filename(container->cache_directory, name, nullptr)
               : g_build_filename(g_get_user_cache_dir(), "linerate", "images", name, nullptr);
}

// null for an image that needs no import: a file, or any image on Kubernetes.
static Image *find_or_add_image(LrImageCache *cache, const LrContainer *container)
{
    if (cache->resources->cluster_type->runs_in_pods ||
        lr_container_image_is_path(container->image))
        return nullptr;
    g_autofree char *path = build_cache_path(container, select_runtime(cache, container));
    Image *image = g_hash_table_lookup(cache->images, path);
    if (!image) {
        image = g_new0(Image, 1);
        image->path = g_steal_pointer(&path);
        g_hash_table_insert(cache->images, image->path, image);
    }
    return image;
}

const char *lr_image_cache_resolve(LrImageCache *cache, const LrContainer *container,
                                   LrContainer *resolved)
{
    *resolved = *container;
    if (cache->resources->cluster_type->runs_in_pods)
        return nullptr;
    resolved->runtime = select_runtime(cache, container);
    if (resolved->runtime == LR_RUNTIME_PYXIS &&
        cache->resources->cluster_type != &lr_launcher_srun)
        return "Pyxis requires the srun launcher";
    const Image *image = find_or_add_image(cache, container);
    if (!image)
        return nullptr;
    resolved->image = image->path;
    return image->error_message;
}

typedef struct {
    bool is_done;
    char *error_message;
} ImportResult;

static void on_import_done(const LrJobOutcome *outcome, gpointer data)
{
    ImportResult *result = data;
    result->is_done = true;
    if (outcome->termination == LR_JOB_TIMED_OUT)
        result->error_message = g_strdup("timed out (container.import_timeout)");
    else if (outcome->termination == LR_JOB_CANCELLED)
        result->error_message = g_strdup("interrupted");
    else if (outcome->reason)
        result->error_message = g_strdup(outcome->reason);
    else if (!lr_job_outcome_is_success(outcome))
        result->error_message = g_strdup_printf("exit status %d", outcome->status);
}

// Returns an error message, or null.
static char *run_import_job(const LrImageCache *cache, const LrTestRequest *request,
                            LrContainerRuntime runtime, const char *target, GCancellable *cancel)
{
    const LrRunResources *resources = cache->resources;
    const LrContainer *container = request->test->container;
    g_autofree char *reference = lr_container_format_reference(container->image, runtime);
    bool has_local_apptainer;
    g_autofree char *apptainer = lr_apptainer_find(&has_local_apptainer);
    const char *const *pull = LR_STRV(apptainer, "pull", target, reference);

    // Pyxis imports on a node, with the site's importer and credentials, and saves the result.
    g_autofree char *save_option = g_strconcat("--container-save=", target, nullptr);
    const LrContainer saved = {
        .image = reference,
        .runtime = LR_RUNTIME_PYXIS,
        .args = (GStrv)LR_STRV(save_option),
        .start_timeout_seconds = container->import_timeout_seconds,
    };
    bool is_pyxis = runtime == LR_RUNTIME_PYXIS;
    bool is_local = !resources->cluster_launcher || (!is_pyxis && has_local_apptainer);
    g_auto(GStrv) mpi_args = lr_run_resources_build_mpi_args(resources, nullptr);
    const LrJob job = {
        .name = "import-image",
        .argv = is_pyxis ? LR_STRV("true") : pull,
        .container = is_pyxis ? &saved : nullptr,
        .hosts = request->hosts && !is_local ? LR_STRV(request->hosts[0]) : nullptr,
        .node_count = 1,
        .rank_count = 1,
        .ranks_per_node = 1,
        .mpi_args = (const char *const *)mpi_args,
        .timeout_seconds = container->import_timeout_seconds,
        .log_path = "/dev/null",
    };
    LrLauncher *launcher = is_local ? resources->local_launcher : resources->cluster_launcher;
    ImportResult result = {};
    launcher->type->start(launcher, &job, cancel, on_import_done, &result);
    lr_wait_for_flag(&result.is_done);
    return result.error_message;
}

// Imports to a temporary name, so that a concurrent or killed run never sees a partial file.
static char *import_image(const LrImageCache *cache, const LrTestRequest *request,
                          LrContainerRuntime runtime, const char *path, GCancellable *cancel)
{
    g_autofree char *directory = g_path_get_dirname(path);
    if (g_mkdir_with_parents(directory, 0777) != 0)
        return g_strdup_printf("cannot create %s: %s", directory, g_strerror(errno));
    g_autofree char *target = g_strdup_printf("%s.%08x.partial", path, g_random_int());
    char *error_message = run_import_job(cache, request, runtime, target, cancel);
    if (!error_message && g_rename(target, path) != 0)
        error_message = g_strdup_printf("cannot find %s: %s; container.cache_dir must be shared "
                                        "with the nodes",
                                        target, g_strerror(errno));
    g_unlink(target);
    return error_message;
}

void lr_image_cache_import(LrImageCache *cache, const LrTestRequest *request, GCancellable *cancel)
{
    const LrContainer *container = request->test->container;
    Image *image = find_or_add_image(cache, container);
    if (!image || image->is_ready || image->attempt_count == MAX_IMPORT_ATTEMPTS)
        return;
    LrContainerRuntime runtime = select_runtime(cache, container);
    if (runtime == LR_RUNTIME_PYXIS && cache->resources->cluster_type != &lr_launcher_srun)
        return;
    char *error_message = nullptr;
    g_autofree char *name = lr_secrets_mask(cache->resources->options->secrets, container->image);
    if (g_file_test(image->path, G_FILE_TEST_IS_REGULAR)) {
        lr_log_message("Using the cached image %s; delete it to import %s again", image->path,
                       name);
    } else {
        lr_log_message("Importing %s to %s", name, image->path);
        image->attempt_count++;
        error_message = import_image(cache, request, runtime, image->path, cancel);
    }
    // Replaced only now: tests that start during a retry must still see the previous error.
    g_free(image->error_message);
    image->error_message = error_message;
    image->is_ready = !error_message;
}
