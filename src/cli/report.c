#include "cli/command.h"
#include "cli/flags.h"

static gboolean zip;

static const GOptionEntry flags[] = {
    {"zip", 0, 0, LR_SWITCH(zip), "Also write bundle.zip, with the logs and checksums", nullptr},
    {"operation", 0, 0, G_OPTION_ARG_FILENAME, &lr_pipeline_options.operation,
     "The collective, for logs whose rows fit more than one", "NAME"},
    {"topology", 0, 0, G_OPTION_ARG_FILENAME, &lr_pipeline_options.topology_path,
     "For two-node logs: lines of 'HOSTLIST SWITCH', or a topology.conf", "FILE"},
    {},
};

static int run_report(const char *const *paths, GError **error)
{
    g_autoptr(LrPipeline) pipeline = lr_pipeline_new(&lr_pipeline_options, error);
    g_autoptr(LrReport) report =
        pipeline ? lr_pipeline_report_paths(pipeline, paths, zip, error) : nullptr;
    if (!report)
        return LR_EXIT_ERROR;
    return lr_report_has_passed(report) ? LR_EXIT_PASS : LR_EXIT_FAIL;
}

const LrCommand lr_command_report = {
    .name = "report",
    .operands = "PATH...",
    .summary = "Evaluate and compare logs, run directories and bundles",
    .description =
        "Reads logs, directories and archives of logs, run directories, CloudAI's and CVS's "
        "results and bundles; '-' is standard input. Evaluates them, prints the verdict "
        "and writes report.html with the other output files, by default to "
        "linerate-report/.",
    .flags = {{"Options", flags}, {"Evaluation and reporting", lr_report_flags}},
    .examples = {{"Is this number right for my hardware?",
                  "linerate report allreduce.log --hardware gpu=h100,nics=8,nic_gbps=400"},
                 {"Did the new firmware make it slower?",
                  "linerate report after/ --baseline before/ --zip -o firmware"}},
    .run = run_report,
};
