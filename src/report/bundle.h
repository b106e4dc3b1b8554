// bundle.zip: the output files, every file that they link to, and SHA256SUMS.
#pragma once

#include "report/outputs.h"
#include "report/write_options.h"

// `files` is the result of lr_links_list_files().
bool lr_bundle_write(const LrReportView *view, const GPtrArray *files,
                     const LrWriteOptions *options, GError **error);
