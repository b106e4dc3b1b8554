#include "document/document.h"

typedef union {
    gsize index;
    void *member; // an object's iterator
} Position;

typedef struct {
    json_t *parent;
    Position position;
    LrSourceLocation location;
    const char *source_text;
} ValueRecord;

struct LrDocument {
    char *name;
    json_t *roots;
    GArray *records; // Note
    // Source locations are rarely queried, so both indexes are built on demand.
    bool is_sorted;
    GHashTable *by_value;
    GStringChunk *source_texts;
};

static Position make_position(json_t *parent, const char *key, gsize index)
{
    return key ? (Position){.member = json_object_iter_at(parent, key)}
               : (Position){.index = index};
}

static int compare_by_position(const void *left, const void *right)
{
    const ValueRecord *a = left, *b = right;
    if (a->parent != b->parent)
        return (guintptr)a->parent < (guintptr)b->parent ? -1 : 1;
    return (a->position.index > b->position.index) - (a->position.index < b->position.index);
}

static void sort_records(LrDocument *document)
{
    if (!document->is_sorted)
        g_array_sort(document->records, compare_by_position);
    document->is_sorted = true;
}

static ValueRecord *find_record(const LrDocument *document, json_t *parent, const char *key,
                                gsize index)
{
    sort_records((LrDocument *)document);
    ValueRecord key_record = {.parent = parent, .position = make_position(parent, key, index)};
    guint found;
    if (!g_array_binary_search(document->records, &key_record, compare_by_position, &found))
        return nullptr;
    return &g_array_index(document->records, ValueRecord, found);
}

static json_t *get_value(const ValueRecord *record)
{
    return json_is_array(record->parent) ? json_array_get(record->parent, record->position.index)
                                         : json_object_iter_value(record->position.member);
}

static const ValueRecord *find_record_by_value(const LrDocument *document, json_t *value)
{
    if (!document->by_value) {
        sort_records((LrDocument *)document);
        ((LrDocument *)document)->by_value = g_hash_table_new(nullptr, nullptr);
        for (guint i = 0; i < document->records->len; i++) {
            ValueRecord *record = &g_array_index(document->records, ValueRecord, i);
            g_hash_table_insert(document->by_value, get_value(record), record);
        }
    }
    return g_hash_table_lookup(document->by_value, value);
}

static char *format_file_location(const LrDocument *document, const ValueRecord *record)
{
    LrSourceLocation location = record ? record->location : (LrSourceLocation){1, 1};
    return g_strdup_printf("%s:%u:%u", document->name, location.line, location.column);
}

LrSourceLocation lr_source_location_advance(LrSourceLocation location, const char *from,
                                            const char *cursor)
{
    for (; from < cursor; from++)
        if (*from == '\n')
            location = (LrSourceLocation){location.line + 1, 1};
        else
            location.column +=
                (*from & 0xc0) == 0x80 ? 0 : 1; // UTF-8 continuation bytes take no column
    return location;
}

bool lr_document_fail_at(const LrDocument *document, LrSourceLocation location, GError **error,
                         const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *cause = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *file_location =
        format_file_location(document, &(ValueRecord){.location = location});
    return lr_fail(error, "%s: %s", file_location, cause);
}

bool lr_document_check_depth(const LrDocument *document, LrSourceLocation location, guint depth,
                             GError **error)
{
    return depth <= LR_DOCUMENT_MAX_DEPTH ||
           lr_document_fail_at(document, location, error,
                               "nested deeper than the limit of %d levels", LR_DOCUMENT_MAX_DEPTH);
}

bool lr_document_record_location(LrDocument *document, const LrInsertPosition *target,
                                 const char *source_text, gsize length, GError **error)
{
    ValueRecord record = {
        .parent = target->parent,
        .position = make_position(target->parent, target->key, target->index),
        .location = target->location,
        .source_text = source_text ? g_string_chunk_insert_len(document->source_texts, source_text,
                                                               (gssize)length)
                                   : nullptr,
    };
    g_array_append_val(document->records, record);
    return lr_document_check_depth(document, target->location, target->depth, error);
}

bool lr_document_add(LrDocument *document, LrInsertPosition target, json_t *value,
                     const char *source_text, gsize length, GError **error)
{
    target.index = json_array_size(target.parent);
    if (target.key)
        json_object_set_new_nocheck(target.parent, target.key, value);
    else
        json_array_append_new(target.parent, value);
    return lr_document_record_location(document, &target, source_text, length, error);
}

LrDocument *lr_document_new(const char *name)
{
    LrDocument *document = g_new0(LrDocument, 1);
    document->name = g_strdup(name);
    document->roots = json_array();
    document->records = g_array_new(false, false, sizeof(ValueRecord));
    document->source_texts = g_string_chunk_new(4096);
    return document;
}

json_t *lr_document_get_roots(LrDocument *document)
{
    return document->roots;
}

void lr_document_free(LrDocument *document)
{
    if (!document)
        return;
    g_free(document->name);
    json_decref(document->roots);
    g_clear_pointer(&document->by_value, g_hash_table_unref);
    g_array_unref(document->records);
    g_string_chunk_free(document->source_texts);
    g_free(document);
}

json_t *lr_document_get_root(const LrDocument *document)
{
    gsize count = json_array_size(document->roots);
    return count > 1 ? document->roots : count ? json_array_get(document->roots, 0) : json_null();
}

static const ValueRecord *resolve_pointer(const LrDocument *document, json_t *value,
                                          const char *pointer)
{
    g_auto(GStrv) tokens = g_strsplit(*pointer ? pointer + 1 : pointer, "/", -1);
    const ValueRecord *record = find_record_by_value(document, value);
    for (char **token = tokens; *token; token++) {
        g_autoptr(GString) name = g_string_new(*token);
        g_string_replace(name, "~1", "/", 0);
        g_string_replace(name, "~0", "~", 0);
        const ValueRecord *child =
            find_record(document, value, json_is_object(value) ? name->str : nullptr,
                        g_ascii_strtoull(name->str, nullptr, 10));
        if (!child)
            break;
        record = child;
        value = get_value(record);
    }
    return record;
}

static void append_path(const LrDocument *document, const ValueRecord *record, GString *path)
{
    if (!record || record->parent == document->roots)
        return;
    append_path(document, find_record_by_value(document, record->parent), path);
    if (json_is_array(record->parent))
        g_string_append_printf(path, "[%zu]", record->position.index);
    else
        g_string_append_printf(path, "%s%.80s", path->len ? "." : "",
                               json_object_iter_key(record->position.member));
}

char *lr_document_format_location(const LrDocument *document, json_t *value, const char *pointer)
{
    const ValueRecord *record = resolve_pointer(document, value, pointer);
    g_autofree char *file_location = format_file_location(document, record);
    g_autoptr(GString) path = g_string_new(nullptr);
    append_path(document, record, path);
    return g_strconcat(file_location, path->len ? ": " : "", path->str, nullptr);
}

const char *lr_document_get_source_text(const LrDocument *document, json_t *parent, const char *key,
                                        gsize index)
{
    return find_record(document, parent, key, index)->source_text;
}

void lr_document_replace(LrDocument *document, json_t *parent, const char *key, gsize index,
                         json_t *value)
{
    if (key)
        json_object_set_new_nocheck(parent, key, value);
    else
        json_array_set_new(parent, index, value);
    if (document->by_value)
        g_hash_table_insert(document->by_value, value, find_record(document, parent, key, index));
}
