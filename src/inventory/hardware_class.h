// Groups nodes by hardware model, so that each is compared only with like nodes.
#pragma once

#include "model/inventory.h"

// Adds the classes, and sets `hardware_class` of every complete node. The ports must have their
// roles.
void lr_inventory_assign_classes(LrInventory *inventory);
