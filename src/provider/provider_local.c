// The local host, or captured trees that stand for nodes. Only `inventory` uses it.
#include "provider/node_provider.h"
#include "util/format.h"

static GStrv list_sysroot_names(GStrv sysroots, GError **error)
{
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    g_autoptr(GHashTable) paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    for (char **path = sysroots; *path; path++) {
        g_autofree char *absolute = g_canonicalize_filename(*path, nullptr);
        g_autofree char *sys = g_build_filename(*path, "sys", nullptr);
        g_autofree char *base = g_path_get_basename(absolute);
        g_autofree char *name = lr_sanitize_text(base);
        const char *other = g_hash_table_lookup(paths, name);
        if (!g_file_test(sys, G_FILE_TEST_IS_DIR)) {
            lr_fail(error, "--sysroot %s: %s is not a directory", *path, sys);
            return nullptr;
        }
        if (other) {
            lr_fail(error, "--sysroot %s and %s would both be node '%s'", other, *path, name);
            return nullptr;
        }
        g_strv_builder_add(names, name);
        g_hash_table_insert(paths, g_steal_pointer(&name), *path);
    }
    return g_strv_builder_end(names);
}

static LrNodeProvider *local_open(const LrNodeProviderOptions *options, GError **error)
{
    GStrv nodes = options->sysroots ? list_sysroot_names(options->sysroots, error)
                                    : g_strdupv((GStrv)LR_STRV(g_get_host_name()));
    if (!nodes)
        return nullptr;
    LrNodeProvider *provider = g_new(LrNodeProvider, 1);
    *provider = (LrNodeProvider){.type = &lr_provider_local, .nodes = nodes};
    return provider;
}

static void local_close(LrNodeProvider *provider)
{
    g_strfreev(provider->nodes);
    g_free(provider);
}

const LrNodeProviderType lr_provider_local = {
    .launcher = "local", .open = local_open, .close = local_close};
