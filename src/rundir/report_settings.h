// judging.json: the criteria, baseline, view options and files of a report. It is at the top of a
// bundle and of a run directory, so that reading either back gives the same verdict.
#pragma once

#include "model/report.h"
#include "util/atomic_file.h"

#define LR_REPORT_SETTINGS_FILE "judging.json"

typedef struct {
    const LrReport *report;   // the criteria of its logs are stored by link; or null
    const GPtrArray *files;   // LrFile: the configs and attachments among them are stored
    const LrReport *baseline; // or null
    GStrv group_by, labels;
    const char *operation; // --operation; or null
    GHashTable *links;     // LrFile -> its path relative to judging.json
} LrReportSettings;

// An LrWriteFunc whose `data` is an LrReportSettings.
bool lr_report_settings_write(LrSink *sink, gconstpointer data, GError **error);

typedef struct {
    guint files; // the number found; the other members are set only if it is 1
    bool had_baseline;
    LrReport *baseline;
    GStrv group_by, labels;
    const char *operation; // interned
} LrLoadedReportSettings;

void lr_loaded_report_settings_clear(LrLoadedReportSettings *loaded);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(LrLoadedReportSettings, lr_loaded_report_settings_clear)

// Restores each test's criteria from the nearest judging.json above its log, and the report's
// attachments. Searches only `roots` and below. A recorded log that was not read is a failure.
bool lr_report_settings_load(LrReport *report, const char *const *roots,
                             LrLoadedReportSettings *loaded, GError **error);
