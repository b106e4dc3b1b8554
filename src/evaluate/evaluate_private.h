// The checks of a single test, each implemented in a file of its own.
#pragma once

#include "model/criteria_parse.h"
#include "model/report.h"
#include "model/sweep.h"

constexpr guint64 LR_KIB = 1024;
constexpr guint64 LR_MIB = 1024 * LR_KIB;
// A test with no larger message measures latency or connectivity, not bandwidth.
constexpr guint64 LR_MAX_CONNECTIVITY_BYTES = LR_MIB;

// A series that has points, with everything that its evaluation needs.
typedef struct {
    LrTest *test;
    const LrTable *table;
    LrSeries *series;
    const LrSweep *sweep;
    const LrCriteria *criteria;
    bool is_complete; // the sweep ran to its end, so its speed can be evaluated
} LrSeriesContext;

// table_status.c: converts the status and diagnostics of a table into findings.
void lr_check_status(LrTest *test, const LrTable *table);
// The first series of bandwidth, or else of latency; or null.
const LrSeries *lr_table_find_primary_series(const LrTable *table);

// The minimum attainment of a test so far; each NAN until a point is evaluated.
typedef struct {
    double large_message; // of bandwidth at the largest size; represents the test if there is one
    double other;
} LrAttainments;

// targets.c: sets the series' targets, enforces them, and lowers `attainments` to its own.
void lr_check_targets(const LrSeriesContext *context, LrAttainments *attainments);

// gates.c: `gate` must match the series.
void lr_check_gate(const LrSeriesContext *context, const LrCriterion *gate);

// hardware_checks.c: compares `hardware` with what the log shows.
void lr_check_hardware(LrTest *test, const LrTable *table, const LrHardware *hardware);
// Fails a test that was skipped because its node has fewer GPUs than `gpus_per_node`.
void lr_check_skip_for_missing_gpus(LrTest *test, const LrHardware *hardware);
