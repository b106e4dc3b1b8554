#include "util/source_path.h"

bool lr_source_is_separator(const char *source, const char *position)
{
    if (*position != ':')
        return *position == '/';
    g_autofree char *head = g_ascii_strdown(source, position - source);
    static const char *const patterns[] = {"-",         "*.tar", "*.tar.?z", "*.tar.zst",
                                           "*.tar.bz2", "*.t?z", "*.zip"};
    for (guint i = 0; i < G_N_ELEMENTS(patterns); i++)
        if (g_pattern_match_simple(patterns[i], head))
            return true;
    return false;
}
