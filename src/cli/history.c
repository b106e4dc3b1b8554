#include "workflow/history.h"
#include "cli/command.h"
#include "cli/flags.h"

static char *database_path;
static GStrv accepted;
static gboolean skip_report;

static const GOptionEntry flags[] = {
    {"db", 0, 0, G_OPTION_ARG_FILENAME, &database_path,
     "The history (default " LR_DEFAULT_HISTORY_FILE ")", "FILE"},
    {"output", 'o', 0, G_OPTION_ARG_FILENAME, &lr_pipeline_options.output,
     "The output directory (default linerate-history)", "DIR"},
    {"accept", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &accepted,
     "Accept the latest level of the tests or hosts that match, or of all with '*'", "GLOB"},
    {"skip-report", 0, 0, LR_SWITCH(skip_report),
     "Only add the results; exit status 0 is then no verdict", nullptr},
    {"operation", 0, 0, G_OPTION_ARG_FILENAME, &lr_pipeline_options.operation,
     "The collective, for logs whose rows fit more than one", "NAME"},
    {},
};

static int run_history(const char *const *paths, GError **error)
{
    const LrHistoryOptions options = {database_path ?: LR_DEFAULT_HISTORY_FILE,
                                      (const char *const *)accepted, skip_report};
    bool has_passed;
    if (!lr_history_run(&options, &lr_pipeline_options, paths, &has_passed, error))
        return LR_EXIT_ERROR;
    return has_passed ? LR_EXIT_PASS : LR_EXIT_FAIL;
}

const LrCommand lr_command_history = {
    .name = "history",
    .operands = "[PATH...]",
    .summary = "Add results to a history; report trends and change points",
    .description =
        "Adds whatever 'report' reads to a SQLite history, once each. Then finds the steps and "
        "drifts of every test and node, lists what else changed at each, and writes a page of "
        "trends. Exits with 1 while the latest results are below an earlier level.",
    .flags = {{"Options", flags}},
    .examples = {{"Since when is it slower, and what changed?", "linerate history nightly/"},
                 {"Accept the new level of one test", "linerate history --accept 'alltoall*'"}},
    .run = run_history,
};
