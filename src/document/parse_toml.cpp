// Converts toml++'s tree to a document. This is the only C++ file.
#include "document/parsers.h"

// Where toml++ is header-only, its assertions would fire on some bad input ahead of its own error.
#undef NDEBUG
#define NDEBUG

#include <algorithm>
#include <cmath>
#include <cstring>
#include <toml++/toml.h>
#include <vector>

namespace
{

LrSourceLocation to_location(const toml::source_region &region)
{
    return {region.begin.line, region.begin.column};
}

// Maps locations to pointers. Locations mostly ascend, so each search resumes from the last.
class Source
{
  public:
    explicit Source(const char *text) : lines{text}, cursor(text)
    {
        while ((text = strchr(text, '\n')))
            lines.push_back(++text);
    }

    const char *find(LrSourceLocation requested)
    {
        if (requested.line != location.line || requested.column < location.column) {
            cursor = lines[requested.line - 1];
            location.column = 1;
        }
        cursor = g_utf8_offset_to_pointer(cursor, requested.column - location.column);
        location = requested;
        return cursor;
    }

  private:
    std::vector<const char *> lines;
    const char *cursor;
    LrSourceLocation location{1, 1};
};

// null for a date, a time or an infinite number, which are kept as text.
json_t *create_value(const toml::node &node)
{
    switch (node.type()) {
    case toml::node_type::table:
        return json_object();
    case toml::node_type::array:
        return json_array();
    case toml::node_type::string:
        return json_string_nocheck(node.as_string()->get().c_str());
    case toml::node_type::integer:
        return json_integer(node.as_integer()->get());
    case toml::node_type::floating_point:
        return json_real(node.as_floating_point()->get());
    case toml::node_type::boolean:
        return json_boolean(node.as_boolean()->get());
    default:
        return nullptr;
    }
}

bool check_text(LrDocument *document, std::string_view text, LrSourceLocation location,
                GError **error)
{
    return !text.contains('\0') ||
           lr_document_fail_at(document, location, error, "strings cannot contain a NUL character");
}

bool build_value(LrDocument *document, Source &source, const toml::node &node,
                 LrInsertPosition target, GError **error);

// toml++ sorts keys by name; the order of variables and axes is the file's.
bool build_members(LrDocument *document, Source &source, const toml::table &table,
                   LrInsertPosition target, GError **error)
{
    std::vector<std::pair<const toml::key *, const toml::node *>> members;
    for (auto &&[key, value] : table)
        members.emplace_back(&key, &value);
    std::ranges::sort(members, std::less{},
                      [](const auto &member) { return member.first->source().begin; });
    for (auto [key, value] : members) {
        target.key = key->data();
        target.location = to_location(key->source());
        if (!check_text(document, key->str(), target.location, error) ||
            !build_value(document, source, *value, target, error))
            return false;
    }
    return true;
}

bool build_value(LrDocument *document, Source &source, const toml::node &node,
                 LrInsertPosition target, GError **error)
{
    if (node.is_string() && !check_text(document, node.as_string()->get(), target.location, error))
        return false;
    const char *source_text = nullptr;
    gsize length = 0;
    if (node.is_value() && !node.is_string()) {
        source_text = source.find(to_location(node.source()));
        length = strcspn(source_text, ",]}#\r\n");
        while (length && g_ascii_isspace(source_text[length - 1]))
            length--;
    }
    json_t *value = create_value(node);
    if (!value)
        value = json_stringn_nocheck(source_text, length);
    if (!lr_document_add(document, target, value, source_text, length, error))
        return false;

    LrInsertPosition inner{value, nullptr, 0, target.depth + 1, {}};
    if (node.is_table())
        return build_members(document, source, *node.as_table(), inner, error);
    if (node.is_array())
        for (const toml::node &item : *node.as_array()) {
            inner.location = to_location(item.source());
            if (!build_value(document, source, item, inner, error))
                return false;
        }
    return true;
}

// The last character of the string that opens at `cursor`.
const char *skip_string(const char *cursor)
{
    const char quote = *cursor;
    const bool long_form = cursor[1] == quote && cursor[2] == quote;
    for (cursor += long_form ? 3 : 1; *cursor; cursor++)
        if (*cursor == '\\' && quote == '"' && cursor[1])
            cursor++;
        else if (*cursor == quote &&
                 (!long_form || (cursor[1] == quote && cursor[2] == quote && cursor[3] != quote)))
            return long_form ? cursor + 2 : cursor;
    return cursor - 1;
}

// toml++ recurses without limit over the parts of a dotted key, so depth is checked beforehand.
bool check_nesting(LrDocument *document, const char *text, GError **error)
{
    guint dots = 0, brackets = 0;
    for (const char *cursor = text; *cursor; cursor++) {
        if (*cursor == '"' || *cursor == '\'')
            cursor = skip_string(cursor);
        else if (*cursor == '#')
            cursor = strchrnul(cursor, '\n') - 1;
        else if (*cursor == '.')
            dots++;
        else if (*cursor == '\n' || *cursor == ',' || *cursor == '=')
            dots = 0;
        else if (*cursor == '[' || *cursor == '{')
            brackets++;
        else if ((*cursor == ']' || *cursor == '}') && brackets)
            brackets--;
        if (std::max(dots, brackets) > LR_DOCUMENT_MAX_DEPTH)
            return lr_document_check_depth(
                document, lr_source_location_advance({1, 1}, text, cursor), G_MAXUINT, error);
    }
    return true;
}

} // namespace

bool lr_document_parse_toml(LrDocument *document, const char *text, json_t *roots, GError **error)
{
    if (!check_nesting(document, text, error))
        return false;
    try {
        Source source(text);
        return build_value(document, source, toml::parse(std::string_view(text)),
                           {roots, nullptr, 0, 0, {1, 1}}, error);
    } catch (const toml::parse_error &failure) {
        return lr_document_fail_at(document, to_location(failure.source()), error, "%s",
                                   failure.what());
    }
}
