// A test is one launch, or one log given to `report`: what was run and measured, and its result.
#pragma once

#include "model/finding.h"
#include "model/validation_spec.h"

typedef enum {
    LR_RESULT_PASSED,
    LR_RESULT_FAILED,
    LR_RESULT_TIMEOUT,
    LR_RESULT_SKIPPED,
    LR_RESULT_FLAKY,        // failed, then passed its rerun
    LR_RESULT_INCONCLUSIVE, // nothing failed, but a requested check could not be applied
} LrTestResult;

// The checks that compare speed with an absolute reference, as bit flags.
typedef enum {
    LR_CHECK_NONE = 0,
    LR_CHECK_TARGET = 1 << 0,   // `sol`, `hardware` or a minimum attainment
    LR_CHECK_LIMIT = 1 << 1,    // `gates.limits`
    LR_CHECK_BASELINE = 1 << 2, // --baseline
    LR_CHECK_DERIVED = 1 << 3,  // the ceiling of hardware that the log or the inventory identifies
} LrChecks;

typedef enum {
    LR_FILE_LOG,
    LR_FILE_CONFIG,
    LR_FILE_RECORD, // what `report` needs to read a bundle back: run.json, the journal
    LR_FILE_ATTACHMENT,
} LrFileRole;

// A file that the page links to and the bundle contains.
typedef struct {
    LrFileRole role;
    char *title;
    char *path;         // where it can be read now
    bool is_standalone; // named on the command line, not found in a directory
} LrFile;

// What a launch requested and how it ended. Counts are 0 when unknown.
typedef struct {
    const char *kind;   // interned: program, gtest or pytest; null unless linerate launched it
    const char *binary; // interned; or null
    guint node_count, rank_count, gpus_per_node;
    guint nvlink_domain_count; // that its hosts span, by Slurm's blocks
    bool has_exit_status;
    int exit_status;
    int signal;     // that terminated it; or 0
    bool had_table; // when the test ended
} LrLaunchRecord;

typedef struct {
    char *suite; // null for a standalone log
    char *name;
    char *description;
    char *source; // the log as the user knows it: "logs/a.log", "vendor.tar:a.log"
    char *origin; // the run that it is from, where it is read beside other inputs; or null
    const char *input_directory; // interned: the directory or archive operand that contains it
    GStrv parameters; // "name=value": matrix values and the like, to label and group runs by
    guint repeat;     // from 1 among repeats, which share suite, name and parameters; else 0
    LrFile *log;      // null when nothing was started
    GPtrArray *files; // LrFile: further artifacts

    // Known only for a test that was launched by us, or whose directory records it. Secrets are
    // masked.
    char *command;
    const char *benchmark; // interned: the program's name, if it is a benchmark
    GStrv environment;     // "NAME=value": what the config set
    GStrv hosts;           // the nodes that it was given
    double seconds;        // else NAN
    bool shared_fabric;
    LrStageContext stage;
    LrLaunchRecord launch;

    json_t *criteria;         // see model/criteria.h; or null
    json_t *snapshot_context; // of a stored baseline: see model/history/run_context.h
    json_t
        *derived_hardware; // `hardware` keys from the inventory, below those of `criteria`; or null
    GPtrArray *tables;     // LrTable
    GPtrArray *signature_matches; // LrSignatureMatch of its log; or null

    bool is_evaluated;
    LrTestResult result;
    GPtrArray *findings;      // LrFinding
    double attainment;        // the fraction of SOL that represents the test; else NAN
    LrChecks covering_checks; // those requested for some result of the test
    LrChecks applied_checks;  // those that compared some result with their reference
} LrTest;

const char *lr_test_result_to_string(LrTestResult result);
bool lr_test_result_from_string(const char *name, LrTestResult *result);
// true for failed and timeout.
bool lr_test_result_is_failure(LrTestResult result);
// The severity of the findings that explain a result.
LrSeverity lr_test_result_get_reason_severity(LrTestResult result);

LrFile *lr_file_new(LrFileRole role, const char *path, const char *title);
void lr_file_free(LrFile *file);

LrTest *lr_test_new(const char *suite, const char *name);
void lr_test_free(LrTest *test);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LrTest, lr_test_free)

// A failure makes the result failed, unless it is a timeout. An inconclusive finding makes a passed
// test inconclusive. A finding that is no failure is dropped, and null returned, if the test has an
// equal one or too many of its type.
LrFinding *lr_test_add_finding(LrTest *test, const LrFindingType *type, const LrValue *values);

// lr_table_compute_best() over all its tables.
double lr_test_compute_best(const LrTest *test, LrMetric metric);
// Whether a requested check could not be applied, even if the result is flaky or failed.
bool lr_test_is_inconclusive(const LrTest *test);
// Whether its speed was compared with a target, ceiling, limit or baseline, and no requested check
// was left unapplied.
bool lr_test_has_absolute_reference(const LrTest *test);
// "all_reduce NCCL_ALGO=Ring #2". `parameters` may be null and `repeat` 0.
char *lr_format_test_title(const char *name, const char *const *parameters, guint repeat);
char *lr_test_format_title(const LrTest *test);
