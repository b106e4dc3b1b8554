// The JSON, YAML and TOML parsers.
#pragma once

#include <glib.h>
#include <jansson.h>

G_BEGIN_DECLS

#include "document/document.h"

// Each parses NUL-terminated valid UTF-8 and appends its documents to the array `roots`.
bool lr_document_parse_json(LrDocument *document, const char *text, json_t *roots, GError **error);
// Accepts duplicate keys and records no locations.
bool lr_document_parse_lenient_json(LrDocument *document, const char *text, json_t *roots,
                                    GError **error);
bool lr_document_parse_yaml(LrDocument *document, const char *text, json_t *roots, GError **error);
bool lr_document_parse_toml(LrDocument *document, const char *text, json_t *roots, GError **error);

G_END_DECLS
