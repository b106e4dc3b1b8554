// The one bandwidth that represents a table when runs are compared.
#pragma once

#include "model/table.h"

// The mean over all series and repeats at the largest size, which goes to `size` if that is given.
// NAN when the table has no bandwidth.
double lr_table_compute_largest_size_bandwidth(const LrTable *table, guint64 *size);
