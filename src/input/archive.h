// Extracts a tar or ZIP archive.
#pragma once

#include "util/file_reader.h"

// Writes the regular files of the archive below `directory`, whatever their names are. Links are
// skipped and counted in `link_count`.
bool lr_archive_extract(LrFileReader *reader, const char *directory, guint *link_count,
                        GError **error);
