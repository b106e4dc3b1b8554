// `kubectl proxy` on a private socket, so that kubectl does all authentication.
#pragma once

#include "kube/settings.h"

#include <gio/gio.h>

typedef struct {
    GSubprocess *process;
    int descriptor;  // of the socket's file, which has no name any more
    char *socket;    // a path to it
    char *namespace; // the settings', or else the one that kubectl would use
} LrKubeProxy;

LrKubeProxy *lr_kube_proxy_start(const LrKubeSettings *settings, GError **error);
void lr_kube_proxy_stop(LrKubeProxy *proxy);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LrKubeProxy, lr_kube_proxy_stop)
