#include "compat/rccl/file_tree.h"

#include "util/atomic_file.h"

#include <archive.h>
#include <archive_entry.h>
#include <gio/gio.h>

typedef struct archive Archive;
typedef struct archive_entry ArchiveEntry;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ArchiveEntry, archive_entry_free)

typedef struct {
    LrSink *sink;
    GError *error;
} Output;

bool lr_file_tree_copy(const char *source, const char *destination, GError **error)
{
    g_autoptr(GFile) source_file = g_file_new_for_path(source);
    g_autoptr(GFile) destination_file = g_file_new_for_path(destination);
    if (g_file_query_file_type(source_file, G_FILE_QUERY_INFO_NOFOLLOW_SYMLINKS, nullptr) !=
        G_FILE_TYPE_DIRECTORY)
        return g_file_copy(source_file, destination_file,
                           G_FILE_COPY_OVERWRITE | G_FILE_COPY_NOFOLLOW_SYMLINKS, nullptr, nullptr,
                           nullptr, error);
    if (g_mkdir_with_parents(destination, 0777) != 0)
        return lr_fail_errno(error, "cannot create %s", destination);
    g_autoptr(GDir) children = g_dir_open(source, 0, error);
    for (const char *name; children && (name = g_dir_read_name(children));) {
        g_autofree char *source_child = g_build_filename(source, name, nullptr);
        g_autofree char *destination_child = g_build_filename(destination, name, nullptr);
        if (!lr_file_tree_copy(source_child, destination_child, error))
            return false;
    }
    return children != nullptr;
}

static la_ssize_t on_archive_output([[maybe_unused]] Archive *archive, void *data,
                                    const void *bytes, size_t length)
{
    Output *output = data;
    bool written =
        !output->error && output->sink->write(output->sink, bytes, length, &output->error);
    return written ? (la_ssize_t)length : -1;
}

// Returns null on success, or else the archive that has the error.
static Archive *copy_entries(Archive *reader, Archive *writer, gsize prefix_length)
{
    g_autoptr(ArchiveEntry) entry = archive_entry_new();
    for (int status; (status = archive_read_next_header2(reader, entry)) != ARCHIVE_EOF;) {
        if (status < ARCHIVE_WARN || archive_read_disk_descend(reader) < ARCHIVE_WARN)
            return reader;
        g_autofree char *name = g_strdup(archive_entry_pathname(entry) + prefix_length);
        archive_entry_copy_pathname(entry, name);
        if (archive_write_header(writer, entry) < ARCHIVE_WARN)
            return writer;
        char buffer[1 << 16];
        for (la_ssize_t length; (length = archive_read_data(reader, buffer, sizeof buffer));)
            if (length < 0 || archive_write_data(writer, buffer, length) < 0)
                return length < 0 ? reader : writer;
    }
    return archive_write_close(writer) == ARCHIVE_OK ? nullptr : writer;
}

static bool write_archive(LrSink *sink, gconstpointer data, GError **error)
{
    const char *directory = data;
    Output output = {sink, nullptr};
    Archive *reader = archive_read_disk_new(), *writer = archive_write_new(), *failed;
    archive_read_disk_set_behavior(reader, ARCHIVE_READDISK_NO_XATTR | ARCHIVE_READDISK_NO_ACL |
                                               ARCHIVE_READDISK_NO_FFLAGS);
    archive_write_set_format_gnutar(writer);
    archive_write_add_filter_gzip(writer);
    archive_write_set_bytes_in_last_block(writer, 1);
    if (archive_read_disk_open(reader, directory) != ARCHIVE_OK)
        failed = reader;
    else if (archive_write_open(writer, &output, nullptr, on_archive_output, nullptr) != ARCHIVE_OK)
        failed = writer;
    else
        failed = copy_entries(reader, writer, strrchr(directory, '/') + 1 - directory);
    if (failed)
        lr_fail(error, "cannot archive %s: %s", directory,
                output.error ? output.error->message : archive_error_string(failed));
    archive_read_free(reader);
    archive_write_free(writer);
    g_clear_error(&output.error);
    return !failed;
}

bool lr_file_tree_archive(const char *directory, const char *archive_path, GError **error)
{
    g_autofree char *absolute = g_canonicalize_filename(directory, nullptr);
    return lr_write_atomically(archive_path, write_archive, absolute, error);
}
