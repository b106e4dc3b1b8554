#include "evaluate/signature_evidence.h"

#include "model/gpu_spec.h"
#include "model/log/nccl_info.h"
#include "util/hostlist.h"

// NCCL prints its hints right after the warning, but other ranks' lines may come between.
constexpr guint64 MAX_HINT_DISTANCE_LINES = 16;
constexpr guint MAX_LISTED_DEVICES = 8;

static bool is_between_nodes(const LrTest *test)
{
    guint node_count = test->hosts ? g_strv_length(test->hosts) : 0;
    LR_FOREACH (const LrTable, table, test->tables) {
        // Within one NVLink domain, no data crosses a NIC.
        if (table->nccl && table->nccl->domain_count == 1)
            return false;
        node_count = MAX(node_count, table->hosts->len);
        node_count = MAX(node_count, table->nccl ? table->nccl->hosts->len : 0);
    }
    return node_count > 1;
}

static bool has_linked_gpus(const LrTest *test)
{
    LR_FOREACH (const LrTable, table, test->tables) {
        const char *model = table->dims.value[LR_DIM_GPU];
        const LrGpuSpec *gpu = model ? lr_gpu_spec_find(model) : nullptr;
        if (gpu && gpu->topology != LR_GPU_PCIE)
            return true;
    }
    return false;
}

static bool is_in_scope(const LrTest *test, LrSignatureScope scope)
{
    switch (scope) {
    case LR_APPLIES_BETWEEN_NODES:
        return is_between_nodes(test);
    case LR_APPLIES_TO_LINKED_GPUS:
        return has_linked_gpus(test);
    case LR_APPLIES_TO_GPUDIRECT_GPUS:
        return has_linked_gpus(test) && is_between_nodes(test);
    default:
        return true;
    }
}

static bool is_cancelled(const LrTest *test, const LrSignatureMatch *match)
{
    if (!match->signature->unless)
        return false;
    LR_FOREACH (const LrSignatureMatch, other, test->signature_matches)
        if (g_strcmp0(other->host, match->host) == 0 &&
            strstr(match->signature->unless, other->signature->code))
            return true;
    return false;
}

bool lr_signature_match_applies(const LrTest *test, const LrSignatureMatch *match)
{
    return is_in_scope(test, match->signature->scope) && !is_cancelled(test, match);
}

// The host that the log shows to have this socket address; else the address.
static const char *resolve_peer(const LrTest *test, const char *address)
{
    LR_FOREACH (const LrTable, table, test->tables) {
        const LrNcclHost *host = lr_nccl_info_find_host_by_address(table->nccl, address);
        if (host)
            return host->name;
    }
    return address;
}

// The distinct values of the matches of one code. The arrays borrow their strings.
typedef struct {
    GPtrArray *reporters, *peers, *devices;
    const char *related_detail;
} Evidence;

static void clear_evidence(Evidence *evidence)
{
    g_ptr_array_unref(evidence->reporters);
    g_ptr_array_unref(evidence->peers);
    g_ptr_array_unref(evidence->devices);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Evidence, clear_evidence)

static void add_distinct(GPtrArray *strings, const char *text)
{
    if (text && !g_ptr_array_find_with_equal_func(strings, text, g_str_equal, nullptr))
        g_ptr_array_add(strings, (gpointer)text);
}

static Evidence collect_evidence(const LrTest *test, const LrLogSignature *signature)
{
    Evidence evidence = {
        .reporters = g_ptr_array_new_null_terminated(1, nullptr, true),
        .peers = g_ptr_array_new(),
        .devices = g_ptr_array_new_null_terminated(1, nullptr, true),
    };
    LR_FOREACH (const LrSignatureMatch, match, test->signature_matches) {
        const char *code = match->signature->code;
        if (g_strcmp0(code, signature->related) == 0) {
            evidence.related_detail = match->detail;
        } else if (g_str_equal(code, signature->code) && !is_cancelled(test, match)) {
            add_distinct(evidence.reporters, match->host);
            add_distinct(evidence.peers, match->peer);
        } else {
            continue;
        }
        if (evidence.devices->len < MAX_LISTED_DEVICES)
            add_distinct(evidence.devices, match->device);
    }
    return evidence;
}

