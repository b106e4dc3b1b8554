// Feeds one log file to the parser.
#pragma once

#include "model/test.h"
#include "parse/parser.h"
#include "util/file_reader.h"

// Tests the first bytes of a file. Executables and core dumps contain the strings that the parser
// looks for.
bool lr_log_file_is_binary(const char *bytes, gsize length);

// Parses a plain or compressed file. `source` names it in errors.
LrParsedLog *lr_log_file_read(const char *path, const char *source, const LrParseHints *hints,
                              GError **error);
// Parses an open file. A binary file yields a log that is not recognized. The error's code is
// LR_ERROR_LONG_LINE only if no benchmark's output precedes that line.
LrParsedLog *lr_log_file_parse(LrFileReader *reader, const LrParseHints *hints, GError **error);

// Moves the log's tables to the test. A failure outside any table becomes a table without rows.
void lr_parsed_log_move_tables(LrParsedLog *log, LrTest *test);
