// inventory.json and inventory.csv. Each takes an LrReportView, and is streamed node by node.
#pragma once

#include "util/atomic_file.h"

bool lr_inventory_write_json(LrSink *sink, gconstpointer view, GError **error);
bool lr_inventory_write_csv(LrSink *sink, gconstpointer view, GError **error);
