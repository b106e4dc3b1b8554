// Slurm's nodes: those of the current allocation, or idle ones that are allocated for the run.
#include "launch/host_file.h"
#include "launch/slurm_topology.h"
#include "model/inventory/node_summary.h"
#include "provider/node_provider.h"
#include "slurm/allocation.h"
#include "slurm/drain.h"
#include "slurm/sinfo.h"
#include "util/argv.h"
#include "util/hostlist.h"
#include "util/log.h"

#include <stdio.h>

typedef struct {
    LrNodeProvider base;
    LrNodeProviderOptions options;
    LrSlurmAllocation *allocation; // null in an existing allocation, and in a dry run
    LrSlurmTopology *topology;
    GHashTable *drain_reasons; // of the drained nodes that --undrain retests
    char *own_reservation;     // created for those; or null
} SlurmProvider;

static void slurm_close(LrNodeProvider *provider)
{
    SlurmProvider *slurm = (SlurmProvider *)provider;
    g_clear_pointer(&slurm->allocation, lr_slurm_allocation_free);
    if (slurm->own_reservation)
        lr_slurm_delete_reservation(slurm->own_reservation);
    g_free(slurm->own_reservation);
    g_hash_table_unref(slurm->drain_reasons);
    g_clear_pointer(&slurm->topology, lr_slurm_topology_free);
    g_strfreev(provider->nodes);
    g_clear_pointer(&provider->switches, g_hash_table_unref);
    g_strfreev(provider->excluded);
    g_free(provider->job_id);
    g_free(slurm);
}

// null for null.
static GHashTable *build_name_set(GStrv names)
{
    GHashTable *set = names ? g_hash_table_new(g_str_hash, g_str_equal) : nullptr;
    for (; names && *names; names++)
        g_hash_table_add(set, *names);
    return set;
}

// A job runs in one partition: that with the most `requested` nodes, which may be null. The default
// partition wins a tie.
static const char *select_partition(const GPtrArray *rows, GHashTable *requested)
{
    g_autoptr(GHashTable) counts = g_hash_table_new(g_str_hash, g_str_equal);
    const char *best = nullptr;
    guint best_count = 0;
    LR_FOREACH (LrSlurmNodeState, row, rows) {
        guint count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, row->partition));
        if (requested && g_hash_table_contains(requested, row->node))
            g_hash_table_insert(counts, row->partition, GUINT_TO_POINTER(++count));
        if (!best || count > best_count || (count == best_count && row->is_default_partition)) {
            best = row->partition;
            best_count = count;
        }
    }
    return best;
}

// Other suffixes of the state mean that the node is not responding, powering up or down, and so on.
static bool is_available(const char *state, bool is_in_reservation)
{
    return g_strv_contains(LR_STRV("idle", "idle~", "idle-", "planned"), state) ||
           (is_in_reservation && g_strv_contains(LR_STRV("reserved", "maint", "idle$"), state));
}

// A drained node in a maintenance reservation has the suffix "$".
static bool can_retest(const LrSlurmNodeState *row, bool is_in_reservation)
{
    bool is_drained = g_str_equal(row->state, "drained") ||
                      (is_in_reservation && g_str_equal(row->state, "drained$"));
    return is_drained && lr_slurm_is_own_reason(row->reason);
}

// Returns why a node of the selected partition and reservation cannot be tested, or null.
static char *check_node(SlurmProvider *slurm, const LrSlurmNodeState *row)
{
    const LrNodeProviderOptions *options = &slurm->options;
    bool is_in_reservation = options->reservation != nullptr;
    if (slurm->topology->has_blocks &&
        lr_slurm_topology_count_blocks(slurm->topology, LR_STRV(row->node)) == 0)
        return g_strdup("not in any block of the topology");
    if (options->undrain && can_retest(row, is_in_reservation)) {
        g_hash_table_insert(slurm->drain_reasons, g_strdup(row->node), g_strdup(row->reason));
        if (options->dry_run)
            printf("Retested although drained: %s\n", row->node);
        return nullptr;
    }
    return is_available(row->state, is_in_reservation) ? nullptr
                                                       : g_strconcat("state=", row->state, nullptr);
}

// Maps each of `candidates` to `reason`.
static GHashTable *exclusions_new(GStrv candidates, const char *reason)
{
    GHashTable *exclusions = g_hash_table_new_full(g_str_hash, g_str_equal, nullptr, g_free);
    for (; *candidates; candidates++)
        g_hash_table_insert(exclusions, *candidates, g_strdup(reason));
    return exclusions;
}

