// The summary of a tuning sweep: the fewest ranges of sizes that each have one fastest setting.
#include "report/view/comparison_table.h"

#include "report/view/comparison_curves.h"
#include "report/view/test_titles.h"

#include <math.h>

static bool contains_run(const LrFastestRuns *fastest, guint run)
{
    LR_FOREACH_VALUE (guint, index, fastest->runs)
        if (*index == run)
            return true;
    return false;
}

// The number of consecutive sizes from `first` at which `run` is the fastest or tied with it.
static guint count_fastest_sizes(const LrFastestRuns *first, guint remaining, guint run)
{
    guint count = 0;
    while (count < remaining && contains_run(&first[count], run))
        count++;
    return count;
}

static char *format_range(const char *from, const char *to)
{
    return g_str_equal(from, to) ? g_strdup(from) : g_strconcat(from, " to ", to, nullptr);
}

// Adds a row for the longest range that starts at `first`, and returns its number of sizes.
static guint add_range(LrSummaryTable *table, const LrComparisonGroup *group,
                       const LrFastestRuns *first, guint remaining)
{
    const LrComparedRun *best = nullptr;
    guint length = 0, tie_count = 0;
    LR_FOREACH_VALUE (guint, index, first->runs) {
        const LrComparedRun *run = group->runs->pdata[*index];
        guint own_length = count_fastest_sizes(first, remaining, *index);
        if (own_length < length)
            continue;
        tie_count = own_length == length ? tie_count + 1 : 0;
        if (!tie_count || run == group->default_run)
            best = run;
        length = own_length;
    }
    g_assert(best);

    double max_lead = NAN, min_gain = NAN, max_gain = NAN;
    for (const LrFastestRuns *fastest = first; fastest < first + length; fastest++) {
        if (fastest->runs->len == 1)
            max_lead = fmax(max_lead, fastest->lead);
        min_gain = fmin(min_gain, fastest->gain_over_default);
        max_gain = fmax(max_gain, fastest->gain_over_default);
    }
    g_autofree char *label = tie_count
                                 ? g_strdup_printf("%s (tied with %u)", best->label, tie_count)
                                 : g_strdup(best->label);
    g_autofree char *sizes =
        format_range(lr_format_size(first->size).text, lr_format_size(first[length - 1].size).text);
    g_autofree char *gain =
        format_range(lr_format_percent(min_gain).text, lr_format_percent(max_gain).text);
    lr_summary_table_add_row(table, label, sizes, lr_format_percent(max_lead).text, gain, nullptr);
    return length;
}

void lr_summary_tables_add_sweep(GPtrArray *tables, const LrComparisonGroup *group)
{
    g_autoptr(GArray) by_size = lr_comparison_group_find_fastest(group, group->placement[0]);
    if (!by_size->len)
        return;
    LrSummaryTable *table = lr_summary_table_add(tables, 2, false);
    lr_summary_table_add_row(table, "Fastest setting", "Sizes", "Max lead", "Gain over default",
                             nullptr);
    for (guint i = 0; i < by_size->len;)
        i += add_range(table, group, &g_array_index(by_size, LrFastestRuns, i), by_size->len - i);
    lr_summary_table_drop_empty_columns(table);
    if (!group->default_run)
        table->footnote = g_strdup(
            "For the gain over the library's default, add an empty value to each swept variable.");
}