// null unless the evidence points to a single host.
static const char *find_faulty_host(const LrTest *test, LrFaultLocation location,
                                    const Evidence *evidence)
{
    const char *only_reporter =
        evidence->reporters->len == 1 ? evidence->reporters->pdata[0] : nullptr;
    const char *only_peer =
        evidence->peers->len == 1 ? resolve_peer(test, evidence->peers->pdata[0]) : nullptr;
    if (only_peer && g_hostname_is_ip_address(only_peer))
        only_peer = nullptr;
    switch (location) {
    case LR_LOCATION_NODE:
        return only_reporter;
    case LR_LOCATION_PEER:
        return only_peer;
    case LR_LOCATION_FABRIC:
        // One failed connection has two ends; several that share an end identify it.
        if (evidence->reporters->len > 1)
            return only_peer;
        return evidence->peers->len > 1 ? only_reporter : nullptr;
    default:
        return nullptr;
    }
}

// The first of NCCL's hints that the same host printed after the match; or null.
static const char *find_hint(const LrTest *test, const LrSignatureMatch *match)
{
    LR_FOREACH (const LrSignatureMatch, hint, test->signature_matches)
        if (g_str_equal(hint->signature->code, LR_SIGNATURE_HINT) && hint->line > match->line &&
            hint->line - match->line <= MAX_HINT_DISTANCE_LINES &&
            g_strcmp0(hint->host, match->host) == 0)
            return hint->detail;
    return nullptr;
}

static const char *find_variable(const LrTest *test, const char *name)
{
    const char *value = test->environment ? g_environ_getenv(test->environment, name) : nullptr;
    LR_FOREACH (const LrTable, table, test->tables)
        if (table->nccl && table->nccl->variables)
            value = g_environ_getenv(table->nccl->variables, name) ?: value;
    return value;
}

// "NCCL_P2P_LEVEL=LOC" for those of the signature's variables that the run had set; or null.
static char *format_settings(const LrTest *test, const LrLogSignature *signature)
{
    g_auto(GStrv) names = g_strsplit(signature->variables ?: "", " ", -1);
    g_autoptr(GString) settings = g_string_new(nullptr);
    for (char **name = names; *name; name++) {
        const char *value = find_variable(test, *name);
        if (value)
            g_string_append_printf(settings, "%s%s=%s", settings->len ? " " : "", *name, value);
    }
    return settings->len ? g_strdup(settings->str) : nullptr;
}

LrFinding *lr_signature_build_finding(const LrTest *test, const LrSignatureMatch *first,
                                      const LrFindingType *type)
{
    const LrLogSignature *signature = first->signature;
    g_auto(Evidence) evidence = collect_evidence(test, signature);
    g_autofree char *reporters =
        evidence.reporters->len
            ? lr_hostlist_compress((const char *const *)evidence.reporters->pdata)
            : nullptr;
    g_autofree char *devices =
        evidence.devices->len ? g_strjoinv(", ", (char **)evidence.devices->pdata) : nullptr;
    g_autofree char *settings = format_settings(test, signature);
    bool has_status = first->status >= 0;
    return lr_finding_new(
        type, LR_VALUES(LR_TEXT("fault_location", lr_fault_location_to_string(signature->location)),
                        LR_TEXT("host", find_faulty_host(test, signature->location, &evidence)),
                        LR_TEXT("reporter", reporters), LR_TEXT("device", devices),
                        LR_TEXT("peer", first->peer ? resolve_peer(test, first->peer) : nullptr),
                        LR_TEXT("peer_address", first->peer), LR_TEXT("detail", first->detail),
                        LR_TEXT("related", evidence.related_detail), LR_TEXT("settings", settings),
                        LR_TEXT("hint", find_hint(test, first)), LR_LINE(first->line),
                        LR_TEXT("status_name", lr_completion_status_to_string(first->status)),
                        LR_OPTIONAL_INTEGER("status", has_status, first->status)));
}
