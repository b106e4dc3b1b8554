// Evaluates the matrices of GPU copy benchmarks, and names the slow GPU, link or slot. No I/O.
#pragma once

#include "model/criteria_parse.h"
#include "model/report.h"

// Compares each cell with its target and with the rest of its matrix. Returns the lowest
// attainment; or NAN.
double lr_check_device_matrices(LrTest *test, const LrTable *table, const LrCriteria *criteria);

// Compares each cell with the same cell on like nodes. Call after every test has been evaluated.
void lr_compare_device_matrices(LrReport *report, const GPtrArray *criteria_by_test);
