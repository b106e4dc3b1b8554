// Provides a cluster's idle nodes that are due, holds them under a Lease, and labels them.
#include "kube/lease.h"
#include "kube/node_selection.h"
#include "kube/node_update.h"
#include "launch/host_file.h"
#include "provider/node_provider.h"
#include "provider/report_retention.h"
#include "util/argv.h"
#include "util/format.h"
#include "util/log.h"

#include <stdio.h>

#define LEASE_NAME "linerate-validate"
// A job needs only one connection and one file locally.
constexpr int MAX_CONCURRENT_JOBS = 1024;

typedef struct {
    LrNodeProvider base;
    LrKubeSettings settings;
    json_t *stages; // as the config has them
    guint max_quarantined;
    LrKube *kube;
    LrKubeLease *lease; // null in a dry run
    GPtrArray *nodes;   // LrKubeNode
} KubeProvider;

static void close_provider(LrNodeProvider *base)
{
    KubeProvider *provider = (KubeProvider *)base;
    g_autoptr(GError) error = nullptr;
    // Without the Lease, the candidates may be another run's by now.
    if (provider->lease && !(lr_kube_lease_renew(provider->lease, &error) &&
                             lr_kube_release_nodes(provider->kube, &provider->settings, &error)))
        lr_log_message("warning: the next run will have to remove the candidate labels: %s",
                       error->message);
    g_clear_pointer(&provider->lease, lr_kube_lease_release);
    g_clear_pointer(&provider->kube, lr_kube_close);
    g_clear_pointer(&provider->nodes, g_ptr_array_unref);
    g_strfreev(base->nodes);
    g_clear_pointer(&base->switches, g_hash_table_unref);
    g_strfreev(base->excluded);
    g_free(base->nothing_to_do);
    g_free(provider);
}

static void print_node_table(const KubeProvider *provider)
{
    int width = 0;
    LR_FOREACH (LrKubeNode, node, provider->nodes)
        width = MAX(width, (int)strlen(node->name));
    LR_FOREACH (LrKubeNode, node, provider->nodes)
        printf("%-*s  %-14s  %s\n", width, node->name,
               lr_kube_eligibility_to_string(node->eligibility), node->detail);
}

static void export_nodes(KubeProvider *provider, const LrNodeProviderOptions *options)
{
    g_autoptr(GPtrArray) names = lr_argv_new();
    provider->base.switches = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) excluded = lr_argv_new();
    LR_FOREACH (LrKubeNode, node, provider->nodes) {
        if (node->eligibility == LR_KUBE_SELECTED)
            lr_argv_add(names, "%s", node->name);
        if (node->eligibility == LR_KUBE_SELECTED && node->switch_name && *node->switch_name)
            g_hash_table_insert(provider->base.switches, (gpointer)lr_intern_string(node->name),
                                (gpointer)lr_intern_string(node->switch_name));
        bool is_tested = node->eligibility == LR_KUBE_SELECTED && !provider->base.nothing_to_do;
        bool is_overdue = node->is_overdue && !is_tested && node->eligibility != LR_KUBE_UNMATCHED;
        bool is_missing = node->is_requested && lr_kube_node_is_unavailable(node);
        const char *state = node->eligibility == LR_KUBE_SELECTED
                                ? "idle"
                                : lr_kube_eligibility_to_string(node->eligibility);
        // A resumed run would send pods to an excluded node, and so must find it missing.
        if ((is_overdue || is_missing) && !options->resumed)
            lr_argv_add(excluded, "%s=%s%s (%s)", node->name,
                        is_overdue ? "overdue by three intervals, and " : "", state, node->detail);
    }
    provider->base.nodes = g_strdupv((GStrv)names->pdata);
    provider->base.excluded = g_strdupv((GStrv)excluded->pdata);
}

