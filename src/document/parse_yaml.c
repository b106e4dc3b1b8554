// YAML 1.2 core schema with aliases and merge keys. All events are parsed first, so that the size
// of alias expansions is checked before the tree is built.
#include "document/parsers.h"

#include <errno.h>
#include <math.h>
#include <yaml.h>

// Per-value overhead that counts towards the alias expansion limit.
constexpr int VALUE_OVERHEAD_BYTES = 16;

typedef struct {
    yaml_event_type_t type;
    bool plain;
    LrSourceLocation location;
    guint next;   // index of the next sibling; 0 while the collection is open
    guint target; // index of an alias's anchor; otherwise the node's own index
    const char *text;
    guint64 size_bytes;
} Node;

typedef struct {
    LrDocument *document;
    GArray *nodes;
    GStringChunk *texts;
    GHashTable *anchors; // name to node
    guint open[LR_DOCUMENT_MAX_DEPTH + 1];
    guint depth;
    guint64 size_bytes;
    guint64 aliased_bytes;
} YamlBuilder;

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(yaml_parser_t, yaml_parser_delete)
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(yaml_event_t, yaml_event_delete)

static Node *get_node(const YamlBuilder *builder, guint index)
{
    return &g_array_index(builder->nodes, Node, index);
}

static const Node *resolve_node(const YamlBuilder *builder, guint index)
{
    return get_node(builder, get_node(builder, index)->target);
}

static LrSourceLocation to_location(yaml_mark_t location)
{
    return (LrSourceLocation){location.line + 1, location.column + 1};
}

static bool resolve_alias(YamlBuilder *builder, Node *node, const char *name, GError **error)
{
    gpointer target;
    if (!g_hash_table_lookup_extended(builder->anchors, name, nullptr, &target))
        return lr_document_fail_at(builder->document, node->location, error,
                                   "undefined anchor &%s; quote a string that starts with *", name);
    node->target = GPOINTER_TO_UINT(target);
    if (!get_node(builder, node->target)->next)
        return lr_document_fail_at(builder->document, node->location, error,
                                   "alias *%s is recursive", name);
    node->size_bytes = get_node(builder, node->target)->size_bytes;
    builder->aliased_bytes += node->size_bytes;
    return builder->aliased_bytes <= (guint64)LR_DOCUMENT_MAX_MIB << 20 ||
           lr_document_fail_at(builder->document, node->location, error,
                               "aliases add more than the limit of %d MiB", LR_DOCUMENT_MAX_MIB);
}

static bool store_scalar(YamlBuilder *builder, Node *node, const yaml_event_t *event,
                         GError **error)
{
    const char *tag = (const char *)event->data.scalar.tag;
    if (tag && !g_str_equal(tag, YAML_STR_TAG))
        return lr_document_fail_at(builder->document, node->location, error,
                                   "the tag %s is not supported; quote text that starts with !",
                                   tag);
    node->text = g_string_chunk_insert(builder->texts, (const char *)event->data.scalar.value);
    node->plain = !tag && event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
    node->size_bytes += event->data.scalar.length;
    return strlen(node->text) == event->data.scalar.length ||
           lr_document_fail_at(builder->document, node->location, error,
                               "strings cannot contain a NUL character");
}

static bool add_node(YamlBuilder *builder, const yaml_event_t *event, const yaml_char_t *anchor,
                     GError **error)
{
    guint index = builder->nodes->len;
    Node node = {event->type,         false, to_location(event->start_mark),
                 index + 1,           index, nullptr,
                 VALUE_OVERHEAD_BYTES};
    if (!lr_document_check_depth(builder->document, node.location, builder->depth, error))
        return false;
    if (event->type == YAML_SCALAR_EVENT) {
        if (!store_scalar(builder, &node, event, error))
            return false;
    } else if (event->type == YAML_ALIAS_EVENT) {
        if (!resolve_alias(builder, &node, (const char *)event->data.alias.anchor, error))
            return false;
    } else {
        builder->open[builder->depth++] = index;
        node.next = 0;
    }
    builder->size_bytes += node.size_bytes;
    if (!node.next)
        node.size_bytes =
            builder->size_bytes -
            VALUE_OVERHEAD_BYTES; // the running total at its start, until the collection closes
    if (anchor)
        g_hash_table_insert(builder->anchors,
                            g_string_chunk_insert(builder->texts, (const char *)anchor),
                            GUINT_TO_POINTER(index));
    g_array_append_val(builder->nodes, node);
    return true;
}

