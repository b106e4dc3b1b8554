#include "rundir/baseline_snapshot.h"

#include "model/history/run_context.h"
#include "util/json.h"

static json_t *encode_dims(const LrDims *dims)
{
    json_t *object = json_object();
    for (LrDim dim = 0; dim < LR_DIM_COUNT; dim++)
        if (dims->value[dim])
            json_object_set_new(object, lr_dimensions[dim].name,
                                lr_json_from_string(dims->value[dim]));
    return object;
}

static json_t *encode_series(const LrSeries *series)
{
    json_t *sizes = json_array(), *values = json_array();
    for (guint i = 0; i < series->point_count; i++) {
        json_array_append_new(sizes, series->sizes[i] == LR_NO_SIZE
                                         ? json_null()
                                         : json_integer((json_int_t)series->sizes[i]));
        json_array_append_new(values, json_real(series->values[i]));
    }
    return json_pack("{s:s, s:o, s:o, s:o}", "metric", lr_metrics[series->metric].name, "dims",
                     encode_dims(series->dims), "sizes", sizes, "values", values);
}

static json_t *encode_table(const LrTable *table)
{
    json_t *all = json_array();
    LR_FOREACH (LrSeries, series, table->series)
        json_array_append_new(all, encode_series(series));
    return json_pack("{s:s, s:I, s:o, s:o, s:o}", "status",
                     lr_table_status_to_string(table->status), "rows", (json_int_t)table->row_count,
                     "dims", encode_dims(&table->dims), "hosts",
                     lr_json_from_strv((const char *const *)table->hosts->pdata, table->hosts->len),
                     "series", all);
}

json_t *lr_baseline_snapshot_encode(const LrReport *baseline)
{
    json_t *tests = json_array();
    LR_FOREACH (LrTest, test, baseline->tests) {
        json_t *tables = json_array();
        LR_FOREACH (LrTable, table, test->tables)
            json_array_append_new(tables, encode_table(table));
        json_t *context = json_object();
        lr_context_add_test(context, test);
        json_array_append_new(
            tests,
            json_pack("{s:o, s:o, s:o, s:o, s:i, s:s, s:o}", "context", context, "suite",
                      lr_json_from_string(test->suite), "name", lr_json_from_string(test->name),
                      "parameters", lr_json_from_strv((const char *const *)test->parameters, -1),
                      "repeat", test->repeat, "result", lr_test_result_to_string(test->result),
                      "tables", tables));
    }
    return tests;
}

static LrDims decode_dims(json_t *object)
{
    LrDims dims = {};
    for (LrDim dim = 0; dim < LR_DIM_COUNT; dim++)
        lr_dims_set(&dims, dim,
                    json_string_value(json_object_get(object, lr_dimensions[dim].name)));
    return dims;
}

static bool decode_series(json_t *entry, LrTable *table)
{
    const char *name;
    json_t *dims, *sizes, *values;
    LrMetric metric;
    if (json_unpack(entry, "{s:s, s:o, s:o, s:o}", "metric", &name, "dims", &dims, "sizes", &sizes,
                    "values", &values) != 0 ||
        !lr_metric_from_name(name, &metric) || json_array_size(values) == 0)
        return false;
    LrDims restored = decode_dims(dims);
    LrSeries *series = lr_table_get_or_add_series(table, metric, &restored);
    size_t index;
    json_t *value;
    json_array_foreach (values, index, value) {
        json_t *size = json_array_get(sizes, index);
        if (!size || !json_is_number(value) || json_number_value(value) < 0)
            return false;
        lr_series_add(series, json_is_null(size) ? LR_NO_SIZE : (guint64)json_integer_value(size),
                      json_number_value(value));
    }
    return true;
}

static bool decode_table(json_t *entry, LrTest *test)
{
    const char *status;
    json_int_t rows;
    json_t *dims, *hosts, *series, *item;
    if (json_unpack(entry, "{s:s, s:I, s:o, s:o, s:o}", "status", &status, "rows", &rows, "dims",
                    &dims, "hosts", &hosts, "series", &series) != 0)
        return false;
    LrTable *table = lr_table_new();
    g_ptr_array_add(test->tables, table);
    table->row_count = rows;
    table->dims = decode_dims(dims);
    while (!g_str_equal(status, lr_table_status_to_string(table->status)))
        if (table->status++ == LR_STATUS_DATA_MISMATCH)
            return false;
    size_t index;
    json_array_foreach (hosts, index, item)
        if (json_is_string(item))
            g_ptr_array_add(table->hosts, (gpointer)lr_intern_string(json_string_value(item)));
    json_array_foreach (series, index, item)
        if (!decode_series(item, table))
            return false;
    return true;
}

static bool decode_test(json_t *entry, LrReport *report)
{
    const char *name, *result;
    int repeat;
    json_t *suite, *parameters, *tables, *table;
    if (json_unpack(entry, "{s:o, s:s, s:o, s:i, s:s, s:o}", "suite", &suite, "name", &name,
                    "parameters", &parameters, "repeat", &repeat, "result", &result, "tables",
                    &tables) != 0)
        return false;
    LrTest *test = lr_test_new(json_string_value(suite), name);
    g_ptr_array_add(report->tests, test);
    test->source = g_strdup(name);
    test->parameters = lr_json_to_strv(parameters);
    test->repeat = repeat;
    test->snapshot_context = json_incref(json_object_get(entry, "context"));
    size_t index;
    json_array_foreach (tables, index, table)
        if (!decode_table(table, test))
            return false;
    return lr_test_result_from_string(result, &test->result);
}

LrReport *lr_baseline_snapshot_decode(json_t *snapshot, GError **error)
{
    g_autoptr(LrReport) report = lr_report_new();
    size_t index;
    json_t *entry;
    json_array_foreach (snapshot, index, entry)
        if (!decode_test(entry, report)) {
            lr_fail(error, "test %zu of the baseline is corrupt", index + 1);
            return nullptr;
        }
    return g_steal_pointer(&report);
}
