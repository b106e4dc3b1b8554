// Loads the small text files that users write: configs, host lists and topologies.
#pragma once

#include <glib.h>

// Returns a copy of `bytes` without a byte order mark, and with LF for each CR LF or CR. Anything
// but UTF-8 without NUL bytes is an error that gives `name`, the line and the column.
char *lr_text_decode(const char *name, const char *bytes, gsize length, GError **error);
// lr_text_decode() on the content of a file or pipe of at most `max_bytes`.
char *lr_text_file_load(const char *path, gsize max_bytes, GError **error);
