#include "cli/flags.h"

#include "cli/command.h"

LrRunOptions lr_run_options;

const GOptionEntry lr_run_flags[] = {
    {"config", 'c', 0, G_OPTION_ARG_FILENAME, &lr_run_options.config,
     "The config, in JSON, YAML or TOML (default: the built-in probe)", "FILE"},
    {"hosts", 0, 0, G_OPTION_ARG_FILENAME, &lr_run_options.hosts,
     "The hosts, such as node[1-8],spare3, or @FILE", "LIST"},
    {"launcher", 0, 0, G_OPTION_ARG_FILENAME, &lr_run_options.launcher,
     "How ranks are started: mpirun, srun, ssh, kubernetes or local", "NAME"},
    {"container", 0, 0, G_OPTION_ARG_FILENAME, &lr_run_options.container,
     "Run the tests in this image: a registry reference, or a .sif or .sqsh file", "IMAGE"},
    {"system", 0, 0, G_OPTION_ARG_FILENAME, &lr_run_options.system,
     "Use this profile of the config's variables and MPI arguments", "NAME"},
    {"mpi-args", 0, 0, G_OPTION_ARG_FILENAME, &lr_run_options.mpi_args,
     "More arguments for mpirun, which override the config's", "TEXT"},
    {"mpich", 0, 0, LR_SWITCH(lr_run_options.mpich), "Use MPICH's mpirun", nullptr},
    {"resume", 0, 0, G_OPTION_ARG_FILENAME, &lr_run_options.resume,
     "Finish the run in this directory, with the flags that it started with", "DIR"},
    {"dry-run", 0, 0, LR_SWITCH(lr_run_options.dry_run),
     "Print what would be run, and start and write nothing", nullptr},
    {"verbose", 'v', 0, LR_SWITCH(lr_run_options.verbose),
     "Print each test's command and environment as it starts", nullptr},
    {},
};
