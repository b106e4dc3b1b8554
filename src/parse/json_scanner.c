#include "parse/json_scanner.h"

const char *lr_json_scanner_get_parent(const LrJsonScanner *json, guint up)
{
    guint level = json->depth - up - 1;
    return up < json->depth && level < LR_JSON_DEPTH ? json->parents[level] : "";
}

static const char *scan_string(LrJsonScanner *json, const char *text, LrCell *value)
{
    const char *start = ++text;
    for (; *text && *text != '"'; text++)
        text += *text == '\\' && text[1];
    if (!*text)
        return text;
    const char *end = text, *rest = lr_skip_prefix(text + 1, "");
    if (*rest == ':') {
        gsize length = MIN((gsize)(end - start), sizeof json->key - 1);
        memcpy(json->key, start, length);
        json->key[length] = '\0';
        return rest + 1;
    }
    start += strspn(start, " ");
    while (end > start && end[-1] == ' ')
        end--;
    *value = lr_cell_parse(start, end - start);
    return rest;
}

bool lr_json_scan(LrJsonScanner *json, LrInvocationState *invocation, const LrLine *line,
                  LrJsonVisitFunc visit)
{
    const char *text = line->text;
    if (line->is_comment || !*text || !strchr("{}[]\",", *text) ||
        (*text == '[' && !strchr("{[]\"", *lr_skip_prefix(text, "["))))
        return false;
    while (*(text = lr_skip_prefix(text, ""))) {
        LrCell value = {};
        char c = *text;
        if (c == '"') {
            text = scan_string(json, text, &value);
        } else if (c == '{' || c == '[') {
            if (json->depth++ < LR_JSON_DEPTH)
                memcpy(json->parents[json->depth - 1], json->key, sizeof json->key);
            json->key[0] = '\0';
            visit(invocation, line, LR_JSON_OPEN, &(LrCell){.text = text++, .length = 1});
        } else if (c == '}' || c == ']') {
            g_strlcpy(json->key, lr_json_scanner_get_parent(json, 0), sizeof json->key);
            json->depth -= json->depth > 0;
            visit(invocation, line, c == '}' ? LR_JSON_OBJECT_END : LR_JSON_LIST_END, nullptr);
            text++;
        } else if (c == ',') {
            json->key[0] = '\0';
            visit(invocation, line, LR_JSON_COMMA, nullptr);
            text++;
        } else {
            gsize length = strcspn(text, ",]} \t");
            if (text[length] || !line->is_truncated)
                value = lr_skip_prefix(text, "null") ? lr_cell_parse("N/A", 3)
                                                     : lr_cell_parse(text, length);
            text += length;
        }
        if (value.text)
            visit(invocation, line, LR_JSON_VALUE, &value);
    }
    return true;
}
