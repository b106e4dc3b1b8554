// Loads the tests of a run directory: each journal entry with the tables of its log.
#pragma once

#include "model/report.h"
#include "rundir/journal_entry.h"

// Returns the unevaluated test. A log that is missing or cannot be read fails it.
LrTest *lr_run_load_test(const LrJournalEntry *entry, const char *directory);
// lr_run_read() with lr_run_load_test().
bool lr_run_load(const char *directory, LrReport *report, GError **error);
