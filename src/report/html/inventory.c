// The Inventory section: what like nodes have in common, and then only where they differ.
#include "report/html/rma.h"
#include "report/html/sections.h"
#include "util/hostlist.h"

constexpr guint MAX_DIFFERENCE_ROWS = 100;
constexpr guint MAX_DELTA_ROWS = 100;

typedef struct {
    LrSetting setting;
    GPtrArray *hosts;
} Difference;

static void difference_clear(gpointer difference)
{
    g_ptr_array_unref(((Difference *)difference)->hosts);
}

// `names` is modified.
static void write_hosts(LrHtmlWriter *page, GPtrArray *names)
{
    g_ptr_array_add(names, nullptr);
    g_autofree char *list = lr_hostlist_compress((const char *const *)names->pdata);
    lr_html_append(page, "<code>%t</code>", list);
}

static void write_setting_name(LrHtmlWriter *page, const LrSetting *setting)
{
    lr_html_append(page, "%t", setting->name);
    if (setting->component || setting->qualifier)
        lr_html_append(page, " <small>%t</small>", setting->component ?: setting->qualifier);
}

// Stops grouping at MAX_DIFFERENCE_ROWS, and counts the differences that it omitted.
static GArray *group_differences(const LrHardwareClass *class, guint *omitted_count)
{
    GArray *groups = g_array_new(false, false, sizeof(Difference));
    g_array_set_clear_func(groups, difference_clear);
    LR_FOREACH (LrNodeInventory, node, class->nodes) {
        LR_FOREACH_VALUE (const LrSetting, setting, node->differences) {
            GPtrArray *hosts = nullptr;
            LR_FOREACH_VALUE (const Difference, group, groups)
                if (memcmp(&group->setting, setting, sizeof *setting) == 0)
                    hosts = group->hosts;
            if (!hosts && groups->len < MAX_DIFFERENCE_ROWS)
                g_array_append_val(groups, ((Difference){*setting, hosts = g_ptr_array_new()}));
            if (hosts)
                g_ptr_array_add(hosts, (gpointer)node->name);
            else
                (*omitted_count)++;
        }
    }
    return groups;
}

static bool is_initial_failure(const LrDefect *defect)
{
    return !defect->stage && defect->finding->severity == LR_SEVERITY_FAILURE;
}

static void write_differences(LrHtmlWriter *page, const LrHardwareClass *class)
{
    guint omitted_count = 0, row_count = 0;
    g_autoptr(GArray) groups = group_differences(class, &omitted_count);
    const char *heading =
        "<h4>Differences</h4><div class=\"inventory-table\"><table><thead><tr><th>Nodes</th>"
        "<th>Item</th><th>Found</th><th>Like nodes</th></tr></thead><tbody>";
    LR_FOREACH (LrNodeInventory, node, class->nodes) {
        LR_FOREACH_VALUE (const LrDefect, defect, node->defects) {
            if (is_initial_failure(defect) && row_count == MAX_DIFFERENCE_ROWS)
                omitted_count++;
            else if (is_initial_failure(defect))
                lr_html_append(page,
                               "%s<tr class=\"defect\"><td><code>%t</code></td><td>%t</td>"
                               "<td colspan=\"2\">%t</td></tr>\n",
                               row_count++ ? "" : heading, node->name, defect->component ?: "Node",
                               defect->finding->cause);
        }
    }
    LR_FOREACH_VALUE (Difference, group, groups) {
        lr_html_append(page, "%s<tr><td>", row_count++ ? "" : heading);
        write_hosts(page, group->hosts);
        lr_html_append(page, "</td><td>");
        write_setting_name(page, &group->setting);
        lr_html_append(page, "</td><td>%t</td><td>%t</td></tr>\n", group->setting.value,
                       lr_hardware_class_find_setting(class, &group->setting));
    }
    if (row_count)
        lr_html_append(page, "</tbody></table></div>");
    else if (class->nodes->len > 1)
        lr_html_append(page, "<p class=\"quiet\">These nodes do not differ.</p>");
    if (omitted_count)
        lr_html_append(page,
                       "<p class=\"quiet\">%u more are in inventory.json and summary.json.</p>",
                       omitted_count);
}

static void write_class(LrHtmlWriter *page, const LrHardwareClass *class)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    LR_FOREACH (LrNodeInventory, node, class->nodes)
        g_ptr_array_add(names, (gpointer)node->name);
    lr_html_append(page, "<div class=\"hardware-class\"><h3>%t</h3><p class=\"quiet\">%u node%s: ",
                   class->name, names->len, lr_get_plural_suffix(names->len));
    write_hosts(page, names);
    lr_html_append(page, "</p><ul class=\"settings\">");
    LR_FOREACH_VALUE (const LrSetting, setting, class->settings) {
        lr_html_append(page, "<li><span>");
        write_setting_name(page, setting);
        lr_html_append(page, "</span> %t</li>", setting->value);
    }
    lr_html_append(page, "</ul>");
    write_differences(page, class);
    lr_html_append(page, "</div>\n");
}

// The most severe classes first, since the table is cut.
static void write_deltas(LrHtmlWriter *page, const LrInventory *inventory)
{
    guint count = 0;
    for (int class = LR_COUNTER_UNCORRECTABLE; class >= LR_COUNTER_CONGESTION; class--) {
        LR_FOREACH (LrNodeInventory, node, inventory->nodes) {
            LR_FOREACH_VALUE (const LrCounterDelta, delta, node->deltas) {
                if ((int)delta->type->class != class || count++ >= MAX_DELTA_ROWS)
                    continue;
                if (count == 1) {
                    lr_html_append(page,
                                   "<details class=\"deltas\"%s><summary>Counters that rose during "
                                   "the tests</summary>",
                                   class >= LR_COUNTER_PHYSICAL ? " open" : "");
                    lr_html_begin_delta_table(page);
                }
                lr_html_write_delta_row(page, node, delta);
            }
        }
    }
    if (count)
        lr_html_append(page, "</tbody></table></div></details>\n");
    if (count > MAX_DELTA_ROWS)
        lr_html_append(page, "<p class=\"quiet\">%u more are in inventory.json.</p>",
                       count - MAX_DELTA_ROWS);
    if (!count && inventory->snapshots->len > 1)
        lr_html_append(page, "<p class=\"deltas quiet\">No error or congestion counter that was "
                             "read rose during the tests.</p>");
}

static void write_inventory(LrHtmlWriter *page)
{
    const LrInventory *inventory = lr_report_get_last_inventory(page->report);
    LR_FOREACH (LrHardwareClass, class, inventory->classes)
        write_class(page, class);
    write_deltas(page, inventory);
    lr_html_write_rma_summaries(page, inventory);
}

static bool has_inventory(const LrReportView *view)
{
    const LrInventory *inventory = lr_report_get_last_inventory(view->report);
    return inventory && inventory->classes->len;
}

const LrHtmlSection lr_html_inventory_section = {
    .id = "inventory", .title = "Inventory", .is_present = has_inventory, .write = write_inventory};
