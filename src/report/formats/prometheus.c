// metrics.prom, in the text format that node_exporter's textfile collector reads.
#include "report/renderers.h"

#include "util/format.h"

#include <math.h>

static void append_header(GString *out, const char *metric, const char *help)
{
    g_string_append_printf(out, "# HELP %s %s\n# TYPE %s gauge\n", metric, help, metric);
}

// `labels` alternates names and values, and ends with null.
static void append_sample(GString *out, const char *metric, const char *const *labels, double value)
{
    g_string_append(out, metric);
    for (const char *const *label = labels; *label; label += 2) {
        g_autofree char *printable = lr_sanitize_text(label[1]);
        g_autoptr(GString) text = g_string_new(printable);
        g_string_replace(text, "\\", "\\\\", 0);
        g_string_replace(text, "\"", "\\\"", 0);
        g_string_append_printf(out, "%c%s=\"%s\"", label == labels ? '{' : ',', *label, text->str);
    }
    g_string_append(out, *labels ? "} " : " ");
    lr_append_number(out, value, 9);
    g_string_append_c(out, '\n');
}

void lr_prometheus_render(const LrReportView *view, GString *out)
{
    const LrReport *report = view->report;
    const LrFleet *fleet = report->fleet;
    const char *metric = "linerate_passed";
    append_header(out, metric, "1 if the verdict is pass.");
    append_sample(out, metric, (const char *[]){nullptr}, lr_report_has_passed(report));

    metric = "linerate_verdict";
    append_header(out, metric, "1 for the verdict of the report, 0 for the others.");
    for (LrVerdict verdict = LR_VERDICT_PASS; verdict <= LR_VERDICT_FAIL; verdict++)
        append_sample(out, metric,
                      (const char *[]){"verdict", lr_verdict_to_string(verdict), nullptr},
                      lr_report_compute_verdict(report) == verdict);

    metric = "linerate_speed_checked";
    append_header(out, metric, "1 if a speed check was applied.");
    append_sample(out, metric, (const char *[]){nullptr}, lr_report_is_speed_checked(report));

    metric = "linerate_node_verdict";
    append_header(out, metric, "1 for the verdict that the node has, 0 for the others.");
    LR_FOREACH (LrNode, node, fleet->nodes)
        for (LrNodeVerdict verdict = LR_NODE_UNDECIDED; verdict <= LR_NODE_FLAKY; verdict++)
            append_sample(out, metric,
                          (const char *[]){"node", node->name, "verdict",
                                           lr_node_verdict_to_string(verdict), nullptr},
                          node->verdict == verdict);

    metric = "linerate_node_bandwidth_bytes_per_second";
    append_header(out, metric, "The median bandwidth of the node's pair tests.");
    LR_FOREACH (LrNode, node, fleet->nodes)
        if (isfinite(node->bandwidth))
            append_sample(out, metric, (const char *[]){"node", node->name, nullptr},
                          node->bandwidth * 1e9);

    // Two stages may report one component, and the collector rejects a duplicate series.
    metric = "linerate_fault";
    append_header(out, metric, "1 for each component with a fault.");
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    LR_FOREACH (LrFault, fault, fleet->faults) {
        const char *labels[] = {
            "part",    lr_component_kind_to_string(fault->component), "name", fault->name,
            "verdict", lr_node_verdict_to_string(fault->verdict),     nullptr};
        if (g_hash_table_add(seen, g_strjoinv(" ", (char **)labels)))
            append_sample(out, metric, labels, 1);
    }
}
