// The RCCL test runner's result files, for the dashboards that read them.
#include "compat/rccl/database.h"
#include "compat/rccl/file_tree.h"
#include "compat/rccl/rccl.h"
#include "compat/rccl/rccl_private.h"
#include "input/run_loader.h"
#include "rundir/journal.h"
#include "rundir/run_directory.h"
#include "secrets/mask_file.h"
#include "util/json.h"
#include "util/log.h"
#include "util/subprocess.h"

#include <math.h>

#include <stdio.h>

constexpr int DEFAULT_DATABASE_TIMEOUT_SECONDS = 10;
constexpr int MAX_DATABASE_TIMEOUT_SECONDS = 86400;

typedef struct {
    const LrRcclBuild *rccl;
    char *results_directory; // of all runs
    char *run_directory;
    char *run_id;
    GPtrArray *records; // LrRcclTestRecord, for --db-push
    const LrSecrets *secrets;
} Emitter;

static void test_record_free(gpointer data)
{
    LrRcclTestRecord *record = data;
    g_free(record->test);
    g_free(record->rows);
    g_free(record);
}

static void emitter_clear(Emitter *emitter)
{
    g_ptr_array_unref(emitter->records);
    g_free(emitter->results_directory);
    g_free(emitter->run_directory);
    g_free(emitter->run_id);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Emitter, emitter_clear)

// Takes ownership of `value`.
static void append_line(const Emitter *emitter, json_t *value, GString *out)
{
    lr_json_append(lr_secrets_mask_json(emitter->secrets, value), out);
    json_decref(value);
    g_string_append_c(out, '\n');
}

static bool write_text(LrSink *sink, gconstpointer data, GError **error)
{
    const GString *text = data;
    return sink->write(sink, text->str, text->len, error);
}

static bool write_file(const char *directory, const char *name, const GString *text, GError **error)
{
    g_autofree char *path = g_build_filename(directory, name, nullptr);
    return lr_write_atomically(path, write_text, text, error);
}

static bool write_json_file(const Emitter *emitter, const char *directory, const char *name,
                            json_t *value, GError **error)
{
    g_autoptr(GString) text = g_string_new(nullptr);
    append_line(emitter, json_incref(value), text);
    return write_file(directory, name, text, error);
}

// Returns the value of the last flag that matches the regular expression `flags`; or null.
static char *find_flag_value(const LrPlannedTest *planned, const char *flags)
{
    g_autofree char *args = planned->args ? g_strjoinv(" ", planned->args) : g_strdup("");
    g_autofree char *all = g_strjoin(" ", "", args, planned->command_args, nullptr);
    g_autofree char *pattern = g_strdup_printf("^.*\\s(?:%s)[\\s=]+(\\S+)", flags);
    g_auto(GStrv) parts = g_regex_split_simple(pattern, all, 0, 0);
    return parts && parts[0] ? g_strdup(parts[1]) : nullptr;
}

static void add_launch(json_t *record, const char *directory, const LrPlannedTest *planned,
                       const LrJournalEntry *entry)
{
    const LrLaunchRecord *launch = &entry->test->launch;
    g_autofree char *type = find_flag_value(planned, "-d|--datatype");
    g_autofree char *threads_text = find_flag_value(planned, "-t|--nthreads");
    json_int_t threads = MAX(1, g_ascii_strtoll(threads_text ?: "", nullptr, 10));
    bool has_ranks = launch->rank_count > 1;
    const char *mode = threads > 1 ? "threaded" : "single";
    json_t *exit_code = launch->has_exit_status ? json_integer(launch->exit_status) : json_null();
    if (launch->signal)
        exit_code = json_integer(-launch->signal);
    json_object_update_new(record,
                           json_pack("{s:o, s:i, s:i, s:i, s:o}", "binary",
                                     lr_json_from_string(launch->binary), "num_nodes",
                                     launch->node_count, "num_ranks", launch->rank_count,
                                     "num_gpus", launch->gpus_per_node, "exit_code", exit_code));
    const char *log = entry->log;
    g_autofree char *log_path = lr_rccl_build_path(directory, log);
    json_object_update_new(
        record, json_pack("{s:b, s:o, s:I, s:s, s:o, s:o}", "is_gtest",
                          planned->kind == LR_KIND_GTEST, "dtype", lr_json_from_string(type),
                          "nthreads", threads, "exec_mode", has_ranks ? "mpi" : mode, "log_file",
                          lr_json_from_string(log_path), "log_relpath", lr_json_from_string(log)));
}

