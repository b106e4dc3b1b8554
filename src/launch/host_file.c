#include "launch/host_file.h"

#include "util/hostlist.h"
#include "util/text_file.h"

#include <string.h>

constexpr gsize MAX_HOST_FILE_BYTES = 32 << 20;

GStrv lr_hosts_read(const char *list, GError **error)
{
    if (*list != '@')
        return lr_hostlist_expand(list, error);
    g_autofree char *text = lr_text_file_load(list + 1, MAX_HOST_FILE_BYTES, error);
    return text ? lr_hostlist_parse_file(list + 1, text, error) : nullptr;
}

char *lr_hosts_resolve_path(const char *list, const char *base_directory)
{
    if (!base_directory || *list != '@' || g_path_is_absolute(list + 1))
        return g_strdup(list);
    return g_strconcat("@", base_directory, "/", list + 1, nullptr);
}

bool lr_host_is_local(const char *host)
{
    const char *local_name = g_get_host_name();
    gsize length = strlen(host);
    return g_str_equal(host, "localhost") || (strncmp(local_name, host, length) == 0 &&
                                              (!local_name[length] || local_name[length] == '.'));
}