// Sets the provider's nodes to the `candidates` that have no reason in `exclusions`.
static bool set_nodes(SlurmProvider *slurm, GStrv candidates, GHashTable *exclusions,
                      GError **error)
{
    g_autoptr(GStrvBuilder) selected = g_strv_builder_new(), entries = g_strv_builder_new();
    g_autoptr(GStrvBuilder) rejected = g_strv_builder_new();
    for (char **node = candidates; *node; node++) {
        const char *reason = g_hash_table_lookup(exclusions, *node);
        g_strv_builder_add(reason ? rejected : selected, *node);
        if (!reason)
            continue;
        g_autofree char *entry = g_strconcat(*node, "=", reason, nullptr);
        if (slurm->options.hosts)
            g_strv_builder_add(entries, entry);
        if (slurm->options.dry_run)
            printf("Excluded: %s (%s)\n", *node, reason);
    }
    slurm->base.nodes = g_strv_builder_end(selected);
    slurm->base.excluded = g_strv_builder_end(entries);
    g_auto(GStrv) unavailable = g_strv_builder_end(rejected);
    if (!unavailable[0])
        return true;
    g_autofree char *hostlist = lr_hostlist_compress((const char *const *)unavailable);
    if (!slurm->base.nodes[0])
        return lr_fail(error, "no Slurm node is available in %s (%s: %s)", hostlist, unavailable[0],
                       (const char *)g_hash_table_lookup(exclusions, unavailable[0]));
    if (!slurm->options.dry_run)
        lr_log_message("Excluding %s: not available in Slurm", hostlist);
    return true;
}

static bool select_allocated_nodes(SlurmProvider *slurm, GStrv allocated, GStrv named,
                                   GError **error)
{
    GStrv candidates = named ?: allocated;
    g_autoptr(GHashTable) exclusions = exclusions_new(candidates, "not in the allocation");
    for (char **node = allocated; *node; node++)
        g_hash_table_remove(exclusions, *node);
    return set_nodes(slurm, candidates, exclusions, error);
}

static GStrv list_partition_nodes(const GPtrArray *rows, const char *partition)
{
    g_autoptr(GStrvBuilder) nodes = g_strv_builder_new();
    LR_FOREACH (LrSlurmNodeState, row, rows)
        if (g_str_equal(row->partition, partition))
            g_strv_builder_add(nodes, row->node);
    return g_strv_builder_end(nodes);
}

// Returns the partition of the selected nodes.
static char *select_idle_nodes(SlurmProvider *slurm, GStrv named, GError **error)
{
    const LrNodeProviderOptions *options = &slurm->options;
    g_auto(GStrv) reserved = nullptr;
    if (options->reservation &&
        !(reserved = lr_slurm_query_reservation_nodes(options->reservation, error)))
        return nullptr;
    g_autoptr(GPtrArray) rows = lr_slurm_query_node_states(options->partition, error);
    if (rows && rows->len == 0)
        lr_fail(error, "Slurm has no nodes in partition %s", options->partition ?: "(any)");
    if (!rows || rows->len == 0)
        return nullptr;
    g_autoptr(GHashTable) requested = build_name_set(named ?: reserved);
    g_autoptr(GHashTable) reserved_set = build_name_set(reserved);
    const char *partition = select_partition(rows, requested);
    slurm->topology = lr_slurm_topology_query(partition);
    g_auto(GStrv) members = list_partition_nodes(rows, partition);
    GStrv candidates = named ?: reserved ?: members;

    g_autofree char *reason = g_strconcat("not in partition ", partition, nullptr);
    g_autoptr(GHashTable) exclusions = exclusions_new(candidates, reason);
    LR_FOREACH (LrSlurmNodeState, row, rows) {
        if (!g_str_equal(row->partition, partition) ||
            !g_hash_table_contains(exclusions, row->node))
            continue;
        char *node_reason = reserved && !g_hash_table_contains(reserved_set, row->node)
                                ? g_strdup("not in the reservation")
                                : check_node(slurm, row);
        if (node_reason)
            g_hash_table_insert(exclusions, row->node, node_reason);
        else
            g_hash_table_remove(exclusions, row->node);
    }
    return set_nodes(slurm, candidates, exclusions, error) ? g_strdup(partition) : nullptr;
}

static bool allocate_nodes(SlurmProvider *slurm, const char *partition, GError **error)
{
    const char *const *nodes = (const char *const *)slurm->base.nodes;
    g_autoptr(GPtrArray) selection = lr_argv_new();
    lr_slurm_topology_append_selection(slurm->topology, nodes, selection);
    const LrSlurmAllocationRequest request = {
        .nodes = nodes,
        .selection = lr_argv_get_strv(selection),
        .partition = partition,
        .reservation = slurm->options.reservation,
    };
    slurm->allocation = g_hash_table_size(slurm->drain_reasons) > 0
                            ? lr_slurm_allocate_drained_nodes(&request, slurm->drain_reasons,
                                                              &slurm->own_reservation, error)
                            : lr_slurm_allocation_new(&request, error);
    if (!slurm->allocation)
        return false;
    slurm->base.job_id = g_strdup(lr_slurm_allocation_get_job_id(slurm->allocation));
    return true;
}

