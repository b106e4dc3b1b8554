#include "execute/shell_arguments.h"

#include <string.h>

// Without pipefail, "| tee log" would turn every failure into a pass.
#define SIMPLE_COMMAND_PREFIX "set -f -o pipefail; exec \"$0\" \"$@\""
// A list cannot use exec, and its later commands must not hide the program's failure.
#define COMMAND_LIST_PREFIX                                                                        \
    "set -e -f -o pipefail; program() { \"$0\" \"$@\" || exit; }; program \"$@\""

bool lr_shell_arguments_need_shell(const char *text)
{
    return strpbrk(text, "$`|&;<>(){}~#\\\n") != nullptr;
}

// The length of the operator with an ampersand, escape, quotation or bracketed text at `text`;
// else 1.
static gsize measure_token(const char *text)
{
    for (const char *const *pair = (const char *[]){"&&", ">&", "<&", "&>", "|&", nullptr}; *pair;
         pair++)
        if (g_str_has_prefix(text, *pair))
            return 2;
    static const char openers[] = "'\"`({", closers[] = "'\"`)}";
    if (*text == '\\')
        return text[1] ? 2 : 1;
    const char *opener = strchr(openers, *text);
    if (!opener)
        return 1;
    char closer = closers[opener - openers];
    guint depth = 1;
    gsize length = 1;
    for (; text[length] && depth > 0; length++) {
        if (text[length] == closer)
            depth--;
        else if (text[length] == *opener)
            depth++;
        else if (text[length] == '\\' && closer != '\'' && text[length + 1])
            length++;
    }
    return length;
}

// Line breaks become spaces, because bash would run each line as a separate command.
char *lr_shell_arguments_build_script(const char *text)
{
    g_autoptr(GString) line = g_string_new(nullptr);
    bool is_list = false, in_background = false;
    for (const char *c = text; *c;) {
        if (*c == '#' && (line->len == 0 || g_ascii_isspace(line->str[line->len - 1]))) {
            c += strcspn(c, "\n");
            continue;
        }
        // A here-document needs its lines.
        gsize length = g_str_has_prefix(c, "<<") ? strlen(c) : measure_token(c);
        g_string_append_len(line, *c == '\n' ? " " : c, (gssize)length);
        if (*c == '&' && length == 1 && !is_list) {
            g_string_append(line, " program=$!;");
            is_list = in_background = true;
        }
        is_list |= *c == ';' || g_str_has_prefix(c, "&&");
        c += length;
    }
    if (in_background)
        g_string_append(line, "\nwait $program");
    return g_strconcat(is_list ? COMMAND_LIST_PREFIX : SIMPLE_COMMAND_PREFIX, line->str, nullptr);
}
