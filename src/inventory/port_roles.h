// Decides which RDMA ports carry GPU traffic, and which GPU each of them serves.
#pragma once

#include "model/inventory.h"

// Sets `role` and `gpu` of the ports of `nodes` (LrNodeInventory).
void lr_ports_assign_roles(const GPtrArray *nodes);
// The interned name of a port's hardware model: its board, else its chip or PCI device.
const char *lr_port_get_model(const LrInventoryPort *port);
// Whether no earlier port of `node` with the same role is on the card of port `index`.
bool lr_port_is_first_on_card(const LrNodeInventory *node, guint index);
