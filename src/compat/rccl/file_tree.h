// Copies and archives the directories of --emit-results. Symbolic links are never followed.
#pragma once

#include "util/base.h"

// Copies the file or directory `source` to `destination`, replacing existing files.
bool lr_file_tree_copy(const char *source, const char *destination, GError **error);
// Atomically writes `directory` to the .tar.gz file `archive_path`, under the directory's base
// name.
bool lr_file_tree_archive(const char *directory, const char *archive_path, GError **error);
