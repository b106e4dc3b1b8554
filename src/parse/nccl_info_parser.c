// The message formats are those of NCCL 2.8 to 2.32 and of aws-ofi-nccl.
#include "parse/nccl_info_parser.h"

#include "parse/cell.h"

#include <stdio.h>

constexpr guint MAX_HOSTS = 32768;
constexpr guint MAX_HCAS_PER_HOST = 128;
constexpr guint MAX_ADDRESSES_PER_HOST = 16;
constexpr guint MAX_VARIABLES = 256;

// Indexed by NCCL_ALGO_*, which older versions print as a number.
static const struct {
    const char *name, *other_spelling;
} algorithms[] = {
    {"tree", "tree"},
    {"ring", "ring"},
    {"collnet_direct", "collnetdirect"},
    {"collnet_chain", "collnetchain"},
    {"nvls", "nvls"},
    {"nvls_tree", "nvlstree"},
    {"pat", "pat"},
};

const char *lr_nccl_find_algorithm(const char *name, gsize length)
{
    const LrCell cell = {.text = name, .length = length};
    for (guint i = 0; i < G_N_ELEMENTS(algorithms); i++)
        if (lr_cell_equals(&cell, algorithms[i].name) ||
            lr_cell_equals(&cell, algorithms[i].other_spelling))
            return lr_intern_string(algorithms[i].name);
    return nullptr;
}

static const char *intern_first_token(const char *text)
{
    LrCell token = lr_cell_parse_first(text);
    return lr_cell_intern(&token, false);
}

bool lr_nccl_parse_version(LrTable *table, const char *text)
{
    static const struct {
        const char *prefix, *name;
        bool implies_rccl;
    } components[] = {
        {"NCCL version", "nccl", false}, {"cudaDriverVersion", "cuda_driver", false},
        {"RCCL version", "rccl", true},  {"HIP version", "hip", true},
        {"ROCm version", "rocm", true},  {"rccl-tests: Version", LR_TOOL_RCCL, true},
    };
    for (guint i = 0; i < G_N_ELEMENTS(components); i++) {
        const char *rest = lr_skip_prefix(text, components[i].prefix);
        if (!rest)
            continue;
        LrCell version = lr_cell_parse_first(*rest == ':' ? rest + 1 : rest);
        if (!lr_cell_equals(&version, "Unknown") &&
            !g_environ_getenv(table->versions, components[i].name))
            lr_table_add_version(table, components[i].name, lr_cell_intern(&version, false));
        const char *tool = table->dims.value[LR_DIM_TOOL];
        if (components[i].implies_rccl && (!tool || g_str_equal(tool, LR_TOOL_NCCL)))
            lr_table_set_dim(table, LR_DIM_TOOL, LR_TOOL_RCCL);
        return true;
    }
    return false;
}

// "eth0:192.0.2.11<0>"; an IPv6 address may end in "%eth0".
static void add_address(LrNcclHost *host, const char *text)
{
    const char *colon = strchr(text, ':');
    if (!colon || colon[strcspn(colon, "< ")] != '<')
        return;
    LrCell cell = {.text = colon + 1, .length = strcspn(colon + 1, "<%")};
    const char *address =
        host->addresses->len < MAX_ADDRESSES_PER_HOST ? lr_cell_intern(&cell, false) : nullptr;
    if (address && !g_ptr_array_find(host->addresses, address, nullptr))
        g_ptr_array_add(host->addresses, (gpointer)address);
}

static LrLinkLayer parse_link_layer(const char *text)
{
    if (g_str_has_prefix(text, "IB"))
        return LR_LINK_LAYER_INFINIBAND;
    return g_str_has_prefix(text, "RoCE") ? LR_LINK_LAYER_ROCE : LR_LINK_LAYER_UNKNOWN;
}

static void add_hca(LrNcclHost *host, char *name, guint port, const char *link_layer,
                    double rate_gbps)
{
    // With GPUDirect's data-direct path, NCCL lists a port a second time under this suffix.
    if (g_str_has_suffix(name, "_dma"))
        *strrchr(name, '_') = '\0';
    LR_FOREACH_VALUE (LrNcclHca, hca, host->hcas)
        if (hca->port == port && g_str_equal(hca->name, name)) {
            hca->rate_gbps = MAX(hca->rate_gbps, rate_gbps);
            return;
        }
    if (host->hcas->len == MAX_HCAS_PER_HOST)
        return;
    LrNcclHca hca = {lr_intern_string(name), port, parse_link_layer(link_layer), rate_gbps};
    g_array_append_val(host->hcas, hca);
}

#define NAME_FORMAT "%63[A-Za-z0-9_.-]"

// Returns the number that starts `text`, or 0, clamped to the range of an int.
static guint parse_count(const char *text)
{
    return text ? MIN(g_ascii_strtoull(text, nullptr, 10), G_MAXINT) : 0;
}

