// Canonical copies, which are never freed, so that equal values are equal pointers. Thread-safe.
#pragma once

#include <glib.h>

// Null for null.
const char *lr_intern_string(const char *text);
// Null for a `size` of 0.
gconstpointer lr_intern_bytes(gconstpointer data, gsize size);

// GLib's copies would not equal ours. It also leaks its table each time that it grows, which is
// 700 MB for 600,000 names.
// NOLINTBEGIN(readability-redundant-declaration)
[[deprecated("use lr_intern_string()")]] const char *g_intern_string(const char *string);
[[deprecated("use lr_intern_string()")]] const char *g_intern_static_string(const char *string);
// NOLINTEND(readability-redundant-declaration)
