// A row for each node, GPU and RDMA port.
#include "report/formats/csv.h"
#include "report/formats/inventory_files.h"
#include "report/view/report_view.h"
#include "util/format.h"

#include <math.h>

#define HEADER                                                                                     \
    "node,kind,device,model,serial,firmware,driver,state,role,address,gpu,rate_gbps,active_links," \
    "pcie_generation,pcie_width,pcie_max_generation,pcie_max_width\n"

typedef struct {
    const char *kind, *device, *model, *serial, *firmware, *driver, *state, *role, *address;
    const LrInventoryGpu *gpu;
    double rate_gbit;
    const LrPcieLink *pcie;
} Row;

static void append_reading(int reading, GString *out)
{
    g_string_append_c(out, ',');
    if (reading >= 0)
        lr_append_integer(out, reading);
    else if (reading == LR_READING_UNREADABLE)
        g_string_append(out, lr_unreadable);
}

static void append_row(const LrNodeInventory *node, Row row, int link_count, GString *out)
{
    const char *cells[] = {node->name,   row.kind,   row.device, row.model, row.serial,
                           row.firmware, row.driver, row.state,  row.role,  row.address};
    for (guint i = 0; i < G_N_ELEMENTS(cells); i++) {
        if (i)
            g_string_append_c(out, ',');
        lr_csv_append_cell(cells[i], out);
    }
    append_reading(row.gpu ? row.gpu->index : LR_READING_ABSENT, out);
    g_string_append_c(out, ',');
    if (row.rate_gbit > 0)
        lr_append_number(out, row.rate_gbit, 6);
    append_reading(link_count, out);
    if (row.pcie) {
        append_reading(row.pcie->generation, out);
        append_reading(row.pcie->width, out);
        append_reading(row.pcie->max_generation, out);
        append_reading(row.pcie->max_width, out);
    }
    g_string_append(out, row.pcie ? "\n" : ",,,,\n");
}

static void append_node(const LrNodeInventory *node, GString *out)
{
    append_row(node,
               (Row){.kind = "node",
                     .model = node->product,
                     .serial = node->serial,
                     .firmware = node->bios,
                     .driver = node->kernel,
                     .state = node->is_complete ? "collected" : "not collected"},
               LR_READING_ABSENT, out);
    LR_FOREACH (LrInventoryGpu, gpu, node->gpus)
        append_row(node,
                   (Row){.kind = "gpu",
                         .device = gpu->name,
                         .model = gpu->model,
                         .serial = gpu->serial,
                         .firmware = gpu->vbios,
                         .driver = node->gpu_driver,
                         .state = gpu->is_visible ? "visible" : "not visible",
                         .address = gpu->address,
                         .gpu = gpu,
                         .pcie = &gpu->pcie},
                   gpu->active_link_count, out);
    LR_FOREACH (LrInventoryPort, port, node->ports)
        append_row(node,
                   (Row){.kind = "port",
                         .device = port->name,
                         .model = port->board_id,
                         .serial = port->guid,
                         .firmware = port->firmware,
                         .driver = node->nic_driver,
                         .state = port->state,
                         .role = lr_port_role_get_name(port->role),
                         .address = port->pci ? port->pci->address : nullptr,
                         .gpu = port->gpu,
                         .rate_gbit = port->rate_gbit,
                         .pcie = port->pci ? &port->pci->link : nullptr},
                   LR_READING_ABSENT, out);
}

bool lr_inventory_write_csv(LrSink *sink, gconstpointer view, GError **error)
{
    const LrInventory *inventory =
        lr_report_get_last_inventory(((const LrReportView *)view)->report);
    g_autoptr(GString) text = g_string_new(HEADER);
    LR_FOREACH (LrNodeInventory, node, inventory->nodes) {
        append_node(node, text);
        if (!lr_sink_drain(sink, text, error))
            return false;
    }
    return true;
}
