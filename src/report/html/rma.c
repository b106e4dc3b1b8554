#include "report/html/rma.h"

#include "util/format.h"

#include <math.h>

// Each summary takes about 6 KB. More failed nodes than this have a common cause.
constexpr guint MAX_SUMMARY_COUNT = 256;
constexpr guint MAX_MEASUREMENT_COUNT = 8;

#define END_TABLE "</tbody></table></div>"

static void begin_table(LrHtmlWriter *page, const char *const *headings)
{
    lr_html_append(page, "<div class=\"inventory-table\"><table><thead><tr>");
    for (; *headings; headings++)
        lr_html_append(page, "<th>%s</th>", *headings);
    lr_html_append(page, "</tr></thead><tbody>");
}

static void write_row(LrHtmlWriter *page, bool is_defect, const char *const cells[], guint count)
{
    lr_html_append(page, is_defect ? "<tr class=\"defect\">" : "<tr>");
    for (guint i = 0; i < count; i++)
        lr_html_append(page, "<td>%t</td>", cells[i] ?: "");
    lr_html_append(page, "</tr>\n");
}

void lr_html_begin_delta_table(LrHtmlWriter *page)
{
    begin_table(page,
                LR_STRV("Node", "Device", "Counter", "Class", "During", "Before", "Increase"));
}

void lr_html_write_delta_row(LrHtmlWriter *page, const LrNodeInventory *node,
                             const LrCounterDelta *delta)
{
    g_autofree char *class = g_strdup(lr_counter_class_get_name(delta->type->class));
    g_autofree char *before = g_strdup_printf("%" G_GUINT64_FORMAT, delta->before);
    g_autofree char *increase =
        g_strdup_printf("%s%" G_GUINT64_FORMAT,
                        delta->precision == LR_DELTA_EXACT ? "" : "at least ", delta->increase);
    const char *cells[] = {
        node->name,   delta->component, delta->type->name, g_strdelimit(class, "_", ' '),
        delta->stage, before,           increase};
    write_row(page, delta->type->class >= LR_COUNTER_LINK_FLAP, cells, G_N_ELEMENTS(cells));
}

static LrFormatBuffer format_link(const LrPcieLink *link)
{
    LrFormatBuffer buffer = {};
    if (link && link->generation > 0 && link->width > 0)
        g_snprintf(buffer.text, sizeof buffer.text, "Gen%d x%d", link->generation, link->width);
    return buffer;
}

static bool has_failed(const LrNodeInventory *node, const char *component)
{
    LR_FOREACH_VALUE (const LrDefect, defect, node->defects)
        if (defect->component == component && defect->finding->severity == LR_SEVERITY_FAILURE)
            return true;
    return false;
}

static void write_devices(LrHtmlWriter *page, const LrNodeInventory *node)
{
    lr_html_append(page, "<h4>Devices</h4>");
    begin_table(page, LR_STRV("Device", "Model", "Serial or GUID", "Firmware", "PCI address",
                              "PCIe", "Links"));
    LR_FOREACH (LrInventoryGpu, gpu, node->gpus) {
        g_autofree char *links = gpu->active_link_count < 0
                                     ? nullptr
                                     : g_strdup_printf("%d active", gpu->active_link_count);
        LrFormatBuffer pcie = format_link(&gpu->pcie);
        const char *cells[] = {gpu->name,  gpu->model,   gpu->serial ?: gpu->uuid,
                               gpu->vbios, gpu->address, pcie.text,
                               links};
        write_row(page, has_failed(node, gpu->name), cells, G_N_ELEMENTS(cells));
    }
    LR_FOREACH (LrInventoryPort, port, node->ports) {
        if (port->role == LR_PORT_VIRTUAL)
            continue;
        g_autofree char *link = port->is_active && !isnan(port->rate_gbit)
                                    ? g_strdup_printf("%g Gb/s", port->rate_gbit)
                                    : g_strdup(port->state);
        LrFormatBuffer pcie = format_link(port->pci ? &port->pci->link : nullptr);
        const char *cells[] = {port->name,    port->board_id, port->guid, port->firmware,
                               port->address, pcie.text,      link};
        write_row(page, has_failed(node, port->name), cells, G_N_ELEMENTS(cells));
    }
    lr_html_append(page, END_TABLE);
}

static void write_identity(LrHtmlWriter *page, const LrNodeInventory *node)
{
    const char *entries[][2] = {
        {"Product", node->product},
        {"Serial", node->serial},
        {"BIOS", node->bios},
        {"Kernel", node->kernel},
        {"GPU driver", node->gpu_driver},
        {"Tested", g_environ_getenv(page->report->metadata, "Started")},
    };
    lr_html_append(page, "<ul class=\"settings\">");
    for (guint i = 0; i < G_N_ELEMENTS(entries); i++)
        if (entries[i][1])
            lr_html_append(page, "<li><span>%s</span> %t</li>", entries[i][0], entries[i][1]);
    lr_html_append(page, "</ul>");
}

