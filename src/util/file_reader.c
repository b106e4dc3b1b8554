#include "util/file_reader.h"

#include "util/error.h"
#include "util/installation.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <fcntl.h>
#include <gio/gio.h>
#include <sys/mman.h>
#include <unistd.h>

constexpr int BLOCK_BYTES = 96 << 10;
constexpr int TAR_BLOCK_BYTES = 512;
constexpr int BASE_LIMIT_MIB = 1024;
// bzip2 is several times slower to decompress than the other formats.
constexpr int BZIP2_BASE_LIMIT_MIB = 128;
constexpr int MAX_COMPRESSION_RATIO = 200;
// Above this size, a file that may exceed MAX_COMPRESSION_RATIO is checked ahead of its consumer.
constexpr int SUSPICIOUS_BYTES = 4 << 20;
constexpr int MAX_MEMBERS = 200000;
#define GZIP_MAGIC "\x1f\x8b"

struct LrFileReader {
    char *source;
    int fd;
    int start_fd; // a copy of the start of a compressed pipe, which is read before `fd`; or -1
    char *block;
    gsize filled, used; // of `block`

    // libarchive does not verify a gzip file's checksum, so zlib reads that layer.
    GConverter *gzip;
    bool gzip_ended;
    char *inflated;

    struct archive *archive; // null for a plain file
    struct archive_entry *entry;
    locale_t utf8_locale; // in which libarchive can return any member's name
    GError *callback_error;
    LrDecompressionStats own_stats, *stats;

    GConverter *utf16; // or null
    GString *undecoded, *decoded;

    guint64 decompressed_bytes; // of this file alone
    bool is_size_checked, exceeds_limit;
    const char *peeked;
    gsize peeked_length;
};

static bool fill_block(LrFileReader *reader, gsize min_bytes, GError **error)
{
    reader->filled = reader->used = 0;
    for (ssize_t count = 1; count && reader->filled < min_bytes;) {
        char *out = reader->block + reader->filled;
        gsize capacity = BLOCK_BYTES - reader->filled;
        count = reader->start_fd < 0 ? 0 : read(reader->start_fd, out, capacity);
        count = count ?: read(reader->fd, out, capacity);
        if (count < 0 && errno != EINTR)
            return lr_fail_errno(error, "cannot read %s", reader->source);
        reader->filled += MAX(count, 0);
    }
    reader->own_stats.compressed_bytes += reader->filled;
    return true;
}

static bool read_plain(LrFileReader *reader, const char **bytes, gsize *length, GError **error)
{
    if (reader->used == reader->filled && !fill_block(reader, 1, error))
        return false;
    *bytes = reader->block + reader->used;
    *length = reader->filled - reader->used;
    reader->used = reader->filled;
    return true;
}

static bool count_decompressed(LrFileReader *reader, gsize length, GError **error)
{
    LrDecompressionStats *stats = reader->stats;
    reader->decompressed_bytes += length;
    guint64 total = __atomic_add_fetch(&stats->decompressed_bytes, length, __ATOMIC_RELAXED);
    bool is_bzip2 = archive_filter_code(reader->archive, 0) == ARCHIVE_FILTER_BZIP2;
    int base_mib = is_bzip2 ? BZIP2_BASE_LIMIT_MIB : BASE_LIMIT_MIB;
    reader->exceeds_limit =
        total > ((guint64)base_mib << 20) + MAX_COMPRESSION_RATIO * stats->compressed_bytes;
    return !reader->exceeds_limit ||
           lr_fail(error, "%s: expands past the limit of %d MiB plus %d times its size",
                   reader->source, base_mib, MAX_COMPRESSION_RATIO);
}

