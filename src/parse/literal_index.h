// Finds many literals in one pass over a text, by a hash of their first four bytes.
#pragma once

#include <glib.h>

constexpr int LR_MIN_LITERAL_BYTES = sizeof(guint32);
constexpr int LR_MAX_LITERALS = 1024;
constexpr int LR_LITERAL_HASH_BITS = 14;

// Zero-initialized, it is empty. Literals have consecutive IDs from 1, and 0 means none.
typedef struct {
    guint16 buckets[1 << LR_LITERAL_HASH_BITS];
    struct {
        const char *text;
        guint16 length;
        guint16 next_id; // in the same bucket
    } literals[LR_MAX_LITERALS];
    guint16 count;
} LrLiteralIndex;

static inline guint lr_literal_compute_hash(const char *text)
{
    guint32 prefix;
    memcpy(&prefix, text, sizeof prefix);
    return (prefix * 2654435761U) >> (32 - LR_LITERAL_HASH_BITS);
}

// Returns the ID. `text` is not copied.
static inline guint lr_literal_index_add(LrLiteralIndex *index, const char *text)
{
    g_assert(strlen(text) >= LR_MIN_LITERAL_BYTES && index->count + 1 < LR_MAX_LITERALS);
    guint16 *bucket = &index->buckets[lr_literal_compute_hash(text)];
    index->literals[++index->count] = (typeof(index->literals[0])){text, strlen(text), *bucket};
    return *bucket = index->count;
}

// Returns the ID of a literal that the text from `start` to `end` starts with; or 0. That text must
// have LR_MIN_LITERAL_BYTES. `previous_id` is 0, or the last result for the same text.
static inline guint lr_literal_index_match(const LrLiteralIndex *index, const char *start,
                                           const char *end, guint previous_id)
{
    guint id = previous_id ? index->literals[previous_id].next_id
                           : index->buckets[lr_literal_compute_hash(start)];
    while (G_UNLIKELY(id) &&
           (index->literals[id].length > end - start ||
            memcmp(start, index->literals[id].text, index->literals[id].length) != 0))
        id = index->literals[id].next_id;
    return id;
}

// Returns the first position from `start` on at which a literal may start; or null.
static inline const char *lr_literal_index_find_candidate(const LrLiteralIndex *index,
                                                          const char *start, const char *end)
{
    const guint16 *buckets = index->buckets;
    // Most positions have none, so four are tested with one branch.
    while (end - start >= LR_MIN_LITERAL_BYTES + 3 &&
           !(buckets[lr_literal_compute_hash(start)] | buckets[lr_literal_compute_hash(start + 1)] |
             buckets[lr_literal_compute_hash(start + 2)] |
             buckets[lr_literal_compute_hash(start + 3)]))
        start += 4;
    for (; end - start >= LR_MIN_LITERAL_BYTES; start++)
        if (buckets[lr_literal_compute_hash(start)])
            return start;
    return nullptr;
}
