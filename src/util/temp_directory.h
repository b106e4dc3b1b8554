// Temporary files and directories that are removed even when a signal terminates the program.
#pragma once

#include "util/base.h"

// The path of a private directory. Freeing it removes the directory recursively.
typedef char LrTempDirectory;

LrTempDirectory *lr_temp_directory_new(GError **error);
// Only chooses an unguessable path, for a caller that creates the directory if it needs one.
LrTempDirectory *lr_temp_directory_reserve();
void lr_temp_directory_free(LrTempDirectory *directory);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LrTempDirectory, lr_temp_directory_free)

// A watched `path`, which is borrowed, is removed if SIGINT, SIGTERM or SIGHUP terminates the
// program.
void lr_temp_path_watch(const char *path);
void lr_temp_path_unwatch(const char *path);

// Removes a file, or a directory recursively, without following symbolic links or entering other
// file systems. Returns false and sets errno if `path` itself could not be removed.
bool lr_remove_tree(const char *path);