static bool is_fault_of(const LrFault *fault, const LrNodeInventory *node)
{
    return fault->verdict == LR_NODE_FAILED && lr_component_is_within_node(fault->component) &&
           g_ptr_array_find(fault->nodes, node->name, nullptr);
}

static void write_faults(LrHtmlWriter *page, const LrNodeInventory *node, const LrNode *result)
{
    lr_html_append(page, "<h4>Faults</h4><ul>");
    LR_FOREACH (char, reason, result->reasons)
        lr_html_append(page, "<li>%t</li>", reason);
    lr_html_append(page, "</ul>");
    g_autoptr(GHashTable) actions = g_hash_table_new(g_str_hash, g_str_equal);
    LR_FOREACH (LrFault, fault, page->report->fleet->faults)
        if (is_fault_of(fault, node) && fault->action && g_hash_table_add(actions, fault->action))
            lr_html_write_diagnosis(page, nullptr, fault->action);
}

static void write_measurements(LrHtmlWriter *page, const LrNodeInventory *node)
{
    guint count = 0;
    LR_FOREACH (LrFault, fault, page->report->fleet->faults) {
        for (guint i = 0;
             is_fault_of(fault, node) && i < fault->evidence->len && count < MAX_MEASUREMENT_COUNT;
             i++) {
            const LrTest *test = fault->evidence->pdata[i];
            if (count++ == 0) {
                lr_html_append(page, "<h4>Measurements</h4>");
                begin_table(page, LR_STRV("Test", "Result", "Peak (GB/s)", "Of target", "Log"));
            }
            g_autofree char *title = lr_test_format_title(test);
            double bandwidth = lr_test_compute_best(test, LR_METRIC_BANDWIDTH);
            LrFormatBuffer peak = lr_format_number(bandwidth),
                           attainment = lr_format_percent(test->attainment);
            const char *cells[] = {title, lr_test_result_to_string(test->result),
                                   isnan(bandwidth) ? nullptr : peak.text, attainment.text,
                                   test->source};
            write_row(page, false, cells, G_N_ELEMENTS(cells));
        }
    }
    lr_html_append(page, count ? END_TABLE : "");
}

static void write_counters(LrHtmlWriter *page, const LrNodeInventory *node)
{
    if (node->deltas->len) {
        lr_html_append(page, "<h4>Counters that rose during the tests</h4>");
        lr_html_begin_delta_table(page);
        LR_FOREACH_VALUE (const LrCounterDelta, delta, node->deltas)
            lr_html_write_delta_row(page, node, delta);
        lr_html_append(page, END_TABLE);
    }
    guint count = 0;
    LR_FOREACH_VALUE (const LrCounter, counter, node->counters) {
        if (!counter->value || counter->type->class < LR_COUNTER_CORRECTED)
            continue;
        if (count++ == 0) {
            lr_html_append(page, "<h4>Error counters at the start</h4>");
            begin_table(page, LR_STRV("Device", "Counter", "Total"));
        }
        const LrInventoryGpu *gpu = lr_node_inventory_find_gpu(node, counter->owner);
        g_autofree char *value = g_strdup_printf(
            "%" G_GUINT64_FORMAT "%s", counter->value,
            lr_counter_is_saturated(counter->type, counter->value) ? " (saturated)" : "");
        const char *cells[] = {gpu ? gpu->name : counter->owner, counter->type->name, value};
        write_row(page, false, cells, G_N_ELEMENTS(cells));
    }
    lr_html_append(page, count ? END_TABLE : "");
}

void lr_html_write_rma_summaries(LrHtmlWriter *page, const LrInventory *inventory)
{
    const LrFleet *fleet = page->report->fleet;
    guint count = 0;
    LR_FOREACH (LrNodeInventory, node, inventory->nodes) {
        const LrNode *result = fleet ? g_hash_table_lookup(fleet->by_name, node->name) : nullptr;
        if (!node->is_complete || !result || result->verdict != LR_NODE_FAILED ||
            count++ >= MAX_SUMMARY_COUNT)
            continue;
        lr_html_append(page,
                       "<details class=\"rma\" id=\"rma-%u\"><summary>RMA summary of %t</summary>",
                       count, node->name);
        write_identity(page, node);
        write_faults(page, node, result);
        write_devices(page, node);
        write_measurements(page, node);
        write_counters(page, node);
        lr_html_append(page, "<p class=\"quiet\">The collector's output: %a</p></details>\n",
                       node->log, node->log->title);
    }
    if (count > MAX_SUMMARY_COUNT)
        lr_html_append(page,
                       "<p class=\"quiet\">%u more failed nodes have no summary here; "
                       "inventory.csv has their serial numbers.</p>",
                       count - MAX_SUMMARY_COUNT);
}
