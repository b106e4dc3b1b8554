// Converts one [[Tests]] entry of a CloudAI scenario.
#pragma once

#include "compat/import/importer.h"

// `definition` is the entry merged over its test file, and `system` may be null. Returns null, with
// a note, for an unsupported workload. Adds the explicit hosts of the entry to the array `hosts`.
json_t *lr_cloudai_build_test(LrImporter *importer, json_t *definition, json_t *system,
                              json_t *hosts);
