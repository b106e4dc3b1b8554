// What NCCL's debug output (NCCL_DEBUG=INFO) reveals about one run. Strings are interned.
#pragma once

#include <glib.h>

typedef enum {
    LR_LINK_LAYER_UNKNOWN,
    LR_LINK_LAYER_INFINIBAND,
    LR_LINK_LAYER_ROCE,
} LrLinkLayer;

typedef struct {
    const char *name;
    guint port;
    LrLinkLayer link_layer;
    double rate_gbps; // in Gbit/s; 0 unless NCCL_DEBUG_SUBSYS includes NET
} LrNcclHca;

typedef struct {
    const char *name;
    GArray *hcas;              // LrNcclHca: every port that NCCL may use, storage NICs included
    guint plugin_nic_count;    // as aws-ofi-nccl counts them; else 0
    GPtrArray *addresses;      // of the bootstrap interface, without a port
    const char *network;       // IB, Socket or a plugin's name; or null
    const char *version;       // of NCCL or RCCL; or null
    const char *nvlink_domain; // "<fabric UUID>/<clique id>"; or null
} LrNcclHost;

typedef enum {
    LR_MNNVL_UNKNOWN,
    LR_MNNVL_OFF,
    LR_MNNVL_ON,
} LrMnnvlState;

typedef struct {
    GPtrArray *hosts; // LrNcclHost: those that printed, in order of appearance
    GHashTable *hosts_by_name;
    GStrv variables;         // "NAME=value", with the first value that any rank printed; or null
    guint64 max_tuned_bytes; // the largest size whose algorithm a line names
    guint rank_count;        // of the largest communicator, which the next members describe; or 0
    LrMnnvlState mnnvl;
    guint clique_size;  // ranks in the smallest NVLink clique; 0 when unknown
    guint domain_count; // NCCL's nNodes, which counts an NVLink domain once; 0 when unknown
} LrNcclInfo;

LrNcclInfo *lr_nccl_info_new();
void lr_nccl_info_free(LrNcclInfo *info);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LrNcclInfo, lr_nccl_info_free)

LrNcclHost *lr_nccl_info_get_or_add_host(LrNcclInfo *info, const char *name);
// Both return null if there is no such host, or `info` is null.
const LrNcclHost *lr_nccl_info_find_host(const LrNcclInfo *info, const char *name);
const LrNcclHost *lr_nccl_info_find_host_by_address(const LrNcclInfo *info, const char *address);
