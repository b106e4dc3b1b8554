// Splits bytes into lines, and removes prefixes, escape sequences and NCCL's debug output.
#pragma once

#include "parse/line_prefix.h"
#include "parse/literal_index.h"

typedef enum {
    LR_END_NEWLINE,
    LR_END_SPLICE, // other output interrupted the line, and its remainder follows later
    LR_END_FILE,   // the log ends here, possibly inside a number
} LrLineEnd;

typedef struct {
    const LrLineSource *source;
    const char *text;
    const char *full_text; // the line with its prefixes, for quoting
    guint64 number;
    LrLineEnd end;
} LrLineFragment;

typedef enum {
    LR_DEBUG_INFO,
    LR_DEBUG_ATTENTION, // a warning about a condition that does not end the run
    LR_DEBUG_WARN,
} LrDebugLevel;

typedef struct {
    const LrLineSource *source;
    LrDebugLevel level;
    const char *host; // null if the line lacks NCCL's prefix
    const char *message;
    const char *full_text;
    guint64 number;
} LrDebugLine;

typedef enum {
    LR_LINE_HAD_EFFECT,
    LR_LINE_IGNORED,            // and an equal line would be, until some line has an effect
    LR_LINE_IGNORED_ANY_DIGITS, // the same holds whatever the values of its digits are
} LrLineEffect;

typedef struct {
    LrLineEffect (*text)(const LrLineFragment *fragment, gpointer data);
    // Receives the debug lines that lr_debug_is_relevant() accepts.
    void (*debug)(const LrDebugLine *line, gpointer data);
    // Called after a text line. Returns the keywords without which the following short lines may be
    // skipped; or null.
    const LrLiteralIndex *(*get_keywords)(guint64 line_number, gpointer data);
    gpointer data;
} LrLineSink;

typedef struct LrLineFilter LrLineFilter;

LrLineFilter *lr_line_filter_new(const LrLineSink *sink);
bool lr_line_filter_feed(LrLineFilter *filter, const char *bytes, gsize length, GError **error);
// Delivers a last line that has no terminator.
void lr_line_filter_flush(LrLineFilter *filter);
void lr_line_filter_free(LrLineFilter *filter);

// A debug line starts with its host name, so a known name marks the end of an interrupted row.
void lr_line_filter_add_host(LrLineFilter *filter, const char *interned);
