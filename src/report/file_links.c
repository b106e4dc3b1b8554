#include "report/file_links.h"

#include "report/outputs.h"
#include "rundir/output_files.h"
#include "rundir/report_settings.h"
#include "rundir/run_directory.h"
#include "secrets/mask_file.h"

GPtrArray *lr_links_list_files(const LrReport *report)
{
    GPtrArray *files = g_ptr_array_new();
    LR_FOREACH (LrTest, test, report->tests) {
        if (test->log)
            g_ptr_array_add(files, test->log);
        g_ptr_array_extend(files, test->files, nullptr, nullptr);
    }
    g_ptr_array_extend(files, report->files, nullptr, nullptr);
    return files;
}

// Length of the common directory prefix of two absolute paths, including its last slash.
static gsize count_common_directory_bytes(const char *a, const char *b)
{
    gsize shared = 0;
    for (gsize i = 0; a[i] && a[i] == b[i]; i++)
        if (a[i] == '/')
            shared = i + 1;
    return shared;
}

// An absolute path that ends in a slash; null for null.
static char *to_directory_prefix(const char *directory)
{
    g_autofree char *absolute = directory ? g_canonicalize_filename(directory, nullptr) : nullptr;
    return absolute ? g_build_filename(absolute, "/", nullptr) : nullptr;
}

// The part of `path` below `root`; else null.
static const char *strip_prefix(const char *root, const char *path)
{
    return root && g_str_has_prefix(path, root) ? path + strlen(root) : nullptr;
}

// Resolves symbolic links first, because ".." is relative to a link's target.
static char *build_relative_path(const char *root, const char *given)
{
    g_autofree char *path = realpath(given, nullptr) ?: g_canonicalize_filename(given, nullptr);
    gsize shared = count_common_directory_bytes(root, path);
    g_autoptr(GString) link = g_string_new(nullptr);
    for (const char *c = root + shared; *c; c++)
        if (*c == '/')
            g_string_append(link, "../");
    return g_strconcat(link->str, path + shared, nullptr);
}

// Windows rejects these characters, a trailing dot or space, and device names with any extension.
static void append_portable_component(GString *out, const char *component)
{
    static const char *const devices[] = {"con", "prn", "aux", "nul", "com?", "lpt?"};
    g_autofree char *stem = g_ascii_strdown(component, (gssize)strcspn(component, "."));
    for (guint i = 0; i < G_N_ELEMENTS(devices); i++)
        if (g_pattern_match_simple(devices[i], stem) && (!stem[3] || g_ascii_isdigit(stem[3])))
            g_string_append_c(out, '_');
    for (const char *c = component; *c; c++) {
        bool is_invalid =
            g_ascii_iscntrl(*c) || strchr("<>:\"\\|?*", *c) || (!c[1] && strchr(". ", *c));
        g_string_append_c(out, is_invalid ? '_' : *c);
    }
}

// Logs are stored decompressed, so that their secrets can be masked.
static char *build_member_name(const LrFile *file, const char *directory, const char *name)
{
    static const char *const extensions[] = {".gz", ".zst", ".xz", ".bz2"};
    g_autofree char *joined = g_build_filename(directory, name, nullptr);
    g_autofree char *path = g_utf8_make_valid(joined, -1);
    for (guint i = 0; file->role == LR_FILE_LOG && i < G_N_ELEMENTS(extensions); i++)
        if (g_str_has_suffix(path, extensions[i]))
            *strrchr(path, '.') = '\0';
    g_auto(GStrv) components = g_strsplit(path, "/", -1);
    GString *member = g_string_new(nullptr);
    for (char **component = components; *component; component++) {
        if (component != components)
            g_string_append_c(member, '/');
        append_portable_component(member, *component);
    }
    return g_string_free(member, false);
}

typedef struct {
    GHashTable *links;    // LrFile -> link
    GHashTable *by_path;  // absolute path -> link
    GHashTable *reserved; // links in lower case, as some file systems compare them
} Names;

static Names names_new()
{
    return (Names){g_hash_table_new_full(nullptr, nullptr, nullptr, g_free),
                   g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
                   g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr)};
}

static void names_clear(Names *names)
{
    g_hash_table_unref(names->links);
    g_hash_table_unref(names->by_path);
    g_hash_table_unref(names->reserved);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Names, names_clear)

static bool reserve_name(Names *names, const char *link)
{
    return g_hash_table_add(names->reserved, g_ascii_strdown(link, -1));
}

// Links the file as `name` in `directory`, with a number appended if that name is in use.
// Returns false if `path` already has a link.
static bool assign_link(Names *names, LrFile *file, const char *path, const char *directory,
                        const char *name)
{
    const char *existing = g_hash_table_lookup(names->by_path, path);
    if (existing) {
        g_hash_table_insert(names->links, file, g_strdup(existing));
        return false;
    }
    g_autofree char *preferred = build_member_name(file, directory, name);
    const char *extension = strrchr(preferred, '.');
    if (!extension || strchr(extension, '/'))
        extension = strchr(preferred, '\0');
    char *link = g_strdup(preferred);
    for (guint number = 2; !reserve_name(names, link); number++) {
        g_free(link);
        link = g_strdup_printf("%.*s-%u%s", (int)(extension - preferred), preferred, number,
                               extension);
    }
    g_hash_table_insert(names->links, file, link);
    g_hash_table_insert(names->by_path, g_strdup(path), g_strdup(link));
    return true;
}

