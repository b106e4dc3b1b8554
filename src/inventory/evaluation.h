// Reads the snapshots of an inventory, compares its nodes, and checks what changed during the
// tests.
#pragma once

#include "model/inventory.h"

// Fills in the nodes, classes and findings of `inventory` from its snapshots, and the derived
// hardware of its tests.
void lr_inventory_evaluate(LrInventory *inventory);
