// Private declarations of compat/rccl.
#pragma once

#include "compat/rccl/rccl_types.h"
#include "model/report.h"
#include "util/argv.h"

#define LR_RCCL_SECTION "build_configuration"
#define LR_RCCL_TESTS_SECTION "rccl_tests_build_configuration"

// A command that runs synchronously, outside the tests.
typedef struct {
    const char *title;
    GPtrArray *argv;
    GPtrArray *environment; // "NAME=value" overrides; or null
    char *directory;        // or null
} LrBuildStep;

void lr_build_step_clear(LrBuildStep *step);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(LrBuildStep, lr_build_step_clear)
// Fails, quoting the tail of the log, unless the command exits with status 0.
bool lr_build_step_run(const LrBuildStep *step, LrSecrets *secrets, const char *log_path,
                       GError **error);

// A key of a section of the config; or null.
json_t *lr_rccl_get_setting(const LrRcclBuild *rccl, const char *section, const char *key);
// Whether the config has `section` and does not disable it.
bool lr_rccl_is_section_enabled(const LrRcclBuild *rccl, const char *section);
// Absolute. An unset variable's name goes to `unset`, as with lr_env_expand().
char *lr_rccl_resolve_tests_source(const LrRcclBuild *rccl, char **unset);
// Returns the path of ROCm's LLVM tool `name`; null if `root` is null or lacks it.
char *lr_rocm_find_llvm_tool(const char *root, const char *name);

// Relative to the run directory, and outside artifacts/ because they are too large for the bundle.
#define LR_RAW_PROFILES "coverage/rawfiles"
#define LR_COVERAGE_PAGES "report"
char *lr_rccl_build_path(const char *directory, const char *name);
// Fails unless a run with --coverage-report could measure something.
bool lr_rccl_check_coverage(const LrRcclBuild *rccl, GError **error);
// The run's run.json, in the RCCL test runner's form.
json_t *lr_rccl_build_manifest(const LrRcclBuild *rccl, const char *directory,
                               const LrReport *report, guint gpus_per_node);
// The RCCL test runner's status, which reflects the first attempt: PASSED, FAILED, TIMEOUT or
// SKIPPED.
const char *lr_rccl_result_to_string(LrTestResult result);
// Appends the test's lines of perf.jsonl.
bool lr_rccl_append_perf_rows(const LrTest *test, const char *binary, GString *out, GError **error);
