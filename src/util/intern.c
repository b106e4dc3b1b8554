#include "util/intern.h"

const char *lr_intern_string(const char *text)
{
    static GMutex mutex;
    static GStringChunk *interned;
    if (!text)
        return nullptr;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&mutex);
    interned = interned ?: g_string_chunk_new(4096);
    return g_string_chunk_insert_const(interned, text);
}

typedef struct {
    const char *data;
    gsize size;
} Bytes;

// By words: g_bytes_hash() reads single bytes.
static guint hash_bytes(gconstpointer key)
{
    const Bytes *bytes = key;
    guint64 hash = bytes->size;
    for (gsize offset = 0; offset + sizeof hash <= bytes->size; offset += sizeof hash) {
        guint64 word;
        memcpy(&word, bytes->data + offset, sizeof word);
        hash = (hash ^ hash >> 32 ^ word) * 0x9e3779b97f4a7c15;
    }
    return (guint)(hash >> 32);
}

static gboolean are_bytes_equal(gconstpointer left, gconstpointer right)
{
    const Bytes *a = left, *b = right;
    return a->size == b->size && memcmp(a->data, b->data, a->size) == 0;
}

gconstpointer lr_intern_bytes(gconstpointer data, gsize size)
{
    static GMutex mutex;
    static GHashTable *interned;
    if (!size)
        return nullptr;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&mutex);
    interned = interned ?: g_hash_table_new(hash_bytes, are_bytes_equal);
    Bytes *bytes = g_hash_table_lookup(interned, &(Bytes){data, size});
    if (!bytes) {
        bytes = g_memdup2(&(Bytes){g_memdup2(data, size), size}, sizeof *bytes);
        g_hash_table_add(interned, bytes);
    }
    return bytes->data;
}
