// The summary table of a comparison group: its runs at a few message sizes.
#include "report/view/comparison_table.h"

#include "model/sweep.h"
#include "report/view/comparison_curves.h"
#include "report/view/test_titles.h"
#include "rundir/output_files.h"

#include <math.h>

constexpr int MAX_RUNS = 12;
constexpr int MAX_SUSPECT_RUNS = 3;
constexpr int MAX_SIZES = 4;
constexpr int MAX_BANDWIDTH_STEP = 5;

// A run's values at the sizes of the table's columns.
typedef struct {
    const LrComparedRun *run;
    double values[MAX_SIZES];
    double last, baseline; // at the last of them
} Line;

static gint compare_by_last_value(gconstpointer left, gconstpointer right)
{
    double a = ((const Line *)left)->last, b = ((const Line *)right)->last;
    return (a > b) - (a < b);
}

typedef struct {
    guint64 size;
    guint run_count;
} SizeCount;

// The sizes that most runs measured, ascending. A single truncated run does not reduce them.
static GArray *find_common_sizes(const LrComparisonGroup *group, LrMetric metric)
{
    g_autoptr(GArray) curve = lr_curve_new();
    g_autoptr(GHashTable) counts =
        g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, nullptr);
    guint max = 0;
    LR_FOREACH (LrComparedRun, run, group->runs) {
        lr_curve_fill(curve, run, metric, group->placement[0]);
        LR_FOREACH_VALUE (LrCurvePoint, point, curve) {
            SizeCount *count = g_hash_table_lookup(counts, &point->size);
            if (!count) {
                count = g_memdup2(&(SizeCount){point->size, 0}, sizeof *count);
                g_hash_table_add(counts, count);
            }
            count->run_count += !isnan(point->value);
            max = MAX(max, count->run_count);
        }
    }
    GArray *sizes = g_array_new(false, false, sizeof(guint64));
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, counts);
    for (SizeCount *count; g_hash_table_iter_next(&iterator, (gpointer *)&count, nullptr);)
        if (count->run_count > max / 2)
            g_array_append_val(sizes, count->size);
    g_array_sort(sizes, lr_compare_sizes);
    return sizes;
}

// Spreads the columns over those sizes, ending at the largest. Latency columns start at the
// smallest size, where bandwidth is printed as 0.00.
static guint choose_sizes(const LrComparisonGroup *group, LrMetric metric, guint64 sizes[MAX_SIZES])
{
    g_autoptr(GArray) common = find_common_sizes(group, metric);
    guint count = MIN(common->len, MAX_SIZES);
    guint last = common->len - 1, gaps = MAX(count, 2) - 1;
    guint span = metric == LR_METRIC_LATENCY ? last : gaps * MIN(last / gaps, MAX_BANDWIDTH_STEP);
    for (guint i = 0; i < count; i++)
        sizes[i] = g_array_index(common, guint64, last - (count - 1 - i) * span / gaps);
    return count;
}

static GArray *read_lines(const LrComparisonGroup *group, LrMetric metric, const guint64 *sizes,
                          guint count)
{
    GArray *lines = g_array_new(false, false, sizeof(Line));
    g_autoptr(GArray) curve = lr_curve_new();
    LR_FOREACH (LrComparedRun, run, group->runs) {
        lr_curve_fill(curve, run, metric, group->placement[0]);
        Line line = {.run = run};
        for (guint column = 0, i = 0; column < count; column++) {
            const LrCurvePoint *points = (const LrCurvePoint *)curve->data;
            while (i < curve->len && points[i].size < sizes[column])
                i++;
            bool has_size = i < curve->len && points[i].size == sizes[column];
            line.last = line.values[column] = has_size ? points[i].value : NAN;
            line.baseline = has_size ? points[i].baseline : NAN;
        }
        // Runs are compared at the last size.
        if (!isnan(line.last))
            g_array_append_val(lines, line);
    }
    return lines;
}

static char *format_difference(double value, double reference)
{
    double difference = value / reference - 1;
    if (!isfinite(difference))
        return g_strdup("");
    return g_strconcat(difference < 0 ? "-" : "+", lr_format_percent(fabs(difference)).text,
                       nullptr);
}

