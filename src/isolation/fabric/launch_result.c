#include "isolation/fabric/launch_result.h"

typedef struct {
    LrFabricLaunch *launch;
    const LrFabricLayout *layout;
    GPtrArray *events;      // LrRankEvent of all logs, of ranks that the job has
    GHashTable *by_host;    // short name -> index in test->hosts + 1; 0 if it is ambiguous
    const char **hostnames; // by job index: as its ranks printed it; null if none started
} Diagnosis;

void lr_fabric_launch_free(LrFabricLaunch *launch)
{
    g_array_unref(launch->nodes);
    g_ptr_array_unref(launch->logs);
    g_array_unref(launch->suspects);
    g_free(launch);
}

// Without the domain, unless `name` is an IP address.
static char *shorten_name(const char *name)
{
    return g_hostname_is_ip_address(name) ? g_strdup(name) : g_strndup(name, strcspn(name, "."));
}

// Returns the stage's index of the job's host with that name, or LR_NO_INDEX.
static guint find_host(const Diagnosis *diagnosis, const char *name)
{
    g_autofree char *short_name = shorten_name(name);
    guint value = GPOINTER_TO_UINT(g_hash_table_lookup(diagnosis->by_host, short_name));
    return value ? lr_fabric_layout_find_node(diagnosis->layout,
                                              diagnosis->launch->test->hosts[value - 1])
                 : LR_NO_INDEX;
}

static void collect_events(Diagnosis *diagnosis)
{
    LrFabricLaunch *launch = diagnosis->launch;
    LR_FOREACH (LrTable, table, launch->test->tables) {
        const LrPairLog *log = table->pair_log;
        if (!log)
            continue;
        g_ptr_array_add(launch->logs, (gpointer)log);
        launch->is_complete |= log->is_complete;
        launch->follows_schedule |= log->follows_schedule;
        LR_FOREACH_VALUE (LrRankEvent, event, log->events)
            if (MAX(event->node, event->peer_node) < launch->nodes->len &&
                MAX(event->rail, event->peer_rail) < diagnosis->layout->rail_count)
                g_ptr_array_add(diagnosis->events, event);
    }
}

// Returns false unless each node's ranks share one host, which no other node has.
static bool collect_hostnames(const Diagnosis *diagnosis)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(nullptr, nullptr);
    LR_FOREACH (LrRankEvent, event, diagnosis->events) {
        if (event->kind != LR_RANK_STARTED || event->host == diagnosis->hostnames[event->node])
            continue;
        if (diagnosis->hostnames[event->node] || !g_hash_table_add(seen, (gpointer)event->host))
            return false;
        diagnosis->hostnames[event->node] = event->host;
    }
    return true;
}

// A launcher may reorder the hosts, so printed names come first. The remaining nodes, such as pods
// or hosts that were given by address, keep their order.
static void map_nodes(const Diagnosis *diagnosis)
{
    GArray *nodes = diagnosis->launch->nodes;
    g_autoptr(GArray) given = g_array_copy(nodes);
    g_autofree bool *is_mapped = g_new0(bool, diagnosis->layout->nodes->len);
    for (guint i = 0; i < nodes->len; i++) {
        const char *hostname = diagnosis->hostnames[i];
        guint node = hostname ? find_host(diagnosis, hostname) : LR_NO_INDEX;
        if (node != LR_NO_INDEX && is_mapped[node])
            node = LR_NO_INDEX;
        if (node != LR_NO_INDEX)
            is_mapped[node] = true;
        g_array_index(nodes, guint, i) = node;
    }
    const guint *next = (const guint *)given->data;
    LR_FOREACH_VALUE (guint, node, nodes) {
        if (*node != LR_NO_INDEX)
            continue;
        while (is_mapped[*next])
            next++;
        *node = *next++;
    }
}

static void add_suspect(const Diagnosis *diagnosis, guint node, guint rail, guint partner)
{
    const LrSuspect suspect = {node, rail, partner};
    g_array_append_val(diagnosis->launch->suspects, suspect);
}

static void suspect_unusable_nics(const Diagnosis *diagnosis)
{
    LR_FOREACH (LrRankEvent, event, diagnosis->events)
        if (event->kind == LR_RANK_NIC_DOWN)
            add_suspect(diagnosis, lr_fabric_launch_get_node(diagnosis->launch, event->node),
                        event->rail, LR_NO_INDEX);
}

// Each stalled rank waits for one other. The chains end at a rank that printed nothing, or at two
// ranks that wait for each other.
static void suspect_awaited_ranks(const Diagnosis *diagnosis)
{
    const LrFabricLaunch *launch = diagnosis->launch;
    guint rail_count = diagnosis->layout->rail_count;
    g_autofree const LrRankEvent **stalls =
        g_new0(const LrRankEvent *, launch->nodes->len *rail_count);
    LR_FOREACH (LrRankEvent, event, diagnosis->events)
        if (event->kind == LR_RANK_STALLED)
            stalls[event->node * rail_count + event->rail] = event;
    LR_FOREACH (LrRankEvent, event, diagnosis->events) {
        if (event->kind != LR_RANK_STALLED)
            continue;
        const LrRankEvent *peer = stalls[event->peer_node * rail_count + event->peer_rail];
        guint peer_node = lr_fabric_launch_get_node(launch, event->peer_node);
        if (!peer)
            add_suspect(diagnosis, peer_node, LR_NO_INDEX, LR_NO_INDEX);
        else if (event->node < peer->node && peer->peer_node == event->node)
            add_suspect(diagnosis, lr_fabric_launch_get_node(launch, event->node), event->rail,
                        peer_node);
    }
}