static bool read_gzip(LrFileReader *reader, const char **bytes, gsize *length, GError **error)
{
    *bytes = reader->inflated;
    for (*length = 0; !*length;) {
        if (reader->used == reader->filled && !fill_block(reader, 1, error))
            return false;
        if (reader->gzip_ended) {
            // Zero padding and another gzip stream may follow.
            while (reader->used < reader->filled && !reader->block[reader->used])
                reader->used++;
            if (!reader->filled)
                return true;
            if (reader->used == reader->filled)
                continue;
            g_converter_reset(reader->gzip);
        }
        gsize consumed;
        GConverterResult result = g_converter_convert(
            reader->gzip, reader->block + reader->used, reader->filled - reader->used,
            reader->inflated, BLOCK_BYTES, G_CONVERTER_NO_FLAGS, &consumed, length, nullptr);
        if (result == G_CONVERTER_ERROR)
            return lr_fail(error, "%s: the gzip data is %s", reader->source,
                           reader->filled ? "corrupt" : "truncated");
        reader->used += consumed;
        reader->gzip_ended = result == G_CONVERTER_FINISHED;
    }
    return count_decompressed(reader, *length, error);
}

static la_ssize_t on_read([[maybe_unused]] struct archive *archive, void *data, const void **bytes)
{
    LrFileReader *reader = data;
    gsize length = 0;
    if (reader->callback_error)
        return ARCHIVE_FATAL;
    auto read_block = reader->gzip ? read_gzip : read_plain;
    if (!read_block(reader, (const char **)bytes, &length, &reader->callback_error))
        return ARCHIVE_FATAL;
    return (la_ssize_t)length;
}

static la_int64_t on_seek([[maybe_unused]] struct archive *archive, void *data, la_int64_t offset,
                          int whence)
{
    LrFileReader *reader = data;
    reader->used = reader->filled;
    off_t position = lseek(reader->fd, offset, whence);
    return position < 0 ? ARCHIVE_FATAL : position;
}

static bool set_archive_error(LrFileReader *reader, GError **error)
{
    if (reader->callback_error) {
        g_propagate_error(error, g_steal_pointer(&reader->callback_error));
        return false;
    }
    return lr_fail(error, "%s: cannot be unpacked: %s", reader->source,
                   archive_error_string(reader->archive) ?: "corrupt data");
}

// Leaves `entry` null after the last one.
static bool read_header(LrFileReader *reader, GError **error)
{
    locale_t previous_locale = uselocale(reader->utf8_locale);
    int result = archive_read_next_header(reader->archive, &reader->entry);
    if (result >= ARCHIVE_OK && result != ARCHIVE_EOF)
        archive_entry_pathname(reader->entry);
    uselocale(previous_locale);
    if (result == ARCHIVE_EOF)
        reader->entry = nullptr;
    bool is_valid = result == ARCHIVE_OK || result == ARCHIVE_EOF || result == ARCHIVE_WARN;
    return (is_valid && !reader->callback_error) || set_archive_error(reader, error);
}

static bool has_magic(const LrFileReader *reader, gsize offset, const char *magic)
{
    return reader->filled >= offset + strlen(magic) &&
           memcmp(reader->block + offset, magic, strlen(magic)) == 0;
}

// Setting up libarchive costs as much as reading a small log, so plain files bypass it.
static bool needs_libarchive(const LrFileReader *reader)
{
    static const char *const magics[] = {GZIP_MAGIC, "\x28\xb5\x2f\xfd", "P*M\x18", "\xfd\x37zXZ",
                                         "PK\3\4"};
    for (guint i = 0; i < G_N_ELEMENTS(magics); i++)
        if (has_magic(reader, 0, magics[i]))
            return true;
    return (has_magic(reader, 0, "BZh") && has_magic(reader, 4, "1AY&SY")) ||
           (has_magic(reader, 257, "ustar") && memchr(reader->block, '\0', 257));
}

static bool copy_bytes(LrFileReader *reader, FILE *out, GError **error)
{
    const char *bytes;
    for (gsize length = 1; length;) {
        if (!lr_file_reader_read(reader, &bytes, &length, error))
            return false;
        if (length && fwrite(bytes, 1, length, out) < length)
            return lr_fail_errno(error, "%s: cannot write a temporary file", reader->source);
    }
    return true;
}

