#include "input/input_discovery.h"

#include "input/archive.h"
#include "input/cloudai.h"
#include "input/cvs.h"
#include "input/input_names.h"
#include "model/findings/input.h"
#include "rundir/output_files.h"
#include "rundir/run_reader.h"

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

constexpr int MAX_ARCHIVE_DEPTH = 4;

typedef struct {
    LrInputList *list;
    const LrInputDiscoveryOptions *options;
    struct stat excluded_directory;
    char *root;                  // the real path of the directory that is being searched
    LrDecompressionStats *stats; // of the outermost archive around the directory; or null
    guint *temp_directory_count;
    guint depth; // in archives
} Search;

static bool search_directory(Search *search, const char *directory, const char *source,
                             bool is_root, GError **error);

static LrInput *add_input(Search *search, LrInputKind kind, const char *path, const char *source)
{
    LrInput *input = g_new0(LrInput, 1);
    input->kind = kind;
    input->path = g_strdup(path);
    input->source = g_utf8_make_valid(source, -1);
    input->index = search->list->inputs->len;
    input->stats = search->stats;
    g_ptr_array_add(search->list->inputs, input);
    return input;
}

// `type` is null for a file that cannot have been a log.
static void skip_file(LrInputList *list, const char *source, const LrFindingType *type)
{
    list->skipped_file_count++;
    if (type)
        lr_findings_add(list->findings, type, LR_VALUES(LR_TEXT("path", source)));
}

void lr_input_list_count_skipped(LrInputList *list, const LrInput *input)
{
    const LrFindingType *type = nullptr;
    if (input->content == LR_CONTENT_SERVER_SIDE)
        type = LR_FINDING(skipped_server_side);
    else if (input->content == LR_CONTENT_UNRECOGNIZED && lr_input_has_log_name(input))
        type = LR_FINDING(skipped_unrecognized);
    skip_file(list, input->source, type);
}

static char *create_temp_subdirectory(const Search *search, GError **error)
{
    const char *parent = search->options->temp_directory;
    g_autofree char *directory =
        g_strdup_printf("%s/input-%u", parent, ++*search->temp_directory_count);
    if ((mkdir(parent, 0700) == 0 || errno == EEXIST) && mkdir(directory, 0700) == 0)
        return g_steal_pointer(&directory);
    lr_fail_errno(error, "cannot create a temporary directory in %s", g_get_tmp_dir());
    return nullptr;
}

static bool search_archive(const Search *outer, LrFileReader *reader, GError **error)
{
    if (outer->depth == MAX_ARCHIVE_DEPTH)
        return lr_fail(error, "%s: archives are nested deeper than the limit of %d",
                       lr_file_reader_get_source(reader), MAX_ARCHIVE_DEPTH);
    g_autofree char *directory = create_temp_subdirectory(outer, error);
    guint link_count;
    if (!directory || !lr_archive_extract(reader, directory, &link_count, error))
        return false;
    outer->list->skipped_file_count += link_count;
    if (link_count)
        lr_findings_add(outer->list->findings, LR_FINDING(skipped_archive_links),
                        LR_VALUES(LR_INTEGER("link_count", link_count),
                                  LR_TEXT("path", lr_file_reader_get_source(reader))));
    Search search = *outer;
    search.depth++;
    if (!search.stats) {
        search.stats = g_memdup2(lr_file_reader_get_stats(reader), sizeof(LrDecompressionStats));
        g_ptr_array_add(search.list->stats, search.stats);
    }
    g_autofree char *source = g_strconcat(lr_file_reader_get_source(reader), ":", nullptr);
    return search_directory(&search, directory, source, true, error);
}

static bool search_file(Search *search, const char *path, const char *source, bool is_operand,
                        bool is_pipe, GError **error)
{
    g_autoptr(LrFileReader) reader = lr_file_reader_open(path, source, search->stats, error);
    if (!reader)
        return false;
    if (lr_file_reader_get_member(reader))
        return search_archive(search, reader, error);
    const char *head;
    gsize length;
    if (!lr_file_reader_peek(reader, &head, &length, error))
        return false;
    bool is_cvs = length && lr_cvs_is_result(head, length);

    g_autofree char *copy = nullptr;
    if (is_pipe && (is_cvs || !search->options->only_logs)) {
        g_autofree char *directory = create_temp_subdirectory(search, error);
        if (!directory ||
            !lr_file_reader_save(reader, copy = g_build_filename(directory, "stdin.log", nullptr),
                                 error))
            return false;
    }
    LrInput *input =
        add_input(search, is_cvs ? LR_INPUT_CVS : LR_INPUT_FILE, copy ? copy : path, source);
    input->is_operand = is_operand;
    input->is_compressed_text =
        lr_file_reader_is_compressed(reader) && !lr_log_file_is_binary(head, length);
    if (is_pipe && !copy)
        input->stream = g_steal_pointer(&reader);
    return true;
}

