// Writes a ZIP archive as a stream. libarchive can only deflate with zlib, which takes several
// times as long as ISA-L and as the rest of a report.
#pragma once

#include "util/atomic_file.h"

typedef struct LrZipWriter LrZipWriter;

LrZipWriter *lr_zip_writer_new(LrSink *file);
void lr_zip_writer_free(LrZipWriter *zip);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LrZipWriter, lr_zip_writer_free)

// Adds a member with what `produce` writes. `name` is UTF-8.
bool lr_zip_writer_add(LrZipWriter *zip, const char *name, LrWriteFunc produce, gconstpointer data,
                       GError **error);
// Writes the central directory, which completes the archive.
bool lr_zip_writer_finish(LrZipWriter *zip, GError **error);