static bool make_seekable(LrFileReader *reader, GError **error)
{
    FILE *copy = tmpfile();
    if (!copy)
        return lr_fail_errno(error, "%s: cannot create a temporary file", reader->source);
    bool is_copied = copy_bytes(reader, copy, error);
    if (is_copied && (fflush(copy) != 0 || dup3(fileno(copy), reader->fd, O_CLOEXEC) < 0 ||
                      lseek(reader->fd, 0, SEEK_SET) < 0))
        is_copied = lr_fail_errno(error, "%s: cannot write a temporary file", reader->source);
    fclose(copy);
    return is_copied;
}

// Copies the start of a pipe to memory, where check_size_ahead() can read it too.
static bool copy_start_of_pipe(LrFileReader *reader, GError **error)
{
    int start_fd = memfd_create("pipe", MFD_CLOEXEC);
    bool is_copied =
        start_fd >= 0 || lr_fail_errno(error, "%s: cannot create a buffer", reader->source);
    while (is_copied && reader->filled) {
        if (write(start_fd, reader->block, reader->filled) != (ssize_t)reader->filled)
            is_copied = lr_fail_errno(error, "%s: cannot write a buffer", reader->source);
        else if (reader->own_stats.compressed_bytes >= LR_MAX_CHECKED_INPUT_BYTES)
            break;
        else
            is_copied = fill_block(reader, 1, error);
    }
    reader->start_fd = start_fd;
    reader->own_stats.compressed_bytes = 0;
    return is_copied && lseek(start_fd, 0, SEEK_SET) == 0 &&
           fill_block(reader, TAR_BLOCK_BYTES, error);
}

static bool open_archive(LrFileReader *reader, GError **error)
{
    bool is_zip = has_magic(reader, 0, "PK");
    if (has_magic(reader, 0, GZIP_MAGIC)) {
        reader->gzip = G_CONVERTER(g_zlib_decompressor_new(G_ZLIB_COMPRESSOR_FORMAT_GZIP));
        reader->inflated = g_malloc(BLOCK_BYTES);
    }
    bool is_pipe = lseek(reader->fd, 0, SEEK_CUR) < 0;
    if (is_pipe && !(is_zip ? make_seekable : copy_start_of_pipe)(reader, error))
        return false;
    reader->utf8_locale = lr_installation_create_utf8_locale();
    struct archive *archive = reader->archive = archive_read_new();
    archive_read_support_filter_gzip(archive);
    archive_read_support_filter_zstd(archive);
    archive_read_support_filter_xz(archive);
    archive_read_support_filter_bzip2(archive);
    archive_read_support_format_empty(archive);
    // The raw format accepts anything, and would hide a corrupt archive.
    if (is_zip) {
        // Only the central directory, at the end, shows that a member is missing.
        archive_read_support_format_zip_seekable(archive);
        archive_read_set_seek_callback(archive, on_seek);
    } else {
        archive_read_support_format_tar(archive);
        if (!has_magic(reader, 257, "ustar"))
            archive_read_support_format_raw(archive);
    }
    if (archive_read_open(archive, reader, nullptr, on_read, nullptr) != ARCHIVE_OK)
        return set_archive_error(reader, error);
    return read_header(reader, error);
}

static LrFileReader *open_file(const char *path, const char *source, GError **error)
{
    int fd = g_str_equal(path, "-") ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                    : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        lr_fail_errno(error, "cannot read %s", source);
        return nullptr;
    }
    g_autoptr(LrFileReader) reader = g_new0(LrFileReader, 1);
    reader->source = g_strdup(source);
    reader->fd = fd;
    reader->start_fd = -1;
    reader->block = g_malloc(BLOCK_BYTES);
    reader->stats = &reader->own_stats;
    return fill_block(reader, TAR_BLOCK_BYTES, error) ? g_steal_pointer(&reader) : nullptr;
}

LrFileReader *lr_file_reader_open_raw(const char *path, GError **error)
{
    return open_file(path, path, error);
}

LrFileReader *lr_file_reader_open(const char *path, const char *source,
                                  LrDecompressionStats *outer_stats, GError **error)
{
    g_autoptr(LrFileReader) reader = open_file(path, source, error);
    if (!reader)
        return nullptr;
    if (outer_stats)
        reader->stats = outer_stats;
    if (needs_libarchive(reader) && !open_archive(reader, error))
        return nullptr;
    return g_steal_pointer(&reader);
}