// Returns the text after `key` and any spaces; or null.
static const char *find_value(const char *text, const char *key)
{
    const char *start = strstr(text, key);
    return start ? lr_skip_prefix(start, key) : nullptr;
}

// "[0]mlx5_0:1/IB [1]mlx5_1:1:0:2/RoCE [2]={mlx5_2:1/RoCE, mlx5_3:1/RoCE} [RO]; OOB eth0:..."
static void parse_hca_list(LrNcclHost *host, const char *text)
{
    const char *end = strchrnul(text, ';');
    for (guint i = 0; text < end && i < 4 * MAX_HCAS_PER_HOST; i++) {
        char name[64], port[8], entry[128];
        gsize length = strcspn(text, "]{ ");
        g_strlcpy(entry, text, MIN(length + 1, sizeof entry));
        const char *slash = strchr(entry, '/');
        if (slash && sscanf(entry, NAME_FORMAT ":%7[0-9]", name, port) == 2)
            add_hca(host, name, parse_count(port), slash + 1, 0);
        text += length + 1;
    }
    add_address(host, find_value(end, "OOB ") ?: "");
}

// "0] mlx5_0:uverbs0:1/IB provider=Mlx5 speed=400000 context=..."; the speed is in Mbit/s.
static void parse_hca_speed(LrNcclHost *host, const char *text)
{
    char name[64], port[8], link_layer[8];
    if (sscanf(text, "%*[0-9]] " NAME_FORMAT ":%*[^:]:%7[0-9]/%7s", name, port, link_layer) == 3)
        add_hca(host, name, parse_count(port), link_layer,
                parse_count(find_value(text, " speed=")) / 1e3);
}

// "0x9f01000 fabric UUID 7b4e4d7a.a3c1 cliqueId 0x7ffe state 3". A zero UUID is not a domain.
static void parse_nvlink_domain(LrNcclHost *host, const char *text)
{
    char uuid[40], clique[16];
    if (host->nvlink_domain ||
        sscanf(text, "%*s fabric UUID %39[0-9a-f.] cliqueId %15[0-9a-fx]", uuid, clique) != 2 ||
        g_str_equal(uuid, "0.0"))
        return;
    g_autofree char *domain = g_strconcat(uuid, "/", clique, nullptr);
    host->nvlink_domain = lr_intern_string(domain);
}

static void parse_host_message(LrNcclHost *host, const char *message)
{
    const char *rest;
    if ((rest = lr_skip_prefix(message, "NET/IB : Using")))
        parse_hca_list(host, rest);
    else if ((rest = lr_skip_prefix(message, "NET/IB: [")))
        parse_hca_speed(host, rest);
    else if (lr_skip_prefix(message, "NET/OFI Selected"))
        host->plugin_nic_count = parse_count(find_value(message, "(found "));
    else if (lr_skip_prefix(message, "Bootstrap"))
        add_address(host, find_value(message, ": Using ") ?: "");
    else if ((rest = lr_skip_prefix(message, "MNNVL busId ")))
        parse_nvlink_domain(host, rest);
    else if ((rest = lr_skip_prefix(message, "NCCL version")
                         ?: lr_skip_prefix(message, "RCCL version")))
        host->version = host->version ?: intern_first_token(*rest == ':' ? rest + 1 : rest);
}

static void parse_network(LrTable *table, LrNcclHost *host, const char *text)
{
    // One rank that falls back to sockets slows all ranks.
    bool is_socket = lr_skip_prefix(text, "Socket") != nullptr;
    if (!is_socket && table->transport && (!host || host->network))
        return;
    g_autofree char *name = lr_format_excerpt(is_socket ? "Socket" : text);
    if (is_socket || !table->transport)
        table->transport = lr_intern_string(name);
    if (host)
        host->network = lr_intern_string(name);
}

// "NCCL_ALGO set by environment to Ring"; an integer is followed by a period.
static void parse_variable(LrNcclInfo *info, const char *message)
{
    const char *value = find_value(message, " set by environment to ");
    g_autofree char *name = g_strndup(message, strspn(message, G_CSET_A_2_Z G_CSET_DIGITS "_"));
    if (!value || g_environ_getenv(info->variables, name) ||
        (info->variables && g_strv_length(info->variables) == MAX_VARIABLES))
        return;
    g_autofree char *text = lr_format_excerpt(value);
    char *number_end = text + strspn(text, "-" G_CSET_DIGITS);
    if (number_end > text && g_str_equal(number_end, "."))
        *number_end = '\0';
    info->variables = g_environ_setenv(info->variables, name, text, false);
}

// "comm 0x55 rank 0 nRanks 16 nNodes 2 localRanks 8 localRank 0 MNNVL 0"
static void parse_communicator(LrNcclInfo *info, const char *message)
{
    const char *nodes = find_value(message, " nNodes "), *mnnvl = find_value(message, " MNNVL ");
    guint rank_count = parse_count(find_value(message, " nRanks "));
    if (!nodes || rank_count <= info->rank_count)
        return;
    info->rank_count = rank_count;
    info->domain_count = parse_count(nodes);
    if (mnnvl)
        info->mnnvl = parse_count(mnnvl) ? LR_MNNVL_ON : LR_MNNVL_OFF;
}

