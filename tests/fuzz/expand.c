// The first line is the value of $V; the rest is expanded.
#include "util/env_expand.h"

#include <unistd.h>

int LLVMFuzzerTestOneInput(const guint8 *data, size_t size)
{
    g_autofree char *value = g_strndup(size ? (const char *)data : "", size);
    char *text = strchr(value, '\n');
    if (!text)
        return 0;
    *text++ = '\0';
    // putenv(), unlike setenv(), keeps no copy of each value that it was ever given.
    g_autofree char *entry = g_strconcat("V=", value, nullptr);
    putenv(entry);

    g_autofree char *unset = nullptr;
    g_autofree char *expanded = lr_env_expand(environ, text, &unset);
    g_assert(strpbrk(text, "$~") || g_str_equal(expanded, text));
    g_assert(!unset || (!g_getenv(unset) && strstr(expanded, unset)));
    g_autoptr(GPtrArray) words = g_ptr_array_new_with_free_func(g_free);
    lr_env_expand_arguments(environ, text, words, nullptr, nullptr);
    g_unsetenv("V");
    return 0;
}