void lr_file_reader_free(LrFileReader *reader)
{
    g_clear_pointer(&reader->archive, archive_read_free);
    g_clear_pointer(&reader->utf8_locale, freelocale);
    g_clear_object(&reader->gzip);
    g_clear_error(&reader->callback_error);
    if (reader->utf16) {
        g_object_unref(reader->utf16);
        g_string_free(reader->undecoded, true);
        g_string_free(reader->decoded, true);
    }
    close(reader->fd);
    if (reader->start_fd >= 0)
        close(reader->start_fd);
    g_free(reader->inflated);
    g_free(reader->block);
    g_free(reader->source);
    g_free(reader);
}

const char *lr_file_reader_get_source(const LrFileReader *reader)
{
    return reader->source;
}

const LrDecompressionStats *lr_file_reader_get_stats(const LrFileReader *reader)
{
    return reader->stats;
}

static bool read_decompressed(LrFileReader *reader, const char **bytes, gsize *length,
                              GError **error)
{
    if (!reader->archive)
        return read_plain(reader, bytes, length, error);
    *length = 0;
    for (int result = ARCHIVE_OK; reader->entry && !*length && result != ARCHIVE_EOF;) {
        la_int64_t offset;
        result = archive_read_data_block(reader->archive, (const void **)bytes, length, &offset);
        if (result < ARCHIVE_OK || reader->callback_error)
            return set_archive_error(reader, error);
    }
    bool is_counted = reader->gzip && archive_filter_count(reader->archive) == 1;
    return is_counted || count_decompressed(reader, *length, error);
}

// A character that the end of the file truncates is dropped.
static bool read_utf16(LrFileReader *reader, const char **bytes, gsize *length, GError **error)
{
    GString *in = reader->undecoded, *out = reader->decoded;
    for (bool has_input = true; has_input; g_string_append_len(in, *bytes, (gssize)*length)) {
        g_autoptr(GError) convert_error = nullptr;
        gsize consumed = 0, written = 0;
        g_string_set_size(out, 2 * in->len);
        if (in->len)
            g_converter_convert(reader->utf16, in->str, in->len, out->str, out->len,
                                G_CONVERTER_NO_FLAGS, &consumed, &written, &convert_error);
        if (convert_error && convert_error->code != G_IO_ERROR_PARTIAL_INPUT) {
            g_set_error(error, G_CONVERT_ERROR, G_CONVERT_ERROR_ILLEGAL_SEQUENCE,
                        "%s: invalid UTF-16", reader->source);
            return false;
        }
        g_string_erase(in, 0, (gssize)consumed);
        if (written) {
            *bytes = out->str;
            *length = written;
            return true;
        }
        if (!read_decompressed(reader, bytes, length, error))
            return false;
        has_input = *length > 0;
    }
    return true;
}

static bool read_to_end(LrFileReader *reader, GError **error)
{
    const char *bytes;
    while (true) {
        for (gsize length = 1; length;)
            if (!read_decompressed(reader, &bytes, &length, error))
                return false;
        if (!lr_file_reader_get_member(reader))
            return true;
        if (!lr_file_reader_next_member(reader, error))
            return false;
    }
}

bool lr_file_reader_is_compressed(const LrFileReader *reader)
{
    return reader->archive != nullptr;
}

bool lr_file_reader_check_size(LrFileReader *reader, GError **error)
{
    g_autoptr(GError) read_error = nullptr;
    if (read_to_end(reader, &read_error) || !reader->exceeds_limit)
        return true;
    g_propagate_error(error, g_steal_pointer(&read_error));
    return false;
}

