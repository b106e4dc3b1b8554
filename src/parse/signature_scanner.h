// Collects the lines of one log that match a signature, in bounded memory.
#pragma once

#include "model/log/signature.h"

typedef struct LrSignatureScanner LrSignatureScanner;

LrSignatureScanner *lr_signature_scanner_new();

// `line` includes its prefixes.
void lr_signature_scanner_add_line(LrSignatureScanner *scanner, const char *line, guint64 number);

// Frees the scanner. Returns the distinct LrSignatureMatch in line order, or null for none.
GPtrArray *lr_signature_scanner_finish(LrSignatureScanner *scanner);
