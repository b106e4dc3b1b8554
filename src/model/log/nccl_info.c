#include "model/log/nccl_info.h"

#include "util/intern.h"

static void free_host(gpointer data)
{
    LrNcclHost *host = data;
    g_array_unref(host->hcas);
    g_ptr_array_unref(host->addresses);
    g_free(host);
}

LrNcclInfo *lr_nccl_info_new()
{
    LrNcclInfo *info = g_new0(LrNcclInfo, 1);
    info->hosts = g_ptr_array_new_with_free_func(free_host);
    info->hosts_by_name = g_hash_table_new(g_str_hash, g_str_equal);
    return info;
}

void lr_nccl_info_free(LrNcclInfo *info)
{
    g_hash_table_unref(info->hosts_by_name);
    g_ptr_array_unref(info->hosts);
    g_strfreev(info->variables);
    g_free(info);
}

LrNcclHost *lr_nccl_info_get_or_add_host(LrNcclInfo *info, const char *name)
{
    LrNcclHost *host = g_hash_table_lookup(info->hosts_by_name, name);
    if (host)
        return host;
    host = g_new0(LrNcclHost, 1);
    host->name = lr_intern_string(name);
    host->hcas = g_array_new(false, false, sizeof(LrNcclHca));
    host->addresses = g_ptr_array_new();
    g_ptr_array_add(info->hosts, host);
    g_hash_table_insert(info->hosts_by_name, (gpointer)host->name, host);
    return host;
}

const LrNcclHost *lr_nccl_info_find_host(const LrNcclInfo *info, const char *name)
{
    return info ? g_hash_table_lookup(info->hosts_by_name, name) : nullptr;
}

const LrNcclHost *lr_nccl_info_find_host_by_address(const LrNcclInfo *info, const char *address)
{
    for (guint i = 0; info && i < info->hosts->len; i++) {
        const LrNcclHost *host = info->hosts->pdata[i];
        if (g_ptr_array_find_with_equal_func(host->addresses, address, g_str_equal, nullptr))
            return host;
    }
    return nullptr;
}
