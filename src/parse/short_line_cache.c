#include "parse/short_line_cache.h"

#include <string.h>

typedef guchar Bytes __attribute__((vector_size(16)));
static_assert(sizeof(Bytes) == LR_SHORT_LINE_BYTES);

static LrShortLineKey to_key(Bytes bytes)
{
    LrShortLineKey key;
    memcpy(&key, &bytes, sizeof key);
    return key;
}

// Fills the bytes from `length` on with LF, which no line contains.
static Bytes pad(Bytes bytes, guchar length)
{
    static const Bytes indexes = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    Bytes is_padding = (Bytes)(indexes >= length);
    return (bytes & ~is_padding) | (is_padding & '\n');
}

// Replaces digits by CR, which no line contains.
static Bytes hide_digits(Bytes bytes)
{
    Bytes is_digit = (Bytes)(bytes - '0' <= 9);
    return (bytes & ~is_digit) | (is_digit & '\r');
}

static guint compute_slot(LrShortLineKey key)
{
    return ((key.words[0] ^ key.words[1] * 31) * 0x9e3779b97f4a7c15 >> 56) % LR_SHORT_LINE_SLOTS;
}

static bool contains(const LrShortLineCache *cache, Bytes bytes)
{
    LrShortLineKey key = to_key(bytes);
    auto slot = &cache->slots[compute_slot(key)];
    return slot->generation == cache->generation && slot->key.words[0] == key.words[0] &&
           slot->key.words[1] == key.words[1];
}

void lr_short_line_cache_add(LrShortLineCache *cache, const char *line, gsize length,
                             bool ignores_digits)
{
    if (length >= LR_SHORT_LINE_BYTES)
        return;
    Bytes bytes = {};
    memcpy(&bytes, line, length);
    bytes = pad(bytes, length);
    LrShortLineKey key = to_key(ignores_digits ? hide_digits(bytes) : bytes);
    cache->slots[compute_slot(key)].key = key;
    cache->slots[compute_slot(key)].generation = cache->generation;
    cache->has_entries = true;
}

void lr_short_line_cache_clear(LrShortLineCache *cache)
{
    cache->generation++;
    cache->has_entries = false;
}

// LR_SHORT_LINE_BYTES if there is no terminator.
static guint measure_line(Bytes bytes)
{
    LrShortLineKey ends = to_key((Bytes)((bytes == '\n') | (bytes == '\r')));
    guint64 low = GUINT64_FROM_LE(ends.words[0]), high = GUINT64_FROM_LE(ends.words[1]);
    if (low)
        return __builtin_ctzll(low) / 8;
    return high ? 8 + __builtin_ctzll(high) / 8 : LR_SHORT_LINE_BYTES;
}

const char *lr_short_line_cache_skip(const LrShortLineCache *cache, const char *bytes,
                                     const char *end, guint64 *line_count, bool *after_return)
{
    while (end - bytes > LR_SHORT_LINE_BYTES) {
        Bytes window;
        memcpy(&window, bytes, sizeof window);
        guint length = measure_line(window);
        Bytes line = pad(window, length);
        if (length == LR_SHORT_LINE_BYTES ||
            !(contains(cache, hide_digits(line)) || contains(cache, line)))
            break;
        bool ends_with_crlf = bytes[length] == '\r' && bytes[length + 1] == '\n';
        *line_count += length || !*after_return;
        *after_return = bytes[length] == '\r' && !ends_with_crlf;
        bytes += length + (ends_with_crlf ? 2 : 1);
    }
    return bytes;
}
