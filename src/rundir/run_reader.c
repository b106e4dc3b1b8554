#include "rundir/run_reader.h"

#include "model/findings/input.h"
#include "rundir/inventory_directory.h"
#include "rundir/journal.h"
#include "rundir/journal_entry.h"
#include "rundir/run_directory.h"

#include <sys/stat.h>

bool lr_run_directory_exists(const char *directory)
{
    // Other tools write a run.json too.
    g_autofree char *header = g_build_filename(directory, LR_RUN_FILE, nullptr);
    g_autofree char *journal = g_build_filename(directory, LR_JOURNAL_FILE, nullptr);
    if (!g_file_test(header, G_FILE_TEST_EXISTS))
        return false;
    g_autoptr(json_t) parsed_header = lr_run_load_header(directory, nullptr);
    return parsed_header || g_file_test(journal, G_FILE_TEST_EXISTS);
}

static bool is_same_file(const char *first, const char *second)
{
    struct stat a, b;
    return stat(first, &a) == 0 && stat(second, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

bool lr_run_check_report_output(const char *output_directory, const char *const *paths,
                                GError **error)
{
    if (!lr_run_directory_exists(output_directory) ||
        (paths[0] && !paths[1] && is_same_file(paths[0], output_directory)))
        return true;
    return lr_fail(error,
                   "output directory '%s' contains a run, whose report would be replaced; use "
                   "another --output",
                   output_directory);
}

json_t *lr_run_load_header(const char *directory, GError **error)
{
    g_autoptr(GBytes) bytes = lr_run_directory_load(directory, LR_RUN_FILE, error);
    if (!bytes)
        return nullptr;
    json_error_t json_error;
    g_autoptr(json_t) header = json_loadb(g_bytes_get_data(bytes, nullptr), g_bytes_get_size(bytes),
                                          JSON_REJECT_DUPLICATES, &json_error);
    json_int_t format = json_integer_value(json_object_get(header, "format"));
    const char *command;
    if (format > LR_RUN_FORMAT)
        lr_fail(error, "%s/" LR_RUN_FILE " is of format %lld, which needs a newer linerate",
                directory, format);
    else if (!header || json_unpack_ex(header, &json_error, 0, "{s:I, s:s, s:{}}", "format",
                                       &format, "command", &command, "facts") != 0)
        lr_fail(error, "%s/" LR_RUN_FILE ": corrupt: %s", directory, json_error.text);
    else
        return g_steal_pointer(&header);
    return nullptr;
}

// In a report of several runs, the first one's value applies.
static void add_metadata(LrReport *report, const char *name, const char *value)
{
    if (value && !strchr(name, '='))
        report->metadata = g_environ_setenv(report->metadata, name, value, false);
}

// Null unless the run is a validation.
static LrValidationSpec *read_validation(json_t *header, LrReport *report)
{
    json_t *record = json_object_get(header, "validation");
    if (!record)
        return nullptr;
    if (!report->validations)
        report->validations =
            g_ptr_array_new_with_free_func((GDestroyNotify)lr_validation_spec_free);
    LrValidationSpec *validation = lr_validation_spec_from_json(record);
    g_ptr_array_add(report->validations, validation);
    return validation;
}

static void read_header(json_t *header, LrReport *report)
{
    if (!report->title)
        report->title = g_strdup(json_string_value(json_object_get(header, "title")));
    if (!report->description)
        report->description = g_strdup(json_string_value(json_object_get(header, "description")));
    const char *name;
    json_t *value;
    json_object_foreach (json_object_get(header, "facts"), name, value)
        add_metadata(report, name, json_string_value(value));
}

// Adds the metadata that differed when the run was last resumed, such as its hosts.
static void read_resume_event(json_t *line, json_t *header, LrReport *report)
{
    add_metadata(report, "Resumed", json_string_value(json_object_get(line, "resumed")));
    const char *name;
    json_t *value;
    json_object_foreach (json_object_get(line, "facts"), name, value) {
        g_autofree char *resumed_name = g_strconcat(name, ", when resumed", nullptr);
        if (!g_str_equal(name, "Started") &&
            !json_equal(value, json_object_get(json_object_get(header, "facts"), name)))
            add_metadata(report, resumed_name, json_string_value(value));
    }
}

static void report_unfinished(json_t *header, json_int_t planned_count, guint test_count,
                              LrReport *report)
{
    const LrValue absent = LR_TEXT("planned_count", nullptr),
                  planned = LR_INTEGER("planned_count", planned_count);
    lr_findings_add(
        report->findings, LR_FINDING(run_unfinished),
        LR_VALUES(LR_INTEGER("test_count", test_count), planned_count > 0 ? planned : absent,
                  LR_TEXT("command", json_string_value(json_object_get(header, "command")))));
}

static void list_files(const char *directory, const LrJournal *journal, GHashTable *listed_paths,
                       LrReport *report)
{
    static const char *const names[] = {LR_RUN_FILE, LR_JOURNAL_FILE};
    for (guint i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *path = g_build_filename(directory, names[i], nullptr);
        g_ptr_array_add(report->files, lr_file_new(LR_FILE_RECORD, path, nullptr));
    }
    lr_run_directory_list(directory, LR_CONFIG, LR_FILE_CONFIG, nullptr, report->files);
    // During a run, or after a kill, the artifacts of running tests are not masked yet.
    if (!journal->finished && !journal->is_stopped)
        return;
    lr_run_directory_list(directory, LR_LOGS, LR_FILE_LOG, listed_paths, report->files);
    lr_run_directory_list(directory, LR_ARTIFACTS, LR_FILE_ATTACHMENT, listed_paths, report->files);
}

// The run's tests are those of `report` from index `first_test` on.
static bool read_inventory(const char *directory, const LrValidationSpec *validation,
                           guint first_test, LrReport *report, GError **error)
{
    LrInventory *inventory;
    if (!lr_run_read_inventory(directory, report->files, &inventory, error))
        return false;
    if (!inventory)
        return true;
    inventory->validation = validation;
    for (guint i = first_test; i < report->tests->len; i++)
        g_ptr_array_add(inventory->tests, report->tests->pdata[i]);
    g_ptr_array_add(report->inventories, inventory);
    return true;
}

bool lr_run_read(const char *directory, LrTestLoadFunc load_test, LrReport *report, GError **error)
{
    g_autoptr(json_t) header = lr_run_load_header(directory, error);
    g_autoptr(LrJournal) journal = header ? lr_journal_load(directory, error) : nullptr;
    if (!journal)
        return false;
    read_header(header, report);
    LrValidationSpec *validation = read_validation(header, report);
    if (validation) {
        validation->directory = lr_intern_string(directory);
        validation->is_unfinished = !journal->finished;
    }
    read_resume_event(journal->resumed, header, report);
    add_metadata(report, "Finished", journal->finished);
    json_int_t planned = json_integer_value(json_object_get(header, "planned"));
    if (!journal->finished || journal->items->len < planned)
        report_unfinished(header, planned, journal->items->len, report);

    g_autoptr(GHashTable) listed_paths = g_hash_table_new(g_str_hash, g_str_equal);
    LR_FOREACH (LrJournalIndexEntry, item, journal->items) {
        LrTest *test = load_test(item->entry, directory);
        test->stage.validation = validation;
        g_ptr_array_add(report->tests, test);
        if (test->log && !g_hash_table_add(listed_paths, test->log->path))
            return lr_fail(error, "%s/" LR_JOURNAL_FILE ":%u: corrupt: %s is another test's log",
                           directory, item->line, test->source);
        LR_FOREACH (LrFile, file, test->files)
            g_hash_table_add(listed_paths, file->path);
    }
    list_files(directory, journal, listed_paths, report);
    return read_inventory(directory, validation, report->tests->len - journal->items->len, report,
                          error);
}
