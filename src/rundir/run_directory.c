#include "rundir/run_directory.h"

#include "secrets/mask_file.h"
#include "util/json.h"

#include <stdio.h>
#include <sys/stat.h>

constexpr int MAX_RECORD_MIB = 1024;
constexpr gsize MAX_VALUES_PER_MIB = 65536;
constexpr int MAX_DEPTH = 32;

static guint get_file_type(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 ? status.st_mode & S_IFMT : 0;
}

char *lr_run_directory_find(const char *directory, const char *relative, guint type)
{
    g_auto(GStrv) names = g_strsplit(relative, "/", -1);
    g_autoptr(GString) path = g_string_new(directory);
    for (char **name = names; *name; name++) {
        if (!g_str_has_suffix(path->str, "/"))
            g_string_append_c(path, '/');
        g_string_append(path, *name);
        if (g_strv_contains((const char *[]){"", ".", "..", nullptr}, *name) ||
            get_file_type(path->str) != (name[1] ? S_IFDIR : type))
            return nullptr;
    }
    return *names ? g_strdup(path->str) : nullptr;
}

static int compare_by_name(gconstpointer a, gconstpointer b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

// Sorted; empty past MAX_DEPTH.
static GPtrArray *list_names(const char *directory, guint depth)
{
    g_autoptr(GDir) dir = depth < MAX_DEPTH ? g_dir_open(directory, 0, nullptr) : nullptr;
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    for (const char *name; dir && (name = g_dir_read_name(dir));)
        g_ptr_array_add(names, g_strdup(name));
    g_ptr_array_sort(names, compare_by_name);
    return names;
}

typedef struct {
    LrFileRole role;
    GHashTable *excluded_paths;
    GPtrArray *files;
    gsize title_start;
} Listing;

static void list_recursively(const Listing *listing, const char *directory, guint depth)
{
    g_autoptr(GPtrArray) names = list_names(directory, depth);
    LR_FOREACH (char, name, names) {
        g_autofree char *path = g_strconcat(directory, "/", name, nullptr);
        if (listing->excluded_paths && g_hash_table_contains(listing->excluded_paths, path))
            continue;
        guint type = get_file_type(path);
        if (type == S_IFDIR)
            list_recursively(listing, path, depth + 1);
        if (type != S_IFREG || g_str_has_suffix(path, LR_SECRET_MARKER_SUFFIX))
            continue;
        g_autofree char *title = g_utf8_make_valid(path + listing->title_start, -1);
        g_ptr_array_add(listing->files, lr_file_new(listing->role, path, title));
    }
}

void lr_run_directory_list(const char *directory, const char *relative, LrFileRole role,
                           GHashTable *excluded_paths, GPtrArray *files)
{
    g_autofree char *top = lr_run_directory_find(directory, relative, S_IFDIR);
    if (top)
        list_recursively(&(Listing){role, excluded_paths, files, strlen(top) + 1}, top, 0);
}

static GBytes *load_file(const char *path, int max_mib, GError **error)
{
    struct stat status;
    char *text;
    gsize length;
    if (lstat(path, &status) != 0)
        lr_fail_errno(error, "cannot read %s", path);
    else if (!S_ISREG(status.st_mode))
        lr_fail(error, "%s is not a regular file", path);
    else if (status.st_size > (gint64)max_mib << 20)
        lr_fail(error, "%s is larger than the limit of %d MiB", path, max_mib);
    else if (g_file_get_contents(path, &text, &length, error))
        return g_bytes_new_take(text, length);
    return nullptr;
}

GBytes *lr_run_directory_load(const char *directory, const char *name, GError **error)
{
    g_autofree char *path = g_build_filename(directory, name, nullptr);
    return load_file(path, MAX_RECORD_MIB, error);
}

json_t *lr_run_directory_load_object(const char *directory, const char *name, int max_mib,
                                     GError **error)
{
    g_autofree char *path = g_build_filename(directory, name, nullptr);
    g_autoptr(GBytes) bytes = load_file(path, max_mib, error);
    if (!bytes)
        return nullptr;
    gsize length, max_values = max_mib * MAX_VALUES_PER_MIB;
    const char *text = g_bytes_get_data(bytes, &length) ?: "";
    if (lr_json_count_values(text, length) > max_values) {
        lr_fail(error, "%s has more values than the limit of %zu", path, max_values);
        return nullptr;
    }
    json_error_t json_error;
    g_autoptr(json_t) root = json_loadb(text, length, JSON_REJECT_DUPLICATES, &json_error);
    if (json_is_object(root))
        return g_steal_pointer(&root);
    lr_fail(error, "%s: corrupt: %s", path, root ? "expected an object" : json_error.text);
    return nullptr;
}

// Renames the entry if its name contains a secret. Returns its path, or null on error.
static char *mask_name(const char *parent, const char *name, const LrSecrets *secrets,
                       GError **error)
{
    g_autofree char *path = g_build_filename(parent, name, nullptr);
    g_autofree char *masked = lr_secrets_mask(secrets, name);
    if (g_str_equal(masked, name))
        return g_steal_pointer(&path);
    g_autofree char *new_path = g_build_filename(parent, masked, nullptr);
    for (guint number = 2; get_file_type(new_path); number++) {
        g_free(new_path);
        new_path = g_strdup_printf("%s/%u-%s", parent, number, masked);
    }
    if (rename(path, new_path) == 0)
        return g_steal_pointer(&new_path);
    lr_fail_errno(error, "cannot rename an artifact to %s", new_path);
    return nullptr;
}

static bool mask_recursively(const char *parent, guint depth, const LrSecrets *secrets,
                             GError **error)
{
    g_autoptr(GPtrArray) names = list_names(parent, depth);
    LR_FOREACH (char, name, names) {
        g_autofree char *path = mask_name(parent, name, secrets, error);
        if (!path)
            return false;
        guint type = get_file_type(path);
        if ((type == S_IFDIR && !mask_recursively(path, depth + 1, secrets, error)) ||
            (type == S_IFREG && !lr_secrets_mask_attachment(secrets, path, error)))
            return false;
    }
    return true;
}

bool lr_run_directory_mask_artifacts(const char *directory, const char *relative,
                                     const LrSecrets *secrets, GError **error)
{
    g_autofree char *top = lr_run_directory_find(directory, relative, S_IFDIR);
    return !top || mask_recursively(top, 0, secrets, error);
}
