#include "report/view/comparison.h"

#include "report/view/chart_selection.h"
#include "report/view/comparison_curves.h"
#include "report/view/comparison_labels.h"
#include "report/view/user_labels.h"

typedef struct {
    LrComparison *comparison;
    GStrv group_by;
    GHashTable *grouped_by; // the names in group_by that some run has
    GHashTable *groups;     // tool and title -> LrComparisonGroup
    GHashTable *runs;       // RunKey -> LrComparedRun
} Builder;

typedef struct {
    LrDims dims;
    const LrComparisonGroup *group;
    gsize repeat_set; // shared by a test's repeats
    gsize occurrence; // among the test's tables with these dimensions
} RunKey;

static guint run_key_hash(gconstpointer data)
{
    const RunKey *key = data;
    return lr_dims_hash(&key->dims) + key->repeat_set + key->occurrence * 1000003;
}

static gboolean run_key_equal(gconstpointer a, gconstpointer b)
{
    return memcmp(a, b, sizeof(RunKey)) == 0;
}

static void run_free(gpointer data)
{
    LrComparedRun *run = data;
    g_ptr_array_unref(run->series);
    g_ptr_array_unref(run->failures);
    g_free(run->label);
    g_free(run->detail);
    g_free(run);
}

static void group_free(gpointer data)
{
    LrComparisonGroup *group = data;
    g_ptr_array_unref(group->runs);
    g_ptr_array_unref(group->kind_labels);
    g_free(group->title);
    g_free(group->context);
    g_free(group);
}

void lr_comparison_free(LrComparison *comparison)
{
    g_ptr_array_unref(comparison->groups);
    g_ptr_array_unref(comparison->option_errors);
    g_hash_table_unref(comparison->faulty_pairs);
    g_free(comparison);
}

// The value of a --group-by `name` for a series, as text; null if it has none.
static char *format_group_key(const char *name, const LrTest *test, const LrDims *dims)
{
    const char *value = g_environ_getenv(test->parameters, name);
    LrDim dim;
    if (!value && lr_dim_from_name(name, &dim))
        return dims->value[dim] ? lr_dim_format_label(dim, dims->value[dim]) : nullptr;
    if (!value && g_str_equal(name, "suite"))
        return g_strdup(test->suite);
    if (!value && g_str_equal(name, "test"))
        return g_strdup(test->name);
    if (!value)
        value = g_environ_getenv(test->environment, name);
    return value ? g_strconcat(name, "=", value, nullptr) : nullptr;
}

static LrComparisonGroup *get_or_add_group(Builder *builder, const LrTest *test, const LrDims *dims)
{
    const char *operation = dims->value[LR_DIM_OPERATION];
    g_autoptr(GString) title = g_string_new(operation ? operation : "Unnamed operation");
    if (test->stage.stage)
        g_string_append_printf(title, ", stage %s", test->stage.stage);
    for (char **name = builder->group_by; *name; name++) {
        g_autofree char *text = format_group_key(*name, test, dims);
        if (text)
            g_hash_table_add(builder->grouped_by, *name);
        if (text && !g_str_equal(*name, "tool") && !g_str_equal(*name, "operation"))
            g_string_append_printf(title, ", %s", text);
    }

    g_autofree char *key = g_strconcat(title->str, "\n", dims->value[LR_DIM_TOOL], nullptr);
    LrComparisonGroup *group = g_hash_table_lookup(builder->groups, key);
    if (group)
        return group;
    group = g_new0(LrComparisonGroup, 1);
    group->title = g_strdup(title->str);
    group->is_stage = test->stage.stage;
    group->kind_labels = g_ptr_array_new_with_free_func(g_free);
    group->runs = g_ptr_array_new_with_free_func(run_free);
    g_ptr_array_add(builder->comparison->groups, group);
    g_hash_table_insert(builder->groups, g_steal_pointer(&key), group);
    return group;
}

static void add_placement(LrComparisonGroup *group, const char *placement)
{
    for (guint i = 0; i < group->placement_count; i++)
        if (group->placement[i] == placement)
            return;
    if (group->placement_count < G_N_ELEMENTS(group->placement))
        group->placement[group->placement_count++] = placement;
}

static bool is_suspect(const LrTest *test)
{
    LR_FOREACH (LrFinding, finding, test->findings)
        if (finding->category == LR_CATEGORY_OUTLIER && finding->severity <= LR_SEVERITY_WARNING)
            return true;
    return lr_test_result_is_failure(test->result);
}

static GHashTable *find_faulty_pairs(const LrFleet *fleet)
{
    GHashTable *tests = g_hash_table_new(nullptr, nullptr);
    for (guint i = 0; fleet && i < fleet->pair_results->len; i++) {
        const LrPairResult *pair = &g_array_index(fleet->pair_results, LrPairResult, i);
        if (pair->outcome != LR_PAIR_RESULT_PASSED)
            g_hash_table_add(tests, (gpointer)pair->test);
    }
    return tests;
}

const char *lr_comparison_get_display_result(const LrComparison *comparison, const LrTest *test)
{
    return test->result == LR_RESULT_PASSED && g_hash_table_contains(comparison->faulty_pairs, test)
               ? "slow"
               : lr_test_result_to_string(test->result);
}

