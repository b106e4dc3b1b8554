// The commands and environment of one attempt at a test.
#pragma once

#include "execute/image_cache.h"

typedef struct {
    const LrRunResources *resources;
    LrImageCache *images;
    const LrTestRequest *request;
    const char *output_directory;    // absolute
    const char *artifacts_directory; // the attempt's; absolute
    bool is_rerun;
} LrCommandPlanOptions;

typedef struct {
    LrCommandPlanOptions options;
    LrRankLayout layout;
    // Each a GStrv. The last is the test; those before it set up a Python environment.
    GPtrArray *commands;
    GStrv environment;
    GStrv copy_environment; // `environment` and the program's bytes, if it is copied; else null
    GStrv mpi_args;
    LrContainer container; // borrowed from the test and the image cache; zero on the host
    const char *prelude;   // see LrJob
    char *program;         // of the test; null for pytest
    bool needs_bootstrap_port;
    char *directory;    // or null
    char *gtest_path;   // on the local host; or null
    char *report_path;  // where gtest or pytest will write its report; or null
    char *setup_key;    // identifies the Python environment that the first commands set up; or null
    LrFinding *blocker; // why the test cannot run: a failure, or else it is skipped; or null
} LrCommandPlan;

// What `options` points to must outlive the plan.
LrCommandPlan *lr_command_plan_new(const LrCommandPlanOptions *options);
void lr_command_plan_free(LrCommandPlan *plan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LrCommandPlan, lr_command_plan_free)

// The job of one command, which borrows from the plan.
// `bootstrap_port` is used if the plan needs one.
LrJob lr_command_plan_build_job(const LrCommandPlan *plan, guint command_index,
                                guint bootstrap_port);
// null if the launcher was not opened, because the test is skipped.
LrLauncher *lr_command_plan_get_launcher(const LrCommandPlan *plan);
// Indented lines for --dry-run, with secrets not yet masked.
char *lr_command_plan_describe(const LrCommandPlan *plan, guint bootstrap_port);