static void count_nodes(KubeProvider *provider, const LrNodeProviderOptions *options)
{
    guint counts[LR_KUBE_UNMATCHED + 1] = {};
    LR_FOREACH (LrKubeNode, node, provider->nodes)
        counts[node->eligibility]++;
    guint matching = provider->nodes->len - counts[LR_KUBE_UNMATCHED];
    provider->max_quarantined = lr_provider_get_max_quarantined(options, matching);

    g_autoptr(GString) summary = g_string_new(nullptr);
    for (LrKubeNodeEligibility eligibility = 0; eligibility < LR_KUBE_UNMATCHED; eligibility++)
        if (counts[eligibility])
            g_string_append_printf(summary, ", %u %s", counts[eligibility],
                                   lr_kube_eligibility_to_string(eligibility));
    lr_log_message("%u node%s selected%s", matching, lr_get_plural_suffix(matching), summary->str);

    guint min_nodes = provider->settings.selection.min_nodes;
    if (counts[LR_KUBE_SELECTED] < min_nodes)
        provider->base.nothing_to_do =
            g_strdup_printf("too few nodes are idle and due: %u, and min_nodes is %u",
                            counts[LR_KUBE_SELECTED], min_nodes);
}

// With --hosts, "nothing to do" is an error: the caller expects a verdict for each node.
static bool check_requested_nodes(const KubeProvider *provider, GStrv hosts, GError **error)
{
    if (!provider->base.nothing_to_do)
        return true;
    LR_FOREACH (LrKubeNode, node, provider->nodes)
        if (node->is_requested && lr_kube_node_is_unavailable(node))
            return lr_fail(error, "--hosts: %s; %s is %s (%s)", provider->base.nothing_to_do,
                           node->name, lr_kube_eligibility_to_string(node->eligibility),
                           node->detail);
    guint min_nodes = provider->settings.selection.min_nodes;
    return g_strv_length(hosts) >= min_nodes ||
           lr_fail(error, "--hosts names fewer nodes than kubernetes.selection.min_nodes, %u",
                   min_nodes);
}

static bool check_settings(const LrKubeSettings *settings, const LrNodeProviderOptions *options,
                           GError **error)
{
    if (settings->selection.max_nodes &&
        settings->selection.max_nodes < settings->selection.min_nodes)
        return lr_fail(error, "%s: kubernetes.selection: max_nodes is below min_nodes",
                       options->config->path);
    if (!options->dry_run && !settings->image)
        return lr_fail(
            error, "%s: --kubernetes needs kubernetes.image, a top-level container or --container",
            options->config->path);
    return true;
}

// A run that tests nothing writes no report, so its excluded nodes become an error.
static bool check_no_overdue_nodes(const KubeProvider *provider, GError **error)
{
    GStrv excluded = provider->base.excluded;
    if (!provider->base.nothing_to_do || !*excluded)
        return true;
    g_autofree char *list = g_strjoinv("\n", excluded);
    return lr_fail(error, "%s; not tested:\n%s", provider->base.nothing_to_do, list);
}

static bool select_nodes(KubeProvider *provider, const LrNodeProviderOptions *options,
                         GError **error)
{
    g_auto(GStrv) hosts = options->hosts ? lr_hosts_read(options->hosts, error) : nullptr;
    if ((options->hosts && !hosts) || !check_settings(&provider->settings, options, error) ||
        !(provider->kube = lr_kube_open(&provider->settings, error)))
        return false;
    if (!options->dry_run &&
        !((provider->lease = lr_kube_lease_acquire(provider->kube, LEASE_NAME, error)) &&
          lr_kube_release_nodes(provider->kube, &provider->settings, error)))
        return false;
    if (provider->lease)
        provider->base.revoked = lr_kube_lease_get_lost_signal(provider->lease);
    provider->nodes = lr_kube_select_nodes(provider->kube, &provider->settings,
                                           (const char *const *)hosts, options->dry_run, error);
    if (!provider->nodes)
        return false;
    if (options->dry_run)
        print_node_table(provider);
    count_nodes(provider, options);
    export_nodes(provider, options);
    if (hosts && !options->resumed && !check_requested_nodes(provider, hosts, error))
        return false;
    return options->dry_run || check_no_overdue_nodes(provider, error);
}

static LrNodeProvider *open_provider(const LrNodeProviderOptions *options, GError **error)
{
    KubeProvider *provider = g_new0(KubeProvider, 1);
    provider->base.type = &lr_provider_kubernetes;
    provider->settings =
        lr_kube_settings_from_json(json_object_get(options->config->root, "kubernetes"));
    provider->stages = lr_json_path_get(options->config->root, "validation.stages");
    if (options->resumed || options->is_read_only)
        provider->settings.selection.interval_seconds = 0;
    if (options->is_read_only)
        provider->settings.selection.min_nodes = 1;
    if (options->quarantine && provider->settings.quarantine_mode == LR_KUBE_QUARANTINE_NONE)
        provider->settings.quarantine_mode = LR_KUBE_QUARANTINE_TAINT;
    if (select_nodes(provider, options, error))
        return &provider->base;
    close_provider(&provider->base);
    return nullptr;
}

