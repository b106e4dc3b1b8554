#include "slurm/sinfo.h"

#include "util/argv.h"
#include "util/hostlist.h"
#include "util/subprocess.h"

#include <string.h>

static guint parse_number(const char *text)
{
    return (guint)g_ascii_strtoull(text, nullptr, 10);
}

// The value after `key`, such as " Nodes=", in a line of scontrol's output; "" if it is absent.
static char *extract_field(const char *line, const char *key)
{
    const char *found = strstr(line, key);
    const char *value = found ? found + strlen(key) : "";
    return g_strndup(value, strcspn(value, " \n"));
}

// Parses "gpu:8" or "gpu:h100:4(S:0),gpu:a100:4(IDX:4,5-7),nic:2".
static guint count_gpus(const char *gres)
{
    g_auto(GStrv) items = g_strsplit(gres, ",", -1);
    guint count = 0;
    for (char **item = items; *item; item++) {
        *strchrnul(*item, '(') = '\0';
        if (g_str_has_prefix(*item, "gpu:"))
            count += parse_number(strrchr(*item, ':') + 1);
    }
    return count;
}

// Parses "0-3,8".
static guint count_ids(const char *ids)
{
    g_auto(GStrv) ranges = g_strsplit(ids, ",", -1);
    guint count = 0;
    for (char **range = ranges; *range; range++) {
        const char *dash = strchr(*range, '-');
        count += 1 + (dash ? parse_number(dash + 1) - parse_number(*range) : 0);
    }
    return count;
}

static GHashTable *node_table_new()
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

static void add_nodes(GHashTable *nodes, const char *hostlist, LrSlurmNodeResources resources)
{
    g_auto(GStrv) names = lr_hostlist_expand(hostlist, nullptr);
    for (char **name = names; name && *name; name++)
        g_hash_table_insert(nodes, g_strdup(*name), g_memdup2(&resources, sizeof resources));
}

static bool is_in_any_partition(const char *node_line, const char *partitions)
{
    g_autofree char *list = extract_field(node_line, " Partitions=");
    g_auto(GStrv) actual = g_strsplit(list, ",", -1);
    g_auto(GStrv) requested = g_strsplit(partitions ?: list, ",", -1);
    for (char **name = requested; *name; name++)
        if (g_strv_contains((const char *const *)actual, *name))
            return true;
    return false;
}

GHashTable *lr_slurm_query_nodes(const char *partitions)
{
    g_autofree char *text = lr_subprocess_capture(
        LR_STRV("scontrol", "--oneliner", "show", "nodes"), LR_SLURM_TIMEOUT_SECONDS, nullptr);
    GHashTable *nodes = node_table_new();
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        // CPUEfctv, since Slurm 22.05, excludes the cores that are reserved for the system.
        g_autofree char *cpus =
            extract_field(line, strstr(line, " CPUEfctv=") ? " CPUEfctv=" : " CPUTot=");
        g_autofree char *name = extract_field(line, "NodeName=");
        g_autofree char *gres = extract_field(line, " Gres=");
        if (is_in_any_partition(line, partitions))
            add_nodes(nodes, name, (LrSlurmNodeResources){parse_number(cpus), count_gpus(gres)});
    }
    return nodes;
}

GHashTable *lr_slurm_query_job_nodes(const char *job_id)
{
    g_autofree char *text = lr_subprocess_capture(
        LR_STRV("scontrol", "--details", "show", "job", job_id), LR_SLURM_TIMEOUT_SECONDS, nullptr);
    GHashTable *nodes = node_table_new();
    // The other elements of a job array follow after an empty line.
    for (char *rest = text, *line; (line = strsep(&rest, "\n")) && *line;) {
        g_autofree char *hostlist = extract_field(line, " Nodes=");
        g_autofree char *ids = extract_field(line, " CPU_IDs=");
        g_autofree char *gres = extract_field(line, " GRES=");
        if (*ids)
            add_nodes(nodes, hostlist, (LrSlurmNodeResources){count_ids(ids), count_gpus(gres)});
    }
    return nodes;
}

static void update_minimum(LrSlurmNodeResources *minimum, const LrSlurmNodeResources *node)
{
    if (minimum->cpu_count == 0)
        *minimum = *node;
    minimum->cpu_count = MIN(minimum->cpu_count, node->cpu_count);
    minimum->gpu_count = MIN(minimum->gpu_count, node->gpu_count);
}

LrSlurmNodeResources lr_slurm_compute_min_resources(GHashTable *nodes, const char *const *hosts,
                                                    guint min_gpu_count)
{
    LrSlurmNodeResources minimum = {}, *node;
    for (const char *const *host = hosts; host && *host; host++)
        if ((node = g_hash_table_lookup(nodes, *host)))
            update_minimum(&minimum, node);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, nodes);
    while (!hosts && g_hash_table_iter_next(&iterator, nullptr, (gpointer *)&node))
        if (node->gpu_count >= min_gpu_count)
            update_minimum(&minimum, node);
    return minimum;
}