static bool acquire_nodes(SlurmProvider *slurm, GError **error)
{
    const LrNodeProviderOptions *options = &slurm->options;
    g_auto(GStrv) named = nullptr;
    if (options->hosts && !(named = lr_hosts_read(options->hosts, error)))
        return false;
    if (lr_slurm_get_current_job_id()) {
        if (options->undrain)
            return lr_fail(error, "--undrain allocates nodes itself; run it outside an allocation");
        g_auto(GStrv) allocated = lr_hosts_read_allocation(error);
        if (allocated && (options->partition || options->reservation))
            lr_log_message("Using the current allocation; partition and reservation are ignored");
        g_autofree char *job_partition =
            lr_slurm_query_job_partition(lr_slurm_get_current_job_id());
        if (allocated)
            slurm->topology = lr_slurm_topology_query(job_partition);
        if (allocated || *error)
            return allocated && select_allocated_nodes(slurm, allocated, named, error);
    }
    g_autofree char *partition = select_idle_nodes(slurm, named, error);
    return partition && (options->dry_run || allocate_nodes(slurm, partition, error));
}

static LrNodeProvider *slurm_open(const LrNodeProviderOptions *options, GError **error)
{
    SlurmProvider *slurm = g_new(SlurmProvider, 1);
    *slurm = (SlurmProvider){
        .base.type = &lr_provider_slurm,
        .options = *options,
        .drain_reasons = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
    };
    if (!acquire_nodes(slurm, error)) {
        slurm_close(&slurm->base);
        return nullptr;
    }
    slurm->base.switches = g_hash_table_ref(slurm->topology->units);
    return &slurm->base;
}

// Maps each node that is drained now, perhaps by an administrator during the run, to its reason.
static GHashTable *query_drain_reasons(GError **error)
{
    g_autoptr(GPtrArray) rows = lr_slurm_query_node_states(nullptr, error);
    if (!rows)
        return nullptr;
    GHashTable *reasons = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    LR_FOREACH (LrSlurmNodeState, row, rows)
        if (g_str_has_prefix(row->state, "drain"))
            g_hash_table_insert(reasons, g_strdup(row->node), g_strdup(row->reason));
    return reasons;
}

static bool drain_failed_nodes(const SlurmProvider *slurm, const LrFleet *fleet,
                               GHashTable *current_reasons, GError **error)
{
    g_autoptr(GPtrArray) failed = g_ptr_array_new();
    guint new_count = 0;
    LR_FOREACH (LrNode, node, fleet->nodes) {
        const char *reason = g_hash_table_lookup(current_reasons, node->name);
        // To overwrite an administrator's reason would let --undrain resume the node.
        if (node->verdict != LR_NODE_FAILED || (reason && !lr_slurm_is_own_reason(reason)))
            continue;
        g_ptr_array_add(failed, node);
        if (!reason)
            new_count++;
    }
    guint max_count =
        lr_provider_get_max_quarantined(&slurm->options, g_strv_length(slurm->base.nodes));
    if (new_count > max_count) {
        lr_log_message("Refusing to drain any node: %u failed, and --max-drain is %u", new_count,
                       max_count);
        return true;
    }
    LR_FOREACH (LrNode, node, failed) {
        g_autofree char *reason = lr_fleet_summarize_node(fleet, node);
        if (!lr_slurm_drain_node(node->name, reason ?: "failed", error))
            return false;
        lr_log_message("Drained %s", node->name);
    }
    return true;
}

static bool resume_passed_nodes(const SlurmProvider *slurm, const LrFleet *fleet,
                                GHashTable *current_reasons, GError **error)
{
    LR_FOREACH (LrNode, node, fleet->nodes) {
        const char *retested_reason = g_hash_table_lookup(slurm->drain_reasons, node->name);
        const char *reason = g_hash_table_lookup(current_reasons, node->name);
        if (!retested_reason || !reason)
            continue;
        if (node->verdict != LR_NODE_PASSED)
            lr_log_message("%s stays drained (verdict=%s)", node->name,
                           lr_node_verdict_to_string(node->verdict));
        else if (!g_str_equal(reason, retested_reason))
            lr_log_message("%s passed, but stays drained: its reason is now '%s'", node->name,
                           reason);
        else if (lr_slurm_resume_node(node->name, error))
            lr_log_message("Resumed %s", node->name);
        else
            return false;
    }
    return true;
}

static bool slurm_publish(LrNodeProvider *provider, const LrFleet *fleet, GError **error)
{
    const SlurmProvider *slurm = (SlurmProvider *)provider;
    if (!slurm->options.quarantine && !slurm->options.undrain)
        return true;
    g_autoptr(GHashTable) reasons = query_drain_reasons(error);
    return reasons && resume_passed_nodes(slurm, fleet, reasons, error) &&
           (!slurm->options.quarantine || drain_failed_nodes(slurm, fleet, reasons, error));
}

const LrNodeProviderType lr_provider_slurm = {
    .launcher = "srun",
    .open = slurm_open,
    .publish = slurm_publish,
    .close = slurm_close,
};