static bool begin_run(LrNodeProvider *base, const char *directory, GError **error)
{
    KubeProvider *provider = (KubeProvider *)base;
    guint keep_count = provider->settings.keep_report_count;
    return (!keep_count || lr_report_retention_apply(directory, keep_count, error)) &&
           lr_kube_hold_nodes(provider->kube, &provider->settings, (const char *const *)base->nodes,
                              error);
}

// The limit includes nodes that earlier runs quarantined; otherwise hourly runs could empty a
// cluster.
static bool is_within_quarantine_limit(const KubeProvider *provider, const LrFleet *fleet)
{
    const char *mode = lr_kube_quarantine_mode_to_string(provider->settings.quarantine_mode);
    guint new_count = 0, total_count = 0;
    LR_FOREACH (LrKubeNode, node, provider->nodes) {
        const LrNode *tested = g_hash_table_lookup(fleet->by_name, node->name);
        LrNodeVerdict verdict = tested ? tested->verdict : LR_NODE_UNDECIDED;
        bool stays_quarantined = node->is_quarantined && verdict != LR_NODE_PASSED;
        if (verdict == LR_NODE_FAILED && !node->is_quarantined)
            new_count++;
        if (verdict == LR_NODE_FAILED || stays_quarantined)
            total_count++;
    }
    if (new_count && total_count > provider->max_quarantined)
        lr_log_message(
            "warning: no node gets a %s: %u would be out of service, and --max-drain is %u", mode,
            total_count, provider->max_quarantined);
    else if (new_count)
        lr_log_message("Putting a %s on %u failed node%s", mode, new_count,
                       lr_get_plural_suffix(new_count));
    return total_count <= provider->max_quarantined;
}

// The stages that ran, and the disabled ones, whose stale labels must be removed.
static GHashTable *collect_stage_names(const KubeProvider *provider, const LrFleet *fleet)
{
    GHashTable *names = g_hash_table_new(g_str_hash, g_str_equal);
    size_t i;
    const char *name;
    json_t *stage;
    json_array_foreach (provider->stages, i, stage)
        g_hash_table_add(names, (gpointer)lr_json_path_get_string(stage, "name"));
    json_object_foreach (provider->settings.labels.by_stage, name, stage)
        g_hash_table_add(names, (gpointer)name);
    LR_FOREACH (LrNode, node, fleet->nodes) {
        GHashTableIter iterator;
        g_hash_table_iter_init(&iterator, node->stage_verdicts);
        for (gpointer key; g_hash_table_iter_next(&iterator, &key, nullptr);)
            g_hash_table_add(names, key);
    }
    return names;
}

static bool publish_verdicts(LrNodeProvider *base, const LrFleet *fleet, GError **error)
{
    KubeProvider *provider = (KubeProvider *)base;
    g_autoptr(GHashTable) names = collect_stage_names(provider, fleet);
    g_autofree gpointer *stages = g_hash_table_get_keys_as_array(names, nullptr);
    LrKubeNodeUpdate common = {.stages = (const char *const *)stages,
                               .quarantine_mode = LR_KUBE_QUARANTINE_NONE};
    if (provider->settings.quarantine_mode != LR_KUBE_QUARANTINE_NONE &&
        is_within_quarantine_limit(provider, fleet))
        common.quarantine_mode = provider->settings.quarantine_mode;
    if (!lr_kube_lease_renew(provider->lease, error) ||
        !lr_kube_label_nodes(provider->kube, &provider->settings, (const char *const *)base->nodes,
                             fleet, &common, error))
        return false;
    guint count = g_strv_length(base->nodes);
    lr_log_message("Labelled %u node%s", count, lr_get_plural_suffix(count));
    return true;
}

const LrNodeProviderType lr_provider_kubernetes = {
    .launcher = "kubernetes",
    .jobs = MAX_CONCURRENT_JOBS,
    .open = open_provider,
    .begin = begin_run,
    .publish = publish_verdicts,
    .close = close_provider,
};