static bool add_event(YamlBuilder *builder, const yaml_event_t *event, GError **error)
{
    switch (event->type) {
    case YAML_SCALAR_EVENT:
        return add_node(builder, event, event->data.scalar.anchor, error);
    case YAML_ALIAS_EVENT:
        return add_node(builder, event, nullptr, error);
    case YAML_SEQUENCE_START_EVENT:
        return add_node(builder, event, event->data.sequence_start.anchor, error);
    case YAML_MAPPING_START_EVENT:
        return add_node(builder, event, event->data.mapping_start.anchor, error);
    case YAML_SEQUENCE_END_EVENT:
    case YAML_MAPPING_END_EVENT: {
        Node *closed = get_node(builder, builder->open[--builder->depth]);
        closed->next = builder->nodes->len;
        closed->size_bytes = builder->size_bytes - closed->size_bytes;
        return true;
    }
    default:
        return true;
    }
}

static bool report_syntax_error(const YamlBuilder *builder, const yaml_parser_t *parser,
                                const char *text, GError **error)
{
    bool by_offset = parser->error == YAML_READER_ERROR;
    LrSourceLocation location = by_offset
                                    ? lr_source_location_advance((LrSourceLocation){1, 1}, text,
                                                                 text + parser->problem_offset)
                                    : to_location(parser->problem_mark);
    gsize index = parser->problem_mark.index;
    if (!by_offset && index < (gsize)g_utf8_strlen(text, -1) &&
        *g_utf8_offset_to_pointer(text, (glong)index) == '\t')
        return lr_document_fail_at(builder->document, location, error,
                                   "YAML indents with spaces, not tabs");
    if (!parser->context)
        return lr_document_fail_at(builder->document, location, error, "%s", parser->problem);
    return lr_document_fail_at(builder->document, location, error, "%s %s that starts on line %zu",
                               parser->problem, parser->context, parser->context_mark.line + 1);
}

static bool parse_events(YamlBuilder *builder, const char *text, GError **error)
{
    g_auto(yaml_parser_t) parser;
    yaml_parser_initialize(&parser);
    yaml_parser_set_input_string(&parser, (const yaml_char_t *)text, strlen(text));
    for (;;) {
        g_auto(yaml_event_t) event;
        if (!yaml_parser_parse(&parser, &event))
            return report_syntax_error(builder, &parser, text, error);
        if (event.type == YAML_STREAM_END_EVENT)
            return true;
        if (!add_event(builder, &event, error))
            return false;
    }
}

static json_t *parse_number(const char *text)
{
    const char *digits = text + (*text == '-' || *text == '+');
    if (!g_ascii_isdigit(digits[*digits == '.']))
        return nullptr;
    int base = g_str_has_prefix(text, "0x") ? 16 : g_str_has_prefix(text, "0o") ? 8 : 10;
    const char *start = base == 10 ? text : text + 2;
    char *end;
    errno = 0;
    gint64 integer = g_ascii_strtoll(start, &end, base);
    if (!*end && end > start && !errno)
        return json_integer(integer);
    double real = g_ascii_strtod(text, &end);
    return !*end && !strpbrk(text, "xX") && isfinite(real) ? json_real(real) : nullptr;
}

static bool is_null(const Node *node)
{
    return node->plain && (!*node->text || g_str_equal(node->text, "~") ||
                           !g_ascii_strcasecmp(node->text, "null"));
}