static void add_line(LrSummaryTable *table, const char *role, const Line *line, guint columns,
                     const Line *reference)
{
    GPtrArray *row = lr_summary_table_add_row(table, nullptr);
    g_ptr_array_add(row, g_strconcat(role, line->run->label, nullptr));
    for (guint i = 0; i < columns; i++)
        g_ptr_array_add(row, g_strdup(isnan(line->values[i])
                                          ? "-"
                                          : lr_format_optional_number(line->values[i]).text));
    g_ptr_array_add(row, format_difference(line->last, line == reference ? NAN : reference->last));
    g_ptr_array_add(row, format_difference(line->last, line->baseline));
}

// Returns the number of rows added.
static guint add_suspect_lines(LrSummaryTable *table, const GArray *lines, guint columns,
                               const Line *reference, guint limit)
{
    guint count = 0;
    LR_FOREACH_VALUE (Line, line, lines) {
        if (line->run->is_suspect && count < limit) {
            bool has_failed = lr_test_result_is_failure(line->run->test->result);
            add_line(table, has_failed ? "failed: " : "outlier: ", line, columns, reference);
            count++;
        }
    }
    return count;
}

static void add_distribution(LrSummaryTable *table, GArray *lines, guint columns)
{
    g_array_sort(lines, compare_by_last_value);
    const Line *all = (const Line *)lines->data, *median = &all[lines->len / 2];
    add_line(table, "highest: ", &all[lines->len - 1], columns, median);
    add_line(table, "median: ", median, columns, median);
    add_line(table, "lowest: ", &all[0], columns, median);
    add_suspect_lines(table, lines, columns, median, MAX_SUSPECT_RUNS);
}

// Of more than MAX_RUNS, those with findings come first. Returns the number of rows added.
static guint add_first_lines(LrSummaryTable *table, const GArray *lines, guint columns)
{
    const Line *first = (const Line *)lines->data;
    bool all_fit = lines->len <= MAX_RUNS;
    guint count = all_fit ? 0 : add_suspect_lines(table, lines, columns, first, MAX_RUNS);
    LR_FOREACH_VALUE (Line, line, lines) {
        if (count < MAX_RUNS && (all_fit || !line->run->is_suspect)) {
            add_line(table, "", line, columns, first);
            count++;
        }
    }
    return count;
}

static char *format_title(const LrComparisonGroup *group, LrMetric metric)
{
    const LrComparedRun *first = group->runs->pdata[0];
    bool is_busbw = metric == LR_METRIC_BANDWIDTH && group->has_bus_bandwidth;
    g_autofree char *placement =
        group->placement[0]
            ? g_strdelimit(g_strconcat(", ", group->placement[0], nullptr), "_", '-')
            : g_strdup("");
    return g_strdup_printf("%s (%s): %s in %s%s", group->title, first->dims.value[LR_DIM_TOOL],
                           is_busbw ? "busbw" : lr_metrics[metric].name, lr_metrics[metric].unit,
                           placement);
}

bool lr_summary_tables_add_comparison(GPtrArray *tables, const LrComparisonGroup *group)
{
    LrMetric metric = lr_comparison_group_has_metric(group, LR_METRIC_BANDWIDTH)
                          ? LR_METRIC_BANDWIDTH
                          : LR_METRIC_LATENCY;
    guint64 sizes[MAX_SIZES];
    guint columns = choose_sizes(group, metric, sizes);
    g_autoptr(GArray) lines = read_lines(group, metric, sizes, columns);
    if (!columns || lines->len < MIN(group->runs->len, 2))
        return false;

    LrSummaryTable *table = lr_summary_table_add(tables, 1, false);
    table->title = format_title(group, metric);
    GPtrArray *header = lr_summary_table_add_row(table, "Run", nullptr);
    for (guint i = 0; i < columns; i++)
        g_ptr_array_add(header, g_strdup(lr_format_size(sizes[i]).text));
    // A median is meaningful only over runs of one kind.
    bool is_aggregated = lines->len > MAX_RUNS && group->kind_labels->len == 1;
    LrFormatBuffer last_size = lr_format_size(sizes[columns - 1]);
    g_ptr_array_add(
        header, g_strdup_printf("%s vs %s", last_size.text, is_aggregated ? "median" : "first"));
    g_ptr_array_add(header, g_strdup_printf("%s vs baseline", last_size.text));

    guint covered_count = lines->len;
    if (is_aggregated)
        add_distribution(table, lines, columns);
    else
        covered_count = add_first_lines(table, lines, columns);
    lr_summary_table_drop_empty_columns(table);
    if (covered_count < group->runs->len)
        table->footnote =
            g_strdup_printf("and %u %s in " LR_PAGE_FILE, group->runs->len - covered_count,
                            covered_count < lines->len ? "more" : "without that size");
    return true;
}
