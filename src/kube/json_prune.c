#include "kube/json_prune.h"

// From an opening quote to just past the closing one, or to the end of the text.
static const char *skip_string(const char *cursor)
{
    for (cursor++; *(cursor += strcspn(cursor, "\"\\")) == '\\';)
        cursor += cursor[1] ? 2 : 1;
    return *cursor ? cursor + 1 : cursor;
}

// From an opening bracket to the one that closes it, or to the end of the text.
static const char *find_closing_bracket(const char *cursor)
{
    for (gsize depth = 0; *(cursor += strcspn(cursor, "\"{}[]"));) {
        if (*cursor == '"') {
            cursor = skip_string(cursor);
            continue;
        }
        depth += *cursor == '{' || *cursor == '[' ? 1 : -1;
        if (!depth)
            break;
        cursor++;
    }
    return cursor;
}

static bool is_listed(const char *const *keys, const char *key, gsize length)
{
    for (; *keys; keys++)
        if (strncmp(*keys, key, length) == 0 && !(*keys)[length])
            return true;
    return false;
}

void lr_json_prune(GString *text, const char *const *keys)
{
    char *out = text->str;
    const char *pending = text->str; // from here on, nothing has been moved to `out`
    for (const char *cursor = pending, *quote; (quote = strchr(cursor, '"'));) {
        cursor = skip_string(quote);
        const char *value = cursor + strspn(cursor, ": \t\r\n");
        if ((*value != '{' && *value != '[') || !is_listed(keys, quote + 1, cursor - quote - 2))
            continue;
        cursor = find_closing_bracket(value);
        memmove(out, pending, value + 1 - pending);
        out += value + 1 - pending;
        pending = cursor;
    }
    g_string_erase(text, out - text->str, pending - out);
}
