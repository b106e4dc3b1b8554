// Reads a plain or compressed file, or the members of a tar or ZIP archive. Parsing and masking
// share this reader, so that both see the same text.
#pragma once

#include <glib.h>

typedef struct LrFileReader LrFileReader;
struct archive_entry;

// The totals for one input, including the archives inside it. Threads may share it.
typedef struct {
    guint64 compressed_bytes, decompressed_bytes;
    guint64 member_count;
} LrDecompressionStats;

// So many compressed bytes of a pipe, or of an archive of compressed files, are checked against the
// size limit before they are parsed.
constexpr guint64 LR_MAX_CHECKED_INPUT_BYTES = 8 << 20;

// Detects the format from the content. `path` may be "-"; `source` names the file in errors.
// `outer_stats` belongs to the archive that the file was extracted from; or null.
LrFileReader *lr_file_reader_open(const char *path, const char *source,
                                  LrDecompressionStats *outer_stats, GError **error);
// Reads the bytes as they are stored, without decompression.
LrFileReader *lr_file_reader_open_raw(const char *path, GError **error);
void lr_file_reader_free(LrFileReader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LrFileReader, lr_file_reader_free)

const char *lr_file_reader_get_source(const LrFileReader *reader);
const LrDecompressionStats *lr_file_reader_get_stats(const LrFileReader *reader);
// True for a tar archive too.
bool lr_file_reader_is_compressed(const LrFileReader *reader);
// Discards the rest of the file. Fails only if that exceeds the limit on the decompressed size.
bool lr_file_reader_check_size(LrFileReader *reader, GError **error);

// Returns the next bytes of the file or member, valid until the next call. `length` is 0 at the
// end.
bool lr_file_reader_read(LrFileReader *reader, const char **bytes, gsize *length, GError **error);
// The same, but the next read returns these bytes again.
bool lr_file_reader_peek(LrFileReader *reader, const char **bytes, gsize *length, GError **error);
// Call before the first read. If the file starts with a UTF-16 byte order mark, reads return UTF-8,
// or an error in G_CONVERT_ERROR.
bool lr_file_reader_decode_text(LrFileReader *reader, GError **error);
// Writes the remaining bytes of the file or member to `path`, which must not exist.
bool lr_file_reader_save(LrFileReader *reader, const char *path, GError **error);

// The current member of a tar or ZIP archive; null after the last one, and for any other file.
struct archive_entry *lr_file_reader_get_member(const LrFileReader *reader);
// After the last member, this also verifies that the archive is complete.
bool lr_file_reader_next_member(LrFileReader *reader, GError **error);
