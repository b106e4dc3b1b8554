// The result of planning; see config/plan.h.
#pragma once

#include "model/container.h"

// For `ranks` and `gpus`.
constexpr int LR_AUTO = -1;

typedef enum {
    LR_KIND_PROGRAM,
    LR_KIND_GTEST,
    LR_KIND_PYTEST,
} LrTestKind;

typedef struct {
    char *suite;
    char *name;
    char *description;
    GStrv parameters; // "name=value": this point of the matrix
    guint repeat;     // from 1 when repeated; else 0

    LrTestKind kind;
    char *binary;
    char *binary_dir;   // the nearest test_binary_dir, `paths` included; or null
    char *filter;       // test_filter; null for "everything"
    GStrv args;         // `args`: literal arguments
    char *command_args; // bash text, the configuration's and then the test's; or null
    bool skip_if_missing;

    char *test_dir; // these five are for pytest; null when not given
    char *python;
    char *venv_dir;
    char *requirements;
    bool setup_venv;

    int ranks;
    int nodes;
    int gpus;      // per node; 0 needs none
    guint timeout; // seconds; 0 is none
    bool serial_only;

    GStrv environment;       // "NAME=value" over all levels; an empty value unsets
    GStrv rerun_environment; // what a rerun adds
    GStrv mpi_args;          // of the configuration, the suite and the test, in that order
    json_t *criteria;        // shared between tests where equal; or null
    json_t *kubernetes;      // the `kubernetes` keys of all levels, merged; or null
    LrContainer *container;  // null to run on the host

    char *error_message; // describes an unset variable in a required path; or null
} LrPlannedTest;

typedef struct {
    char *name; // from system_configurations; or null
    char *description;
    char *workdir;     // absolute
    char *rocm_path;   // expanded; null if absent, empty or dependent on an unset variable
    char *mpi_path;    // likewise
    GStrv environment; // the top level's and the profile's
    // What $NAME in the config expands to: linerate's environment, plus `implicit_variables`.
    GStrv expansion_environment;
    GStrv implicit_variables; // the defaults of WORKDIR and RCCL_TESTS_DIR, as "NAME=value"
    GStrv mpi_args;           // top-level arguments; null selects the launcher's defaults
    // The `launcher` object, expanded, and never null: name, hosts, and each launcher's settings.
    // `hosts` is one LIST and `srun_args` an array of arguments. Keys that were not given are
    // absent.
    json_t *launcher;
    GPtrArray *tests;    // LrPlannedTest, in config order; names may repeat
    char *error_message; // with `check_only`, describes an unset variable that every run needs; or
                         // null
} LrPlan;
