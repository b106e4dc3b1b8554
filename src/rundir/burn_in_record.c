#include "rundir/burn_in_record.h"

#include "rundir/run_directory.h"
#include "util/atomic_file.h"
#include "util/json.h"

#include <math.h>

// A million timeline points: 30 days of five stages, with an iteration every 15 s.
constexpr int MAX_RECORD_MIB = 128;

void lr_burn_in_record_free(LrBurnInRecord *record)
{
    g_array_unref(record->has_passed);
    g_ptr_array_unref(record->dropped_nodes);
    g_array_unref(record->timeline);
    g_free(record);
}

char *lr_burn_in_format_directory(guint iteration)
{
    return g_strdup_printf("iterations/%04u", iteration);
}

static bool decode_point(json_t *object, LrBurnInRecord *record, json_error_t *json_error)
{
    LrTimelinePoint point = {.min_gbs = NAN, .median_gbs = NAN};
    int iteration, error_count;
    if (json_unpack_ex(object, json_error, 0, "{s:i, s:s, s:F, s?F, s?F, s:i}", "iteration",
                       &iteration, "stage", &point.stage, "elapsed_seconds", &point.elapsed_seconds,
                       "min_gbs", &point.min_gbs, "median_gbs", &point.median_gbs, "errors",
                       &error_count) != 0)
        return false;
    point.iteration = MAX(iteration, 0);
    point.error_count = MAX(error_count, 0);
    point.stage = lr_intern_string(point.stage);
    g_array_append_val(record->timeline, point);
    return true;
}

static bool decode_record(json_t *root, LrBurnInRecord *record, json_error_t *json_error)
{
    json_t *passed, *dropped, *timeline;
    if (json_unpack_ex(root, json_error, 0, "{s:F, s:o, s:o, s:o}", "elapsed_seconds",
                       &record->elapsed_seconds, "passed", &passed, "dropped_nodes", &dropped,
                       "timeline", &timeline) != 0 ||
        json_unpack_ex(root, json_error, 0, "{s:[], s:[], s:[]}", "passed", "dropped_nodes",
                       "timeline") != 0)
        return false;
    for (size_t i = 0; i < json_array_size(passed); i++)
        g_array_append_vals(record->has_passed, &(bool){json_is_true(json_array_get(passed, i))},
                            1);
    g_auto(GStrv) names = lr_json_to_strv(dropped);
    for (char **name = names; name && *name; name++)
        g_ptr_array_add(record->dropped_nodes, (gpointer)lr_intern_string(*name));
    for (size_t i = 0; i < json_array_size(timeline); i++)
        if (!decode_point(json_array_get(timeline, i), record, json_error))
            return false;
    return true;
}

LrBurnInRecord *lr_burn_in_record_load(const char *directory, GError **error)
{
    g_autoptr(LrBurnInRecord) record = g_new(LrBurnInRecord, 1);
    *record = (LrBurnInRecord){.has_passed = g_array_new(false, false, sizeof(bool)),
                               .dropped_nodes = g_ptr_array_new(),
                               .timeline = g_array_new(false, false, sizeof(LrTimelinePoint))};
    g_autofree char *path = g_build_filename(directory, LR_BURN_IN_FILE, nullptr);
    if (!g_file_test(path, G_FILE_TEST_EXISTS))
        return g_steal_pointer(&record);
    g_autoptr(json_t) root =
        lr_run_directory_load_object(directory, LR_BURN_IN_FILE, MAX_RECORD_MIB, error);
    if (!root)
        return nullptr;
    json_error_t json_error;
    if (decode_record(root, record, &json_error))
        return g_steal_pointer(&record);
    lr_fail(error, "%s: corrupt: %s", path, json_error.text);
    return nullptr;
}

json_t *lr_timeline_to_json(const GArray *timeline)
{
    json_t *points = json_array();
    LR_FOREACH_VALUE (LrTimelinePoint, point, timeline)
        json_array_append_new(
            points,
            json_pack("{s:i, s:o, s:f, s:o*, s:o*, s:i}", "iteration", (int)point->iteration,
                      "stage", lr_json_from_string(point->stage), "elapsed_seconds",
                      point->elapsed_seconds, "min_gbs",
                      isnan(point->min_gbs) ? nullptr : json_real(point->min_gbs), "median_gbs",
                      isnan(point->median_gbs) ? nullptr : json_real(point->median_gbs), "errors",
                      (int)point->error_count));
    return points;
}

static bool write_record(LrSink *sink, gconstpointer data, GError **error)
{
    const LrBurnInRecord *record = data;
    json_t *passed = json_array();
    LR_FOREACH_VALUE (bool, has_passed, record->has_passed)
        json_array_append_new(passed, json_boolean(*has_passed));
    g_autoptr(GString) text = g_string_new(nullptr);
    lr_json_append(json_pack("{s:f, s:o, s:o, s:o}", "elapsed_seconds", record->elapsed_seconds,
                             "passed", passed, "dropped_nodes",
                             lr_json_from_strv((const char *const *)record->dropped_nodes->pdata,
                                               record->dropped_nodes->len),
                             "timeline", lr_timeline_to_json(record->timeline)),
                   text);
    return lr_sink_drain(sink, g_string_append_c(text, '\n'), error);
}

bool lr_burn_in_record_save(const LrBurnInRecord *record, const char *directory, GError **error)
{
    g_autofree char *path = g_build_filename(directory, LR_BURN_IN_FILE, nullptr);
    return lr_write_atomically(path, write_record, record, error);
}
