// Reduces an evaluated report to what a history keeps of it.
#pragma once

#include "model/report.h"
#include "secrets/secrets.h"

// Strings are interned, and empty where they do not apply.
typedef struct {
    const char *test, *host, *placement;
    guint64 size;
    LrMetric metric;
} LrSampleKey;

typedef struct {
    LrSampleKey key;
    double value; // NAN for a host without a measurement
    bool has_failed;
    const char *context; // interned JSON; see model/history/run_context.h
} LrRunSample;

typedef struct {
    char *key;             // equal for the same result, wherever it is read from
    char *path, *location; // see LrHistoryRun
    bool is_part;          // of the run that is all the records with its path
    gint64 time;
    const char *time_source; // "record", "log", "path" or "file"
    guint test_count;
    bool is_fleet;
    char *failure;   // or null
    GArray *samples; // LrRunSample
} LrRunRecord;

// `report` has one run or log, which is at `path` and which the user knows as `source`.
LrRunRecord *lr_run_record_new(const LrReport *report, const char *path, const char *source,
                               const LrSecrets *secrets);
void lr_run_record_free(LrRunRecord *record);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LrRunRecord, lr_run_record_free)

// Appends a file's name without its dates, job numbers and hosts: "ring" for "ring-2027-01-08.log".
void lr_append_file_stem(GString *title, const char *source);