static GPtrArray *list_directory(const char *directory, const char *source, GError **error)
{
    DIR *listing = opendir(directory);
    if (!listing) {
        lr_fail_errno(error, "cannot read %s", source);
        return nullptr;
    }
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    for (struct dirent *entry; (entry = readdir(listing));)
        if (!g_strv_contains((const char *[]){".", "..", ".git", nullptr}, entry->d_name))
            g_ptr_array_add(names, g_strdup(entry->d_name));
    closedir(listing);
    g_ptr_array_sort(names, lr_compare_natural);
    return names;
}

static bool contains_name(GPtrArray *names, const char *name)
{
    return g_ptr_array_find_with_equal_func(names, name, g_str_equal, nullptr);
}

// A report's files quote logs, or are copies of them.
static bool is_report_file(const char *name, bool in_bundle)
{
    return lr_is_output_file_name(name) || (in_bundle && g_str_equal(name, "artifacts"));
}

static bool is_extracted_beside(const char *path)
{
    static const char *const suffixes[] = {".tgz", ".tar.gz", ".tar.zst", ".tar", ".zip"};
    for (guint i = 0; i < G_N_ELEMENTS(suffixes); i++) {
        if (!g_str_has_suffix(path, suffixes[i]))
            continue;
        g_autofree char *directory = g_strndup(path, strlen(path) - strlen(suffixes[i]));
        return g_file_test(directory, G_FILE_TEST_IS_DIR);
    }
    return false;
}

// Symbolic links are not followed, so none can loop. A target inside the directory is found anyway.
static void skip_link(Search *search, const char *path, const char *source)
{
    g_autofree char *target = realpath(path, nullptr);
    gsize length = strlen(search->root);
    if (!target)
        skip_file(search->list, source, LR_FINDING(skipped_broken_link));
    else if (strncmp(target, search->root, length) != 0 ||
             (target[length] && target[length] != '/'))
        skip_file(search->list, source, LR_FINDING(skipped_external_link));
}

static bool is_excluded(const Search *search, const char *path, const struct stat *status)
{
    return status->st_dev == search->excluded_directory.st_dev &&
           status->st_ino == search->excluded_directory.st_ino && !lr_run_directory_exists(path);
}

static bool search_entry(Search *search, const char *directory, const char *directory_source,
                         const char *name, GError **error)
{
    g_autofree char *path = g_build_filename(directory, name, nullptr);
    g_autofree char *source = lr_source_join(directory_source, name);
    struct stat status;
    if (lstat(path, &status) != 0)
        return errno == ENOENT || lr_fail_errno(error, "cannot read %s", source);
    if (S_ISDIR(status.st_mode))
        return is_excluded(search, path, &status) ||
               search_directory(search, path, source, false, error);
    if (S_ISLNK(status.st_mode))
        skip_link(search, path, source);
    else if (!S_ISREG(status.st_mode))
        skip_file(search->list, source, nullptr);
    else if (is_extracted_beside(path))
        skip_file(search->list, source, LR_FINDING(skipped_extracted_archive));
    else
        return search_file(search, path, source, false, false, error);
    return true;
}

static bool search_directory(Search *search, const char *directory, const char *source,
                             bool is_root, GError **error)
{
    bool is_run = lr_run_directory_exists(directory);
    if (is_run && search->options->only_logs)
        return search_entry(search, directory, source, "logs", error);
    if (is_run || (!search->options->only_logs && lr_cloudai_is_run(directory))) {
        add_input(search, is_run ? LR_INPUT_RUN : LR_INPUT_CLOUDAI, directory, source);
        return true;
    }
    g_autoptr(GPtrArray) names = list_directory(directory, source, error);
    if (!names)
        return false;
    bool is_output =
        contains_name(names, LR_SUMMARY_JSON_FILE) && contains_name(names, LR_PAGE_FILE);
    bool is_bundle = is_output && contains_name(names, LR_CHECKSUMS_FILE);
    guint previous_count = search->list->inputs->len;
    LR_FOREACH (char, name, names)
        if (!(is_output && is_report_file(name, is_bundle)) &&
            !search_entry(search, directory, source, name, error))
            return false;
    if (!is_output || search->list->inputs->len > previous_count ||
        !contains_name(names, LR_BUNDLE_FILE))
        return true;
    if (is_root)
        return search_entry(search, directory, source, LR_BUNDLE_FILE, error);
    g_autofree char *bundle = lr_source_join(source, LR_BUNDLE_FILE);
    skip_file(search->list, bundle, LR_FINDING(skipped_bundle));
    return true;
}

