// What an inventory implies for tests: their targets, and the nodes that can take part.
#pragma once

#include "model/inventory.h"

// Sets `test->derived_hardware` to that of its slowest host's class. Leaves it null if a host has
// no inventory, or if the test's environment keeps it from using that hardware.
void lr_inventory_derive_test_hardware(const LrInventory *inventory, LrTest *test);

// Those of `names` that go on to the tests: nodes that are healthy or only slow, so that the
// measurement can confirm the defect. All of them if no node returned an inventory.
GPtrArray *lr_inventory_list_testable_nodes(const LrInventory *inventory, const GPtrArray *names);