// Parses "2-12:00:00" or "00:30:00". Returns 0 for "UNLIMITED".
static guint parse_minutes(const char *time)
{
    const char *dash = strchr(time, '-'), *colon = strchr(time, ':');
    guint hours = dash ? parse_number(time) * 24 + parse_number(dash + 1) : parse_number(time);
    return colon ? hours * 60 + parse_number(colon + 1) : 0;
}

LrSlurmPartitionLimits lr_slurm_query_partition_limits(const char *partitions)
{
    LrSlurmPartitionLimits limits = {.names = g_strdup(partitions)};
    g_auto(GStrv) requested = g_strsplit(partitions ?: "", ",", -1);
    g_autofree char *text =
        lr_subprocess_capture(LR_STRV("scontrol", "--oneliner", "--all", "show", "partitions"),
                              LR_SLURM_TIMEOUT_SECONDS, nullptr);
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        g_autofree char *name = extract_field(line, "PartitionName=");
        bool is_selected = *requested ? g_strv_contains((const char *const *)requested, name)
                                      : strstr(line, " Default=YES ") != nullptr;
        if (!is_selected)
            continue;
        g_autofree char *total = extract_field(line, " TotalNodes=");
        g_autofree char *allowed = extract_field(line, " MaxNodes=");
        g_autofree char *time = extract_field(line, " MaxTime=");
        guint node_count = MIN(parse_number(total), parse_number(allowed) ?: G_MAXUINT);
        guint minutes = parse_minutes(time) ?: G_MAXUINT;
        limits.max_node_count = MAX(limits.max_node_count, node_count);
        limits.max_minutes = MAX(limits.max_minutes, minutes);
        limits.names = limits.names ?: g_steal_pointer(&name);
    }
    limits.max_node_count = limits.max_node_count ?: G_MAXUINT;
    limits.max_minutes = limits.max_minutes ?: G_MAXUINT;
    return limits;
}

// One field of `scontrol show ENTITY NAME`; null if it is absent.
static char *query_field(const char *entity, const char *name, const char *key)
{
    g_autofree char *text = lr_subprocess_capture(
        LR_STRV("scontrol", "--oneliner", "show", entity, name), LR_SLURM_TIMEOUT_SECONDS, nullptr);
    g_autofree char *value = extract_field(text ?: "", key);
    return *value ? g_steal_pointer(&value) : nullptr;
}

char *lr_slurm_query_job_partition(const char *job_id)
{
    return query_field("job", job_id, " Partition=");
}

char *lr_slurm_query_topology_name(const char *partition)
{
    return query_field("partition", partition, " Topology=");
}

static void node_state_free(gpointer data)
{
    LrSlurmNodeState *row = data;
    g_free(row->node);
    g_free(row->state);
    g_free(row->partition);
    g_free(row->reason);
    g_free(row);
}

GPtrArray *lr_slurm_query_node_states(const char *partition, GError **error)
{
    g_autoptr(GPtrArray) argv = lr_argv_new();
    lr_argv_extend(argv, LR_STRV("sinfo", "--noheader", "--Node", "--format=%N %T %P %E"));
    if (partition)
        lr_argv_add(argv, "--partition=%s", partition);
    g_autofree char *text =
        lr_subprocess_capture(lr_argv_get_strv(argv), LR_SLURM_TIMEOUT_SECONDS, error);
    if (!text)
        return nullptr;
    GPtrArray *rows = g_ptr_array_new_with_free_func(node_state_free);
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        g_auto(GStrv) fields = g_strsplit(line, " ", 4);
        if (g_strv_length(fields) < 3)
            continue;
        const LrSlurmNodeState row = {
            .node = g_strdup(fields[0]),
            .state = g_strdup(fields[1]),
            .partition = g_strndup(fields[2], strcspn(fields[2], "*")),
            .reason = g_strdup(fields[3] ?: "none"),
            .is_default_partition = g_str_has_suffix(fields[2], "*"),
        };
        g_ptr_array_add(rows, g_memdup2(&row, sizeof row));
    }
    return rows;
}

GStrv lr_slurm_query_reservation_nodes(const char *reservation, GError **error)
{
    g_autofree char *text =
        lr_subprocess_capture(LR_STRV("scontrol", "--oneliner", "show", "reservation", reservation),
                              LR_SLURM_TIMEOUT_SECONDS, error);
    if (!text)
        return nullptr;
    g_autofree char *hostlist = extract_field(text, " Nodes=");
    if (*hostlist)
        return lr_hostlist_expand(hostlist, error);
    lr_fail(error, "reservation %s has no nodes", reservation);
    return nullptr;
}
