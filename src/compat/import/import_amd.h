// Imports AMD's cluster-validation-config ConfigMap.
#pragma once

#include "compat/import/importer.h"

bool lr_import_amd_recognizes(json_t *document);
void lr_import_amd(LrImporter *importer, json_t *document);
