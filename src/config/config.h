// A loaded and validated config.
#pragma once

#include "document/document.h"

typedef struct {
    char *path; // as given, or the name of a built-in config
    LrDocument *document;
    json_t *root;           // the document's, with the schema's defaults added to `kubernetes`
    json_t *configurations; // by name, with `extends` resolved: see config/inherit.h
} LrConfig;

// `error` lists every diagnostic with its source location, one per line.
LrConfig *lr_config_load(const char *path, GError **error);
// Parses `text`, for built-in configs. The extension of `name` selects the syntax.
LrConfig *lr_config_parse(const char *name, const char *text, gsize length, GError **error);
void lr_config_free(LrConfig *config);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LrConfig, lr_config_free)
