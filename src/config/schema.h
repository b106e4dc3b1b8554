// The config's JSON Schema, and a validator for the subset of draft-07 that it uses.
#pragma once

#include "config/schema_rule.h"
#include "document/diagnostics.h"

// Validates `value` of `document` against $defs/`definition`, or the root schema if that is null.
// Where a string, number or boolean is accepted alike, replaces the value by its source text; where
// an integer is expected, replaces 2.0 by 2.
void lr_schema_check(const char *definition, LrDocument *document, json_t *value,
                     LrDiagnostics *diagnostics);
// Validates any value without modifying it or reporting errors.
bool lr_schema_accepts(const char *definition, json_t *value);
// Adds to `object`, recursively, the defaults of $defs/`definition` for the keys that it lacks.
void lr_schema_apply_defaults(const char *definition, json_t *object);
