// One file or result directory that input discovery has found.
#pragma once

#include "input/log_file.h"

typedef enum {
    LR_INPUT_FILE, // which may be a log
    LR_INPUT_CVS,
    LR_INPUT_RUN,
    LR_INPUT_CLOUDAI,
} LrInputKind;

typedef enum {
    LR_CONTENT_LOG,
    LR_CONTENT_SERVER_SIDE, // of a process whose table another process prints
    LR_CONTENT_UNRECOGNIZED,
    LR_CONTENT_DOCUMENTATION, // or source code
} LrInputContent;

typedef struct {
    LrInputKind kind;
    char *path;
    char *source; // see util/source_path.h
    char *name;   // short, and distinct among the inputs
    guint index;
    bool is_operand; // named on the command line, so it must be a log
    bool is_compressed_text;
    LrFileReader *stream;        // a pipe, which cannot be reopened; or null
    LrDecompressionStats *stats; // of the archive that it was extracted from; or null

    // Set by lr_input_parse().
    LrInputContent content;
    LrParsedLog *log; // null unless `content` is LR_CONTENT_LOG
    GError *error;
} LrInput;

void lr_input_free(LrInput *input);
// Parses an input of kind LR_INPUT_FILE. The name in `hints` is ignored.
void lr_input_parse(LrInput *input, LrParseHints hints);
// Returns the source of `name` in a directory or archive.
char *lr_source_join(const char *source, const char *name);
