#include "isolation/sites.h"

#include "isolation/disjoint_sets.h"

// Joins the test with the first one that has `key`.
static void join_by_key(guint *parents, GHashTable *first_indexes, const char *key, guint index)
{
    gpointer first;
    if (g_hash_table_lookup_extended(first_indexes, key, nullptr, &first))
        lr_disjoint_sets_join(parents, GPOINTER_TO_UINT(first), index);
    else
        g_hash_table_insert(first_indexes, (gpointer)key, GUINT_TO_POINTER(index));
}

static guint count_pair_tables(const LrTest *test)
{
    guint count = 0;
    LR_FOREACH (LrTable, table, test->tables)
        count += table->hosts->len == 2;
    return count;
}

GHashTable *lr_find_sites(const LrReport *report, guint min_table_count)
{
    const GPtrArray *tests = report->tests;
    g_autofree guint *parents = lr_disjoint_sets_new(tests->len);
    g_autoptr(GHashTable) by_directory = g_hash_table_new(nullptr, nullptr);
    g_autoptr(GHashTable) by_host = g_hash_table_new(nullptr, nullptr);
    LR_FOREACH (LrTest, test, tests) {
        join_by_key(parents, by_directory, test->input_directory, test_index);
        LR_FOREACH (LrTable, table, test->tables)
            for (guint i = 0; table->hosts->len == 2 && i < 2; i++)
                join_by_key(parents, by_host, table->hosts->pdata[i], test_index);
    }
    g_autofree guint *table_counts = g_new0(guint, tests->len);
    LR_FOREACH (LrTest, test, tests)
        table_counts[lr_disjoint_sets_find(parents, test_index)] += count_pair_tables(test);

    GHashTable *sites = g_hash_table_new(nullptr, nullptr);
    LR_FOREACH (LrTest, test, tests) {
        guint root = lr_disjoint_sets_find(parents, test_index);
        if (table_counts[root] >= min_table_count)
            g_hash_table_insert(sites, (gpointer)test->input_directory,
                                (gpointer)((const LrTest *)tests->pdata[root])->input_directory);
    }
    return sites;
}