// Removes the copies of an earlier report, which would accumulate and be distributed with this one.
static void remove_unlinked(const char *directory, const GPtrArray *files, GHashTable *links)
{
    g_autoptr(GHashTable) linked = g_hash_table_new(g_str_hash, g_str_equal);
    LR_FOREACH (LrFile, file, files)
        g_hash_table_add(linked, g_hash_table_lookup(links, file));
    g_autoptr(GPtrArray) kept = g_ptr_array_new_with_free_func((GDestroyNotify)lr_file_free);
    lr_run_directory_list(directory, LR_INPUT_COPIES_DIRECTORY, LR_FILE_LOG, nullptr, kept);
    LR_FOREACH (LrFile, file, kept) {
        char *link = file->path + strlen(directory);
        if (!g_str_has_prefix(link, LR_INPUT_COPIES_DIRECTORY "/input-") ||
            g_hash_table_contains(linked, link))
            continue;
        // The file, then each directory that it leaves empty.
        while (remove(file->path) == 0 && strrchr(link, '/'))
            *strrchr(link, '/') = '\0';
    }
}

GHashTable *lr_links_new_for_directory(const GPtrArray *files, const LrWriteOptions *options,
                                       GError **error)
{
    g_autofree char *real = g_mkdir_with_parents(options->output_directory, 0777) == 0
                                ? realpath(options->output_directory, nullptr)
                                : nullptr;
    if (!real) {
        lr_fail_errno(error, "cannot create the directory %s", options->output_directory);
        return nullptr;
    }
    g_autofree char *current_directory = g_get_current_dir();
    g_autofree char *directory = to_directory_prefix(real);
    g_autofree char *temp_directory = to_directory_prefix(options->temp_directory);
    g_auto(Names) names = names_new();
    LR_FOREACH (LrFile, file, files) {
        g_autofree char *path = g_canonicalize_filename(file->path, current_directory);
        if (!strip_prefix(temp_directory, path)) {
            g_hash_table_insert(names.links, file, build_relative_path(directory, file->path));
        } else if (assign_link(&names, file, path, LR_INPUT_COPIES_DIRECTORY,
                               strip_prefix(temp_directory, path))) {
            g_autofree char *copy = g_build_filename(
                options->output_directory, g_hash_table_lookup(names.links, file), nullptr);
            if (!lr_secrets_copy_file(options->secrets, file, copy, error))
                return nullptr;
        }
    }
    remove_unlinked(directory, files, names.links);
    return g_hash_table_ref(names.links);
}

// The deepest directory that contains a set of logs and records.
typedef struct {
    char *root;
    bool is_one_run; // it directly contains a run record
} Tree;

static void tree_clear(Tree *tree)
{
    g_free(tree->root);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Tree, tree_clear)

static Tree find_common_tree(const GPtrArray *files, const GPtrArray *paths,
                             const char *temp_directory, bool is_temporary)
{
    Tree tree = {};
    LR_FOREACH (LrFile, file, files) {
        const char *path = paths->pdata[file_index];
        if ((file->role != LR_FILE_LOG && file->role != LR_FILE_RECORD) ||
            (strip_prefix(temp_directory, path) != nullptr) != is_temporary)
            continue;
        if (!tree.root)
            tree.root = g_strdup(path);
        tree.root[count_common_directory_bytes(tree.root, path)] = '\0';
    }
    LR_FOREACH (LrFile, file, files) {
        const char *name = strip_prefix(tree.root, paths->pdata[file_index]);
        tree.is_one_run |= file->role == LR_FILE_RECORD && name && !strchr(name, '/');
    }
    return tree;
}

GHashTable *lr_links_new_for_bundle(const GPtrArray *files, const LrWriteOptions *options)
{
    g_autofree char *current_directory = g_get_current_dir();
    g_autofree char *temp_directory = to_directory_prefix(options->temp_directory);
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    LR_FOREACH (LrFile, file, files)
        g_ptr_array_add(paths, g_canonicalize_filename(file->path, current_directory));
    g_auto(Tree) on_disk = find_common_tree(files, paths, temp_directory, false);
    g_auto(Tree) unpacked = find_common_tree(files, paths, temp_directory, true);
    bool has_two_trees = on_disk.root && unpacked.root;
    bool has_run = false;
    LR_FOREACH (LrFile, file, files)
        has_run |= file->role == LR_FILE_RECORD;

    g_auto(Names) names = names_new();
    reserve_name(&names, LR_CHECKSUMS_FILE);
    reserve_name(&names, LR_REPORT_SETTINGS_FILE);
    for (const LrOutput *output = lr_outputs; output->name; output++)
        reserve_name(&names, output->name);

    LR_FOREACH (LrFile, file, files) {
        const char *path = paths->pdata[file_index];
        const Tree *tree = strip_prefix(temp_directory, path) ? &unpacked : &on_disk;
        const char *name = file->is_standalone ? nullptr : strip_prefix(tree->root, path);
        bool is_in_tree = name != nullptr;
        name = name ?: strrchr(path, '/') + 1;
        // A journal refers to its logs by name, and those names were masked when they were chosen.
        g_autofree char *masked_name = file->role == LR_FILE_LOG && has_run
                                           ? nullptr
                                           : lr_secrets_mask(options->secrets, name);
        name = masked_name ?: name;
        if (!is_in_tree)
            assign_link(&names, file, path, file->role == LR_FILE_CONFIG ? "config" : "artifacts",
                        name);
        else if (has_two_trees)
            assign_link(&names, file, path, tree == &unpacked ? "logs/unpacked" : "logs/files",
                        name);
        else
            assign_link(&names, file, path, tree->is_one_run ? "" : "logs", name);
    }
    return g_hash_table_ref(names.links);
}
