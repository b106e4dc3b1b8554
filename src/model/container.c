#include "model/container.h"

#include <string.h>

#define DOCKER_SCHEME "docker://"

void lr_container_free(LrContainer *container)
{
    g_free(container->image);
    g_strfreev(container->mounts);
    g_strfreev(container->args);
    g_free(container->cache_directory);
    g_free(container);
}

// "oras://...", or one of Apptainer's local transports.
static bool has_scheme(const char *image)
{
    return strstr(image, "://") ||
           g_regex_match_simple("^(oci|oci-archive|docker-archive|docker-daemon):", image, 0, 0);
}

bool lr_container_image_is_path(const char *image)
{
    return !has_scheme(image) && g_regex_match_simple("^[./]|\\.(sif|sqsh|squashfs)$", image, 0, 0);
}

// Docker's rule: the first component is a registry if it has a domain or a port, or is "localhost".
static char *find_registry_separator(char *name)
{
    char *slash = strchr(name, '/');
    bool is_registry =
        slash && (name + strcspn(name, ".:") < slash || g_str_has_prefix(name, "localhost/"));
    return is_registry ? slash : nullptr;
}

char *lr_container_format_reference(const char *image, LrContainerRuntime runtime)
{
    if (g_str_has_prefix(image, DOCKER_SCHEME))
        image += strlen(DOCKER_SCHEME);
    else if (has_scheme(image))
        return g_strdup(image);
    g_autofree char *name = g_strdup(image);
    if (runtime != LR_RUNTIME_PYXIS)
        return g_strconcat(DOCKER_SCHEME, g_strdelimit(name, "#", '/'), nullptr);
    char *separator = strchr(name, '#') ? nullptr : find_registry_separator(name);
    if (separator)
        *separator = '#';
    return g_steal_pointer(&name);
}
