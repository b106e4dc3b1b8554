// summary.json
#include "report/renderers.h"

#include "model/findings/json.h"
#include "report/view/comparison_curves.h"
#include "rundir/burn_in_record.h"
#include "util/json.h"

constexpr gsize CHUNK_BYTES = 256 * 1024;

static json_t *list_texts(const GPtrArray *findings, LrSeverity severity)
{
    json_t *texts = json_array();
    LR_FOREACH (LrFinding, finding, findings)
        if (finding->severity == severity)
            json_array_append_new(texts, lr_json_from_string(finding->text));
    return texts;
}

// The distinct explanations of the test's targets.
static json_t *list_target_origins(const LrTest *test)
{
    g_autoptr(GPtrArray) origins = g_ptr_array_new();
    LR_FOREACH (LrTable, table, test->tables)
        LR_FOREACH (LrSeries, series, table->series)
            if (series->sol_origin && !g_ptr_array_find(origins, series->sol_origin, nullptr))
                g_ptr_array_add(origins, (gpointer)series->sol_origin);
    return lr_json_from_strv((const char *const *)origins->pdata, origins->len);
}

static json_t *test_to_json(const LrTest *test, const LrReportView *view)
{
    LrSeverity decisive = lr_test_result_get_reason_severity(test->result);
    json_t *entry = json_pack(
        "{s:o, s:o, s:s, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o}", "suite",
        lr_json_from_string(test->suite ? test->suite : ""), "name",
        lr_json_from_string(test->name), "result", lr_test_result_to_string(test->result),
        "reasons", list_texts(test->findings, decisive), "log",
        lr_json_from_string(lr_report_view_get_link(view, test->log)), "warnings",
        list_texts(test->findings, LR_SEVERITY_WARNING), "not_judged",
        list_texts(test->findings, LR_SEVERITY_NOT_EVALUATED), "parameters",
        lr_json_from_assignments((const char *const *)test->parameters), "seconds",
        lr_json_from_number(test->seconds), "peak_bandwidth_gbs",
        lr_json_from_number(lr_test_compute_best(test, LR_METRIC_BANDWIDTH)), "min_latency_us",
        lr_json_from_number(lr_test_compute_best(test, LR_METRIC_LATENCY)), "attainment",
        lr_json_from_number(test->attainment));
    json_object_set_new(entry, "notes", list_texts(test->findings, LR_SEVERITY_NOTE));
    json_object_set_new(entry, "findings", lr_findings_export(test->findings));
    json_object_set_new(entry, "targets", list_target_origins(test));
    if (test->repeat)
        json_object_set_new(entry, "repeat", json_integer(test->repeat));
    if (test->hosts)
        json_object_set_new(entry, "hosts",
                            lr_json_from_strv((const char *const *)test->hosts, -1));
    return entry;
}

static json_t *node_to_json(const LrNode *node, [[maybe_unused]] const LrReportView *view)
{
    return json_pack(
        "{s:o, s:s, s:o, s:o, s:o}", "name", lr_json_from_string(node->name), "verdict",
        lr_node_verdict_to_string(node->verdict), "reasons",
        lr_json_from_strv((const char *const *)node->reasons->pdata, node->reasons->len), "switch",
        lr_json_from_string(node->switch_name), "bandwidth_gbs",
        lr_json_from_number(node->bandwidth));
}

static json_t *fault_to_json(const LrFault *fault, [[maybe_unused]] const LrReportView *view)
{
    return json_pack(
        "{s:s, s:o, s:s, s:o, s:o, s:o, s:o}", "part",
        lr_component_kind_to_string(fault->component), "name", lr_json_from_string(fault->name),
        "verdict", lr_node_verdict_to_string(fault->verdict), "reason",
        lr_json_from_string(fault->message), "cause", lr_json_from_string(fault->cause), "action",
        lr_json_from_string(fault->action), "nodes",
        lr_json_from_strv((const char *const *)fault->nodes->pdata, fault->nodes->len));
}

static json_t *size_to_json(guint64 size)
{
    return size == LR_NO_SIZE ? json_null() : json_integer((json_int_t)size);
}

static json_t *sweep_to_json(const LrComparisonGroup *group, const char *placement)
{
    json_t *sizes = json_array();
    g_autoptr(GArray) by_size = lr_comparison_group_find_fastest(group, placement);
    LR_FOREACH_VALUE (LrFastestRuns, fastest, by_size) {
        json_t *labels = json_array();
        LR_FOREACH_VALUE (guint, index, fastest->runs)
            json_array_append_new(
                labels, lr_json_from_string(((LrComparedRun *)group->runs->pdata[*index])->label));
        json_array_append_new(
            sizes, json_pack("{s:o, s:o, s:o, s:o}", "size_bytes", size_to_json(fastest->size),
                             "fastest", labels, "lead", lr_json_from_number(fastest->lead),
                             "gain_over_default", lr_json_from_number(fastest->gain_over_default)));
    }
    return json_pack("{s:o, s:s?, s:o, s:o}", "group", lr_json_from_string(group->title),
                     "placement", placement, "default",
                     lr_json_from_string(group->default_run ? group->default_run->label : nullptr),
                     "sizes", sizes);
}

