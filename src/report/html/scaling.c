// The Scaling section, which web/sections/scaling.js draws.
#include "report/html/sections.h"

#include "util/json.h"

static json_t *build_size(guint64 size)
{
    return size == LR_NO_SIZE ? json_null() : json_real((double)size);
}

static json_t *build_series(const LrHtmlWriter *page, const LrScalingSeries *series)
{
    json_t *points = json_array();
    LR_FOREACH_VALUE (LrScalingPoint, point, series->points)
        json_array_append_new(
            points,
            json_pack("{s:i, s:o, s:o, s:o, s:o, s:i, s:s}", "count", point->count, "bandwidth",
                      lr_json_from_number(point->bandwidth_gbs), "latency",
                      lr_json_from_number(point->latency_us), "sol",
                      lr_json_from_number(point->sol_gbs), "efficiency",
                      lr_json_from_number(point->efficiency), "test", point->run->test_index,
                      "result", lr_test_result_to_string(point->run->test->result)));
    return json_pack("{s:o, s:i, s:o}", "label", lr_html_build_json_text(page, series->label),
                     "referenceCount", series->reference_count, "points", points);
}

static json_t *build_study(const LrHtmlWriter *page, const LrScalingStudy *study)
{
    json_t *counts = json_array(), *all_series = json_array();
    LR_FOREACH_VALUE (guint, count, study->counts)
        json_array_append_new(counts, json_integer(*count));
    LR_FOREACH (LrScalingSeries, series, study->series)
        json_array_append_new(all_series, build_series(page, series));
    return json_pack("{s:o, s:s, s:o, s:s, s:o, s:o, s:o}", "title",
                     lr_html_build_json_text(page, study->group->title), "axis",
                     lr_scaling_study_get_noun(study), "counts", counts, "bandwidthTitle",
                     study->group->has_bus_bandwidth ? "Bus bandwidth" : "Bandwidth",
                     "bandwidthSize", build_size(study->bandwidth_size), "latencySize",
                     build_size(study->latency_size), "series", all_series);
}

static void add_data(LrHtmlWriter *page, json_t *data)
{
    json_t *studies = json_array();
    LR_FOREACH (LrScalingStudy, study, page->view->scaling_studies)
        json_array_append_new(studies, build_study(page, study));
    json_object_set_new(data, "scaling", studies);
}

static bool has_studies(const LrReportView *view)
{
    return view->scaling_studies->len > 0;
}

const LrHtmlSection lr_html_scaling_section = {
    .id = "scaling",
    .title = "Scaling",
    .is_present = has_studies,
    .write = lr_html_write_script_notice,
    .add_data = add_data,
};