static json_t *create_value(const Node *node)
{
    if (!node->text)
        return node->type == YAML_MAPPING_START_EVENT ? json_object() : json_array();
    if (is_null(node))
        return json_null();
    if (node->plain && !g_ascii_strcasecmp(node->text, "true"))
        return json_true();
    if (node->plain && !g_ascii_strcasecmp(node->text, "false"))
        return json_false();
    json_t *number = node->plain ? parse_number(node->text) : nullptr;
    return number ? number : json_string_nocheck(node->text);
}

static bool build_value(YamlBuilder *builder, const Node *node, LrInsertPosition target,
                        GError **error);
static bool build_members(YamlBuilder *builder, const Node *mapping, LrInsertPosition target,
                          bool merging, GError **error);

static bool apply_merge_key(YamlBuilder *builder, const Node *source, LrInsertPosition target,
                            GError **error)
{
    if (!lr_document_check_depth(builder->document, target.location, ++target.depth, error))
        return false;
    if (source->type == YAML_MAPPING_START_EVENT)
        return build_members(builder, source, target, true, error);
    if (source->text)
        return lr_document_fail_at(builder->document, target.location, error,
                                   "<< takes a mapping or a list");
    for (guint item = source->target + 1; item < source->next; item = get_node(builder, item)->next)
        if (!apply_merge_key(builder, resolve_node(builder, item), target, error))
            return false;
    return true;
}

// A mapping's own keys override merged keys in any order, so the merge key is applied last.
static bool build_members(YamlBuilder *builder, const Node *mapping, LrInsertPosition target,
                          bool merging, GError **error)
{
    const Node *merged = nullptr;
    for (guint cursor = mapping->target + 1; cursor < mapping->next;) {
        const Node *key = resolve_node(builder, cursor),
                   *value = resolve_node(builder, get_node(builder, cursor)->next);
        target.key = key->text;
        target.location = get_node(builder, cursor)->location;
        cursor = get_node(builder, get_node(builder, cursor)->next)->next;
        if (!key->text)
            return lr_document_fail_at(builder->document, target.location, error,
                                       "a key must be text; quote a value that starts with {");
        bool merges = key->plain && g_str_equal(key->text, "<<");
        if (merges ? merged != nullptr : json_object_get(target.parent, key->text) != nullptr) {
            if (merges || !merging)
                return lr_document_fail_at(builder->document, target.location, error,
                                           "duplicate key '%s'", key->text);
        } else if (merges) {
            merged = value;
        } else if (!build_value(builder, value, target, error)) {
            return false;
        }
    }
    target.location = mapping->location;
    return !merged || apply_merge_key(builder, merged, target, error);
}

static bool build_value(YamlBuilder *builder, const Node *node, LrInsertPosition target,
                        GError **error)
{
    json_t *value = create_value(node);
    const char *source_text = json_is_string(value) ? nullptr : node->text;
    if (!lr_document_add(builder->document, target, value, source_text,
                         source_text ? strlen(source_text) : 0, error))
        return false;
    LrInsertPosition inner = {.parent = value, .depth = target.depth + 1};
    if (json_is_object(value))
        return build_members(builder, node, inner, false, error);
    for (guint item = node->target + 1; item < node->next; item = get_node(builder, item)->next) {
        inner.location = get_node(builder, item)->location;
        if (!build_value(builder, resolve_node(builder, item), inner, error))
            return false;
    }
    return true;
}

bool lr_document_parse_yaml(LrDocument *document, const char *text, json_t *roots, GError **error)
{
    g_autoptr(GArray) nodes = g_array_new(false, false, sizeof(Node));
    g_autoptr(GStringChunk) texts = g_string_chunk_new(1 << 16);
    g_autoptr(GHashTable) anchors = g_hash_table_new(g_str_hash, g_str_equal);
    YamlBuilder builder = {
        .document = document, .nodes = nodes, .texts = texts, .anchors = anchors};
    if (!parse_events(&builder, text, error))
        return false;
    for (guint cursor = 0; cursor < nodes->len; cursor = get_node(&builder, cursor)->next) {
        const Node *root = resolve_node(&builder, cursor);
        if (!is_null(root) &&
            !build_value(&builder, root,
                         (LrInsertPosition){.parent = roots, .location = root->location}, error))
            return false;
    }
    return true;
}