static json_t *list_sweeps(const LrComparison *comparison)
{
    json_t *sweeps = json_array();
    LR_FOREACH (LrComparisonGroup, group, comparison->groups)
        for (guint i = 0; group->is_sweep && i < group->placement_count; i++)
            json_array_append_new(sweeps, sweep_to_json(group, group->placement[i]));
    return sweeps;
}

static json_t *scaling_to_json(const LrScalingStudy *study, const LrScalingSeries *series)
{
    json_t *points = json_array();
    LR_FOREACH_VALUE (LrScalingPoint, point, series->points)
        json_array_append_new(points,
                              json_pack("{s:i, s:o, s:o, s:o, s:o}", "count", point->count,
                                        "bandwidth_gbs", lr_json_from_number(point->bandwidth_gbs),
                                        "sol_gbs", lr_json_from_number(point->sol_gbs),
                                        "efficiency", lr_json_from_number(point->efficiency),
                                        "latency_us", lr_json_from_number(point->latency_us)));
    return json_pack("{s:o, s:o, s:s, s:o, s:o, s:o}", "group",
                     lr_json_from_string(study->group->title), "series",
                     lr_json_from_string(series->label), "axis", lr_dimensions[study->axis].name,
                     "bandwidth_size_bytes", size_to_json(study->bandwidth_size),
                     "latency_size_bytes", size_to_json(study->latency_size), "points", points);
}

static json_t *list_scaling(const GPtrArray *studies)
{
    json_t *entries = json_array();
    LR_FOREACH (LrScalingStudy, study, studies)
        LR_FOREACH (LrScalingSeries, series, study->series)
            json_array_append_new(entries, scaling_to_json(study, series));
    return entries;
}

// One member per line, so that only one test is in memory as JSON, and grep prints a complete one.
static void append_member(const char *name, json_t *value, GString *out)
{
    g_string_append_printf(out, "  \"%s\": ", name);
    lr_json_append(value, out);
    g_string_append(out, ",\n");
}

static json_t *list_changes(const LrHistory *history)
{
    json_t *changes = json_array();
    LR_FOREACH (const LrChange, change, history->changes)
        json_array_append_new(changes, lr_change_to_json(history, change));
    return changes;
}

typedef json_t *(*ToJsonFunc)(gconstpointer item, const LrReportView *view);

typedef struct {
    const LrReportView *view;
    GString *buffer;
    LrSink *sink;
} Writer;

// `end` follows the list.
static bool write_list(const Writer *writer, const char *name, const GPtrArray *items,
                       ToJsonFunc to_json, const char *end, GError **error)
{
    GString *out = writer->buffer;
    g_string_append_printf(out, "  \"%s\": [", name);
    LR_FOREACH (void, item, items) {
        g_string_append(out, item_index ? ",\n    " : "\n    ");
        lr_json_append(to_json(item, writer->view), out);
        if (out->len > CHUNK_BYTES && !lr_sink_drain(writer->sink, out, error))
            return false;
    }
    return lr_sink_drain(writer->sink, g_string_append(g_string_append(out, "\n  ]"), end), error);
}

bool lr_summary_write(LrSink *sink, gconstpointer data, GError **error)
{
    const LrReportView *view = data;
    g_autoptr(GString) out = g_string_new(nullptr);
    const Writer writer = {view, out, sink};
    const LrReport *report = view->report;
    LrVerdict verdict = lr_report_compute_verdict(report);
    g_string_append(out, "{\n");
    append_member("format", json_integer(1), out);
    append_member("verdict", json_string(lr_verdict_to_string(verdict)), out);
    append_member("speed_checked", json_boolean(lr_report_is_speed_checked(report)), out);
    append_member("reasons",
                  list_texts(report->findings, verdict == LR_VERDICT_INCONCLUSIVE
                                                   ? LR_SEVERITY_INCONCLUSIVE
                                                   : LR_SEVERITY_FAILURE),
                  out);
    append_member("warnings", list_texts(report->findings, LR_SEVERITY_WARNING), out);
    append_member("not_judged", list_texts(report->findings, LR_SEVERITY_NOT_EVALUATED), out);
    append_member("notes", list_texts(report->findings, LR_SEVERITY_NOTE), out);
    append_member("findings", lr_findings_export(report->findings), out);
    append_member("sweeps", list_sweeps(view->comparison), out);
    append_member("scaling", list_scaling(view->scaling_studies), out);
    if (report->history)
        append_member("changes", list_changes(report->history), out);
    if (report->fleet) {
        append_member("rounds", json_integer(report->fleet->round_count), out);
        if (report->fleet->timeline->len)
            append_member("timeline", lr_timeline_to_json(report->fleet->timeline), out);
        if (!write_list(&writer, "faults", report->fleet->faults, (ToJsonFunc)fault_to_json, ",\n",
                        error) ||
            !write_list(&writer, "nodes", report->fleet->nodes, (ToJsonFunc)node_to_json, ",\n",
                        error))
            return false;
    }
    return write_list(&writer, "tests", report->tests, (ToJsonFunc)test_to_json, "\n}\n", error);
}
