// The interface of a benchmark's parser, and the state of the invocation that it is parsing.
#pragma once

#include "model/findings/table.h"
#include "model/log/launcher_patterns.h"
#include "parse/cell.h"
#include "parse/line_filter.h"
#include "parse/parsed_log.h"
#include "parse/rank_list.h"

constexpr int LR_MAX_COLUMNS = 48;
constexpr int LR_MAX_PENDING_BYTES = 4096;
// In GB. perftest and ucx_perftest print MiB/s as "MB/s".
constexpr double LR_MEBIBYTE_IN_GB = 0x1p20 / 1e9;

typedef struct {
    const char *text; // without indentation, and without the # of a comment
    const char *full_text;
    guint64 number;
    bool is_comment;
    bool is_truncated; // the log ends here, without a line terminator
} LrLine;

typedef enum {
    LR_COLUMN_VALUE,          // a measurement
    LR_COLUMN_IGNORED,        // a number that is not stored
    LR_COLUMN_UNKNOWN,        // any one cell, not stored
    LR_COLUMN_SIZE,           // bytes, or N/A
    LR_COLUMN_COUNT,          // an integer or N/A, not stored
    LR_COLUMN_TEXT,           // a dimension
    LR_COLUMN_OPTIONAL_TEXT,  // a dimension that may be blank or "none"
    LR_COLUMN_INDEX,          // an integer dimension, absent when negative
    LR_COLUMN_MISMATCH_COUNT, // the number of mismatched elements
    LR_COLUMN_DEVIATION,      // a numeric error, which has a * when it is too large
    LR_COLUMN_VERDICT,        // Pass or Fail
    LR_COLUMN_TAIL,           // any text at the end of a row, or none
} LrColumnKind;

typedef struct {
    const char *name; // in the heading; spaces and case are ignored
    LrColumnKind kind;
    LrMetric metric;
    double scale; // to the metric's unit; 0 is 1
    LrDim dim;

    // A dimension that distinguishes this column from others of its metric, such as the placement.
    LrDim extra_dim;
    const char *extra_dim_value; // interned; or null
    LrSeries *series;            // cached: the series of the previous row's value
} LrColumn;

// A line that matched a pattern.
typedef struct {
    const LrLogPattern *pattern; // null when there was none
    guint64 number;
    char *text;
} LrPatternMatch;

typedef struct LrBenchmarkParser LrBenchmarkParser;

// The state of one invocation of a benchmark, while it is parsed.
typedef struct {
    const LrBenchmarkParser *parser;
    const LrParseHints *hints;
    LrLineFilter *lines;
    GError **limit_error;          // the log's; see lr_invocation_check_limit()
    LrRankList *unassigned_ranks;  // rank lines that no invocation has consumed
    const char *echoed_collective; // the collective of a command line before it; or null
    gpointer state;                // private to `parser`; initially zeroed

    LrTable *table;        // receives the rows
    LrTable *second_table; // of the peer, if two processes share a stream; or null
    LrDims dims;           // of the next row, on top of the table's
    bool needs_trailer;
    bool finished;       // its trailer was seen
    bool is_discarded;   // the text turned out not to be a benchmark's output
    bool is_server_side; // it is the side of a run that prints no table

    LrColumn columns[LR_MAX_COLUMNS];
    guint column_count;
    bool repeats_rows;            // the rows recur with further metrics, and are counted once
    guint short_row_column_count; // of a row that may validly end early; or 0
    guint decimal_count;          // of the last row's last cell
    bool has_significant_digits;  // the last cell has up to six, and no fixed number of decimals
    gsize row_width;              // of the last row
    guint64 last_size;
    bool is_interrupted; // other text has come since the last row
    guint64 size;        // of rows that have no size column
    guint64 value_count; // stored in `table` since the last drain

    GString *pending_text; // the start of a line whose remainder has not arrived yet
    guint64 pending_line_number;
    LrLineEnd pending_end;
    LrPatternMatch failure;
    guint64 last_line_number; // of the last line that `parser` consumed
    GString *last_line_text;
} LrInvocationState;

struct LrBenchmarkParser {
    const char *tool;
    const char *bandwidth_basis; // "bus" or "payload"
    gsize state_size;
    // Each line that starts an invocation contains one of them. Ends with null.
    const char *const *keywords;
    // Whether `line` starts an invocation. `current` is null unless this parser has one in
    // progress.
    bool (*starts_invocation)(const LrInvocationState *current, const LrLine *line);
    // Called first for each line, including the one that started the invocation. If it returns
    // false, the line is tried as a row and then against the patterns, and a repetition of it may
    // be skipped.
    bool (*parse_line)(LrInvocationState *invocation, const LrLine *line);

    // The remaining members may be null.
    // Whether the invocation, as it is now, can do without the lines that parse/keyword_filter.h
    // skips. `keywords` must then also cover the lines that parse_line() consumes.
    bool (*needs_keyword)(const LrInvocationState *invocation);
    // Called with a cell per column before a row is stored. Returns false to reject the row.
    bool (*check_row)(LrInvocationState *invocation, LrCell *cells);
    // Sets the table's dimensions from what is known so far.
    void (*update_dims)(LrInvocationState *invocation);
    void (*close)(LrInvocationState *invocation);
    bool cancellation_is_failure; // else a cancelled run counts as truncated
    bool contains_secrets;        // so its lines are never quoted in a report
    const LrLogPattern *patterns; // ends with a null text
};

// Those of model/benchmark_table.h. Ends with null.
extern const LrBenchmarkParser *const lr_benchmark_parsers[];

// A null `pattern` clears the match.
void lr_pattern_match_set(LrPatternMatch *match, const LrLogPattern *pattern, const LrLine *line);
// If `count` exceeds `limit`, rejects the log and returns false. `items` names what was counted.
bool lr_invocation_check_limit(const LrInvocationState *invocation, gsize count, gsize limit,
                               const char *items);
