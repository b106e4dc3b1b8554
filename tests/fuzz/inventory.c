// Collector output of up to four nodes, separated by form feeds: parsed, compared, and used as each
// other's later snapshots.
#include "inventory/checks/checks.h"
#include "inventory/hardware_class.h"
#include "inventory/port_roles.h"
#include "inventory/snapshot_parser.h"

int LLVMFuzzerTestOneInput(const guint8 *data, size_t size)
{
    g_autofree char *text = g_strndup(size ? (const char *)data : "", size);
    g_auto(GStrv) outputs = g_strsplit(text, "\f", 4);
    g_autoptr(LrInventory) inventory = lr_inventory_new();
    for (guint i = 0; outputs[i]; i++) {
        g_autofree char *name = g_strdup_printf("node%u", i);
        g_ptr_array_add(inventory->nodes, lr_snapshot_parse(name, outputs[i], strlen(outputs[i])));
    }
    lr_ports_assign_roles(inventory->nodes);
    lr_inventory_assign_classes(inventory);

    g_autoptr(LrSharedFindings) shared = lr_shared_findings_new();
    g_autoptr(json_t) stated =
        size % 2 ? json_pack("{s:s, s:i, s:i}", "gpu", "h100", "nics", 2, "nic_gbps", 200)
                 : nullptr;
    LR_FOREACH (LrHardwareClass, class, inventory->classes) {
        lr_check_class(&(LrCheckContext){class, stated, shared, true});
        LrNodeInventory *first = class->nodes->pdata[0];
        LR_FOREACH (LrNodeInventory, other, inventory->nodes)
            if (other->is_complete)
                lr_check_counters(first, first, other, lr_intern_string("stage"), shared);
    }
    lr_shared_findings_append(shared, inventory->findings);
    LR_FOREACH (LrNodeInventory, node, inventory->nodes) {
        g_assert_true(node->is_complete == (node->hardware_class != nullptr));
        LR_FOREACH_VALUE (const LrDefect, defect, node->defects)
            g_assert_true(g_utf8_validate(defect->finding->text, -1, nullptr));
    }
    return 0;
}
