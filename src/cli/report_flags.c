#include "cli/flags.h"

LrPipelineOptions lr_pipeline_options;

const GOptionEntry lr_report_flags[] = {
    {"output", 'o', 0, G_OPTION_ARG_FILENAME, &lr_pipeline_options.output, "The output directory",
     "DIR"},
    {"sol", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &lr_pipeline_options.overrides.sol_files,
     "Speed-of-light targets, ours or CloudAI's; later files win", "FILE"},
    {"hardware", 0, 0, G_OPTION_ARG_FILENAME, &lr_pipeline_options.overrides.hardware,
     "Derive targets from the hardware, such as gpu=h100,nics=8,nic_gbps=400", "SPEC"},
    {"min-attainment", 0, 0, G_OPTION_ARG_FILENAME, &lr_pipeline_options.overrides.min_attainment,
     "Fail below this fraction of a target (default 80%)", "FRACTION"},
    {"baseline", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &lr_pipeline_options.baselines,
     "Fail on a regression against these earlier results", "PATH"},
    {"tolerance", 0, 0, G_OPTION_ARG_FILENAME, &lr_pipeline_options.overrides.tolerance,
     "The loss against the baseline that is not a regression (default 5%)", "FRACTION"},
    {"group-by", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &lr_pipeline_options.view.group_by,
     "Compare only runs that agree in this dimension or parameter", "NAME"},
    {"label", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &lr_pipeline_options.view.labels,
     "Name each path or each test, in order; or one of them, as PATH=LABEL", "LABEL"},
    {"attach", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &lr_pipeline_options.attachments,
     "Add a file to the report and its bundle", "FILE[=TITLE]"},
    {},
};