// `entry` is the journal's for the first attempt.
static json_t *build_test_record(const char *directory, const LrTest *test,
                                 const LrPlannedTest *planned, const LrJournalEntry *entry)
{
    g_autofree char *title = lr_test_format_title(test);
    json_t *record =
        json_pack("{s:o, s:o, s:o, s:s, s:f}", "name", lr_json_from_string(title), "test_name",
                  lr_json_from_string(title), "suite", lr_json_from_string(test->suite), "result",
                  lr_rccl_result_to_string(test->result), "duration",
                  isnan(entry->test->seconds) ? 0 : entry->test->seconds);
    if (entry->log)
        add_launch(record, directory, planned, entry);
    LR_FOREACH (LrFinding, finding, test->findings) {
        bool is_error_message =
            finding->severity == LR_SEVERITY_FAILURE || test->result == LR_RESULT_SKIPPED;
        if (is_error_message && !json_object_get(record, "error"))
            json_object_set_new(record, "error", lr_json_from_string(finding->text));
    }
    return record;
}

// A rerun uses other variables, so only the first attempt's measurements are emitted.
static bool add_perf_rows(const char *directory, const LrTest *test, const LrPlannedTest *planned,
                          const LrJournalIndexEntry *item, GString *rows, GError **error)
{
    if (item->first == item->entry)
        return lr_rccl_append_perf_rows(test, planned->binary, rows, error);
    g_autoptr(LrTest) first = lr_run_load_test(item->first, directory);
    return lr_rccl_append_perf_rows(first, planned->binary, rows, error);
}

static bool write_test_files(const Emitter *emitter, const char *directory, const LrReport *report,
                             GError **error)
{
    g_autoptr(LrJournal) journal = lr_journal_load(directory, error);
    if (!journal)
        return false;
    const GPtrArray *plan = emitter->rccl->plan->tests;
    g_autoptr(GString) tests = g_string_new(nullptr);
    g_autoptr(GString) rows = g_string_new(nullptr);
    LR_FOREACH (LrJournalIndexEntry, item, journal->items) {
        if (item_index >= report->tests->len || item->entry->position < 1 ||
            item->entry->position > plan->len)
            return lr_fail(error, "the journal in %s does not match the config", directory);
        const LrTest *test = report->tests->pdata[item_index];
        const LrPlannedTest *planned = plan->pdata[item->entry->position - 1];
        gsize test_offset = tests->len, rows_offset = rows->len;
        append_line(emitter, build_test_record(directory, test, planned, item->first), tests);
        if (planned->kind == LR_KIND_PROGRAM &&
            !add_perf_rows(directory, test, planned, item, rows, error))
            return false;
        if (emitter->rccl->options->db_push) {
            LrRcclTestRecord record = {g_strdup(tests->str + test_offset),
                                       g_strdup(rows->str + rows_offset)};
            g_ptr_array_add(emitter->records, g_memdup2(&record, sizeof record));
        }
    }
    return write_file(emitter->run_directory, "tests.jsonl", tests, error) &&
           write_file(emitter->run_directory, "perf.jsonl", rows, error);
}

// Logs were masked as they were written.
static bool copy_directories(const Emitter *emitter, const char *directory, GError **error)
{
    for (const char *const *name = LR_STRV(LR_LOGS, LR_COVERAGE_PAGES); *name; name++) {
        g_autofree char *path = lr_rccl_build_path(directory, *name);
        g_autofree char *copy = g_build_filename(emitter->run_directory, *name, nullptr);
        if (g_file_test(path, G_FILE_TEST_IS_DIR) && !lr_file_tree_copy(path, copy, error))
            return false;
    }
    return true;
}

