// jansson records no source locations, so the accepted text is scanned again along with its tree.
#include "document/parsers.h"

#define VALUE_SEPARATORS " \t\r\n,:]}"

typedef struct {
    LrDocument *document;
    const char *cursor;
    const char *located; // the pointer that `location` refers to
    LrSourceLocation location;
} Scanner;

// Consumes a key, a scalar or an opening bracket, and returns its start.
static const char *consume_token(Scanner *scanner)
{
    const char *start = scanner->cursor + strspn(scanner->cursor, VALUE_SEPARATORS),
               *cursor = start + 1;
    if (*start == '"') {
        while (*(cursor += strcspn(cursor, "\\\"")) == '\\')
            cursor += 2;
        cursor++;
    } else if (*start != '{' && *start != '[') {
        cursor += strcspn(cursor, VALUE_SEPARATORS);
    }
    scanner->cursor = cursor;
    return start;
}

static bool record_value(Scanner *scanner, LrInsertPosition target, json_t *value, GError **error)
{
    const char *first = consume_token(scanner),
               *start = target.key ? consume_token(scanner) : first;
    target.location = scanner->location =
        lr_source_location_advance(scanner->location, scanner->located, first);
    scanner->located = first;
    bool keeps_source_text = json_is_number(value) || json_is_boolean(value);
    if (!lr_document_record_location(scanner->document, &target,
                                     keeps_source_text ? start : nullptr, scanner->cursor - start,
                                     error))
        return false;

    LrInsertPosition inner = {.parent = value, .depth = target.depth + 1};
    json_t *member;
    if (json_is_array(value)) {
        json_array_foreach (value, inner.index, member)
            if (!record_value(scanner, inner, member, error))
                return false;
    } else {
        json_object_foreach (value, inner.key, member)
            if (!record_value(scanner, inner, member, error))
                return false;
    }
    return true;
}

// jansson's messages for comments and trailing commas do not name the cause.
static const char *get_syntax_hint(const char *text, const char *last)
{
    if (*last == '/' || *last == '#')
        return " (JSON has no comments; YAML and TOML do)";
    const char *before = last - (last > text);
    while (before > text && g_ascii_isspace(*before))
        before--;
    return (*last == '}' || *last == ']') && *before == ',' ? " (JSON allows no trailing comma)"
                                                            : "";
}

static bool parse_tree(LrDocument *document, const char *text, size_t flags, json_t *roots,
                       GError **error)
{
    json_error_t failure;
    json_t *root = json_loads(text, flags | JSON_DECODE_ANY, &failure);
    if (!root) {
        LrSourceLocation location = {MAX(failure.line, 1), MAX(failure.column, 1)};
        if (json_error_code(&failure) == json_error_stack_overflow)
            return lr_document_check_depth(document, location, G_MAXUINT, error);
        if (json_error_code(&failure) == json_error_null_character)
            return lr_document_fail_at(document, location, error,
                                       "strings cannot contain a NUL character");
        return lr_document_fail_at(document, location, error, "%s%s", failure.text,
                                   get_syntax_hint(text, text + MAX(failure.position - 1, 0)));
    }
    json_array_append_new(roots, root);
    return true;
}

bool lr_document_parse_json(LrDocument *document, const char *text, json_t *roots, GError **error)
{
    Scanner scanner = {document, text, text, {1, 1}};
    return parse_tree(document, text, JSON_REJECT_DUPLICATES, roots, error) &&
           record_value(&scanner, (LrInsertPosition){.parent = roots}, json_array_get(roots, 0),
                        error);
}

bool lr_document_parse_lenient_json(LrDocument *document, const char *text, json_t *roots,
                                    GError **error)
{
    return parse_tree(document, text, 0, roots, error);
}
