// The options and state of the RCCL test runner's steps; see compat/rccl/rccl.h.
#pragma once

#include "config/plan.h"
#include "secrets/secrets.h"

// Filled by lr_rccl_flags (cli/flags.h).
typedef struct {
    char *build_dir;
    gboolean no_build;
    gboolean skip_mpi_check;
    gboolean coverage;
    gboolean emit_results;
    char *results_dir;
    char *run_label;
    GStrv tags;
    char *tag_list;
    gboolean db_push;
    int db_timeout;
} LrRcclOptions;

typedef struct {
    const LrRcclOptions *options;
    const LrConfig *config;
    const LrPlan *plan;
    LrSecrets *secrets; // the command's; the caller sets it before anything is built or emitted
    char *build_dir;    // absolute; null if the config uses no RCCL checkout
    bool prebuilt;
    char *rocm_root;  // or null
    json_t *coverage; // regions_pct, functions_pct, lines_pct and branches_pct; null until measured
} LrRcclBuild;
