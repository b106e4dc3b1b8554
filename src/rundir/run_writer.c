#include "rundir/run_writer.h"

#include "rundir/journal.h"
#include "rundir/run_directory.h"
#include "rundir/run_reader.h"
#include "secrets/mask_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

// Enough for the next few lines of a log.
constexpr int FREE_SPACE_PROBE_BYTES = 16 * 1024;
constexpr int LOCK_ATTEMPTS = 50; // in a second

static const char *const subdirectories[] = {LR_LOGS, LR_CONFIG, LR_ARTIFACTS};

struct LrRunWriter {
    char *directory;
    int fd; // the journal's
    gsize size_bytes;
    guint line_count;
    bool finished;
    GHashTable *criteria_lines;  // json_t -> the number of the line that contains it
    LrJournal *previous_journal; // or null
};

void lr_run_writer_free(LrRunWriter *writer)
{
    if (writer->fd >= 0)
        close(writer->fd);
    g_hash_table_unref(writer->criteria_lines);
    g_clear_pointer(&writer->previous_journal, lr_journal_free);
    g_free(writer->directory);
    g_free(writer);
}

char *lr_format_current_time()
{
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    return g_date_time_format(now, "%Y-%m-%dT%H:%M:%SZ");
}

static bool fail_to_write(const char *directory, GError **error)
{
    return lr_fail_errno(error, "cannot write to %s", directory);
}

static bool fail_in_use(const char *directory, GError **error)
{
    return lr_fail(error, "%s is in use by another run", directory);
}

// After a kill, a child that was being spawned may hold the lock briefly. Some cluster file systems
// have no locks; there only O_EXCL separates two new runs.
static bool acquire_lock(int fd)
{
    for (guint attempt = 0; flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK; attempt++) {
        if (attempt == LOCK_ATTEMPTS)
            return false;
        g_usleep(G_USEC_PER_SEC / LOCK_ATTEMPTS);
    }
    return true;
}

static LrRunWriter *open_journal(const char *directory, int flags, GError **error)
{
    g_autoptr(LrRunWriter) writer = g_new0(LrRunWriter, 1);
    writer->directory = g_strdup(directory);
    writer->criteria_lines =
        g_hash_table_new_full(nullptr, nullptr, (GDestroyNotify)json_decref, nullptr);
    g_autofree char *path = g_build_filename(directory, LR_JOURNAL_FILE, nullptr);
    writer->fd = open(path, flags | O_WRONLY | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0666);
    if (writer->fd < 0 && errno != EEXIST)
        fail_to_write(directory, error);
    else if (writer->fd < 0 || !acquire_lock(writer->fd))
        fail_in_use(directory, error);
    else
        return g_steal_pointer(&writer);
    return nullptr;
}

// Under the lock, any temporary file is left over from a killed process.
static void remove_temp_files(const char *directory, const char *subdirectory)
{
    g_autofree char *path = g_build_filename(directory, subdirectory, nullptr);
    g_autoptr(GDir) dir = g_dir_open(path, 0, nullptr);
    for (const char *name; dir && (name = g_dir_read_name(dir));) {
        if (!g_str_has_prefix(name, ".linerate-draft-"))
            continue;
        g_autofree char *temp_path = g_build_filename(path, name, nullptr);
        unlink(temp_path);
    }
}

static bool prepare_subdirectories(const char *directory, GError **error)
{
    remove_temp_files(directory, nullptr);
    for (guint i = 0; i < G_N_ELEMENTS(subdirectories); i++) {
        g_autofree char *path = g_build_filename(directory, subdirectories[i], nullptr);
        if (g_mkdir_with_parents(path, 0777) != 0)
            return fail_to_write(directory, error);
        if (g_file_test(path, G_FILE_TEST_IS_SYMLINK))
            return lr_fail(error, "%s is a symbolic link, which a run directory may not contain",
                           path);
        remove_temp_files(directory, subdirectories[i]);
    }
    return true;
}

static bool contains_file(const char *directory, const char *name)
{
    g_autofree char *path = g_build_filename(directory, name, nullptr);
    return g_file_test(path, G_FILE_TEST_EXISTS);
}

static bool check_no_run(const char *directory, GError **error)
{
    return !contains_file(directory, LR_RUN_FILE) ||
           lr_fail(error,
                   "output directory '%s' already contains " LR_RUN_FILE
                   "; use another --output, or --resume %s",
                   directory, directory);
}

// Existing files would be overwritten, or bundled as part of the run.
static bool check_subdirectories_empty(const char *directory, GError **error)
{
    for (const char *const *name = LR_STRV(LR_LOGS, LR_CONFIG, LR_ARTIFACTS, LR_INVENTORY); *name;
         name++) {
        g_autofree char *path = g_build_filename(directory, *name, nullptr);
        g_autoptr(GDir) dir = g_dir_open(path, 0, nullptr);
        if (dir && g_dir_read_name(dir))
            return lr_fail(error, "%s is not empty; use another --output", path);
    }
    return true;
}