// `line` is another program's output, or null. A line that names several hosts is not evidence.
static void suspect_host_in_line(const Diagnosis *diagnosis, const char *line)
{
    g_auto(GStrv) tokens = g_strsplit_set(line ?: "", " \t:,@[]()'\"", -1);
    guint named = LR_NO_INDEX;
    for (char **token = tokens; *token; token++) {
        guint node = find_host(diagnosis, *token);
        if (node != LR_NO_INDEX && named != LR_NO_INDEX && node != named)
            return;
        named = MIN(named, node);
    }
    if (named != LR_NO_INDEX && diagnosis->launch->suspects->len == 0)
        add_suspect(diagnosis, named, LR_NO_INDEX, LR_NO_INDEX);
}

static void suspect_named_host(const Diagnosis *diagnosis)
{
    LR_FOREACH (LrPairLog, log, diagnosis->launch->logs)
        suspect_host_in_line(diagnosis, log->launcher_error);
    LR_FOREACH (LrTable, table, diagnosis->launch->test->tables)
        if (table->status == LR_STATUS_FAILED)
            suspect_host_in_line(diagnosis, table->status_text);
}

// Only if they are a minority, since an early abort also cuts off the output of healthy nodes.
static void suspect_unstarted_nodes(const Diagnosis *diagnosis)
{
    const LrFabricLaunch *launch = diagnosis->launch;
    for (guint i = 0; i < launch->nodes->len; i++)
        if (!diagnosis->hostnames[i])
            add_suspect(diagnosis, lr_fabric_launch_get_node(launch, i), LR_NO_INDEX, LR_NO_INDEX);
    if (2 * launch->suspects->len > launch->nodes->len)
        g_array_set_size(launch->suspects, 0);
}

static guint find_resume_round(const Diagnosis *diagnosis)
{
    guint first_round = 0, last_measured = 0, first_stalled = G_MAXUINT;
    LR_FOREACH (LrPairLog, log, diagnosis->launch->logs) {
        first_round = MAX(first_round, log->first_round);
        LR_FOREACH_VALUE (LrPairMeasurement, measurement, log->measurements)
            last_measured = MAX(last_measured, measurement->round);
    }
    LR_FOREACH (LrRankEvent, event, diagnosis->events)
        if (event->kind == LR_RANK_STALLED)
            first_stalled = MIN(first_stalled, event->round);
    return first_round + (first_stalled != G_MAXUINT ? first_stalled : last_measured);
}

static bool has_setup_failure(const LrTest *test)
{
    LR_FOREACH (LrFinding, finding, test->findings)
        if (finding->severity == LR_SEVERITY_FAILURE && finding->category == LR_CATEGORY_SETUP)
            return true;
    return test->result == LR_RESULT_SKIPPED;
}

static void diagnose_abort(const Diagnosis *diagnosis)
{
    // In order of reliability.
    static void (*const methods[])(const Diagnosis *) = {
        suspect_unusable_nics, suspect_awaited_ranks, suspect_named_host, suspect_unstarted_nodes};
    LrFabricLaunch *launch = diagnosis->launch;
    launch->is_setup_failure = has_setup_failure(launch->test);
    launch->resume_round = find_resume_round(diagnosis);
    for (guint i = 0; i < G_N_ELEMENTS(methods) && launch->suspects->len == 0; i++)
        methods[i](diagnosis);
}

static bool add_hosts(const Diagnosis *diagnosis, GStrv hosts)
{
    g_autofree bool *is_added = g_new0(bool, diagnosis->layout->nodes->len);
    for (guint i = 0; hosts[i]; i++) {
        guint node = lr_fabric_layout_find_node(diagnosis->layout, hosts[i]);
        if (node == LR_NO_INDEX || is_added[node])
            return false;
        is_added[node] = true;
        g_array_append_val(diagnosis->launch->nodes, node);
        char *short_name = shorten_name(hosts[i]);
        bool is_ambiguous = g_hash_table_contains(diagnosis->by_host, short_name);
        g_hash_table_insert(diagnosis->by_host, short_name,
                            GUINT_TO_POINTER(is_ambiguous ? 0 : i + 1));
    }
    return true;
}

LrFabricLaunch *lr_fabric_launch_new(const LrFabricLayout *layout, const LrTest *test)
{
    guint host_count = test->hosts ? g_strv_length(test->hosts) : 0;
    g_autoptr(LrFabricLaunch) launch = g_new(LrFabricLaunch, 1);
    *launch = (LrFabricLaunch){
        .test = test,
        .nodes = g_array_new(false, false, sizeof(guint)),
        .logs = g_ptr_array_new(),
        .suspects = g_array_new(false, false, sizeof(LrSuspect)),
    };
    g_autoptr(GPtrArray) events = g_ptr_array_new();
    g_autoptr(GHashTable) by_host = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    g_autofree const char **hostnames = g_new0(const char *, host_count);
    Diagnosis diagnosis = {launch, layout, events, by_host, hostnames};
    if (host_count < 2 || !add_hosts(&diagnosis, test->hosts))
        return nullptr;
    collect_events(&diagnosis);
    if (!collect_hostnames(&diagnosis)) {
        // Its results may be those of shared memory.
        g_ptr_array_set_size(launch->logs, 0);
        launch->is_complete = launch->follows_schedule = false;
        launch->is_setup_failure = launch->has_misplaced_ranks = true;
        return g_steal_pointer(&launch);
    }
    map_nodes(&diagnosis);
    if (!launch->is_complete)
        diagnose_abort(&diagnosis);
    return g_steal_pointer(&launch);
}
