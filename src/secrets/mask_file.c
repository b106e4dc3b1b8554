#include "secrets/mask_file.h"

#include "secrets/mask_stream.h"
#include "util/file_reader.h"

#include <archive_entry.h>

static LrFileReader *open_text(const LrFile *file, GError **error)
{
    g_autoptr(LrFileReader) reader =
        file->role == LR_FILE_LOG ? lr_file_reader_open(file->path, file->path, nullptr, error)
                                  : lr_file_reader_open_raw(file->path, error);
    return reader && lr_file_reader_decode_text(reader, error) ? g_steal_pointer(&reader) : nullptr;
}

// Whether the bytes of the file must not be changed.
static bool is_verbatim(const LrFile *file)
{
    if (file->role != LR_FILE_ATTACHMENT)
        return file->role == LR_FILE_RECORD;
    g_autoptr(LrFileReader) reader = open_text(file, nullptr);
    const char *bytes;
    gsize length;
    return !reader || !lr_file_reader_peek(reader, &bytes, &length, nullptr) ||
           memchr(bytes, '\0', length);
}

static bool read_lines(const LrFile *file, LrLinesFunc func, gpointer data, GError **error)
{
    g_autoptr(LrFileReader) reader = open_text(file, error);
    g_autoptr(GString) buffer = g_string_new(nullptr);
    const char *bytes;
    for (gsize length; reader && lr_file_reader_read(reader, &bytes, &length, error);) {
        if (!length)
            return func(buffer, data, error);
        if (!lr_mask_stream_feed(buffer, bytes, length, func, data, error))
            break;
    }
    return false;
}

static bool copy_verbatim(const char *path, LrSink *sink, GError **error)
{
    g_autoptr(LrFileReader) reader = lr_file_reader_open_raw(path, error);
    const char *bytes;
    for (gsize length; reader && lr_file_reader_read(reader, &bytes, &length, error);) {
        if (!length)
            return true;
        if (!sink->write(sink, bytes, length, error))
            break;
    }
    return false;
}

static bool has_known_value(const LrSecrets *secrets, LrFileReader *reader, GError **error)
{
    // A value may span two blocks, and takes twice its length in UTF-16.
    gsize overlap = 2 * lr_secrets_get_max_length(secrets);
    g_autoptr(GString) window = g_string_new(nullptr);
    const char *bytes;
    for (gsize length; lr_file_reader_read(reader, &bytes, &length, error) && length;) {
        g_string_erase(window, 0, (gssize)(window->len - MIN(window->len, overlap)));
        if (lr_secrets_occur_in(secrets, g_string_append_len(window, bytes, (gssize)length)))
            return true;
    }
    return false;
}

static bool has_known_value_in_members(const LrSecrets *secrets, LrFileReader *reader,
                                       GError **error)
{
    for (struct archive_entry *member; (member = lr_file_reader_get_member(reader));) {
        g_autoptr(GString) name = g_string_new(archive_entry_pathname(member));
        if (lr_secrets_occur_in(secrets, name) || has_known_value(secrets, reader, error))
            return true;
        if (*error || !lr_file_reader_next_member(reader, error))
            break;
    }
    return false;
}

static bool binary_contains_secret(const LrSecrets *secrets, const char *path)
{
    if (!lr_secrets_get_max_length(secrets))
        return false;
    g_autoptr(GError) error = nullptr;
    g_autoptr(LrFileReader) reader = lr_file_reader_open(path, path, nullptr, &error);
    if (reader &&
        (lr_file_reader_get_member(reader) ? has_known_value_in_members(secrets, reader, &error)
                                           : has_known_value(secrets, reader, &error)))
        return true;
    // A corrupt archive can be checked only as it is stored.
    g_autoptr(LrFileReader) raw = error ? lr_file_reader_open_raw(path, nullptr) : nullptr;
    return raw && has_known_value(secrets, raw, nullptr);
}

bool lr_secrets_must_withhold(const LrSecrets *secrets, const LrFile *file)
{
    if (file->role != LR_FILE_ATTACHMENT || !is_verbatim(file))
        return false;
    g_autofree char *marker = g_strconcat(file->path, LR_SECRET_MARKER_SUFFIX, nullptr);
    return g_file_test(marker, G_FILE_TEST_EXISTS) || binary_contains_secret(secrets, file->path);
}

static bool create_marker(const char *path, GError **error)
{
    g_autofree char *marker = g_strconcat(path, LR_SECRET_MARKER_SUFFIX, nullptr);
    return g_file_set_contents(marker, "", 0, error);
}

typedef struct {
    const LrSecrets *secrets;
    const LrFile *file;
    LrSink *sink; // null only to detect secrets
    bool is_changed;
} Masking;

static bool mask_and_write(GString *lines, gpointer data, GError **error)
{
    Masking *masking = data;
    masking->is_changed |= lr_secrets_mask_lines(masking->secrets, lines);
    return !masking->sink || lr_sink_drain(masking->sink, lines, error);
}

bool lr_secrets_write_masked_file(const LrSecrets *secrets, const LrFile *file, LrSink *sink,
                                  GError **error)
{
    if (is_verbatim(file))
        return copy_verbatim(file->path, sink, error);
    return read_lines(file, mask_and_write, &(Masking){secrets, .sink = sink}, error);
}

static bool write_copy(LrSink *sink, gconstpointer data, GError **error)
{
    const Masking *masking = data;
    return lr_secrets_write_masked_file(masking->secrets, masking->file, sink, error);
}

bool lr_secrets_copy_file(const LrSecrets *secrets, const LrFile *file, const char *path,
                          GError **error)
{
    return lr_write_atomically(path, write_copy, &(Masking){secrets, .file = file}, error) &&
           (!lr_secrets_must_withhold(secrets, file) || create_marker(path, error));
}

bool lr_secrets_mask_file(const LrSecrets *secrets, const char *path, GError **error)
{
    const LrFile file = {.role = LR_FILE_CONFIG, .path = (char *)path};
    Masking detection = {.secrets = secrets};
    return read_lines(&file, mask_and_write, &detection, error) &&
           (!detection.is_changed || lr_secrets_copy_file(secrets, &file, path, error));
}

bool lr_secrets_mask_attachment(const LrSecrets *secrets, const char *path, GError **error)
{
    if (!is_verbatim(&(LrFile){.role = LR_FILE_ATTACHMENT, .path = (char *)path}))
        return lr_secrets_mask_file(secrets, path, error);
    return !binary_contains_secret(secrets, path) || create_marker(path, error);
}

static bool learn_lines(GString *lines, gpointer secrets, [[maybe_unused]] GError **error)
{
    lr_secrets_learn(secrets, lines);
    return true;
}

bool lr_secrets_learn_file(LrSecrets *secrets, const LrFile *file, GError **error)
{
    return is_verbatim(file) || read_lines(file, learn_lines, secrets, error);
}