// Covers the values only, so that editing a comment is not a change.
static char *compute_config_digest(json_t *config)
{
    g_autofree char *text = json_dumps(config, JSON_COMPACT);
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
}

static bool write_text(LrSink *sink, gconstpointer text, GError **error)
{
    return sink->write(sink, text, strlen(text), error) && sink->write(sink, "\n", 1, error);
}

// A config with secrets is copied as JSON, since masking its text could break the syntax or miss a
// value.
static bool copy_config(const char *directory, const LrRunMetadata *metadata, GError **error)
{
    bool is_file =
        metadata->config_is_file && g_file_test(metadata->config_path, G_FILE_TEST_IS_REGULAR);
    g_autofree char *name = g_path_get_basename(is_file ? metadata->config_path : "config.json");
    g_autofree char *path = g_build_filename(directory, LR_CONFIG, name, nullptr);
    g_autoptr(json_t) masked = lr_secrets_mask_json(metadata->secrets, metadata->config);
    if (is_file && json_equal(masked, metadata->config))
        return lr_secrets_copy_file(
            metadata->secrets,
            &(LrFile){.role = LR_FILE_CONFIG, .path = (char *)metadata->config_path}, path, error);
    g_autofree char *as_json =
        g_strconcat(path, g_str_has_suffix(path, ".json") ? "" : ".json", nullptr);
    g_autofree char *text = json_dumps(masked, JSON_INDENT(2));
    return lr_write_atomically(as_json, write_text, text, error);
}

static bool write_header(const char *directory, const LrRunMetadata *metadata, GError **error)
{
    g_autofree char *digest = compute_config_digest(metadata->config);
    g_autoptr(json_t) header =
        json_pack("{s:i, s:s}", "format", LR_RUN_FORMAT, "config_sha256", digest);
    json_object_update(header, metadata->header);
    g_autofree char *text = json_dumps(header, JSON_INDENT(2));
    g_autofree char *path = g_build_filename(directory, LR_RUN_FILE, nullptr);
    return lr_write_atomically(path, write_text, text, error);
}

LrRunWriter *lr_run_writer_create(const char *directory, const LrRunMetadata *metadata,
                                  GError **error)
{
    // A run that is killed right after its start leaves a journal without run.json.
    bool has_journal = contains_file(directory, LR_JOURNAL_FILE);
    if (!check_no_run(directory, error) ||
        !(has_journal || check_subdirectories_empty(directory, error)) ||
        !(g_mkdir_with_parents(directory, 0777) == 0 || fail_to_write(directory, error)))
        return nullptr;
    g_autoptr(LrRunWriter) writer =
        open_journal(directory, has_journal ? 0 : O_CREAT | O_EXCL, error);
    if (!writer || !check_no_run(directory, error))
        return nullptr;
    if (lseek(writer->fd, 0, SEEK_END) != 0) {
        lr_fail(error, "%s already contains a journal; use another --output", directory);
        return nullptr;
    }
    if (!prepare_subdirectories(directory, error) || !copy_config(directory, metadata, error) ||
        !write_header(directory, metadata, error))
        return nullptr;
    return g_steal_pointer(&writer);
}

static bool write_all(int fd, const char *bytes, gsize size_bytes)
{
    for (gssize written; size_bytes > 0; bytes += written, size_bytes -= written)
        if ((written = write(fd, bytes, size_bytes)) < 0)
            return false;
    return true;
}

static bool append_line(LrRunWriter *writer, json_t *value, bool sync, GError **error)
{
    g_autofree char *line = json_dumps(value, JSON_COMPACT | JSON_REAL_PRECISION(15));
    gsize size_bytes = strlen(line) + 1;
    line[size_bytes - 1] = '\n';
    if (!write_all(writer->fd, line, size_bytes) || (sync && fdatasync(writer->fd) != 0)) {
        fail_to_write(writer->directory, error);
        // If this fails too, readers ignore the truncated line.
        [[maybe_unused]] int status = ftruncate(writer->fd, (off_t)writer->size_bytes);
        return false;
    }
    writer->size_bytes += size_bytes;
    writer->line_count++;
    return true;
}

// `run_metadata` may be null.
static bool append_event(LrRunWriter *writer, const char *event, json_t *run_metadata,
                         GError **error)
{
    g_autofree char *now = lr_format_current_time();
    g_autoptr(json_t) line = json_pack("{s:s, s:I, s:O*}", event, now, "line",
                                       (json_int_t)writer->line_count + 1, "facts", run_metadata);
    return append_line(writer, line, true, error);
}

