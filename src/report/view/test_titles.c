#include "report/view/test_titles.h"

#include "model/test_id.h"
#include "util/hostlist.h"
#include "util/source_path.h"

#include <math.h>

// The digits of lr_format_number(), padded with zeros so that a column is aligned.
LrFormatBuffer lr_format_optional_number(double value)
{
    LrFormatBuffer out = {""};
    if (isnan(value))
        return out;
    out = lr_format_number(value);
    double rounded = g_ascii_strtod(out.text, nullptr);
    int min_decimals = rounded >= 1000 ? 0 : rounded >= 100 ? 1 : 2;
    const char *point = strchr(out.text, '.');
    if (!strchr(out.text, 'e') && (!point || (int)strlen(point + 1) < min_decimals))
        g_snprintf(out.text, sizeof out.text, "%.*f", min_decimals, rounded);
    return out;
}

char *lr_format_sorted_hostlist(const GPtrArray *names)
{
    g_autofree const char **sorted = g_new0(const char *, names->len + 1);
    LR_FOREACH (char, name, names)
        sorted[name_index] = name;
    qsort(sorted, names->len, sizeof *sorted, lr_compare_natural);
    return lr_hostlist_compress(sorted);
}

void lr_trim_paths(const char **paths, guint count, GStringChunk *texts)
{
    const char *first = paths[0];
    gsize length = first ? strlen(first) : 0, head = length, tail = length, min_length = length;
    for (guint i = 0; i < count; i++) {
        if (!first || !paths[i])
            return;
        gsize own = strlen(paths[i]);
        min_length = MIN(min_length, own);
        while (head && (head > own || !lr_source_is_separator(first, first + head - 1) ||
                        memcmp(first, paths[i], head) != 0))
            head--;
        while (tail && (tail > own || !lr_source_is_separator(first, first + length - tail) ||
                        memcmp(first + length - tail, paths[i] + own - tail, tail) != 0))
            tail--;
    }
    if (head + tail >= min_length)
        tail = 0;
    for (guint i = 0; i < count; i++) {
        g_autofree char *middle = g_strndup(paths[i] + head, strlen(paths[i]) - head - tail);
        paths[i] = g_string_chunk_insert_const(texts, middle);
    }
}

static bool has_several_suites(const LrReport *report)
{
    LR_FOREACH (LrTest, test, report->tests)
        if (g_strcmp0(test->suite, ((LrTest *)report->tests->pdata[0])->suite) != 0)
            return true;
    return false;
}

// `duplicates` are the indexes of tests with the same title.
static void add_origins(const LrReport *report, const GArray *duplicates, GPtrArray *titles)
{
    g_autofree const char **paths = g_new(const char *, duplicates->len);
    for (guint i = 0; i < duplicates->len; i++) {
        const LrTest *test = report->tests->pdata[g_array_index(duplicates, guint, i)];
        paths[i] = test->origin ?: test->source;
    }
    g_autoptr(GStringChunk) texts = g_string_chunk_new(256);
    lr_trim_paths(paths, duplicates->len, texts);
    bool differ = false;
    for (guint i = 1; i < duplicates->len; i++)
        differ |= paths[i] != paths[0];
    for (guint i = 0; differ && i < duplicates->len; i++) {
        gpointer *title = &titles->pdata[g_array_index(duplicates, guint, i)];
        g_autofree char *plain = *title;
        *title = paths[i] ? g_strdup_printf("%s (%s)", plain, paths[i]) : g_steal_pointer(&plain);
    }
}

static char *build_parameter_key(const LrTest *test, const char *parameter)
{
    return g_strjoin("\n", test->suite ? test->suite : "", test->name, parameter, nullptr);
}

static void count_parameter(GHashTable *counts, const LrTest *test, const char *parameter)
{
    char *key = build_parameter_key(test, parameter);
    g_hash_table_insert(counts, key,
                        GUINT_TO_POINTER(GPOINTER_TO_UINT(g_hash_table_lookup(counts, key)) + 1));
}

// How many tests have each name, and how many of those each parameter.
static GHashTable *count_parameters(const LrReport *report)
{
    GHashTable *counts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    LR_FOREACH (LrTest, test, report->tests) {
        count_parameter(counts, test, nullptr);
        for (char **parameter = test->parameters; parameter && *parameter; parameter++)
            count_parameter(counts, test, *parameter);
    }
    return counts;
}

// Without the parameters that all tests of its name have.
static char *format_short_title(const LrTest *test, GHashTable *counts)
{
    g_autofree char *name = build_parameter_key(test, nullptr);
    g_autoptr(GPtrArray) distinguishing = g_ptr_array_new();
    for (char **parameter = test->parameters; parameter && *parameter; parameter++) {
        g_autofree char *key = build_parameter_key(test, *parameter);
        if (g_hash_table_lookup(counts, key) != g_hash_table_lookup(counts, name))
            g_ptr_array_add(distinguishing, *parameter);
    }
    g_ptr_array_add(distinguishing, nullptr);
    return lr_format_test_title(test->name, (const char *const *)distinguishing->pdata,
                                test->repeat);
}

GPtrArray *lr_report_build_test_titles(const LrReport *report)
{
    GPtrArray *titles = g_ptr_array_new_full(report->tests->len, g_free);
    g_autoptr(GHashTable) by_title =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref);
    g_autoptr(GHashTable) counts = count_parameters(report);
    bool needs_suite = has_several_suites(report);
    LR_FOREACH (LrTest, test, report->tests) {
        g_autofree char *own = format_short_title(test, counts);
        char *title = needs_suite && test->suite ? g_strconcat(test->suite, " / ", own, nullptr)
                                                 : g_steal_pointer(&own);
        g_ptr_array_add(titles, title);
        GArray *duplicates = g_hash_table_lookup(by_title, title);
        if (!duplicates)
            g_hash_table_insert(by_title, g_strdup(title),
                                duplicates = g_array_new(false, false, sizeof(guint)));
        g_array_append_val(duplicates, test_index);
    }
    GHashTableIter all;
    g_hash_table_iter_init(&all, by_title);
    for (GArray *duplicates; g_hash_table_iter_next(&all, nullptr, (gpointer *)&duplicates);)
        if (duplicates->len > 1)
            add_origins(report, duplicates, titles);
    return titles;
}

static void add_host(GPtrArray *hosts, GHashTable *seen, char *host)
{
    if (g_hash_table_add(seen, host))
        g_ptr_array_add(hosts, host);
}

GPtrArray *lr_tests_list_hosts(const LrTest *const *tests, guint length)
{
    GPtrArray *hosts = g_ptr_array_new();
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < length; i++) {
        const LrTest *test = tests[i];
        for (char **host = test->hosts; host && *host; host++)
            add_host(hosts, seen, *host);
        // A log may spell the same nodes differently.
        if (test->hosts && *test->hosts)
            continue;
        LR_FOREACH (LrTable, table, test->tables)
            LR_FOREACH (char, host, table->hosts)
                add_host(hosts, seen, host);
    }
    return hosts;
}
