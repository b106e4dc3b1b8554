// The RCCL test runner's steps before and after the tests: builds, coverage and result files.
#pragma once

#include "compat/rccl/rccl_types.h"
#include "model/report.h"

// Resolves directories and validates `options`. Has no side effects.
LrRcclBuild *lr_rccl_new(const LrRcclOptions *options, const LrConfig *config, const LrPlan *plan,
                         GError **error);
void lr_rccl_free(LrRcclBuild *rccl);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LrRcclBuild, lr_rccl_free)

// Fails if a build's prerequisite is missing, or if librccl.so is missing and will not be built.
bool lr_rccl_check_builds(const LrRcclBuild *rccl, GError **error);
// Fails if librccl.so is missing, or lacks the instrumentation that --coverage-report needs.
bool lr_rccl_check_built(const LrRcclBuild *rccl, GError **error);
// Runs the configured builds, with logs in `directory`; if that is null, only prints their
// commands. SIGINT, SIGTERM and SIGHUP abort a build.
bool lr_rccl_build(const LrRcclBuild *rccl, const char *directory, GError **error);
// Adds LD_LIBRARY_PATH and LLVM_PROFILE_FILE to `environment`, of which it takes ownership.
GStrv lr_rccl_extend_environment(const LrRcclBuild *rccl, const char *directory, GStrv environment);
// With --coverage-report: writes the coverage pages to `directory`/report.
bool lr_rccl_write_coverage(LrRcclBuild *rccl, const char *directory, GError **error);
// With --emit-results, after evaluation. `gpus_per_node` is 0 when unknown.
bool lr_rccl_emit_results(const LrRcclBuild *rccl, const char *directory, const LrReport *report,
                          guint gpus_per_node, GError **error);
