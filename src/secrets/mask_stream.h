// Buffers a byte stream into blocks that can be masked independently: a secret never spans two.
#pragma once

#include <glib.h>

// Receives complete lines, which it may modify.
typedef bool (*LrLinesFunc)(GString *lines, gpointer data, GError **error);

// Appends `bytes` to `buffer`, and passes its complete lines to `func`. An incomplete last line or
// an unterminated PEM private key stays in `buffer`; at the end of the stream, pass that to `func`.
bool lr_mask_stream_feed(GString *buffer, const char *bytes, gsize length, LrLinesFunc func,
                         gpointer data, GError **error);