// A dashboard may fetch either archive at any time, so each is written atomically.
static bool write_archives(const Emitter *emitter, const char *archive, GError **error)
{
    g_autofree char *temporary = g_strconcat(archive, ".tmp", nullptr);
    g_autofree char *latest =
        g_build_filename(emitter->results_directory, "latest.tar.gz", nullptr);
    return lr_file_tree_archive(emitter->run_directory, archive, error) &&
           lr_file_tree_copy(archive, temporary, error) &&
           (rename(temporary, latest) == 0 || lr_fail_errno(error, "cannot write %s", latest));
}

// As in the RCCL test runner, a failed push does not change the exit status.
static void push_to_database(const Emitter *emitter, json_t *manifest)
{
    int timeout_seconds = emitter->rccl->options->db_timeout;
    timeout_seconds = timeout_seconds < 0 ? DEFAULT_DATABASE_TIMEOUT_SECONDS
                                          : MIN(timeout_seconds, MAX_DATABASE_TIMEOUT_SECONDS);
    const char *dsn =
        g_environ_getenv(emitter->rccl->plan->expansion_environment, LR_RCCL_DSN_VARIABLE);
    g_autoptr(json_t) masked_manifest = lr_secrets_mask_json(emitter->secrets, manifest);
    g_autoptr(GError) error = nullptr;
    if (lr_rccl_push_results(dsn, timeout_seconds, masked_manifest, emitter->records, &error))
        lr_log_message("Pushed run %s to PostgreSQL", emitter->run_id);
    else
        lr_log_message("warning: --db-push failed: %s", error->message);
}

static bool add_to_index(const Emitter *emitter, json_t *manifest, GError **error)
{
    json_t *entry = json_pack("{s:s+}", "tarball", emitter->run_id, ".tar.gz");
    for (const char *const *key = LR_STRV("run_id", "created_at", "rccl_sha", "summary"); *key;
         key++)
        json_object_set(entry, *key, json_object_get(manifest, *key));
    g_autoptr(GString) line = g_string_new(nullptr);
    append_line(emitter, entry, line);
    g_autofree char *path = g_build_filename(emitter->results_directory, "index.jsonl", nullptr);
    FILE *index = fopen(path, "ae");
    bool written = index && fputs(line->str, index) >= 0;
    return (index && fclose(index) == 0 && written) ||
           lr_fail_errno(error, "cannot write %s", path);
}

bool lr_rccl_emit_results(const LrRcclBuild *rccl, const char *directory, const LrReport *report,
                          guint gpus_per_node, GError **error)
{
    if (!rccl->options->emit_results && !rccl->options->db_push)
        return true;
    g_autoptr(json_t) manifest = lr_rccl_build_manifest(rccl, directory, report, gpus_per_node);
    g_auto(Emitter) emitter = {
        .rccl = rccl,
        .records = g_ptr_array_new_with_free_func(test_record_free),
        .results_directory = rccl->options->results_dir
                                 ? g_canonicalize_filename(rccl->options->results_dir, nullptr)
                                 : lr_rccl_build_path(directory, "results"),
        .run_id = g_strdup(json_string_value(json_object_get(manifest, "run_id"))),
        .secrets = rccl->secrets,
    };
    emitter.run_directory = g_build_filename(emitter.results_directory, emitter.run_id, nullptr);
    g_autofree char *archive = g_strconcat(emitter.run_directory, ".tar.gz", nullptr);
    if (!write_json_file(&emitter, emitter.run_directory, "run.json", manifest, error) ||
        (rccl->coverage && !write_json_file(&emitter, emitter.run_directory, "coverage.json",
                                            rccl->coverage, error)) ||
        !write_test_files(&emitter, directory, report, error) ||
        !copy_directories(&emitter, directory, error) ||
        !write_archives(&emitter, archive, error) ||
        !write_json_file(&emitter, emitter.results_directory, "latest.json", manifest, error) ||
        !add_to_index(&emitter, manifest, error))
        return false;
    lr_log_message("Result files: %s", archive);
    if (rccl->options->db_push)
        push_to_database(&emitter, manifest);
    return true;
}
