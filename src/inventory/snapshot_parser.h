// Parses the output of collect.sh.
#pragma once

#include "model/inventory.h"

constexpr gsize LR_MAX_SNAPSHOT_BYTES = 4 << 20;

// Modifies `text`, which has a NUL at `length`. Output that is truncated, or is not the
// collector's, gives a node that is not complete.
LrNodeInventory *lr_snapshot_parse(const char *name, char *text, gsize length);
