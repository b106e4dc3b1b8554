// The Comparisons section: the measurements as the JSON that web/types.d.ts describes.
#include "report/html/sections.h"

#include "report/view/comparison_curves.h"
#include "util/json.h"

#include <math.h>

constexpr int CHARTED_METRIC_COUNT = LR_METRIC_MESSAGE_RATE + 1;

typedef enum {
    FIELD_SIZE,
    FIELD_VALUE,
    FIELD_LOW,
    FIELD_HIGH,
    FIELD_SOL,
    FIELD_BASELINE,
    FIELD_CHANGE,
} Field;

constexpr int FIELD_COUNT = FIELD_CHANGE + 1;
constexpr int ABSENT = -1;

typedef struct {
    LrHtmlWriter *page;
    GArray *curve;   // LrCurvePoint: the current curve
    GArray *column;  // double: a buffer
    GArray *records; // double: the curves of the current run
    GHashTable *origin_indexes;
    json_t *origins;
} Builder;

static double get_field(const LrCurvePoint *point, Field field)
{
    switch (field) {
    case FIELD_SIZE:
        return point->size == LR_NO_SIZE ? -1 : (double)point->size;
    case FIELD_VALUE:
        return point->value;
    case FIELD_LOW:
        return point->low;
    case FIELD_HIGH:
        return point->high;
    case FIELD_SOL:
        return point->sol;
    case FIELD_BASELINE:
        return point->baseline;
    case FIELD_CHANGE:
        return point->change;
    }
    g_assert_not_reached();
}

static bool is_field_set(const LrCurvePoint *point, Field field)
{
    if (field == FIELD_LOW || field == FIELD_HIGH)
        return point->low < point->high;
    if (field == FIELD_CHANGE)
        return point->change != 0;
    return field == FIELD_VALUE || !isnan(get_field(point, field));
}

// The index of the field's column; ABSENT if no point of the current curve has that field.
static int add_field(Builder *builder, Field field)
{
    const LrCurvePoint *points = (const LrCurvePoint *)builder->curve->data;
    guint count = builder->curve->len;
    bool is_set = false;
    for (guint i = 0; i < count && !is_set; i++)
        is_set = is_field_set(&points[i], field);
    if (!is_set)
        return ABSENT;
    double *values = (double *)g_array_set_size(builder->column, count)->data;
    for (guint i = 0; i < count; i++)
        values[i] = get_field(&points[i], field);
    // Sizes, targets and baselines recur from run to run.
    bool is_measured = field == FIELD_VALUE || field == FIELD_LOW || field == FIELD_HIGH;
    return (int)lr_html_add_column(builder->page, values, count, !is_measured);
}

// The index of the curve's target origin; or ABSENT.
static int add_origin(Builder *builder, const LrComparedRun *run, LrMetric metric,
                      const char *placement)
{
    LR_FOREACH (LrSeries, series, run->series) {
        if (series->metric != metric || series->dims->value[LR_DIM_PLACEMENT] != placement ||
            !series->sol_origin)
            continue;
        gpointer origin = (gpointer)series->sol_origin;
        if (!g_hash_table_contains(builder->origin_indexes, origin)) {
            g_hash_table_insert(builder->origin_indexes, origin,
                                GSIZE_TO_POINTER(json_array_size(builder->origins)));
            json_array_append_new(builder->origins, lr_html_build_json_text(builder->page, origin));
        }
        return GPOINTER_TO_INT(g_hash_table_lookup(builder->origin_indexes, origin));
    }
    return ABSENT;
}

// Appends the curve's record, which web/core/aligned_series.js decodes: its placement, its metric,
// the column of each Field, and its origin.
static void add_curve(Builder *builder, const LrComparedRun *run, LrMetric metric,
                      guint placement_index, const char *placement)
{
    lr_curve_fill(builder->curve, run, metric, placement);
    if (!builder->curve->len)
        return;
    double record[2 + FIELD_COUNT + 1] = {placement_index, metric};
    for (Field field = 0; field < FIELD_COUNT; field++)
        record[2 + field] = add_field(builder, field);
    record[2 + FIELD_COUNT] = add_origin(builder, run, metric, placement);
    g_array_append_vals(builder->records, record, G_N_ELEMENTS(record));
}

static json_t *build_failures(const LrComparisonGroup *group, const LrComparedRun *run)
{
    json_t *failures = json_array();
    LR_FOREACH (LrFinding, finding, run->failures) {
        const char *reference = finding->category == LR_CATEGORY_BASELINE  ? "baseline"
                                : finding->category == LR_CATEGORY_OUTLIER ? "median"
                                                                           : "sol";
        for (guint i = 0; i < group->placement_count; i++)
            if (group->placement[i] == finding->series->dims->value[LR_DIM_PLACEMENT])
                json_array_append_new(failures,
                                      json_pack("{s:i, s:i, s:s}", "placement", i, "metric",
                                                finding->series->metric, "reference", reference));
    }
    return failures;
}