// "MNNVL 1 cliqueId 7ffe cliqueSize 72 cliqueRank 0"
static void parse_clique(LrNcclInfo *info, const char *message)
{
    guint size = parse_count(find_value(message, " cliqueSize "));
    if (!size || !lr_skip_prefix(message, "MNNVL 1 "))
        return;
    info->mnnvl = LR_MNNVL_ON;
    info->clique_size = info->clique_size ? MIN(info->clique_size, size) : size;
}

// Returns the size in "AllReduce: 1024 Bytes -> Algo RING", where old versions omit the name; or
// null for any other message.
static const char *find_tuning_size(const char *message)
{
    const char *size = message;
    while (g_ascii_isalpha(*size))
        size++;
    if (size > message && !(size = lr_skip_prefix(size, ":")))
        return nullptr;
    const char *end = size;
    while (g_ascii_isdigit(*end))
        end++;
    return end > size && lr_skip_prefix(end, " Bytes -> Algo ") ? size : nullptr;
}

static void parse_tuning(LrTable *table, const char *size_text)
{
    guint64 size = g_ascii_strtoull(size_text, nullptr, 10);
    if (size < table->nccl->max_tuned_bytes)
        return;
    table->nccl->max_tuned_bytes = size;
    LrCell algorithm = lr_cell_parse_first(find_value(size_text, " Algo "));
    if (algorithm.type == LR_CELL_INTEGER && algorithm.integer < G_N_ELEMENTS(algorithms))
        table->algorithm = lr_intern_string(algorithms[algorithm.integer].name);
    else
        table->algorithm = lr_nccl_find_algorithm(algorithm.text, algorithm.length);
}

bool lr_nccl_info_may_parse(const char *message)
{
    switch (*message) {
    case 'A':
        return find_tuning_size(message);
    case 'B':
        return lr_skip_prefix(message, "Bootstrap") || find_tuning_size(message);
    case 'M':
        return lr_skip_prefix(message, "MNNVL ");
    case 'N':
        return lr_skip_prefix(message, "NCCL") || lr_skip_prefix(message, "NET/IB : Using") ||
               lr_skip_prefix(message, "NET/IB: [") || lr_skip_prefix(message, "NET/OFI Selected");
    case 'R':
        return lr_skip_prefix(message, "RCCL") ||
               (lr_skip_prefix(message, "Reduce") && find_tuning_size(message));
    case 'U':
        return lr_skip_prefix(message, "Using network ");
    case 'c':
        return lr_skip_prefix(message, "comm 0x") || lr_skip_prefix(message, "cudaDriverVersion");
    case 'n':
        return lr_skip_prefix(message, "ncclCommInit");
    default:
        return g_ascii_isdigit(*message) && find_tuning_size(message);
    }
}

void lr_nccl_info_parse_message(LrTable *table, const char *host_name, const char *message)
{
    if (!lr_nccl_info_may_parse(message))
        return;
    LrNcclInfo *info = table->nccl = table->nccl ?: lr_nccl_info_new();
    LrNcclHost *host = nullptr;
    if (host_name && (info->hosts->len < MAX_HOSTS || lr_nccl_info_find_host(info, host_name))) {
        host = lr_nccl_info_get_or_add_host(info, host_name);
        parse_host_message(host, message);
    }
    const char *rest;
    if ((rest = lr_skip_prefix(message, "Using network ")))
        parse_network(table, host, rest);
    else if (lr_skip_prefix(message, "NCCL_") || lr_skip_prefix(message, "RCCL_"))
        parse_variable(info, message);
    else if (lr_skip_prefix(message, "comm 0x"))
        parse_communicator(info, message);
    else if (lr_skip_prefix(message, "MNNVL "))
        parse_clique(info, message);
    else if ((rest = find_tuning_size(message)))
        parse_tuning(table, rest);
    else
        lr_nccl_parse_version(table, message);
}

void lr_nccl_info_finish(LrTable *table)
{
    // HPC-X's plugin calls the network IBext, with a version suffix.
    if (!table->nccl || !table->transport || !g_str_has_prefix(table->transport, "IB"))
        return;
    bool has_infiniband = false, has_roce = false;
    LR_FOREACH (LrNcclHost, host, table->nccl->hosts)
        LR_FOREACH_VALUE (LrNcclHca, hca, host->hcas) {
            has_infiniband |= hca->link_layer == LR_LINK_LAYER_INFINIBAND;
            has_roce |= hca->link_layer == LR_LINK_LAYER_ROCE;
        }
    if (has_roce)
        table->transport = lr_intern_string(has_infiniband ? "IB+RoCE" : "RoCE");
}
