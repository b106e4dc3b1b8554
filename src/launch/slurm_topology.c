#include "launch/slurm_topology.h"

#include "model/topology.h"
#include "slurm/sinfo.h"
#include "util/argv.h"
#include "util/hostlist.h"
#include "util/log.h"
#include "util/subprocess.h"
#include "util/text_file.h"

#define SOURCE_NAME "scontrol show topology"

static GHashTable *parse_units(const char *output)
{
    // Most clusters have no topology, and some versions of scontrol then fail.
    if (!output || !strstr(output, "Name="))
        return nullptr;
    g_autoptr(GError) error = nullptr;
    g_autofree char *text = lr_text_decode(SOURCE_NAME, output, strlen(output), &error);
    GHashTable *units = text ? lr_topology_parse(SOURCE_NAME, text, &error) : nullptr;
    if (!units)
        lr_log_message("warning: ignoring Slurm's topology: %s", error->message);
    return units;
}

static bool query_segment_support()
{
    g_autofree char *version =
        lr_subprocess_capture(LR_STRV("scontrol", "--version"), LR_SLURM_TIMEOUT_SECONDS, nullptr);
    const char *number = version ? strchr(version, ' ') : nullptr;
    return number && g_ascii_strtoull(number, nullptr, 10) >= 24;
}

LrSlurmTopology *lr_slurm_topology_query(const char *partition)
{
    g_autofree char *name = partition ? lr_slurm_query_topology_name(partition) : nullptr;
    g_autofree char *output = lr_subprocess_capture(LR_STRV("scontrol", "show", "topology", name),
                                                    LR_SLURM_TIMEOUT_SECONDS, nullptr);
    GHashTable *units = parse_units(output);
    LrSlurmTopology *topology = g_new0(LrSlurmTopology, 1);
    topology->units = units ?: g_hash_table_new(g_str_hash, g_str_equal);
    topology->has_blocks = units && strstr(output, "BlockName=");
    topology->has_segments = topology->has_blocks && query_segment_support();
    return topology;
}

void lr_slurm_topology_free(LrSlurmTopology *topology)
{
    g_hash_table_unref(topology->units);
    g_free(topology);
}

guint lr_slurm_topology_count_blocks(const LrSlurmTopology *topology, const char *const *hosts)
{
    g_autoptr(GHashTable) blocks = g_hash_table_new(g_str_hash, g_str_equal);
    for (; topology->has_blocks && *hosts; hosts++) {
        char *block = g_hash_table_lookup(topology->units, lr_intern_string(*hosts));
        if (!block)
            return 0;
        g_hash_table_add(blocks, block);
    }
    return g_hash_table_size(blocks);
}

// The nodes of all blocks that are not among `hosts`.
static char *format_other_nodes(const LrSlurmTopology *topology, const char *const *hosts)
{
    g_autoptr(GHashTable) selected = g_hash_table_new(g_str_hash, g_str_equal);
    for (; *hosts; hosts++)
        g_hash_table_add(selected, (gpointer)*hosts);
    g_autoptr(GPtrArray) others = lr_argv_new();
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, topology->units);
    for (gpointer node; g_hash_table_iter_next(&iterator, &node, nullptr);)
        if (!g_hash_table_contains(selected, node))
            lr_argv_add(others, "%s", (const char *)node);
    g_ptr_array_sort(others, lr_compare_natural);
    return lr_hostlist_compress(lr_argv_get_strv(others));
}

// topology/block rejects a node list that spans more blocks than its size needs. Segments of one
// node lift that rule, but cannot be combined with a node list before Slurm 25.11. So every other
// node is excluded instead.
void lr_slurm_topology_append_selection(const LrSlurmTopology *topology, const char *const *hosts,
                                        GPtrArray *argv)
{
    if (!topology || !topology->has_segments ||
        lr_slurm_topology_count_blocks(topology, hosts) < 2) {
        g_autofree char *hostlist = lr_hostlist_compress(hosts);
        lr_argv_add(argv, "--nodelist=%s", hostlist);
        return;
    }
    g_autofree char *others = format_other_nodes(topology, hosts);
    lr_argv_add(argv, "--segment=1");
    if (*others)
        lr_argv_add(argv, "--exclude=%s", others);
}
