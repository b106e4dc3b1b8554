#include "util/atomic_file.h"

#include "util/temp_directory.h"

#include <fcntl.h>
#include <glib/gstdio.h>

typedef struct {
    LrSink sink;
    const char *path;
    int fd;
} FileSink;

bool lr_sink_drain(LrSink *sink, GString *buffer, GError **error)
{
    bool written = sink->write(sink, buffer->str, buffer->len, error);
    g_string_truncate(buffer, 0);
    return written;
}

static bool write_to_file(LrSink *sink, const char *bytes, gsize length, GError **error)
{
    const FileSink *file = (FileSink *)sink;
    for (gsize done = 0; done < length;) {
        gssize count = TEMP_FAILURE_RETRY(write(file->fd, bytes + done, length - done));
        if (count < 0)
            return lr_fail_errno(error, "cannot write %s", file->path);
        done += count;
    }
    return true;
}

bool lr_write_atomically(const char *path, LrWriteFunc produce, gconstpointer data, GError **error)
{
    g_autofree char *directory = g_path_get_dirname(path);
    if (g_mkdir_with_parents(directory, 0777) != 0)
        return lr_fail_errno(error, "cannot create the directory %s", directory);
    g_autofree char *draft = g_build_filename(directory, ".linerate-draft-XXXXXX", nullptr);
    FileSink file = {{write_to_file}, path, g_mkstemp_full(draft, O_WRONLY | O_CLOEXEC, 0666)};
    if (file.fd < 0)
        return lr_fail_errno(error, "cannot write %s", path);

    lr_temp_path_watch(draft);
    bool written = produce(&file.sink, data, error);
    // A network file system may report a full disk only on closing.
    if (close(file.fd) != 0 && written)
        written = lr_fail_errno(error, "cannot write %s", path);
    if (written && g_rename(draft, path) != 0)
        written = lr_fail_errno(error, "cannot write %s", path);
    if (!written)
        g_unlink(draft);
    lr_temp_path_unwatch(draft);
    return written;
}
