// Imports the system, test and scenario files of NVIDIA's CloudAI.
#pragma once

#include "compat/import/importer.h"

bool lr_cloudai_recognizes(json_t *document);
// Imports those of `sources` (LrImportSource) that are CloudAI's. Each scenario becomes a suite.
void lr_cloudai_import(LrImporter *importer, const GPtrArray *sources);