static bool check_same_run(const char *directory, const LrRunMetadata *metadata, GError **error)
{
    g_autoptr(json_t) header = lr_run_load_header(directory, error);
    if (!header)
        return false;
    g_autofree char *digest = compute_config_digest(metadata->config);
    if (g_strcmp0(digest, json_string_value(json_object_get(header, "config_sha256"))) != 0)
        return lr_fail(error, "cannot resume %s: %s has changed since the run began", directory,
                       metadata->config_path);
    // Environment variables select the build, and a new shell may lack them.
    const char *recorded_build = json_string_value(json_object_get(header, "build_dir"));
    const char *now = json_string_value(json_object_get(metadata->header, "build_dir"));
    return !recorded_build || g_strcmp0(recorded_build, now) == 0 ||
           lr_fail(error,
                   "cannot resume %s: it began with the RCCL in %s, and now finds %s%s; set "
                   "RCCL_LIB_PATH, RCCL_BUILD_DIR and WORKDIR as they were",
                   directory, recorded_build, now ? "that in " : "none", now ?: "");
}

// A test that was running at a kill has unmasked artifacts. Its log may lack a secret learned
// later.
static bool mask_unfinished_logs(const LrRunWriter *writer, const LrSecrets *secrets,
                                 GError **error)
{
    g_autoptr(GHashTable) done = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    LR_FOREACH (LrJournalIndexEntry, item, writer->previous_journal->items) {
        const char *log = item->entry->log;
        g_hash_table_add(done, g_build_filename(writer->directory, log, nullptr));
    }
    g_autoptr(GPtrArray) logs = g_ptr_array_new_with_free_func((GDestroyNotify)lr_file_free);
    lr_run_directory_list(writer->directory, LR_LOGS, LR_FILE_LOG, done, logs);
    LR_FOREACH (LrFile, log, logs)
        if (!lr_secrets_mask_file(secrets, log->path, error))
            return false;
    return lr_run_directory_mask_artifacts(writer->directory, LR_ARTIFACTS, secrets, error);
}

LrRunWriter *lr_run_writer_resume(const char *directory, const LrRunMetadata *metadata,
                                  GError **error)
{
    if (!check_same_run(directory, metadata, error))
        return nullptr;
    g_autoptr(LrRunWriter) writer = open_journal(directory, 0, error);
    if (!writer || !(writer->previous_journal = lr_journal_load(directory, error)))
        return nullptr;
    writer->size_bytes = writer->previous_journal->size_bytes;
    writer->line_count = writer->previous_journal->line_count;
    writer->finished = writer->previous_journal->finished != nullptr;
    if (!(ftruncate(writer->fd, (off_t)writer->size_bytes) == 0 ||
          fail_to_write(directory, error)) ||
        !prepare_subdirectories(directory, error) ||
        !mask_unfinished_logs(writer, metadata->secrets, error))
        return nullptr;
    if (!writer->finished &&
        !append_event(writer, "resumed", json_object_get(metadata->header, "facts"), error))
        return nullptr;
    return g_steal_pointer(&writer);
}

const LrJournalEntry *lr_run_writer_find_entry(const LrRunWriter *writer, const char *key)
{
    const LrJournalIndexEntry *item =
        writer->previous_journal ? g_hash_table_lookup(writer->previous_journal->by_key, key)
                                 : nullptr;
    return item ? item->entry : nullptr;
}

static bool sync_log(const LrRunWriter *writer, const char *log, GError **error)
{
    g_autofree char *path = g_build_filename(writer->directory, log, nullptr);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return true; // reading the entry reports a missing log
    bool synced = fdatasync(fd) == 0 || fail_to_write(writer->directory, error);
    close(fd);
    return synced;
}

bool lr_run_writer_add_entry(LrRunWriter *writer, const LrJournalEntry *entry, bool sync,
                             GError **error)
{
    json_t *criteria = entry->test->criteria;
    guint first = GPOINTER_TO_UINT(g_hash_table_lookup(writer->criteria_lines, criteria));
    g_autoptr(json_t) line = lr_journal_entry_encode(entry, nullptr);
    if (first)
        json_object_set_new(line, "criteria", json_integer(first));
    if ((sync && !sync_log(writer, entry->log, error)) || !append_line(writer, line, sync, error))
        return false;
    if (criteria && !first)
        g_hash_table_insert(writer->criteria_lines, json_incref(criteria),
                            GUINT_TO_POINTER(writer->line_count));
    writer->finished = false;
    return true;
}

// Only a write is conclusive: the free space does not reflect quotas.
bool lr_run_writer_check_free_space(const LrRunWriter *writer, GError **error)
{
    static const char filler[FREE_SPACE_PROBE_BYTES];
    g_autofree char *path = g_build_filename(writer->directory, ".room", nullptr);
    int fd = open(path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd < 0)
        return fail_to_write(writer->directory, error);
    bool is_written = write_all(fd, filler, sizeof filler);
    is_written = (close(fd) == 0 && is_written) || fail_to_write(writer->directory, error);
    unlink(path);
    return is_written;
}

bool lr_run_writer_finish(LrRunWriter *writer, GError **error)
{
    return writer->finished || append_event(writer, "finished", nullptr, error);
}

bool lr_run_writer_stop(LrRunWriter *writer, GError **error)
{
    return writer->finished || append_event(writer, "stopped", nullptr, error);
}
