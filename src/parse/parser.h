// Parses the bytes of one log into tables, in bounded memory. The benchmark is detected from the
// content.
#pragma once

#include "parse/parsed_log.h"

// Fails unless `operation` is null or the name of a collective.
bool lr_operation_check(const char *operation, GError **error);

typedef struct LrParser LrParser;

LrParser *lr_parser_new(const LrParseHints *hints);
// Consumes the next bytes, which may end anywhere. Fails only if the input exceeds a limit.
bool lr_parser_feed(LrParser *parser, const char *bytes, gsize length, GError **error);
// Frees the parser.
LrParsedLog *lr_parser_finish(LrParser *parser);