static json_t *build_run(Builder *builder, const LrComparisonGroup *group, const LrComparedRun *run)
{
    LrHtmlWriter *page = builder->page;
    g_array_set_size(builder->records, 0);
    for (guint i = 0; i < group->placement_count; i++)
        for (LrMetric metric = 0; metric < CHARTED_METRIC_COUNT; metric++)
            add_curve(builder, run, metric, i, group->placement[i]);
    guint curves = lr_html_add_column(page, (const double *)builder->records->data,
                                      builder->records->len, false);
    return json_pack("{s:o, s:o, s:i, s:i, s:s, s:b, s:o*, s:o, s:i}", "label",
                     lr_html_build_json_text(page, run->label), "detail",
                     lr_html_build_json_text(page, run->detail), "test", run->test_index, "kind",
                     run->kind_index, "result",
                     lr_comparison_get_display_result(page->comparison, run->test), "isSuspect",
                     run->is_suspect, "isOutsideSample", run->is_in_sample ? nullptr : json_true(),
                     "failures", build_failures(group, run), "curves", curves);
}

static json_t *build_placement(const LrComparisonGroup *group, const char *placement)
{
    json_t *by_size = json_array();
    g_autoptr(GArray) entries =
        group->is_sweep ? lr_comparison_group_find_fastest(group, placement) : nullptr;
    for (guint i = 0; entries && i < entries->len; i++) {
        const LrFastestRuns *fastest = &g_array_index(entries, LrFastestRuns, i);
        json_t *runs = json_array();
        for (guint k = 0; k < fastest->runs->len; k++)
            json_array_append_new(runs, json_integer(g_array_index(fastest->runs, guint, k)));
        json_int_t size = fastest->size == LR_NO_SIZE ? -1 : (json_int_t)fastest->size;
        json_array_append_new(by_size, json_pack("{s:I, s:o, s:o, s:o}", "size", size, "lead",
                                                 lr_json_from_number(fastest->lead), "gain",
                                                 lr_json_from_number(fastest->gain_over_default),
                                                 "runs", runs));
    }
    return json_pack("{s:s, s:o}", "name", placement ?: LR_PAGE_NO_PLACEMENT, "fastest", by_size);
}

static json_t *build_group(Builder *builder, const LrComparisonGroup *group)
{
    const LrHtmlWriter *page = builder->page;
    json_t *kinds = json_array(), *placements = json_array(), *runs = json_array();
    LR_FOREACH (char, label, group->kind_labels)
        json_array_append_new(kinds, lr_html_build_json_text(page, label));
    for (guint i = 0; i < group->placement_count; i++)
        json_array_append_new(placements, build_placement(group, group->placement[i]));
    guint failed_count = 0;
    LR_FOREACH (LrComparedRun, run, group->runs) {
        failed_count += lr_test_result_is_failure(run->test->result);
        if (run->is_charted)
            json_array_append_new(runs, build_run(builder, group, run));
    }
    return json_pack("{s:o, s:o, s:b, s:o, s:o, s:i, s:i, s:o}", "title",
                     lr_html_build_json_text(page, group->title), "context",
                     lr_html_build_json_text(page, group->context), "hasBusBandwidth",
                     group->has_bus_bandwidth, "kinds", kinds, "placements", placements, "runCount",
                     group->runs->len, "failedCount", failed_count, "runs", runs);
}

static void add_data(LrHtmlWriter *page, json_t *data)
{
    g_autoptr(GArray) curve = lr_curve_new();
    g_autoptr(GArray) column = g_array_new(false, false, sizeof(double));
    g_autoptr(GHashTable) origin_indexes = g_hash_table_new(nullptr, nullptr);
    g_autoptr(GArray) records = g_array_new(false, false, sizeof(double));
    Builder builder = {page, curve, column, records, origin_indexes, json_array()};

    json_t *metrics = json_array(), *groups = json_array();
    for (LrMetric metric = 0; metric < CHARTED_METRIC_COUNT; metric++) {
        const LrMetricInfo *info = &lr_metrics[metric];
        json_array_append_new(metrics, json_pack("{s:s, s:s, s:s, s:b}", "name", info->name,
                                                 "title", info->title, "unit", info->unit,
                                                 "higherIsBetter", info->higher_is_better));
    }
    LR_FOREACH (LrComparisonGroup, group, page->comparison->groups)
        json_array_append_new(groups, build_group(&builder, group));
    json_object_set_new(data, "metrics", metrics);
    json_object_set_new(data, "groups", groups);

    json_object_set_new(data, "origins", builder.origins);
}

static bool has_groups(const LrReportView *view)
{
    return view->comparison->groups->len > 0;
}

const LrHtmlSection lr_html_comparisons_section = {
    .id = "comparisons",
    .title = "Comparisons",
    .is_present = has_groups,
    .write = lr_html_write_script_notice,
    .add_data = add_data,
};
