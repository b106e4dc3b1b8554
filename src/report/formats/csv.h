// measurements.csv, and what `parse` prints.
#pragma once

#include "model/test.h"

// `is_evaluated` adds the columns sol, attainment, baseline and change.
void lr_csv_append_header(bool is_evaluated, GString *out);
// A line per value of the test.
void lr_csv_append_test(const LrTest *test, bool is_evaluated, GString *out);
// The same for its table `number`, from 1, which may be incomplete unless `status_known`.
void lr_csv_append_table(const LrTest *test, const LrTable *table, guint number, bool status_known,
                         bool is_evaluated, GString *out);
// One cell of text, quoted where it must be, and never a formula to a spreadsheet.
void lr_csv_append_cell(const char *text, GString *out);
