// `extends`, by the rules of the RCCL test runner.
#pragma once

#include "document/diagnostics.h"

// Criteria, `kubernetes` and `matrix` have their own merge rules, so a resolved configuration lists
// under this key its ancestors and itself as declared, in ascending precedence.
#define LR_LINEAGE "extends"

// Returns the resolved configurations by name. Reports unknown parents and cycles to `diagnostics`.
json_t *lr_resolve_inheritance(json_t *configurations, LrDiagnostics *diagnostics);
