// A table is one invocation of a benchmark. Its values are held as series, 8 bytes a value.
#pragma once

#include "model/dimension.h"
#include "model/fabric/pair_log.h"
#include "model/log/nccl_info.h"
#include "model/metric.h"
#include "util/base.h"
#include "util/format.h"

typedef struct {
    guint64 size;
    double value;
} LrPoint;

// One metric over sizes. Points are in printed order, and a size recurs when the sweep was
// repeated.
typedef struct {
    LrMetric metric;
    guint8 covering_checks, applied_checks; // LrChecks; set by evaluation
    const LrDims *dims;                     // interned: the table's, and those of this series alone
    guint point_count;
    guint capacity; // of `sizes` and `values`; 0 after lr_table_compact()
    const guint64 *sizes;
    double *values; // finite and not negative

    // Set by evaluation. Each array is null, or has an entry per point with NAN for "none".
    const double *sol; // interned
    double *baseline;
    gint8 *change;         // against the baseline: -1 worse, 1 better, 0 within tolerance and noise
    GArray *only_baseline; // LrPoint: sizes that the baseline has and this lacks; or null
    const char *sol_origin; // interned sentence: where the target comes from, with its arithmetic
    double low_reference;   // of a matrix cell that is too low: what was expected; else 0
} LrSeries;

// What a GPU benchmark's log says besides its measurements; see model/device_matrix.h.
typedef struct {
    GArray *gpus;                // LrLoggedGpu, by the benchmark's index
    GHashTable *evaluated_paths; // interned operation -> LrCopyPaths
    GHashTable
        *printed_gpu_counts; // interned operation -> GPU count, including cells without a value
} LrDeviceInfo;

// In order of severity: a log's status is the greatest of its tables'.
typedef enum {
    LR_STATUS_OK,
    LR_STATUS_NO_DATA,
    LR_STATUS_TRUNCATED,
    LR_STATUS_FAILED,
    LR_STATUS_DATA_MISMATCH,
} LrTableStatus;

typedef enum {
    LR_DIAGNOSTIC_WARNING,    // the benchmark's own; no proof of failure
    LR_DIAGNOSTIC_UNREADABLE, // it resembles a row, but could not be parsed
} LrParseDiagnosticKind;

// A line of the log that is quoted in reports.
typedef struct {
    LrParseDiagnosticKind kind;
    guint64 line; // from 1
    char *text;
} LrParseDiagnostic;

typedef struct {
    LrDims dims;       // those common to every row
    GPtrArray *series; // LrSeries
    guint64 row_count;
    guint64 first_line;

    LrTableStatus status;
    guint64 status_line; // the line that shows a status other than ok
    char *status_text;   // that line
    bool needs_no_rows;  // osu_init and osu_hello succeed without any
    bool lacks_heading;  // of a tool whose tables are counted by their headings

    GPtrArray *hosts;         // interned names, distinct, in rank order
    guint total_ranks;        // over all communicators; 0 when unknown
    guint communicator_count; // above 1 when they were split
    const char *transport;    // interned: IB, Socket, a plugin's name; null when unknown
    double printed_average;   // of bandwidth, as the benchmark gave it; else NAN
    GStrv versions;           // "name=version"; or null
    LrNcclInfo *nccl;         // from NCCL's debug output; or null
    LrDeviceInfo *devices;    // of a GPU benchmark; or null
    LrPairLog *pair_log;      // of `linerate-probe pairs`; else null
    const char *algorithm;    // interned, in lower case: that of the largest size; or null

    GPtrArray *findings;    // LrFinding; see model/findings/table.h
    GPtrArray *diagnostics; // LrParseDiagnostic: the first few of each kind
    guint64 invalid_cell_count;
    guint64 unreadable_row_count;

    GHashTable *index; // lr_table_get_or_add_series()'s own
} LrTable;

// "ok", "no_data", "truncated", "failed", "wrong_values"
const char *lr_table_status_to_string(LrTableStatus status);

LrTable *lr_table_new();
void lr_table_free(LrTable *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LrTable, lr_table_free)

// Finds or adds a series, which the table owns.
LrSeries *lr_table_get_or_add_series(LrTable *table, LrMetric metric, const LrDims *dims);
void lr_table_drop_series(LrTable *table);
// Frees the spare capacity of its series, and interns their sizes, which recur from run to run.
void lr_table_compact(LrTable *table);
// Sets a dimension on the table and on all its series.
void lr_table_set_dim(LrTable *table, LrDim dim, const char *value);
void lr_table_set_integer(LrTable *table, LrDim dim, gint64 value);
void lr_table_add_diagnostic(LrTable *table, LrParseDiagnosticKind kind, guint64 line,
                             const char *text);
void lr_table_add_version(LrTable *table, const char *name, const char *version);
// A line of a log as it is quoted: valid UTF-8, trimmed, and of bounded length.
char *lr_format_excerpt(const char *text);
// The maximum bandwidth, the minimum latency and so on; NAN when the metric was not measured.
double lr_table_compute_best(const LrTable *table, LrMetric metric);
// A collective of one rank measures no interconnect.
bool lr_table_is_single_rank(const LrTable *table);

// For lr_series_add() only.
void lr_series_grow(LrSeries *series);

static inline void lr_series_add(LrSeries *series, guint64 size, double value)
{
    if (series->point_count >= series->capacity)
        lr_series_grow(series);
    ((guint64 *)series->sizes)[series->point_count] = size;
    series->values[series->point_count++] = value;
}

// Appends an LrPoint to `points` for each point of `series`.
void lr_series_collect_points(const LrSeries *series, GArray *points);

// nccl-tests rounds a small request down to 0 bytes, and then times a call that does nothing.
static inline bool lr_series_point_is_idle(const LrSeries *series, guint index)
{
    return series->sizes[index] == 0 && series->dims->value[LR_DIM_PLACEMENT];
}
