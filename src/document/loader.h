// Loads a document in the syntax that its name selects.
#pragma once

#include "document/document.h"

// A syntax error, a duplicate key or input past a limit is "FILE:LINE:COLUMN: cause".
LrDocument *lr_document_load(const char *path, GError **error);
// The extension of `name` selects the syntax. Without a known extension, text that starts with '{'
// is JSON and any other text is YAML.
LrDocument *lr_document_parse(const char *name, const char *text, gsize length, GError **error);
// Loads another tool's file without source locations. The last duplicate JSON key wins.
json_t *lr_document_load_foreign(const char *path, GError **error);
