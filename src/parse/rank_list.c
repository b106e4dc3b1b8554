#include "parse/rank_list.h"

#include "model/findings/table.h"
#include "parse/cell.h"

constexpr guint MAX_ENTRIES = 1 << 20;
constexpr guint MAX_LEADING_CELLS = 8;

void lr_rank_list_clear(LrRankList *list)
{
    g_clear_pointer(&list->entries, g_array_unref);
}

void lr_rank_list_add(LrRankList *list, const LrRankEntry *entry)
{
    if (!list->entries)
        list->entries = g_array_new(false, false, sizeof(LrRankEntry));
    if (list->entries->len < MAX_ENTRIES)
        g_array_append_vals(list->entries, entry, 1);
}

bool lr_rank_entry_parse(const char *text, LrRankEntry *entry)
{
    if (!(text = lr_skip_prefix(text, "Rank ")))
        return false;
    LrCell cells[MAX_LEADING_CELLS];
    guint count = lr_cells_split(text, ' ', cells, MAX_LEADING_CELLS), on = 1;
    count = MIN(count, MAX_LEADING_CELLS);
    while (on + 2 < count && !lr_cell_equals(&cells[on], "on"))
        on++;
    if (on + 2 >= count || cells[0].type != LR_CELL_INTEGER ||
        !lr_cell_equals(&cells[on + 2], "device"))
        return false;
    const char *bus_end = strchr(cells[on + 2].text, ']');
    LrCell gpu = {.text = bus_end ? lr_skip_prefix(bus_end, "]") : ""};
    for (gpu.length = strlen(gpu.text); gpu.length && gpu.text[gpu.length - 1] == ' ';)
        gpu.length--;
    *entry = (LrRankEntry){
        .rank = cells[0].integer,
        .group = lr_cell_equals(&cells[1], "Group") ? (gint64)cells[2].integer : 0,
        .host = lr_cell_intern(&cells[on + 1], false),
        .gpu = lr_cell_intern(&gpu, false),
    };
    return true;
}

void lr_rank_list_merge(LrRankList *list, LrRankList *source)
{
    if (!source->entries)
        return;
    g_autoptr(GHashTable) ranks = g_hash_table_new(nullptr, nullptr);
    if (list->entries)
        LR_FOREACH_VALUE (LrRankEntry, entry, list->entries)
            g_hash_table_add(ranks, GSIZE_TO_POINTER(entry->rank));
    LR_FOREACH_VALUE (LrRankEntry, entry, source->entries)
        if (g_hash_table_add(ranks, GSIZE_TO_POINTER(entry->rank)))
            lr_rank_list_add(list, entry);
    lr_rank_list_clear(source);
}

static gint compare_by_rank(gconstpointer a, gconstpointer b)
{
    guint64 first = ((const LrRankEntry *)a)->rank, second = ((const LrRankEntry *)b)->rank;
    return (first > second) - (first < second);
}

static void apply_gpu(const GArray *entries, LrTable *table)
{
    const char *gpu = g_array_index(entries, LrRankEntry, 0).gpu;
    lr_table_set_dim(table, LR_DIM_GPU, gpu);
    if (!gpu)
        return;
    if (strstr(gpu, "AMD") || strstr(gpu, "Instinct"))
        lr_table_set_dim(table, LR_DIM_TOOL, LR_TOOL_RCCL);
    LR_FOREACH_VALUE (LrRankEntry, entry, entries)
        if (entry->gpu && entry->gpu != gpu && g_ascii_strcasecmp(entry->gpu, gpu) != 0) {
            lr_table_add_finding(table, LR_FINDING(mixed_gpu_models),
                                 LR_VALUES(LR_TEXT("gpu", gpu)));
            return;
        }
}

// The output of processes that were not joined by MPI is interleaved. `entries` is sorted.
static bool has_rank_zero_on_two_hosts(const GArray *entries)
{
    const LrRankEntry *first = &g_array_index(entries, LrRankEntry, 0);
    LR_FOREACH_VALUE (LrRankEntry, entry, entries)
        if (entry->rank == 0 && entry->group == first->group && entry->host != first->host)
            return true;
    return false;
}

// The dimensions `ranks` and `nodes` are those of the first rank's communicator.
typedef struct {
    guint entry_count, node_count;
} FirstGroup;

static FirstGroup apply_hosts(const GArray *entries, LrTable *table)
{
    g_autoptr(GHashTable) groups = g_hash_table_new(nullptr, nullptr);
    g_autoptr(GHashTable) hosts = g_hash_table_new(nullptr, nullptr);
    g_autoptr(GHashTable) first_group_hosts = g_hash_table_new(nullptr, nullptr);
    FirstGroup first_group = {};
    g_ptr_array_set_size(table->hosts, 0);
    LR_FOREACH_VALUE (LrRankEntry, entry, entries) {
        g_hash_table_add(groups, GSIZE_TO_POINTER(entry->group));
        if (entry->host && g_hash_table_add(hosts, (gpointer)entry->host))
            g_ptr_array_add(table->hosts, (gpointer)entry->host);
        if (entry->group != g_array_index(entries, LrRankEntry, 0).group)
            continue;
        first_group.entry_count++;
        if (entry->host && g_hash_table_add(first_group_hosts, (gpointer)entry->host))
            first_group.node_count++;
    }
    table->communicator_count = g_hash_table_size(groups);
    return first_group;
}

void lr_rank_list_apply(LrRankList *list, LrTable *table, guint ranks_per_entry)
{
    GArray *entries = list->entries;
    if (!entries)
        return;
    g_array_sort(entries, compare_by_rank);
    FirstGroup first_group = apply_hosts(entries, table);
    apply_gpu(entries, table);
    if (has_rank_zero_on_two_hosts(entries))
        lr_table_add_finding(table, LR_FINDING(ranks_not_joined), nullptr);

    guint64 max_rank = g_array_index(entries, LrRankEntry, entries->len - 1).rank;
    guint64 listed_count = (guint64)entries->len * ranks_per_entry;
    // A pasted log often omits rank lines.
    bool is_complete = max_rank < listed_count;
    table->total_ranks = MIN(is_complete ? listed_count : max_rank + 1, G_MAXINT);
    if (is_complete)
        lr_table_set_integer(table, LR_DIM_RANKS,
                             (gint64)first_group.entry_count * ranks_per_entry);
    else if (table->communicator_count == 1)
        lr_table_set_integer(table, LR_DIM_RANKS, table->total_ranks);
    if (is_complete && first_group.node_count)
        lr_table_set_integer(table, LR_DIM_NODES, first_group.node_count);
}