static bool search_path(Search *search, const char *path, GError **error)
{
    if (g_str_equal(path, "-"))
        return search_file(search, path, path, true, true, error);
    struct stat status;
    if (stat(path, &status) != 0)
        return lr_fail_errno(error, "cannot read %s", path);
    if (!S_ISDIR(status.st_mode))
        return search_file(search, path, path, true, !S_ISREG(status.st_mode), error);
    g_autofree char *root = search->root = realpath(path, nullptr);
    return root ? search_directory(search, path, path, true, error)
                : lr_fail_errno(error, "cannot read %s", path);
}

static bool is_below_any(GHashTable *directories, const char *path)
{
    g_autofree char *ancestor = g_canonicalize_filename(path, nullptr);
    for (char *slash; (slash = strrchr(ancestor, '/'));) {
        *slash = '\0';
        if (g_hash_table_contains(directories, ancestor))
            return true;
    }
    return false;
}

// A run directory is read as a unit, so an input inside one would be lost in a bundle's copy of it.
// Through a link in the temporary directory, it is bundled beside the run.
static bool link_inputs_out_of_runs(Search *search, GError **error)
{
    g_autoptr(GHashTable) runs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    LR_FOREACH (LrInput, input, search->list->inputs)
        if (input->kind == LR_INPUT_RUN || input->kind == LR_INPUT_CLOUDAI)
            g_hash_table_add(runs, g_canonicalize_filename(input->path, nullptr));
    LR_FOREACH (LrInput, input, search->list->inputs) {
        if (!g_hash_table_size(runs) || !is_below_any(runs, input->path))
            continue;
        g_autofree char *directory = create_temp_subdirectory(search, error);
        if (!directory)
            return false;
        g_autofree char *original_path = input->path;
        g_autofree char *target = g_canonicalize_filename(original_path, nullptr);
        input->path = g_strconcat(directory, strrchr(target, '/'), nullptr);
        if (symlink(target, input->path) != 0)
            return lr_fail_errno(error, "cannot create a symbolic link in %s", directory);
    }
    return true;
}

// Compressed files in an archive can exceed its size limit together. Decompressing them is far
// faster than parsing them until the limit is reached.
static bool check_nested_sizes(const LrInputList *list, GError **error)
{
    const LrDecompressionStats *archive_stats = nullptr;
    LrDecompressionStats totals = {};
    LR_FOREACH (LrInput, input, list->inputs) {
        if (!input->is_compressed_text || !input->stats ||
            input->stats->compressed_bytes > LR_MAX_CHECKED_INPUT_BYTES)
            continue;
        if (input->stats != archive_stats)
            totals = *(archive_stats = input->stats);
        g_autoptr(LrFileReader) reader =
            lr_file_reader_open(input->path, input->source, &totals, error);
        if (!reader || !lr_file_reader_check_size(reader, error))
            return false;
    }
    return true;
}

LrInputList *lr_input_list_discover(const char *const *paths,
                                    const LrInputDiscoveryOptions *options, GError **error)
{
    g_autoptr(LrInputList) list = g_new0(LrInputList, 1);
    list->inputs = g_ptr_array_new_with_free_func((GDestroyNotify)lr_input_free);
    list->findings = lr_findings_new();
    list->stats = g_ptr_array_new_with_free_func(g_free);
    Search search = {.list = list, .options = options, .temp_directory_count = &(guint){0}};
    if (options->excluded_directory &&
        stat(options->excluded_directory, &search.excluded_directory) != 0)
        search.excluded_directory.st_ino = 0;
    for (; *paths; paths++)
        if (!search_path(&search, *paths, error))
            return nullptr;
    if (!check_nested_sizes(list, error) || !link_inputs_out_of_runs(&search, error))
        return nullptr;
    lr_inputs_assign_names(list->inputs);
    return g_steal_pointer(&list);
}

void lr_input_list_free(LrInputList *list)
{
    g_ptr_array_unref(list->inputs);
    g_ptr_array_unref(list->findings);
    g_ptr_array_unref(list->stats);
    g_free(list);
}

void lr_input_list_visit(LrInputList *list, GFunc visit, gpointer data)
{
    guint thread_count = MIN(g_get_num_processors(), list->inputs->len);
    GThreadPool *pool = thread_count > 1
                            ? g_thread_pool_new(visit, data, (gint)thread_count, true, nullptr)
                            : nullptr;
    if (!pool) {
        g_ptr_array_foreach(list->inputs, visit, data);
        return;
    }
    LR_FOREACH (LrInput, input, list->inputs)
        g_thread_pool_push(pool, input, nullptr);
    g_thread_pool_free(pool, false, true);
}
