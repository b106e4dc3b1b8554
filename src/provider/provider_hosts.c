// A list of hosts that no scheduler manages.
#include "launch/host_file.h"
#include "provider/node_provider.h"

static LrNodeProvider *hosts_open(const LrNodeProviderOptions *options, GError **error)
{
    if (options->quarantine) {
        lr_fail(error, "--drain requires --slurm: a host list has no scheduler to drain nodes in");
        return nullptr;
    }
    GStrv nodes = lr_hosts_read(options->hosts, error);
    if (!nodes)
        return nullptr;
    LrNodeProvider *provider = g_new(LrNodeProvider, 1);
    *provider = (LrNodeProvider){.type = &lr_provider_hosts, .nodes = nodes};
    return provider;
}

static void hosts_close(LrNodeProvider *provider)
{
    g_strfreev(provider->nodes);
    g_free(provider);
}

const LrNodeProviderType lr_provider_hosts = {.open = hosts_open, .close = hosts_close};
