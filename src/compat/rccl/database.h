// --db-push: writes a run to the RCCL test runner's PostgreSQL tables.
#pragma once

#include "util/base.h"

#define LR_RCCL_DSN_VARIABLE "RCCL_RESULTS_DSN"

typedef struct {
    char *test; // its line of tests.jsonl
    char *rows; // its lines of perf.jsonl
} LrRcclTestRecord;

// Writes `manifest` (run.json) and `tests` (LrRcclTestRecord) in one transaction, which is
// idempotent on the manifest's run_id. `timeout_seconds` limits the connection and each statement.
// `error` never contains `dsn`.
bool lr_rccl_push_results(const char *dsn, int timeout_seconds, json_t *manifest,
                          const GPtrArray *tests, GError **error);
