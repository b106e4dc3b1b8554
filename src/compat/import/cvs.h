// Imports the files of CVS, AMD's Cluster Validation Suite.
#pragma once

#include "compat/import/importer.h"

bool lr_cvs_is_cluster(json_t *document);
void lr_cvs_import_cluster(LrImporter *importer, json_t *document);
bool lr_cvs_is_rccl_config(json_t *document);
// Cluster files must be imported first: the acceptance profile runs on all of their hosts.
void lr_cvs_import_rccl(LrImporter *importer, json_t *document);
