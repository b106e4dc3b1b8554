// The path of each of a report's files relative to the page, in the output directory or the bundle.
// A table of links maps an LrFile to that path.
#pragma once

#include "report/write_options.h"

// Every LrFile of the report, borrowed. Several may have the same path.
GPtrArray *lr_links_list_files(const LrReport *report);

// Links to the files in place. Those in the temporary directory are copied to the output directory.
GHashTable *lr_links_new_for_directory(const GPtrArray *files, const LrWriteOptions *options,
                                       GError **error);

// Unique member names that are valid on Windows too. Directory structure is preserved, so that a
// run directory or a CloudAI directory in the bundle can be read back.
GHashTable *lr_links_new_for_bundle(const GPtrArray *files, const LrWriteOptions *options);
