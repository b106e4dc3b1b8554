#include "rundir/report_settings.h"

#include "model/criteria_parse.h"
#include "model/findings/input.h"
#include "rundir/baseline_snapshot.h"
#include "rundir/run_directory.h"
#include "util/json.h"

#include <sys/stat.h>

constexpr int FORMAT = 1;

// Each key has an object that maps links to titles.
static const struct {
    const char *key;
    LrFileRole role;
} file_lists[] = {{"configs", LR_FILE_CONFIG}, {"attachments", LR_FILE_ATTACHMENT}};

// Thousands of logs share a few criteria, so each is stored once and named by its index.
static void add_logs(json_t *root, const LrReport *report, GHashTable *links)
{
    json_t *distinct = json_array(), *logs = json_object(), *names = json_object();
    json_object_set_new(root, "criteria", distinct);
    json_object_set_new(root, "logs", logs);
    json_object_set_new(root, "names", names);
    json_t *directories = json_object();
    json_object_set_new(root, "input_directories", directories);
    g_autoptr(GHashTable) indexes = g_hash_table_new(nullptr, nullptr);
    LR_FOREACH (LrTest, test, report->tests) {
        if (!test->log)
            continue;
        const char *link = g_hash_table_lookup(links, test->log);
        if (test->input_directory)
            json_object_set_new(directories, link, lr_json_from_string(test->input_directory));
        // A run's tests, and those that share a file, are not named after their file.
        if (!test->suite)
            json_object_set_new(names, link,
                                json_object_get(names, link) ? json_null()
                                                             : lr_json_from_string(test->name));
        if (test->criteria && !g_hash_table_contains(indexes, test->criteria)) {
            g_hash_table_insert(indexes, test->criteria,
                                GSIZE_TO_POINTER(json_array_size(distinct)));
            json_array_append(distinct, test->criteria);
        }
        gsize index = GPOINTER_TO_SIZE(g_hash_table_lookup(indexes, test->criteria));
        json_object_set_new(logs, link,
                            test->criteria ? json_integer((json_int_t)index) : json_null());
    }
}

static json_t *encode_titles(const GPtrArray *files, LrFileRole role, GHashTable *links)
{
    json_t *titles = json_object();
    LR_FOREACH (LrFile, file, files)
        if (file->role == role)
            json_object_set_new(titles, g_hash_table_lookup(links, file),
                                lr_json_from_string(file->title));
    return titles;
}

bool lr_report_settings_write(LrSink *sink, gconstpointer data, GError **error)
{
    const LrReportSettings *settings = data;
    json_t *root =
        json_pack("{s:i, s:o, s:o}", "format", FORMAT, "group_by",
                  lr_json_from_strv((const char *const *)settings->group_by, -1), "labels",
                  lr_json_from_strv((const char *const *)settings->labels, -1));
    if (settings->operation)
        json_object_set_new(root, "operation", lr_json_from_string(settings->operation));
    for (guint i = 0; i < G_N_ELEMENTS(file_lists); i++)
        json_object_set_new(root, file_lists[i].key,
                            encode_titles(settings->files, file_lists[i].role, settings->links));
    if (settings->report)
        add_logs(root, settings->report, settings->links);
    if (settings->baseline)
        json_object_set_new(root, "baseline", lr_baseline_snapshot_encode(settings->baseline));
    g_autoptr(GString) text = g_string_new(nullptr);
    lr_json_append(root, text);
    return lr_sink_drain(sink, g_string_append_c(text, '\n'), error);
}

void lr_loaded_report_settings_clear(LrLoadedReportSettings *loaded)
{
    g_clear_pointer(&loaded->baseline, lr_report_free);
    g_clear_pointer(&loaded->group_by, g_strfreev);
    g_clear_pointer(&loaded->labels, g_strfreev);
    loaded->operation = nullptr;
}

static void keep_first_error(const char *pointer, const char *message, gpointer data)
{
    GError **first_error = data;
    if (!*first_error)
        lr_fail(first_error, "criteria%s: %s", pointer, message);
}

