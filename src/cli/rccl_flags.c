#include "cli/flags.h"

#include "cli/command.h"

LrRcclOptions lr_rccl_options = {.db_timeout = -1};

const GOptionEntry lr_rccl_flags[] = {
    {"no-build", 0, 0, LR_SWITCH(lr_rccl_options.no_build), "Build neither RCCL nor rccl-tests",
     nullptr},
    {"build-dir", 0, 0, G_OPTION_ARG_FILENAME, &lr_rccl_options.build_dir,
     "Use the existing RCCL build in DIR", "DIR"},
    {"skip-mpi-check", 0, 0, LR_SWITCH(lr_rccl_options.skip_mpi_check),
     "Run without MPI: build no MPI tests, and run only tests of one rank", nullptr},
    {"coverage-report", 0, 0, LR_SWITCH(lr_rccl_options.coverage),
     "Measure how much of RCCL's code the tests run", nullptr},
    {"emit-results", 0, 0, LR_SWITCH(lr_rccl_options.emit_results),
     "Also write the RCCL test runner's result files", nullptr},
    {"results-dir", 0, 0, G_OPTION_ARG_FILENAME, &lr_rccl_options.results_dir,
     "Directory of the result files (default: results in the output directory)", "DIR"},
    {"run-label", 0, 0, G_OPTION_ARG_FILENAME, &lr_rccl_options.run_label,
     "A label to store in the result files", "TEXT"},
    {"tag", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &lr_rccl_options.tags,
     "A tag to store in the result files; may be repeated", "TAG"},
    {"tags", 0, 0, G_OPTION_ARG_FILENAME, &lr_rccl_options.tag_list, "Comma-separated tags", "A,B"},
    {"db-push", 0, 0, LR_SWITCH(lr_rccl_options.db_push),
     "Also write the results to the PostgreSQL database in RCCL_RESULTS_DSN", nullptr},
    {"db-timeout", 0, 0, G_OPTION_ARG_INT, &lr_rccl_options.db_timeout,
     "Timeout of the database connection and of each statement (default 10)", "SECONDS"},
    {},
};