// Decompressing is far faster than parsing or extracting, so a second reader finds out first
// whether a highly compressed file exceeds the limit.
static bool check_size_ahead(LrFileReader *reader, GError **error)
{
    guint64 decompressed = reader->decompressed_bytes;
    if (reader->is_size_checked || decompressed < SUSPICIOUS_BYTES ||
        decompressed / MAX_COMPRESSION_RATIO + BLOCK_BYTES < reader->own_stats.compressed_bytes)
        return true;
    reader->is_size_checked = true;
    g_autofree char *path =
        g_strdup_printf("/proc/self/fd/%d", reader->start_fd < 0 ? reader->fd : reader->start_fd);
    LrDecompressionStats outer_stats = {
        reader->stats->compressed_bytes,
        __atomic_load_n(&reader->stats->decompressed_bytes, __ATOMIC_RELAXED) - decompressed, 0};
    bool is_nested = reader->stats != &reader->own_stats;
    g_autoptr(LrFileReader) probe =
        lr_file_reader_open(path, reader->source, is_nested ? &outer_stats : nullptr, nullptr);
    return !probe || lr_file_reader_check_size(probe, error);
}

bool lr_file_reader_read(LrFileReader *reader, const char **bytes, gsize *length, GError **error)
{
    *bytes = reader->peeked;
    *length = reader->peeked_length;
    reader->peeked_length = 0;
    if (*length)
        return true;
    if (!check_size_ahead(reader, error))
        return false;
    return reader->utf16 ? read_utf16(reader, bytes, length, error)
                         : read_decompressed(reader, bytes, length, error);
}

bool lr_file_reader_peek(LrFileReader *reader, const char **bytes, gsize *length, GError **error)
{
    if (!lr_file_reader_read(reader, bytes, length, error))
        return false;
    reader->peeked = *bytes;
    reader->peeked_length = *length;
    return true;
}

bool lr_file_reader_decode_text(LrFileReader *reader, GError **error)
{
    const char *bytes;
    gsize length;
    if (!lr_file_reader_peek(reader, &bytes, &length, error))
        return false;
    if (length < 2 || (memcmp(bytes, "\xff\xfe", 2) != 0 && memcmp(bytes, "\xfe\xff", 2) != 0))
        return true;
    reader->utf16 = G_CONVERTER(g_charset_converter_new("UTF-8", "UTF-16", error));
    if (!reader->utf16)
        return false;
    reader->undecoded = g_string_new_len(bytes, (gssize)length);
    reader->decoded = g_string_new(nullptr);
    reader->peeked_length = 0;
    return true;
}

bool lr_file_reader_save(LrFileReader *reader, const char *path, GError **error)
{
    FILE *out = fopen(path, "wxe");
    if (!out)
        return lr_fail_errno(error, "%s: cannot write %s", reader->source, path);
    bool is_copied = copy_bytes(reader, out, error);
    if (fclose(out) != 0 && is_copied)
        return lr_fail_errno(error, "%s: cannot write %s", reader->source, path);
    return is_copied;
}

struct archive_entry *lr_file_reader_get_member(const LrFileReader *reader)
{
    bool is_member = reader->entry && archive_format(reader->archive) != ARCHIVE_FORMAT_RAW;
    return is_member ? reader->entry : nullptr;
}

static bool check_archive_end(LrFileReader *reader, GError **error)
{
    struct archive *archive = reader->archive;
    if ((archive_format(archive) & ARCHIVE_FORMAT_BASE_MASK) == ARCHIVE_FORMAT_TAR &&
        archive_filter_bytes(archive, 0) - archive_read_header_position(archive) < TAR_BLOCK_BYTES)
        return lr_fail(error, "%s: the archive is truncated", reader->source);
    // gzip's checksum comes after the end of the archive.
    const char *bytes;
    for (gsize length = 1; reader->gzip && length;)
        if (!read_gzip(reader, &bytes, &length, error))
            return false;
    return true;
}

bool lr_file_reader_next_member(LrFileReader *reader, GError **error)
{
    g_return_val_if_fail(lr_file_reader_get_member(reader), false);
    if (++reader->stats->member_count > MAX_MEMBERS)
        return lr_fail(error, "%s: has more members than the limit of %d", reader->source,
                       MAX_MEMBERS);
    reader->peeked_length = 0;
    return read_header(reader, error) && (reader->entry || check_archive_end(reader, error));
}
