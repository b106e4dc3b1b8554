// The parameters of a runner, and of each test that it starts.
#pragma once

#include "config/overrides.h"
#include "config/plan.h"
#include "model/test.h"
#include "secrets/secrets.h"

#include <gio/gio.h>

// The flags that `run` and `validate` share.
typedef struct {
    char *config;
    char *hosts;
    char *launcher;
    char *container;
    char *resume;
    char *system;
    char *mpi_args;
    gboolean mpich;
    gboolean dry_run;
    gboolean verbose;
    json_t *flags;        // all the command's flags by name, for run.json; see cli/resume.h
    char *base_directory; // where a resumed run was started, if elsewhere; else null
} LrRunOptions;

// Settings for every test that come from neither the plan nor the flags. All may be zero.
typedef struct {
    const char *build_directory; // recorded, so that a resumed run cannot use another build
    bool will_build;             // programs that are missing now may exist after the build
    bool is_debug_build;
    bool lacks_mpi;            // single ranks stay on the local host, with or without GPUs
    GStrv binary_directories;  // absolute; searched before `workdir`
    GStrv working_directories; // tests run in the first that exists, else in `workdir`
    GStrv pytest_environment;  // defaults, as "NAME=value"
    guint gpus_per_node;       // replaces counting
    GStrv mpi_args;            // override all others
    // Takes ownership of `environment`, and returns it with further variables.
    GStrv (*extend_environment)(gconstpointer data, const char *output_directory,
                                GStrv environment);
    gconstpointer data;
} LrTestDefaults;

typedef struct {
    const char *command; // "run" or "validate"
    const LrRunOptions *options;
    const char *output; // null for a new directory with a timestamp in its name
    const char *suffix; // appended to that name; or null
    const LrConfig *config;
    const LrPlan *plan;
    LrOverrides *overrides;
    LrSecrets *secrets; // the command's; the runner adds those of the plan
    json_t *validation; // written to run.json; null unless the hosts are being validated

    const char *const *hosts; // every host that a request may name; or null
    // The node provider's launcher and allocation, which override the config's. Each may be null.
    const char *launcher;
    const char *slurm_job_id;
    GCancellable *cancel;    // stops the run when it is cancelled; or null
    bool single_ranks_local; // in spite of `hosts`, unless the local host lacks the GPUs
    LrTestDefaults defaults;
    bool rerun_failed;
} LrRunnerOptions;

// One launch of a planned test. Only `test` must stay valid after lr_runner_start() returns.
typedef struct {
    // Unique in the run and stable across a resume: a key in the journal is not run again.
    const char *key;
    guint position; // in the report, from 1; 0 for the order of starting
    const LrPlannedTest *test;
    const char *const *hosts;       // if set, these replace the test's node count
    const char *const *environment; // "NAME=value", overriding the test's; or null
    LrStageContext stage;
    bool shared_fabric;       // outside a stage, the runner detects this itself
    const char *skip_reason;  // a sentence, to record the test as skipped instead; or null
    bool copies_program;      // to hosts that lack it; see execute/program_copy.h
    const char *abort_marker; // static; see LrJob
} LrTestRequest;

// Called from the main loop with the evaluated test, whose ownership passes to the callee; with
// null if the run was interrupted first.
typedef void (*LrTestDoneFunc)(LrTest *test, gpointer data);
