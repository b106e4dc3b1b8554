// The Fleet section: the faults with their evidence, and the host lists.
#include "report/html/sections.h"

constexpr int MAX_EXPANDED_COMPONENTS = 6;
constexpr int MAX_EVIDENCE = 8;

static void write_evidence(LrHtmlWriter *page, const GPtrArray *evidence)
{
    lr_html_append(page, "<ul class=\"logs\">%s", evidence->len ? "<li>Logs:</li>" : "");
    for (guint i = 0; i < MIN(evidence->len, MAX_EVIDENCE); i++) {
        const LrTest *test = evidence->pdata[i];
        g_autofree char *title = lr_test_format_title(test);
        if (test->log)
            lr_html_append(page, "<li>%a</li>", test->log, title);
        else
            lr_html_append(page, "<li><a href=\"#test-%u\">%t</a></li>",
                           lr_html_get_test_index(page, test), title);
    }
    if (evidence->len > MAX_EVIDENCE)
        lr_html_append(page, "<li>and %u more in the <a href=\"#summary\">summary</a></li>",
                       evidence->len - MAX_EVIDENCE);
    lr_html_append(page, "</ul>");
}

// Compares indexes into `faults`: the most severe first, and those of one component adjacent.
static gint compare_by_verdict_and_name(gconstpointer left, gconstpointer right, gpointer faults)
{
    const LrFault *a = ((GPtrArray *)faults)->pdata[*(const guint *)left];
    const LrFault *b = ((GPtrArray *)faults)->pdata[*(const guint *)right];
    if (a->verdict == b->verdict)
        return strverscmp(a->name, b->name);
    return lr_node_verdict_select_worst(a->verdict, b->verdict) == a->verdict ? -1 : 1;
}

// Writes the faults of the first component in `indexes`. Returns their number.
static guint write_component(LrHtmlWriter *page, const guint *indexes, guint length)
{
    static const char *const titles[] = {
        [LR_COMPONENT_NODE] = "node",     [LR_COMPONENT_GPU] = "GPU",
        [LR_COMPONENT_NIC] = "NIC",       [LR_COMPONENT_LINK] = "link",
        [LR_COMPONENT_SWITCH] = "switch", [LR_COMPONENT_PARTITION] = "partition",
        [LR_COMPONENT_GROUP] = "group",   [LR_COMPONENT_SETUP] = "setup",
    };
    GPtrArray *faults = page->report->fleet->faults;
    const LrFault *first = faults->pdata[indexes[0]];
    // A partition's name lists every node, as its message does.
    if (first->groups)
        lr_html_append(page, "<div class=\"fault\"><div><h3>%u sets of nodes</h3>",
                       first->groups->len);
    else
        lr_html_append(page, "<div class=\"fault\"><div><h3>%t</h3>", first->name);
    lr_html_write_status(page, lr_node_verdict_to_string(first->verdict));
    lr_html_append(page, " <small>%s</small></div><div>", titles[first->component]);
    guint count = 0;
    for (; count < length && compare_by_verdict_and_name(indexes, indexes + count, faults) == 0;
         count++) {
        const LrFault *fault = faults->pdata[indexes[count]];
        lr_html_append(page, "<div id=\"" LR_PAGE_FAULT_ID "\"><p>%t</p>", indexes[count],
                       fault->message);
        bool is_repeated = fault->cause && strstr(fault->message, fault->cause);
        lr_html_write_diagnosis(page, is_repeated ? nullptr : fault->cause, fault->action);
        write_evidence(page, fault->evidence);
        lr_html_append(page, "</div>");
    }
    lr_html_append(page, "</div></div>\n");
    return count;
}

static void write_faults(LrHtmlWriter *page, GPtrArray *faults)
{
    g_autoptr(GArray) order = g_array_new(false, false, sizeof(guint));
    for (guint i = 0; i < faults->len; i++)
        g_array_append_val(order, i);
    g_array_sort_with_data(order, compare_by_verdict_and_name, faults);
    guint component_count = 0;
    for (guint written = 0; written < order->len; component_count++) {
        if (component_count == MAX_EXPANDED_COMPONENTS)
            lr_html_append(page, "<details><summary>%u more</summary>", order->len - written);
        written +=
            write_component(page, &g_array_index(order, guint, written), order->len - written);
    }
    if (component_count > MAX_EXPANDED_COMPONENTS)
        lr_html_append(page, "</details>");
}

static void write_fleet(LrHtmlWriter *page)
{
    const LrFleet *fleet = page->report->fleet;
    write_faults(page, fleet->faults);
    lr_html_append(page, "<dl id=\"host-lists\">");
    for (guint i = 0; i < G_N_ELEMENTS(lr_node_verdicts_by_severity); i++) {
        guint count;
        g_autofree char *hosts =
            lr_fleet_format_hosts(fleet, lr_node_verdicts_by_severity[i], &count);
        if (!count)
            continue;
        lr_html_append(page, "<dt>");
        lr_html_write_status(page, lr_node_verdict_to_string(lr_node_verdicts_by_severity[i]));
        lr_html_append(page, " %u</dt><dd class=\"long\"><code>%t</code></dd>", count, hosts);
    }
    lr_html_append(page, "</dl>");
}

static bool has_fleet(const LrReportView *view)
{
    return view->report->fleet;
}

const LrHtmlSection lr_html_fleet_section = {
    .id = "fleet",
    .title = "Fleet",
    .is_present = has_fleet,
    .write = write_fleet,
    .add_data = lr_html_add_fleet_data,
};
