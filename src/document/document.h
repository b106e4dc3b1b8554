// Parses JSON, YAML or TOML into one JSON tree with the source location of each value.
#pragma once

#include "util/base.h"

typedef struct LrDocument LrDocument;

// `name` is used in messages. document/loader.h fills the document.
LrDocument *lr_document_new(const char *name);
void lr_document_free(LrDocument *document);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LrDocument, lr_document_free)

// Multi-document YAML yields an array of documents, and empty YAML yields JSON null.
json_t *lr_document_get_root(const LrDocument *document);
// Formats "FILE:LINE:COLUMN: test_suites[2].config" for the JSON pointer `pointer` relative to
// `value`, which must be an object, array, string or number of `document`.
char *lr_document_format_location(const LrDocument *document, json_t *value, const char *pointer);

// Returns the source text, such as 0x10 or 1.10, of the number or boolean at `parent`[`key`], or at
// `parent`[`index`] if `key` is null.
const char *lr_document_get_source_text(const LrDocument *document, json_t *parent, const char *key,
                                        gsize index);
// Replaces the value at that position. Takes ownership of `value`.
void lr_document_replace(LrDocument *document, json_t *parent, const char *key, gsize index,
                         json_t *value);

// The rest is for the parsers.

constexpr int LR_DOCUMENT_MAX_MIB = 16;
constexpr int LR_DOCUMENT_MAX_DEPTH = 64;

typedef struct {
    guint line; // from 1, as is the column
    guint column;
} LrSourceLocation;

// Where to insert a value: at `key` of an object, or at `index` of an array.
typedef struct {
    json_t *parent;
    const char *key;
    gsize index;
    guint depth;
    LrSourceLocation location;
} LrInsertPosition;

// Records the location of an inserted value, and the source text of a number or boolean.
bool lr_document_record_location(LrDocument *document, const LrInsertPosition *target,
                                 const char *source_text, gsize length, GError **error);
// Appends `value` to `target.parent` and records its location. Takes ownership of `value`.
bool lr_document_add(LrDocument *document, LrInsertPosition target, json_t *value,
                     const char *source_text, gsize length, GError **error);
bool lr_document_fail_at(const LrDocument *document, LrSourceLocation location, GError **error,
                         const char *format, ...) G_GNUC_PRINTF(4, 5);
bool lr_document_check_depth(const LrDocument *document, LrSourceLocation location, guint depth,
                             GError **error);
// Returns the location of `cursor`, given the `location` of the earlier pointer `from`.
LrSourceLocation lr_source_location_advance(LrSourceLocation location, const char *from,
                                            const char *cursor);

// The array to which a parser appends its top-level values.
json_t *lr_document_get_roots(LrDocument *document);