static bool apply_file(json_t *root, LrLoadedReportSettings *loaded, GError **error)
{
    if (json_integer_value(json_object_get(root, "format")) != FORMAT)
        return lr_fail(error, "this linerate reads only format %d", FORMAT);
    size_t index;
    json_t *criteria;
    json_array_foreach (json_object_get(root, "criteria"), index, criteria) {
        GError *first_error = nullptr;
        lr_criteria_check(criteria, keep_first_error, &first_error);
        if (first_error) {
            g_propagate_error(error, first_error);
            return false;
        }
    }

    json_t *baseline = json_object_get(root, "baseline");
    loaded->had_baseline |= baseline != nullptr;
    lr_loaded_report_settings_clear(loaded);
    if (++loaded->files > 1)
        return true;
    loaded->group_by = lr_json_to_strv(json_object_get(root, "group_by"));
    loaded->labels = lr_json_to_strv(json_object_get(root, "labels"));
    loaded->operation = lr_intern_string(json_string_value(json_object_get(root, "operation")));
    return !baseline || (loaded->baseline = lr_baseline_snapshot_decode(baseline, error));
}

// Returns the directory's judging.json, JSON null if there is none, or null on error.
static json_t *load_file(const char *directory, LrLoadedReportSettings *loaded, GError **error)
{
    g_autofree char *path = g_build_filename(directory, LR_REPORT_SETTINGS_FILE, nullptr);
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return json_null();
    json_error_t json_error;
    g_autoptr(json_t) root = json_load_file(path, 0, &json_error);
    if (!root) {
        lr_fail(error, "%s:%d:%d: %s", path, json_error.line, json_error.column, json_error.text);
        return nullptr;
    }
    if (!apply_file(root, loaded, error)) {
        g_prefix_error(error, "%s: ", path);
        return nullptr;
    }
    return g_steal_pointer(&root);
}

typedef struct {
    GHashTable *roots;
    GHashTable *files;  // directory -> the result of load_file()
    GHashTable *logs;   // the paths that were read below such a file
    GHashTable *links;  // LrTest -> its log, as that file names it
    GHashTable *listed; // path -> one of the report's own files
    LrLoadedReportSettings *loaded;
    LrReport *report;
} Search;

// A run lists its own files, but without their titles.
static void restore_files(const Search *search, const char *directory, json_t *titles,
                          LrFileRole role)
{
    const char *link;
    json_t *title;
    json_object_foreach (titles, link, title) {
        g_autofree char *path = lr_run_directory_find(directory, link, S_IFREG);
        if (!path)
            continue;
        LrFile *file = g_hash_table_lookup(search->listed, path);
        if (!file) {
            g_ptr_array_add(search->report->files, file = lr_file_new(role, path, nullptr));
            file->is_standalone = true;
        }
        if (json_is_string(title)) {
            g_free(file->title);
            file->title = g_strdup(json_string_value(title));
        }
    }
}

static json_t *get_or_load_file(Search *search, const char *directory, GError **error)
{
    json_t *file = g_hash_table_lookup(search->files, directory);
    if (file || !(file = load_file(directory, search->loaded, error)))
        return file;
    g_hash_table_insert(search->files, g_strdup(directory), file);
    for (guint i = 0; json_is_object(file) && i < G_N_ELEMENTS(file_lists); i++)
        restore_files(search, directory, json_object_get(file, file_lists[i].key),
                      file_lists[i].role);
    return file;
}

static bool is_within_roots(const Search *search, const char *path)
{
    g_autofree char *directory = g_strdup(path);
    for (char *slash; (slash = strrchr(directory, '/'));) {
        *slash = '\0';
        if (g_hash_table_contains(search->roots, directory))
            return true;
    }
    return false;
}

static bool restore_criteria(Search *search, LrTest *test, const char *log, GError **error)
{
    g_autofree char *directory = g_strdup(log);
    while (is_within_roots(search, directory)) {
        *strrchr(directory, '/') = '\0';
        json_t *file = get_or_load_file(search, directory, error);
        if (!file)
            return false;
        if (json_is_null(file))
            continue;
        const char *link = log + strlen(directory) + 1;
        json_t *index = json_object_get(json_object_get(file, "logs"), link);
        json_t *criteria =
            json_array_get(json_object_get(file, "criteria"), json_integer_value(index));
        if (json_is_integer(index) && criteria) {
            json_decref(test->criteria);
            test->criteria = json_incref(criteria);
        }
        g_hash_table_add(search->logs, g_strdup(log));
        g_hash_table_insert(search->links, test, g_strdup(link));
        break;
    }
    return true;
}

