// Converts CVS's `results` and verify_* switches to `gates`.
#pragma once

#include "compat/import/cvs_settings.h"

typedef struct {
    LrCvsSettings *settings;
    json_t *results;       // borrowed; or null
    const char *table_key; // the table of `results` for this NIC or fabric, such as "thor"
    double margin;
    bool verify_bandwidth, verify_bandwidth_dips, verify_latency_dips;
    bool requires_thresholds; // CVS fails a verified collective that has no entry
    json_t *used_entries;     // the paths within `results` that became gates
} LrCvsThresholds;

// How one suite runs a collective, which selects the entry in a table.
typedef struct {
    const char *binary;
    const char *data_types; // joined with '_', such as "half_float"
    json_int_t rank_count;
} LrCvsRun;

// `is_flat_layout` selects the defaults of the CVS versions that used that layout.
LrCvsThresholds lr_cvs_consume_thresholds(LrCvsSettings *settings, bool is_flat_layout);
// Reports the entries that became no gate, and frees `thresholds`' contents.
void lr_cvs_finish_thresholds(LrCvsThresholds *thresholds);

// Returns the `gates` for `run`, or null if there are none. `with_limits` overrides verify_bus_bw.
json_t *lr_cvs_build_gates(const LrCvsThresholds *thresholds, const LrCvsRun *run,
                           bool with_limits);
// Appends to `limits` the entries for every rank count, each of which applies only to that count.
void lr_cvs_add_limits_by_rank_count(const LrCvsThresholds *thresholds, const char *binary,
                                     const char *data_types, json_t *limits);
bool lr_cvs_is_ainic(const char *nic_model);
