// The options, limits and result of parsing one log.
#pragma once

#include "model/table.h"
#include "parse/cell.h"

constexpr int LR_MAX_LINE_BYTES = 8 << 20;
// The code, in LR_ERROR, for a line longer than LR_MAX_LINE_BYTES.
constexpr int LR_ERROR_LONG_LINE = 1;

// One placement of a row of nccl-tests, as printed. A cell that the row lacks has length 0.
typedef struct {
    const char *placement;
    LrCell size, count, datatype, redop, root, time, algbw, busbw, check;
} LrNcclRow;

typedef struct {
    const char *operation; // for a log that does not name its collective; or null
    const char *name;      // of the file or program, as a last hint at the operation; or null

    // If set, tables are passed to this callback instead of being stored, which bounds memory. A
    // long table is passed several times, each with the values since the previous call; `done` is
    // true in the last call.
    void (*drain)(LrTable *table, bool done, gpointer data);
    // If set, it also receives each row of nccl-tests' text format.
    void (*nccl_row)(const LrNcclRow *row, gpointer data);
    gpointer data; // for the callbacks
} LrParseHints;

typedef struct {
    GPtrArray *tables;   // LrTable: one per invocation
    guint64 table_count; // including those that were passed to `drain`
    bool is_recognized;  // it has output of a benchmark, or an error of a launch
    bool is_server_side; // it is from a process whose table another process prints
    // The most severe status of `tables` and `outside`.
    LrTableStatus status;
    LrTable *outside;             // a table without rows for a failure outside any table; or null
    GPtrArray *signature_matches; // LrSignatureMatch; or null
} LrParsedLog;

void lr_parsed_log_free(LrParsedLog *log);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LrParsedLog, lr_parsed_log_free)