static LrComparedRun *get_or_add_run(Builder *builder, LrComparisonGroup *group, const RunKey *key)
{
    LrComparedRun *run = g_hash_table_lookup(builder->runs, key);
    if (run)
        return run;
    run = g_new0(LrComparedRun, 1);
    run->dims = key->dims;
    run->series = g_ptr_array_new();
    run->failures = g_ptr_array_new();
    g_ptr_array_add(group->runs, run);
    g_hash_table_insert(builder->runs, g_memdup2(key, sizeof *key), run);
    return run;
}

static bool has_nonidle_point(const LrSeries *series)
{
    for (guint i = 0; i < series->point_count; i++)
        if (!lr_series_point_is_idle(series, i))
            return true;
    return false;
}

static void add_series(LrComparedRun *run, const LrTest *test, LrSeries *series)
{
    g_ptr_array_add(run->series, series);
    LR_FOREACH (LrFinding, finding, test->findings)
        if (finding->series == series && finding->severity == LR_SEVERITY_FAILURE)
            g_ptr_array_add(run->failures, finding);
}

static void add_test(Builder *builder, const LrTest *test, guint index, const LrTestLabel *label)
{
    // Tables of one log are not known to be repeats, so each is a separate run.
    g_autoptr(GHashTable) occurrences = g_hash_table_new(lr_dims_hash, lr_dims_equal);
    g_autoptr(GHashTable) runs_of_test = g_hash_table_new(nullptr, nullptr);
    bool is_test_suspect =
        is_suspect(test) || g_hash_table_contains(builder->comparison->faulty_pairs, test);
    LR_FOREACH (LrTable, table, test->tables) {
        guint occurrence = GPOINTER_TO_UINT(g_hash_table_lookup(occurrences, &table->dims));
        g_hash_table_insert(occurrences, &table->dims, GUINT_TO_POINTER(occurrence + 1));
        LR_FOREACH (LrSeries, series, table->series) {
            if (table->devices || series->metric > LR_METRIC_MESSAGE_RATE ||
                !has_nonidle_point(series))
                continue;
            LrComparisonGroup *group = get_or_add_group(builder, test, series->dims);
            add_placement(group, series->dims->value[LR_DIM_PLACEMENT]);
            RunKey key = {*series->dims, group, label->repeat_set, occurrence};
            key.dims.value[LR_DIM_PLACEMENT] = key.dims.value[LR_DIM_BANDWIDTH_BASIS] = nullptr;
            LrComparedRun *run = get_or_add_run(builder, group, &key);
            if (!run->test || (lr_test_result_is_failure(test->result) &&
                               !lr_test_result_is_failure(run->test->result))) {
                run->test = test;
                run->table = table;
                run->test_index = index;
            }
            run->user_label = label->label;
            run->series_name = label->series_name;
            builder->comparison->has_series |= label->series_name != nullptr;
            if (g_hash_table_add(runs_of_test, run))
                run->log_count++;
            group->has_bus_bandwidth |=
                lr_dims_has_value(series->dims, LR_DIM_BANDWIDTH_BASIS, "bus");
            run->has_data_mismatch |= table->status == LR_STATUS_DATA_MISMATCH;
            run->is_suspect |= is_test_suspect;
            add_series(run, test, series);
        }
    }
}

const char *lr_comparison_get_bandwidth_name(const LrComparison *comparison)
{
    LR_FOREACH (LrComparisonGroup, group, comparison->groups)
        if (!group->has_bus_bandwidth && lr_comparison_group_has_metric(group, LR_METRIC_BANDWIDTH))
            return "bandwidth";
    return comparison->groups->len ? "busbw" : "bandwidth";
}

LrComparison *lr_comparison_new(const LrReport *report, const LrViewOptions *options)
{
    LrComparison *comparison = g_new0(LrComparison, 1);
    comparison->groups = g_ptr_array_new_with_free_func(group_free);
    comparison->option_errors = g_ptr_array_new_with_free_func(g_free);
    comparison->faulty_pairs = find_faulty_pairs(report->fleet);

    g_autofree char *joined = options->group_by ? g_strjoinv(",", options->group_by) : g_strdup("");
    g_auto(GStrv) group_by = g_strsplit(joined, ",", -1);
    g_autoptr(GHashTable) grouped_by = g_hash_table_new(nullptr, nullptr);
    g_autoptr(GHashTable) groups = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    g_autoptr(GHashTable) runs =
        g_hash_table_new_full(run_key_hash, run_key_equal, g_free, nullptr);
    Builder builder = {comparison, group_by, grouped_by, groups, runs};

    g_autofree LrTestLabel *labels =
        lr_test_labels_new(report, options->labels, options->is_strict, comparison->option_errors);
    LR_FOREACH (LrTest, test, report->tests)
        add_test(&builder, test, test_index, &labels[test_index]);
    LR_FOREACH (LrComparisonGroup, group, comparison->groups)
        lr_comparison_group_set_labels(group);
    lr_select_charted_runs(comparison->groups);

    for (char **name = group_by; *name; name++)
        if (comparison->groups->len && !g_hash_table_contains(grouped_by, *name))
            g_ptr_array_add(
                comparison->option_errors,
                g_strdup_printf(
                    "--group-by %s: no run has a dimension, parameter or variable of that name",
                    *name));
    return comparison;
}
