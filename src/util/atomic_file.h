// Where bytes go, piece by piece, and files that appear whole or not at all.
#pragma once

#include "util/base.h"

typedef struct LrSink LrSink;

// The first member of each sink's own state.
struct LrSink {
    bool (*write)(LrSink *sink, const char *bytes, gsize length, GError **error);
};

// Writes the buffer and empties it.
bool lr_sink_drain(LrSink *sink, GString *buffer, GError **error);

typedef bool (*LrWriteFunc)(LrSink *sink, gconstpointer data, GError **error);

// Replaces `path` with what `produce` writes, creating its directory. On failure the old file
// stays.
bool lr_write_atomically(const char *path, LrWriteFunc produce, gconstpointer data, GError **error);
