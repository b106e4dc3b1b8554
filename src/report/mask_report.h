// Masks the secrets in a report, once and before it is written, so that no format can omit it.
#pragma once

#include "model/report.h"
#include "secrets/secrets.h"

// Adds the secrets that are assigned in the logs which the page quotes, or with `all_files` in
// every file of the report. A value that one file assigns may recur bare in another. With
// `all_files`, also removes the binary files that contain a secret, and names them in a finding.
bool lr_report_collect_file_secrets(LrReport *report, bool all_files, LrSecrets *secrets,
                                    GError **error);

// Adds the secrets in the tests' settings to `secrets`, then masks every text of `report`.
void lr_report_mask(LrReport *report, LrSecrets *secrets);
