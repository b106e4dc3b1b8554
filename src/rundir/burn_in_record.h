// burn-in.json: the finished iterations of `validate --duration`. The first iteration is the run
// directory itself, and each later one is a run directory below iterations/.
#pragma once

#include "model/timeline.h"
#include "util/base.h"

#define LR_BURN_IN_FILE "burn-in.json"

typedef struct {
    double elapsed_seconds;   // without the time between an interruption and --resume
    GArray *has_passed;       // bool, by iteration from 0
    GPtrArray *dropped_nodes; // interned: they failed, and take no further part
    GArray *timeline;         // LrTimelinePoint
} LrBurnInRecord;

// An empty record if `directory` has no such file.
LrBurnInRecord *lr_burn_in_record_load(const char *directory, GError **error);
bool lr_burn_in_record_save(const LrBurnInRecord *record, const char *directory, GError **error);
void lr_burn_in_record_free(LrBurnInRecord *record);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LrBurnInRecord, lr_burn_in_record_free)

// Relative to the run directory. `iteration` is at least 2.
char *lr_burn_in_format_directory(guint iteration);
// As in burn-in.json, summary.json and the page.
json_t *lr_timeline_to_json(const GArray *timeline);
