// Collects a document's errors, so that all of them are reported at once.
#pragma once

#include "document/document.h"

typedef struct {
    const LrDocument *document;
    GPtrArray *lines;
} LrDiagnostics;

LrDiagnostics *lr_diagnostics_new(const LrDocument *document);
void lr_diagnostics_free(LrDiagnostics *diagnostics);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LrDiagnostics, lr_diagnostics_free)

// Adds an error at `pointer` relative to `value`, as in lr_document_format_location(). Returns
// false.
bool lr_diagnostics_add(LrDiagnostics *diagnostics, json_t *value, const char *pointer,
                        const char *format, ...) G_GNUC_PRINTF(4, 5);
// Reports that `name` is not a key of `known`. Returns false.
bool lr_diagnostics_add_unknown_name(LrDiagnostics *diagnostics, json_t *value, const char *kind,
                                     const char *name, json_t *known);
// Returns true once the maximum number of errors has been collected.
bool lr_diagnostics_is_full(const LrDiagnostics *diagnostics);
// If there are errors, sets `error` to one line for each, in source order, and returns false.
bool lr_diagnostics_check(LrDiagnostics *diagnostics, GError **error);

// Formats "; did you mean 'x'?" with the most similar key of `known`; "" if none is similar.
char *lr_format_suggestion(const char *name, json_t *known);
