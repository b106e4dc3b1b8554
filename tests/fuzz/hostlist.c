// Host lists and host files: whatever is accepted holds only safe names and survives compression.
#include "util/hostlist.h"

#include <string.h>

static void check(const char *const *hosts)
{
    if (!hosts)
        return;
    for (const char *const *host = hosts; *host; host++)
        g_assert_true(**host && **host != '-' && !strpbrk(*host, " \t\n'\"$`;,:[]"));
    g_autofree char *list = lr_hostlist_compress(hosts);
    g_auto(GStrv) again = lr_hostlist_expand(list, nullptr);
    g_assert_true(again && g_strv_equal(hosts, (const char *const *)again));
}

int LLVMFuzzerTestOneInput(const guint8 *data, size_t size)
{
    g_autofree char *text = g_strndup(size ? (const char *)data : "", size);
    g_auto(GStrv) listed = lr_hostlist_expand(text, nullptr);
    g_auto(GStrv) filed = lr_hostlist_parse_file("hosts", text, nullptr);
    check((const char *const *)listed);
    check((const char *const *)filed);
    return 0;
}