// A bundle must not pass because its failed log was removed.
static void fail_missing_logs(gpointer directory, gpointer file, gpointer data)
{
    const Search *search = data;
    const char *link, *first = nullptr;
    json_t *index;
    guint missing = 0;
    json_object_foreach (json_object_get(file, "logs"), link, index) {
        g_autofree char *path = g_build_filename(directory, link, nullptr);
        if (!g_hash_table_contains(search->logs, path) && missing++ == 0)
            first = link;
    }
    if (missing)
        lr_findings_add(search->report->findings, LR_FINDING(bundle_logs_missing),
                        LR_VALUES(LR_INTEGER("log_count", missing), LR_TEXT("path", first)));
}

static int compare_by_index(gconstpointer a, gconstpointer b, gpointer indexes)
{
    return GPOINTER_TO_INT(g_hash_table_lookup(indexes, *(gpointer *)a)) -
           GPOINTER_TO_INT(g_hash_table_lookup(indexes, *(gpointer *)b));
}

// Labels depend on the order and names of the tests, which the paths in a bundle do not preserve.
static void restore_order_and_names([[maybe_unused]] gpointer directory, gpointer file,
                                    gpointer data)
{
    const Search *search = data;
    g_autoptr(GHashTable) recorded = g_hash_table_new(g_str_hash, g_str_equal);
    const char *link;
    json_t *index;
    json_object_foreach (json_object_get(file, "logs"), link, index)
        g_hash_table_insert(recorded, (char *)link, GINT_TO_POINTER(g_hash_table_size(recorded)));
    if (g_hash_table_size(recorded) == 0)
        return;

    g_autoptr(GHashTable) indexes = g_hash_table_new(nullptr, nullptr);
    gpointer position = nullptr; // a test without a log stays after its predecessor
    LR_FOREACH (LrTest, test, search->report->tests) {
        link = g_hash_table_lookup(search->links, test);
        if (test->log &&
            !(link && g_hash_table_lookup_extended(recorded, link, nullptr, &position)))
            return;
        g_hash_table_insert(indexes, test, position);
    }
    g_ptr_array_sort_with_data(search->report->tests, compare_by_index, indexes);
    LR_FOREACH (LrTest, test, search->report->tests) {
        json_t *operand = json_object_get(json_object_get(file, "input_directories"),
                                          g_hash_table_lookup(search->links, test));
        test->input_directory = lr_intern_string(json_string_value(operand));
        json_t *name = json_object_get(json_object_get(file, "names"),
                                       g_hash_table_lookup(search->links, test));
        if (json_is_string(name)) {
            g_free(test->name);
            test->name = g_strdup(json_string_value(name));
        }
    }
}

bool lr_report_settings_load(LrReport *report, const char *const *roots,
                             LrLoadedReportSettings *loaded, GError **error)
{
    g_autofree char *current_directory = g_get_current_dir();
    g_autoptr(GHashTable) root_set =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    for (; *roots; roots++)
        g_hash_table_add(root_set, g_canonicalize_filename(*roots, current_directory));
    g_autoptr(GHashTable) files =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)json_decref);
    g_autoptr(GHashTable) logs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    g_autoptr(GHashTable) listed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    LR_FOREACH (LrFile, file, report->files)
        g_hash_table_insert(listed, g_canonicalize_filename(file->path, current_directory), file);
    g_autoptr(GHashTable) links = g_hash_table_new_full(nullptr, nullptr, nullptr, g_free);
    Search search = {root_set, files, logs, links, listed, loaded, report};
    LR_FOREACH (LrTest, test, report->tests) {
        g_autofree char *log =
            test->log ? g_canonicalize_filename(test->log->path, current_directory) : nullptr;
        if (log && !restore_criteria(&search, test, log, error))
            return false;
    }
    g_hash_table_foreach(files, fail_missing_logs, &search);
    if (loaded->files == 1)
        g_hash_table_foreach(files, restore_order_and_names, &search);
    return true;
}
