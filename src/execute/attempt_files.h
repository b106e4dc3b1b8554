// Names and manages the log files and the artifacts directory of one attempt at a test.
#pragma once

#include "util/base.h"

// Shared by the attempts of a run.
typedef struct {
    char *output_directory; // absolute
    char *spare_directory;  // an empty directory under artifacts/; or null
} LrAttemptFiles;

void lr_attempt_files_clear(LrAttemptFiles *files);

// A file name stem that no earlier attempt has used, including one that a kill interrupted.
char *lr_attempt_files_choose_stem(const LrAttemptFiles *files, guint position, const char *title,
                                   bool has_setup_commands);
// `setup_number` counts setup commands from 1, and is 0 for the test itself.
char *lr_attempt_files_build_log_path(const LrAttemptFiles *files, const char *stem,
                                      guint setup_number);
char *lr_attempt_files_build_artifacts_path(const LrAttemptFiles *files, const char *stem);
// The part of `path` below the output directory; null for null.
const char *lr_attempt_files_get_relative_path(const LrAttemptFiles *files, const char *path);

bool lr_attempt_files_create_artifacts(LrAttemptFiles *files, const char *path, GError **error);
// If the directory is empty, releases it and sets `*path` to null. `is_local` says that no other
// host wrote to it.
void lr_attempt_files_release_artifacts(LrAttemptFiles *files, char **path, bool is_local);
