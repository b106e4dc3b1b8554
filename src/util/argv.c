#include "util/argv.h"

#include <string.h>

GPtrArray *lr_argv_new()
{
    // With a reserved size of 0, `pdata` would be null instead of an empty list.
    return g_ptr_array_new_null_terminated(1, g_free, true);
}

void lr_argv_add(GPtrArray *argv, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_ptr_array_add(argv, g_strdup_vprintf(format, arguments));
    va_end(arguments);
}

void lr_argv_extend(GPtrArray *argv, const char *const *arguments)
{
    for (; arguments && *arguments; arguments++)
        g_ptr_array_add(argv, g_strdup(*arguments));
}

char *lr_shell_quote(const char *argument)
{
    static const char safe[] = G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-+=.,:/@%^";
    bool is_safe = *argument && !argument[strspn(argument, safe)];
    return is_safe ? g_strdup(argument) : g_shell_quote(argument);
}

char *lr_argv_format(const char *const *argv)
{
    GString *text = g_string_new(nullptr);
    for (; *argv; argv++) {
        g_autofree char *quoted = lr_shell_quote(*argv);
        g_string_append_printf(text, "%s%s", text->len ? " " : "", quoted);
    }
    return g_string_free(text, false);
}
