#include "document/loader.h"

#include "document/parsers.h"
#include "util/text_file.h"

constexpr gsize MAX_BYTES = (gsize)LR_DOCUMENT_MAX_MIB << 20;

typedef bool (*ParseFunc)(LrDocument *document, const char *text, json_t *roots, GError **error);

static ParseFunc select_parser(const char *name, const char *text, ParseFunc parse_json)
{
    g_autofree char *lower = g_ascii_strdown(name, -1);
    if (g_str_has_suffix(lower, ".toml"))
        return lr_document_parse_toml;
    if (g_str_has_suffix(lower, ".yaml") || g_str_has_suffix(lower, ".yml"))
        return lr_document_parse_yaml;
    if (g_str_has_suffix(lower, ".json") || text[strspn(text, " \t\r\n")] == '{')
        return parse_json;
    return lr_document_parse_yaml;
}

// `text` is null if it could not be loaded.
static LrDocument *parse_text(const char *name, const char *text, ParseFunc parse_json,
                              GError **error)
{
    if (!text)
        return nullptr;
    g_autoptr(LrDocument) document = lr_document_new(name);
    ParseFunc parse = select_parser(name, text, parse_json);
    if (!parse(document, text, lr_document_get_roots(document), error))
        return nullptr;
    return g_steal_pointer(&document);
}

LrDocument *lr_document_parse(const char *name, const char *text, gsize length, GError **error)
{
    if (length > MAX_BYTES) {
        lr_fail(error, "%s: larger than the limit of %d MiB", name, LR_DOCUMENT_MAX_MIB);
        return nullptr;
    }
    g_autofree char *decoded = lr_text_decode(name, text, length, error);
    return parse_text(name, decoded, lr_document_parse_json, error);
}

LrDocument *lr_document_load(const char *path, GError **error)
{
    g_autofree char *text = lr_text_file_load(path, MAX_BYTES, error);
    return parse_text(path, text, lr_document_parse_json, error);
}

json_t *lr_document_load_foreign(const char *path, GError **error)
{
    g_autofree char *text = lr_text_file_load(path, MAX_BYTES, error);
    g_autoptr(LrDocument) document = parse_text(path, text, lr_document_parse_lenient_json, error);
    return document ? json_incref(lr_document_get_root(document)) : nullptr;
}
