// Reads a run directory: run.json, the journal, logs/, config/ and artifacts/.
#pragma once

#include "model/report.h"
#include "rundir/journal_entry.h"

bool lr_run_directory_exists(const char *directory);

// Fails if `output_directory` contains a run and `paths` is anything but that directory: the
// report would replace the run's verdict and host lists.
bool lr_run_check_report_output(const char *output_directory, const char *const *paths,
                                GError **error);

// Loads run.json. Fails on an unknown format.
json_t *lr_run_load_header(const char *directory, GError **error);

typedef LrTest *(*LrTestLoadFunc)(const LrJournalEntry *entry, const char *directory);

// Appends the run's tests, as `load_test` returns them, and its files, metadata and findings. An
// unfinished run gets an inconclusive finding. A test's source is relative to `directory`.
bool lr_run_read(const char *directory, LrTestLoadFunc load_test, LrReport *report, GError **error);
