// Findings as JSON: exported in summary.json, and stored in the journal.
#pragma once

#include "model/finding.h"

// "failure", "inconclusive", "warning", "not_judged", "note"
const char *lr_severity_to_string(LrSeverity severity);

// An array of objects with `code`, `severity`, `text`, the values, and any `cause` and `action`.
json_t *lr_findings_export(const GPtrArray *findings);

// The journal's form, in which `cause` is the category.
json_t *lr_finding_encode(const LrFinding *finding);
LrFinding *lr_finding_decode(json_t *object, GError **error);
