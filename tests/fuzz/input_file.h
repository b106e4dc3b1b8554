// For the targets whose code reads files.
#pragma once

#include "util/temp_directory.h"

static LrTempDirectory *input_directory;

static inline void remove_input_directory()
{
    lr_temp_directory_free(input_directory);
}

// Writes `name` in `input_directory`, which the first call creates. Returns the interned path.
static inline const char *write_input_file(const char *name, const void *bytes, gsize length)
{
    if (!input_directory) {
        input_directory = lr_temp_directory_new(nullptr);
        atexit(remove_input_directory);
    }
    g_autofree char *path = g_build_filename(input_directory, name, nullptr);
    g_assert_true(g_file_set_contents_full(path, bytes, (gssize)length, G_FILE_SET_CONTENTS_NONE,
                                           0600, nullptr));
    return lr_intern_string(path);
}
